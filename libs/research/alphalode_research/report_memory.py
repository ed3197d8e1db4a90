"""Report memory: point-in-time filtering, merging of new reports, and retrieval of research paths.

Paths are compared by their `embed` vectors. The default is a bag of words, which needs no embedding model but misses
paraphrases.
"""

import hashlib
import random
import re
import tomllib
import zlib
from collections.abc import Callable, Sequence, Set
from datetime import date
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from alphalode_proto import v1 as pb

EmbedFunction = Callable[[Sequence[str]], NDArray[np.float32]]  # Returns one unit vector for each text.

# Position of the merge threshold between the highest similarity of two starter paths (0) and identity (1).
_MERGE_MARGIN = 0.05
_DIVERSITY_WEIGHT = 0.5  # Penalty on similarity to an already selected path, relative to similarity to the query.
_MAX_JITTER = 0.1  # Maximum random noise added to a path's cosine similarity to the query.

_STARTER_PATHS: dict[str, list[str]] = tomllib.loads(
    files("alphalode_research").joinpath("starter_memory.toml").read_text(encoding="utf-8")
)
_WORD = re.compile(r"[a-z]{4,}|[\u4e00-\u9fff]")
_STEM_LENGTH, _BUCKET_COUNT = 6, 2048


def create_starter_memory() -> pb.Memory:
    return pb.Memory(
        paths=(
            pb.ResearchPath(id=f"{archetype}-{number}", archetype=archetype, text=text)
            for archetype, texts in _STARTER_PATHS.items()
            for number, text in enumerate(texts, 1)
        )
    )


def filter_by_publication_date(memory: pb.Memory, published_by: date | None) -> pb.Memory:
    """Return the starter paths and those of the documents published by `published_by`.

    If `published_by` is set, undated documents are excluded.
    """
    documents = [
        document
        for document in memory.documents
        if not published_by or "" < document.published <= published_by.isoformat()
    ]
    document_ids = {document.id for document in documents}
    paths = _filter_sources(memory.paths, lambda source: source.document in document_ids)
    return pb.Memory(documents=documents, paths=[*create_starter_memory().paths, *paths], embedding=memory.embedding)


def filter_by_fields(memory: pb.Memory, field_names: Set[str]) -> pb.Memory:
    """Return `memory` without the paths that need a field outside `field_names`."""
    starter_paths = [path for path in memory.paths if not path.sources]
    paths = _filter_sources(memory.paths, lambda source: set(source.fields) <= field_names)
    return pb.Memory(documents=memory.documents, paths=[*starter_paths, *paths], embedding=memory.embedding)


def _filter_sources(
    paths: Sequence[pb.ResearchPath], predicate: Callable[[pb.Citation], bool]
) -> list[pb.ResearchPath]:
    """Return the paths with a source that satisfies `predicate`, each with the text of its first such source.

    Otherwise an excluded report would leak through an included one.
    """
    return [
        pb.ResearchPath(id=path.id, archetype=path.archetype, text=sources[0].text, sources=sources)
        for path in paths
        if (sources := list(filter(predicate, path.sources)))
    ]


def retrieve_paths(
    memory: pb.Memory, archetype: str, query: str, count: int, seed: int | str, embed: EmbedFunction | None = None
) -> list[pb.ResearchPath]:
    """Return up to `count` paths of `archetype` by maximal marginal relevance to `query`. `seed` breaks near-ties."""
    paths = [path for path in memory.paths if path.archetype == archetype]
    vectors = (embed or embed_bag_of_words)([query, *(path.text for path in paths)])
    jitter = [random.Random(f"{seed}/{path.id}").random() for path in paths]
    relevance = vectors[1:] @ vectors[0] + _MAX_JITTER * np.array(jitter)
    redundancy = np.zeros(len(paths))
    selected = []
    for _ in range(min(count, len(paths))):
        best_index = int(np.argmax(relevance - _DIVERSITY_WEIGHT * redundancy))
        selected.append(paths[best_index])
        relevance[best_index] = -np.inf
        redundancy = np.maximum(redundancy, vectors[1:] @ vectors[1 + best_index])
    return selected


def create_path(source: pb.Citation, archetype: str) -> pb.ResearchPath:
    digest = hashlib.sha256(source.text.encode()).hexdigest()[:8]
    return pb.ResearchPath(id=f"{archetype}-{digest}", archetype=archetype, text=source.text, sources=[source])


def merge_document(
    memory: pb.Memory, document: pb.Document, new_paths: Sequence[pb.ResearchPath], embed: EmbedFunction | None = None
) -> pb.Memory:
    """Return `memory` with `document` and `new_paths` added. A near-duplicate becomes a source of the existing path."""
    documents = {entry.id: entry for entry in (*memory.documents, document)}
    merged = pb.Memory(documents=documents.values(), paths=memory.paths, embedding=memory.embedding)
    for new_path in new_paths:
        archetype_paths = [path for path in merged.paths if path.archetype == new_path.archetype]
        if (duplicate := _find_duplicate_path(new_path.text, archetype_paths, embed or embed_bag_of_words)) is None:
            merged.paths.append(new_path)
        else:
            cited = {(source.document, source.page) for source in duplicate.sources}
            duplicate.sources.extend(
                source for source in new_path.sources if (source.document, source.page) not in cited
            )
    return merged


def _find_duplicate_path(text: str, paths: Sequence[pb.ResearchPath], embed: EmbedFunction) -> pb.ResearchPath | None:
    if not paths:
        return None
    vectors = embed([text, *(path.text for path in paths)])
    similarities = vectors[1:] @ vectors[0]
    return paths[int(similarities.argmax())] if similarities.max() >= compute_merge_threshold(embed) else None


@cache
def compute_merge_threshold(embed: EmbedFunction) -> float:
    """Return the cosine similarity at which paths merge.

    Each embedding model has its own scale, so the threshold is calibrated on the starter paths, which are all distinct.
    """
    max_similarity = max(
        float(np.triu(vectors @ vectors.T, 1).max()) for vectors in map(embed, _STARTER_PATHS.values())
    )
    return max_similarity + _MERGE_MARGIN * (1 - max_similarity)


def embed_bag_of_words(texts: Sequence[str]) -> NDArray[np.float32]:
    vectors = np.zeros((len(texts), _BUCKET_COUNT), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        vector[[zlib.crc32(word[:_STEM_LENGTH].encode()) % _BUCKET_COUNT for word in _WORD.findall(text.lower())]] = 1
        vector /= max(float(np.linalg.norm(vector)), 1)
    return vectors
