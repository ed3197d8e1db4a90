"""Reaching definitions over a factor file's top-level statements: which ones each factor function depends on."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True, slots=True)
class ModuleStatement:
    """The source of one top-level statement and its effects on module-level names."""

    code: str
    reads: Set[str] = frozenset()  # read when the statement executes
    deferred_reads: Set[str] = frozenset()  # read when a function that it defines is called
    writes: Set[str] = frozenset()  # bound or mutated when the statement executes
    deferred_writes: Set[str] = frozenset()  # bound or mutated when a function that it defines is called
    overwrites: Set[str] = frozenset()  # the `writes` that unconditionally discard the previous value
    aliases: Set[str] = frozenset()  # the `writes` through which a later statement can mutate another name


class DependencyIndex:
    """Groups each name's writes into live ranges. An overwrite starts a new range, and a read depends on one range."""

    def __init__(self, statements: Sequence[ModuleStatement]) -> None:
        self._statements = statements
        self._overwrite_indices = defaultdict[str, list[int]](list)
        self._range_writers = defaultdict[tuple[str, int | None], list[int]](list)  # range None is live everywhere
        for index, statement in enumerate(statements):
            for name in statement.overwrites:
                self._overwrite_indices[name].append(index)
            for name in statement.writes:
                self._range_writers[name, self._find_range(name, index + 1)].append(index)
            for name in statement.deferred_writes:
                self._range_writers[name, None].append(index)

    def _find_range(self, name: str, index: int) -> int:
        """Return the number of the live range of `name` just before statement `index` executes."""
        return max(bisect_left(self._overwrite_indices[name], index) - 1, 0)

    def _find_writers(self, reads: Iterable[tuple[str, int]], visited: set[tuple[str, int | None]]) -> Iterator[int]:
        """Yield the writers that reach each (name, statement index) of `reads`, skipping the ranges in `visited`."""
        for name, index in reads:
            for key in ((name, self._find_range(name, index)), (name, None)):
                if key not in visited:
                    visited.add(key)
                    yield from self._range_writers[key]

    def extract_source(self, function_index: int, max_size: int) -> str:
        """Return statement `function_index` and its dependencies in file order, for a call after the last statement.

        Stops adding statements once the text exceeds `max_size` characters, because such a factor is refused.
        """
        included, pending = {function_index}, [function_index]
        size = len(self._statements[function_index].code)
        call_indices = [len(self._statements)]  # any statement that reads a name may call an included function
        deferred_names = set[str]()
        visited = set[tuple[str, int | None]]()
        while pending and size <= max_size:
            index = pending.pop()
            statement = self._statements[index]
            reads = [*product(statement.reads, [index]), *product(statement.aliases, [index + 1])]
            if statement.reads:
                call_indices.append(index)
                reads += product(deferred_names, [index])
            for name in statement.deferred_reads - deferred_names:
                if len(self._overwrite_indices[name]) > 1:
                    deferred_names.add(name)
                    reads += product([name], call_indices)
                else:
                    reads.append((name, index))
            for writer in self._find_writers(sorted(reads), visited):
                if size > max_size:
                    break
                if writer not in included:
                    included.add(writer)
                    pending.append(writer)
                    size += len(self._statements[writer].code)
        return "\n\n".join(self._statements[index].code for index in sorted(included)) + "\n"
