"""The member-days of a segment, and factors' values on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import (
    Floats,
    Indices,
    Ranks,
    allocate_lanes,
    argsort_stable,
    compute_offsets,
    get_address,
    stable_cached_property,
)
from alphalode_factors.engine.evaluation import GraphEvaluator, evaluate_graphs, get_batch_size, is_cross_sectional
from alphalode_factors.engine.kernels import scoring
from alphalode_factors.engine.kernels.ranking import PADDING_ROWS
from alphalode_factors.engine.labels import compute_forward_returns, neutralize_label
from alphalode_factors.engine.layout import Grid, Layout
from alphalode_factors.engine.panel import Panel
from alphalode_factors.ir.graph import Node

type Factor = Node | Floats  # a graph, or one value for each bar of the sample's panel


@dataclass(frozen=True, eq=False)
class Sample:
    """Member-days, ordered by day and ticker.

    Those without a label are included, so later data does not select the sample.
    """

    panel: Panel
    horizon: int
    first_day: int  # The index of dates[0] in the panel's calendar.
    dates: NDArray[np.datetime64]
    offsets: Indices  # day i has the member-days from offsets[i] to offsets[i + 1]
    bar: Indices  # by member-day, its bar in the panel
    label: Floats  # by member-day
    grid: Grid
    cell: Indices  # by member-day, its cell in the grid
    neutralise: tuple[str | Node, ...]

    @classmethod
    def from_panel(
        cls, panel: Panel, first: date, last: date, horizon: int = 10, neutralise: Sequence[str | Node] = ()
    ) -> Sample:
        """Return the sample from `first` to `last`; no label reads past `last`.

        `neutralise` lists the fields, groups or graphs that are regressed out of the label each day.
        """
        if horizon < 1:
            raise ValueError(f"the horizon must be at least 1 day, not {horizon}")
        first_day, end = int(np.searchsorted(panel.dates, np.datetime64(first, "D"))), panel.count_days_through(last)
        bars = np.flatnonzero(panel.member & (panel.day >= first_day) & (panel.day < end)).astype(np.int32)
        if not len(bars):
            raise ValueError(f"no member has a bar from {first} to {last}")
        grid, cells = Grid.from_bars(panel, bars, first_day, end - first_day)
        order = argsort_stable(panel.day[bars])
        label = compute_forward_returns(panel, bars, min(horizon, end), end)[order]
        bars, cells = bars[order], cells[order]
        day = panel.day[bars] - first_day
        if neutralise:
            columns = [
                panel.get_column(by) if isinstance(by, str) else evaluate_graphs(panel, [by])[0] for by in neutralise
            ]
            exposures = [(by in panel.groups, column[bars]) for by, column in zip(neutralise, columns, strict=True)]
            fields, groups = ([values for grouped, values in exposures if grouped == kind] for kind in (False, True))
            label = neutralize_label(label, day, fields, groups)
        offsets = compute_offsets(np.bincount(day, minlength=end - first_day))
        dates = panel.dates[first_day:end]
        return cls(panel, horizon, first_day, dates, offsets, bars, label, grid, cells, tuple(neutralise))

    def with_horizon(self, horizon: int) -> Sample:
        """Return the same member-days, labeled at `horizon`."""
        first, last = self.dates[[0, -1]].tolist()
        return self if horizon == self.horizon else Sample.from_panel(self.panel, first, last, horizon, self.neutralise)

    def __len__(self) -> int:
        return len(self.bar)

    @stable_cached_property
    def day(self) -> Indices:
        """For each member-day, its index in `dates`."""
        return np.repeat(np.arange(len(self.dates), dtype=np.int32), np.diff(self.offsets))

    @stable_cached_property
    def ticker(self) -> Indices:
        """For each member-day, its index in `panel.tickers`."""
        return self.panel.ticker[self.bar]

    @stable_cached_property
    def labeled_counts(self) -> Indices:
        """For each day, the number of constituents that have a label."""
        return np.diff(np.searchsorted(np.flatnonzero(np.isfinite(self.label)), self.offsets))

    @stable_cached_property
    def label_grid(self) -> Floats:
        grid = self.grid.allocate_array(fill=np.nan)
        grid.reshape(-1)[self.cell] = self.label
        return grid

    @stable_cached_property
    def label_ranks(self) -> Ranks:
        ranks, label = self.grid.allocate_array(np.uint16), get_address(self.label_grid)
        scratch = self.allocate_scratch()
        scoring.rank_blocks(get_address(ranks), label, self.grid.starts, 0, self.grid.block_count, get_address(scratch))
        return ranks

    @stable_cached_property
    def unit_label(self) -> Floats:
        """On the grid, the label's ranks centred and scaled to a length of 1 each day, and 0 without a label."""
        ranks, unit = self.label_ranks.reshape(-1)[self.cell], self.grid.allocate_array(fill=0.0)
        centred = np.where(ranks > 0, ranks - (self.labeled_counts[self.day] + 1.0), 0.0)
        unit.reshape(-1)[self.cell] = centred / np.sqrt(np.maximum(np.bincount(self.day, centred**2), 1))[self.day]
        return unit

    @stable_cached_property
    def members(self) -> Ranks:
        """On the grid, 1 for a member-day."""
        return (self.grid.bars >= 0).astype(np.uint16)

    @stable_cached_property
    def _time_series_layout(self) -> Layout:
        """Each member's bars up to its last member-day: all that a time-series factor can read."""
        counts = np.zeros(len(self.panel.tickers), np.int64)
        np.maximum.at(counts, self.grid.ticker, self.grid.bars.max(axis=1) - self.panel.starts[self.grid.ticker] + 1)
        return Layout(self.panel, counts)

    @stable_cached_property
    def _cross_sectional_layout(self) -> Layout:
        """A cross-sectional operator also reads the members of earlier days."""
        is_visible = self.panel.day < self.first_day + len(self.dates)
        counts = np.bincount(self.panel.ticker[is_visible], minlength=len(self.panel.tickers))
        return (
            self._time_series_layout
            if counts.sum() == self._time_series_layout.counts.sum()
            else Layout(self.panel, counts)
        )

    def allocate_scratch(self) -> Floats:
        """Return one thread's workspace for ranking and scoring."""
        return allocate_lanes(scoring.SCRATCH_COLUMNS * (self.grid.max_height + PADDING_ROWS))

    def iter_grid_batches(
        self, factors: Sequence[Factor], threads: int, get_field: Callable[[Layout, str], Floats] = Layout.get_field
    ) -> Iterator[Floats]:
        """Yield the value grids of `factors` in batches. Each batch overwrites the previous one."""
        size = get_batch_size(self.grid.bars.size)
        buffer = allocate_lanes(min(size, len(factors)), len(self.grid.ticker))
        for first in range(0, len(factors), size):
            batch, graphs = factors[first : first + size], []
            for factor, grid in zip(batch, buffer, strict=False):
                if isinstance(factor, Node):
                    graphs.append((factor, grid))
                elif np.shape(factor) == (len(self.panel),):
                    self.grid.fill_from_bars(grid, np.asarray(factor, np.float64))
                else:
                    raise ValueError(f"a factor needs one value for each of {len(self.panel):,} bars")
            if graphs:
                layout = (
                    self._cross_sectional_layout
                    if is_cross_sectional([graph for graph, _ in graphs])
                    else self._time_series_layout
                )
                GraphEvaluator(layout, get_field, threads).write_grid(graphs, self.grid)
            yield buffer[: len(batch)]


def compute_values(sample: Sample, factors: Sequence[Factor], threads: int = 1) -> Floats:
    """Return the values of `factors`, by factor and member-day."""
    result = np.empty((len(factors), len(sample)))
    grids = (grid for batch in sample.iter_grid_batches(factors, threads) for grid in batch)
    for row, grid in zip(result, grids, strict=True):
        np.take(grid.reshape(-1), sample.cell, out=row, mode="clip")
    return result
