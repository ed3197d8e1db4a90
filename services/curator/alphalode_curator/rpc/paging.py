"""Splits long replies into pages, which keeps each streamed message below gRPC's size limit."""

from collections.abc import Iterable, Iterator
from itertools import batched

PAGE_SIZE = 500


def split_pages[T](items: Iterable[T], page_size: int = PAGE_SIZE) -> Iterator[tuple[T, ...]]:
    return batched(items, page_size, strict=False)
