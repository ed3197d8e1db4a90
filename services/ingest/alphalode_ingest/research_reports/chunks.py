"""Splits a report's pages into chunks, which the LLM reads one at a time."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Unlike characters, UTF-8 bytes track tokens in both English and Chinese. This is 2,000 to 3,000 tokens.
CHUNK_BYTES = 8000
_OPENING_BYTES = 2000
_SENTENCE = re.compile(r".{1,400}?(?:[.!?] |[。\n]|\Z)|.{1,400}", re.DOTALL)


@dataclass(frozen=True)
class Chunk:
    number: int  # from 1
    pages: dict[int, str]  # its text, by page number
    opening: str  # the start of the report, as context for a later chunk

    @property
    def page(self) -> int:
        return min(self.pages)


def split_into_chunks(pages: Sequence[str]) -> list[Chunk]:
    """Split `pages` into chunks of about equal size, between lines or sentences."""
    sentences = list(_iterate_sentences(pages))
    total_bytes = sum(len(text.encode()) for _, text in sentences)
    chunk_bytes = total_bytes / math.ceil(total_bytes / CHUNK_BYTES)
    groups: dict[int, dict[int, str]] = {}
    offset = 0
    for page, text in sentences:
        group = groups.setdefault(int(offset // chunk_bytes), {})
        group[page] = group.get(page, "") + text
        offset += len(text.encode())
    opening = "\n".join(groups[0].values()).encode()[:_OPENING_BYTES].decode(errors="ignore")
    return [Chunk(number, group, opening if number > 1 else "") for number, group in enumerate(groups.values(), 1)]


def _iterate_sentences(pages: Sequence[str]) -> Iterator[tuple[int, str]]:
    for number, page in enumerate(pages, 1):
        for sentence in _SENTENCE.findall(page):
            yield number, sentence
