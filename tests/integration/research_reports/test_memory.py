from collections import Counter
from datetime import date

import pytest
from support.research_report_fixtures import REVERSAL, VOLUME

from alphalode_common.errors import BadInput
from alphalode_llm import embeddings
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.report_memory import (
    create_path,
    create_starter_memory,
    filter_by_publication_date,
    merge_document,
    retrieve_paths,
)

REWORDED = REVERSAL.replace("rebound", "recover")


def create_memory(*reports, embed=None):
    memory = pb.Memory()
    for name, published, text in reports:
        path = create_path(pb.Citation(document=name, page=1, text=text), "C201")
        memory = merge_document(memory, pb.Document(id=name, published=published), [path], embed)
    return memory


def list_report_paths(memory):
    return [(path.text, [citation.document for citation in path.sources]) for path in memory.paths if path.sources]


def test_built_in_memory_covers_every_archetype():
    assert Counter(path.archetype for path in create_starter_memory().paths) == dict.fromkeys(ARCHETYPES, 3)
    assert filter_by_publication_date(pb.Memory(), date(2000, 1, 1)) == create_starter_memory()


def test_similar_paths_merge_and_keep_their_sources():
    memory = create_memory(("a", "", REVERSAL), ("b", "", VOLUME), ("c", "", REWORDED))
    assert list_report_paths(memory) == [(REVERSAL, ["a", "c"]), (VOLUME, ["b"])]


def test_date_limit_excludes_later_and_undated_reports_and_their_text():
    memory = create_memory(("late", "2020-01-02", REVERSAL), ("early", "2015-06-30", REWORDED), ("undated", "", VOLUME))
    limited = filter_by_publication_date(memory, date(2015, 6, 30))
    assert list_report_paths(limited) == [(REWORDED, ["early"])]
    assert [document.id for document in limited.documents] == ["early"]
    assert REVERSAL.encode() not in limited.SerializeToString()
    assert list_report_paths(filter_by_publication_date(memory, date(2015, 6, 29))) == []
    assert len(list_report_paths(filter_by_publication_date(memory, None))) == 2


def test_retrieval_ranks_by_query_and_the_seed_breaks_near_ties():
    def retrieve_first_id(query, seed):
        return retrieve_paths(create_starter_memory(), "C201", query, 1, seed)[0].id

    assert {retrieve_first_id("session pressure against overnight news", seed) for seed in range(20)} == {"C201-1"}
    assert len({retrieve_first_id("", seed) for seed in range(20)}) == 3
    assert [retrieve_first_id("", seed) for seed in range(20)] == [retrieve_first_id("", seed) for seed in range(20)]
    assert len(retrieve_paths(create_starter_memory(), "C201", "", 10, 0)) == 3


def test_retrieval_skips_a_near_duplicate():
    texts = {"a": REVERSAL, "copy": REWORDED, "other": VOLUME}
    memory = pb.Memory(paths=[pb.ResearchPath(id=key, archetype="C201", text=text) for key, text in texts.items()])
    for seed in range(10):
        chosen = retrieve_paths(memory, "C201", "overreact to sharp moves and volume", 2, seed)
        assert [path.id == "other" for path in chosen] == [False, True]


def test_built_in_memory_needs_no_embedding_model_and_a_missing_one_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHALODE_EMBEDDING", str(tmp_path))
    assert embeddings.load_memory_embedder(create_starter_memory()) is None
    with pytest.raises(BadInput, match="ALPHALODE_EMBEDDING"):
        embeddings.load_memory_embedder(pb.Memory(embedding=embeddings.DEFAULT_EMBEDDING_MODEL))


def test_embeddings_match_paraphrases_without_shared_words():
    try:
        embed = embeddings.load_embedder(embeddings.DEFAULT_EMBEDDING_MODEL)
    except BadInput as error:
        pytest.skip(str(error))
    assert {
        retrieve_paths(create_starter_memory(), "C802", "gambling jackpot", 1, seed, embed)[0].id for seed in range(5)
    } == {"C802-1"}
    paraphrase = (
        "Traders react too strongly to abrupt swings. Add up the past week's return; big losers will bounce back."
    )
    reports = ("a", "", REVERSAL), ("b", "", paraphrase), ("c", "", VOLUME)
    assert list_report_paths(create_memory(*reports, embed=embed)) == [(REVERSAL, ["a", "b"]), (VOLUME, ["c"])]
    assert len(create_memory(*reports).paths) == 3
