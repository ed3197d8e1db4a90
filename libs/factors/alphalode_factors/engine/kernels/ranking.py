"""Ranks within eight days at once, by a sorting network.

A sort key is the value's bits in integer order, with its row and a flag in place of the lowest 16. Values that differ
only in those bits are sorted a second time, so ranks are exact. Ranks are doubled, which keeps a tie's mean whole.
"""

from math import inf

from alphalode_factors.engine.kernels.columns import (
    Column,
    build_sorting_network,
    gather_cells,
    scatter_cells,
    skip_rows,
)
from alphalode_factors.engine.kernels.elementary import get_cell_numbers, is_finite, to_float
from alphalode_factors.engine.kernels.jit import jit_function, jit_inline
from alphalode_factors.engine.kernels.lanes import Lanes, bitcast, broadcast, is_any_true, where

MAX_ROWS = 32_000
PADDING_ROWS = 16  # what a column of scratch needs beyond the rows that it ranks
_LOW = 0xFFFF
_LAST = (1 << 63) - 1
_BOTH = (1 << 20) + 1  # counts one among all values, and one among the flagged


@jit_inline
def _flip_negative_bits(bits: Lanes) -> Lanes:
    return bits ^ ((bits >> 63) & _LAST)


@jit_inline
def to_sort_key(x: Lanes) -> Lanes:
    """Return integers in the order of `x`, missing values last. Integers compare twice as fast as floats."""
    return _flip_negative_bits(bitcast(where(is_finite(x), x + 0.0, inf)))


@jit_inline
def from_sort_key(key: Lanes) -> Lanes:
    return bitcast(_flip_negative_bits(key))


@jit_inline
def get_source_cells(key: Lanes) -> Lanes:
    return get_cell_numbers((bitcast(key) & _LOW) >> 1)


_sort_eight = build_sorting_network(
    [(0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3), (4, 5), (6, 7), (2, 4), (3, 5),
     (1, 4), (3, 6), (1, 2), (3, 4), (5, 6)]
)  # fmt: skip
_QUARTERS = [(n, n | step) for step in (2, 1) for n in range(8) if not n & step]
_fold = build_sorting_network([(n, 7 - n) for n in range(4)] + _QUARTERS)
_halve = build_sorting_network([(n, n + 4) for n in range(4)] + _QUARTERS)


@jit_function
def _sort_keys(keys: Column, rows: int) -> None:
    """A bitonic sort, three stages to each pass over the keys. A stage that is done twice changes nothing."""
    keys[rows] = bitcast(broadcast(_LAST))
    for start in range(0, rows, 8):
        _sort_eight(keys, start, start + 4, 1, rows)
    half = 8
    while half < rows:
        end, step = min(rows, (rows + half - 1) // (2 * half) * 2 * half), half // 4
        for start in range(0, end, 2 * half):
            for offset in range(step):
                _fold(keys, start + offset, start + half + step - 1 - offset, step, rows)
        while step > 1:
            step = max(step // 8, 1)
            for start in range(0, end, 8 * step):
                for low in range(start, min(start + step, rows)):
                    _halve(keys, low, low + 4 * step, step, rows)
        half *= 2


@jit_inline
def _has_same_high_bits(a: Lanes, b: Lanes) -> Lanes:
    return (bitcast(a) ^ bitcast(b)) & ~_LOW == 0


@jit_inline
def _has_key_collision(x: Column, keys: Column, rows: int, count: Lanes) -> bool:
    for row in range(1, rows):
        alike = _has_same_high_bits(keys[row - 1], keys[row]) & (count > row)
        if is_any_true(alike) and is_any_true(
            alike & (gather_cells(x, get_source_cells(keys[row - 1])) != gather_cells(x, get_source_cells(keys[row])))
        ):
            return True
    return False


@jit_inline
def _make_low_bit_keys(x: Column, keys: Column, rows: int) -> None:
    run, previous = broadcast(0), keys[0]
    for row in range(rows):
        key = keys[row]
        run, previous = where(_has_same_high_bits(previous, key), run, row), key
        low = to_sort_key(gather_cells(x, get_source_cells(key))) & _LOW
        keys[row] = bitcast(run << 32 | low << 16 | bitcast(key) & _LOW)


@jit_function
def rank_column(out: Column, x: Column, flags: Column, rows: int, keys: Column) -> None:
    """Rank the finite values of `x` among all of them, and among those whose flag is not missing.

    `get_rank_among_all` and `get_rank_among_flagged` decode `out`, which may be `x` if its rows are adjacent. `keys`
    needs 2 * `rows` + 2 rows, and is left sorted.
    """
    count, befores = broadcast(0), skip_rows(keys, rows)
    for row in range(rows):
        value, flag = x[row], flags[row]
        keys[row] = bitcast(to_sort_key(value) & ~_LOW | where(flag == flag, 2 * row + 1, 2 * row))
        count = where(is_finite(value), count + 1, count)
    _sort_keys(keys, rows)
    if _has_key_collision(x, keys, rows, count):
        _make_low_bit_keys(x, keys, rows)
        _sort_keys(keys, rows)
    seen, before, neighbour = broadcast(0), broadcast(0), keys[0]
    for row in range(rows):
        key = keys[row]
        before, neighbour = where(_has_same_high_bits(neighbour, key), before, seen), key
        befores[row] = bitcast(before)
        seen += where(bitcast(key) & 1 == 1, _BOTH, 1)
    through = seen
    for row in range(rows - 1, -1, -1):
        key = keys[row]
        through, neighbour = where(_has_same_high_bits(neighbour, key), through, seen), key
        scatter_cells(
            out, get_source_cells(key), bitcast(where(count > row, bitcast(befores[row]) + through + _BOTH, 0))
        )
        seen -= where(bitcast(key) & 1 == 1, _BOTH, 1)


@jit_inline
def get_rank_among_all(ranked: Lanes) -> Lanes:
    """Twice the rank, or 0 without a value."""
    return to_float(bitcast(ranked) & (_BOTH - 2))


@jit_inline
def get_rank_among_flagged(ranked: Lanes) -> Lanes:
    """Twice the rank, or 0 without a value. A value without a flag falls between its flagged neighbours."""
    return to_float(bitcast(ranked) >> 20)
