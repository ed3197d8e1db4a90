"""Computes the values of factor graphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from alphalode_factors.engine.arrays import Floats, allocate_lanes, get_address
from alphalode_factors.engine.day_statistics import DAY_FUNCTIONS, apply_by_day
from alphalode_factors.engine.kernels import interpreter
from alphalode_factors.engine.kernels.jit import get_kernel_address
from alphalode_factors.engine.layout import Grid, Layout, Route
from alphalode_factors.engine.panel import Panel
from alphalode_factors.engine.peers import PeerSelection, compute_peer_mean, select_peers
from alphalode_factors.engine.program import compile_program, walk_postorder
from alphalode_factors.engine.threads import Span, run_in_threads, split_spans
from alphalode_factors.ir.composites import apply_op, substitute_nodes, to_int
from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.ir.operators import OPERATORS, Axis

_BATCH_BYTES = 1 << 29
_MAX_BATCH_SIZE = 24
_MAX_CACHED_PEER_SELECTIONS = 4
_EMPTY_ROUTE = Route(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))


def get_batch_size(cell_count: int) -> int:
    """Return how many factors of `cell_count` values each to hold in memory at once."""
    return max(1, min(_MAX_BATCH_SIZE, _BATCH_BYTES // (8 * cell_count + 1)))


def is_cross_sectional(graphs: Sequence[Node]) -> bool:
    return any(OPERATORS[step.op].axis is Axis.DAY for step in walk_graph(graphs))


@dataclass(frozen=True)
class GraphEvaluator:
    layout: Layout
    get_field: Callable[[Layout, str], Floats]  # Returns a field in tile layout.
    threads: int

    def write_bars(self, outputs: Sequence[tuple[Node, Floats]]) -> None:
        outputs = self._resolve_group_names(outputs)
        self._run_program(
            outputs, interpreter.TO_BARS, _EMPTY_ROUTE, self._compute_cross_sections([root for root, _ in outputs])
        )

    def write_grid(self, outputs: Sequence[tuple[Node, Floats]], grid: Grid) -> None:
        outputs = self._resolve_group_names(outputs)
        self._run_program(
            outputs,
            interpreter.TO_GRID,
            self.layout.get_route(grid),
            self._compute_cross_sections([root for root, _ in outputs]),
        )

    def _resolve_group_names(self, outputs: Sequence[tuple[Node, Floats]]) -> Sequence[tuple[Node, Floats]]:
        """Replace each comparison with a group's name by a comparison with its number in this panel."""
        replacements = {}
        for step in walk_graph(root for root, _ in outputs):
            if step.op == "in_group":
                [column] = step.inputs
                number = self.layout.panel.get_group_number(str(column.params[0]), str(step.params[0]))
                replacements[step] = apply_op("eq", column, number)
        return [(substitute_nodes(root, replacements), out) for root, out in outputs] if replacements else outputs

    def _compute_cross_sections(self, roots: Sequence[Node]) -> dict[Node, Floats]:
        """Return the values of the outermost cross-sectional nodes of `roots`, on the grid of all bars."""
        computed: dict[Node, Floats] = {}
        for step in walk_graph(roots):
            if OPERATORS[step.op].axis is Axis.DAY:
                computed[step] = self._compute_cross_section(step, computed)
                computed = {
                    needed: computed[needed] for needed, _, _ in walk_postorder(roots, computed) if needed in computed
                }
        return computed

    def _compute_cross_section(self, step: Node, computed: Mapping[Node, Floats]) -> Floats:
        grid, members = self.layout.full_grid
        inputs = [grid.allocate_array() for _ in step.inputs]
        targets = list(zip(step.inputs, inputs, strict=True))
        self._run_program(targets, interpreter.TO_GRID, self.layout.get_route(grid), computed)
        with np.errstate(all="ignore"):
            if step.op in DAY_FUNCTIONS:
                return apply_by_day(DAY_FUNCTIONS[step.op], grid, members, inputs, step.params)
            if step.op == "cs_peer_mean":
                return compute_peer_mean(self.layout.panel, grid, inputs[0] + members, self._get_peers(step, inputs[1]))
        return self._run_day_kernel(step.op, inputs[0], inputs[-1])

    def _get_peers(self, step: Node, returns: Floats) -> list[PeerSelection]:
        """Return the peers of the `cs_peer_mean` node `step`. Selecting them is quadratic in the members."""
        cache, key = self.layout.peer_selections, (step.inputs[1], step.params)
        is_cacheable = self.get_field is Layout.get_field  # Any other `get_field` changes the inputs.
        if is_cacheable and (cached := cache.get(key)) is not None:
            return cached
        selections = select_peers(self.layout.panel, *self.layout.full_grid, returns, *map(to_int, step.params))
        if is_cacheable:
            if len(cache) >= _MAX_CACHED_PEER_SELECTIONS:
                cache.clear()
            cache[key] = selections
        return selections

    def _run_day_kernel(self, name: str, x: Floats, y: Floats) -> Floats:
        grid, members = self.layout.full_grid
        out = grid.allocate_array()
        call = (get_kernel_address(name), get_address(out), get_address(x), get_address(y), get_address(members))

        def process_spans(spans: Iterator[Span]) -> None:
            scratch = allocate_lanes(interpreter.SCRATCH_COLUMNS * (grid.max_height + interpreter.MARGIN))
            for _, first, last in spans:
                interpreter.run_blocks(*call, grid.starts, first, last, get_address(scratch))

        run_in_threads(process_spans, split_spans(grid.starts), self.threads)
        return out

    def _run_program(
        self, outputs: Sequence[tuple[Node, Floats]], move: int, out: Route, grids: Mapping[Node, Floats]
    ) -> None:
        layout, program = self.layout, compile_program(outputs, move, partial(self.get_field, self.layout), grids)
        route_back = layout.get_route(layout.full_grid[0]) if grids else _EMPTY_ROUTE
        tiles = (layout.starts, layout.first_bars, layout.counts)
        routes = [(route.starts, get_address(route.sources), route.targets) for route in (out, route_back)]

        def process_spans(spans: Iterator[Span]) -> None:
            workspace = allocate_lanes(
                (interpreter.SCRATCH_COLUMNS + program.register_count) * (layout.max_height + interpreter.MARGIN)
            )
            for _, first, last in spans:
                interpreter.run_tiles(program.steps, first, last, tiles, routes[0], routes[1], get_address(workspace))

        run_in_threads(process_spans, split_spans(layout.starts), self.threads)


def evaluate_graphs(panel: Panel, graphs: Sequence[Node], threads: int = 1) -> list[Floats]:
    """Return one value for each bar of `panel`, for each of `graphs`. Infinite values become NaN."""
    outputs = [(graph, np.empty(len(panel))) for graph in graphs]
    evaluator, size = GraphEvaluator(panel.layout, Layout.get_field, threads), get_batch_size(len(panel))
    for first in range(0, len(outputs), size):
        evaluator.write_bars(outputs[first : first + size])
    return [values for _, values in outputs]
