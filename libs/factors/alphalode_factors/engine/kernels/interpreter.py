"""Runs a program's steps over tiles, and cross-sectional kernels over blocks of days. Columns come as addresses."""

from math import nan
from typing import Any

from alphalode_factors.engine.kernels.columns import (
    ROW_BYTES,
    Column,
    call_kernel,
    floats_at,
    gather_cells,
    indices_at,
    load_transposed,
    make_strided_column,
    prefetch_row,
    scatter_cells,
)
from alphalode_factors.engine.kernels.elementary import is_finite
from alphalode_factors.engine.kernels.jit import jit_entry_point, jit_inline
from alphalode_factors.engine.kernels.lanes import WIDTH, where
from alphalode_factors.engine.kernels.window import MAX_STATE_SIZE

# A step is a kernel's address or one of these moves, an argument, and four operands: out, x, y and z.
TO_GRID, FROM_GRID, TO_BARS = -1, -2, -3
STEP_SIZE = 10
# An operand is a kind and a number: a register's, or an address.
REGISTER, FIELD, CONSTANT = 0, 1, 2
# Kernels may write a few rows past the end. An odd count also keeps registers from sharing cache sets.
MARGIN = 9
SCRATCH_COLUMNS = MAX_STATE_SIZE
_PREFETCH_LINES = 16  # A ticker's lines are too far apart in a grid for the hardware prefetcher.


@jit_inline
def _get_operand(steps: Any, step: int, index: int, first_row: int, registers: int, height: int) -> Column:
    kind, number = steps[step, index], steps[step, index + 1]
    if kind == REGISTER:
        return make_strided_column(registers + number * height * ROW_BYTES, ROW_BYTES)
    return (
        make_strided_column(number + first_row * ROW_BYTES, ROW_BYTES)
        if kind == FIELD
        else make_strided_column(number, 0)
    )


@jit_inline
def _to_grid(grid: Column, x: Column, route: Any, tile: int) -> None:
    starts, sources, targets = route
    cells = indices_at(sources, 0)
    for line in range(starts[tile], starts[tile + 1]):
        prefetch_row(grid, targets[min(line + _PREFETCH_LINES, len(targets) - 1)])
        value = gather_cells(x, where(cells[line] < 0, 0, cells[line]))
        grid[targets[line]] = where((cells[line] >= 0) & is_finite(value), value, nan)


@jit_inline
def _from_grid(out: Column, grid: Column, route: Any, tile: int, rows: int) -> None:
    starts, sources, targets = route
    cells = indices_at(sources, 0)
    for line in range(starts[tile], starts[tile + 1]):
        prefetch_row(grid, targets[min(line + _PREFETCH_LINES, len(targets) - 1)])
        scatter_cells(out, where(cells[line] < 0, rows * WIDTH, cells[line]), grid[targets[line]])


@jit_inline
def _to_bars(bars: int, x: Column, first_bars: Any, counts: Any, tile: int) -> None:
    common = counts[tile, WIDTH - 1] // WIDTH * WIDTH  # the last lane is the shortest
    for row in range(0, common, WIDTH):
        transposed = load_transposed(x, row)
        for lane in range(WIDTH):
            make_strided_column(bars + 8 * first_bars[tile, lane], 8)[row] = where(
                is_finite(transposed[lane]), transposed[lane], nan
            )
    for lane in range(WIDTH):
        for row in range(common, counts[tile, lane]):
            value = x[row, lane]
            floats_at(bars, 0)[0, first_bars[tile, lane] + row] = value if is_finite(value) else nan


@jit_entry_point
def run_tiles(
    steps: Any, first: int, last: int, tiles: tuple[Any, Any, Any], route: Any, route_back: Any, workspace: int
) -> None:
    """`workspace` holds SCRATCH_COLUMNS and then the registers, each MARGIN rows longer than the tile."""
    starts, first_bars, counts = tiles
    for tile in range(first, last):
        start, rows = starts[tile], starts[tile + 1] - starts[tile]
        height = rows + MARGIN
        scratch, registers = floats_at(workspace, 0), workspace + SCRATCH_COLUMNS * height * ROW_BYTES
        for step in range(len(steps)):
            action, argument = steps[step, 0], steps[step, 1]
            out = _get_operand(steps, step, 2, start, registers, height)
            x = _get_operand(steps, step, 4, start, registers, height)
            if action == TO_GRID:
                _to_grid(floats_at(argument, 0), x, route, tile)
            elif action == FROM_GRID:
                _from_grid(out, floats_at(argument, 0), route_back, tile, rows)
            elif action == TO_BARS:
                _to_bars(argument, x, first_bars, counts, tile)
            else:
                y = _get_operand(steps, step, 6, start, registers, height)
                call_kernel(
                    action, out, x, y, _get_operand(steps, step, 8, start, registers, height), rows, argument, scratch
                )


@jit_entry_point
def run_blocks(kernel: int, out: int, x: int, y: int, z: int, starts: Any, first: int, last: int, scratch: int) -> None:
    for block in range(first, last):
        start = starts[block]
        a, b, c = floats_at(x, start), floats_at(y, start), floats_at(z, start)
        call_kernel(kernel, floats_at(out, start), a, b, c, starts[block + 1] - start, 0, floats_at(scratch, 0))
