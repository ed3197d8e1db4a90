"""The two arrangements of bars that kernels read, and the way from one to the other.

A tile is eight tickers side by side, each from its own first bar: time-series operators run down it. A grid is blocks
of eight days side by side, with one line for each ticker in the block: daily statistics run down it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alphalode_factors.engine.arrays import (
    Floats,
    Indices,
    allocate_lanes,
    argsort_stable,
    compute_offsets,
    stable_cached_property,
)
from alphalode_factors.engine.kernels.lanes import WIDTH
from alphalode_factors.engine.kernels.ranking import MAX_ROWS

if TYPE_CHECKING:
    from alphalode_factors.engine.panel import Panel
    from alphalode_factors.engine.peers import PeerSelection


@dataclass(frozen=True, eq=False)
class Grid:
    starts: Indices  # block i has the lines from starts[i] to starts[i + 1], in ticker order
    bars: Indices  # by line and lane: the bar, or -1
    ticker: Indices  # by line

    @classmethod
    def from_bars(cls, panel: Panel, bars: Indices, first_day: int, days: int) -> tuple[Grid, Indices]:
        """Return the grid of `bars`, which must be sorted, and the grid cell of each bar."""
        block, lane = np.divmod(panel.day[bars] - np.int32(first_day), np.int32(WIDTH))
        ticker = panel.ticker[bars]
        starts_line = np.ones(len(bars), np.bool_)
        starts_line[1:] = (block[1:] != block[:-1]) | (ticker[1:] != ticker[:-1])
        heights = np.bincount(block[starts_line], minlength=-(-days // WIDTH))
        if heights.max(initial=0) > MAX_ROWS:
            raise ValueError(
                f"{heights.max():,} tickers trade at once, and the most that can be ranked is {MAX_ROWS:,}"
            )
        order = argsort_stable(block[starts_line])
        lines = np.empty(len(order), np.int32)
        lines[order] = np.arange(len(order))
        cells = lines[np.cumsum(starts_line, dtype=np.int32) - 1] * WIDTH + lane
        grid_bars = allocate_lanes(len(order), dtype=np.int32, fill=-1)
        grid_bars.reshape(-1)[cells] = bars
        return cls(compute_offsets(heights), grid_bars, ticker[starts_line][order]), cells

    @property
    def block_count(self) -> int:
        return len(self.starts) - 1

    @stable_cached_property
    def max_height(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    @stable_cached_property
    def earlier_lines(self) -> Indices:
        """By line, the same ticker's line in the block before, or -1."""
        block, order = np.repeat(np.arange(self.block_count), np.diff(self.starts)), argsort_stable(self.ticker)
        follows = (np.diff(self.ticker[order]) == 0) & (np.diff(block[order]) == 1)
        earlier = np.full(len(order), -1, np.int64)
        earlier[order[1:][follows]] = order[:-1][follows]
        return earlier

    def allocate_array(self, dtype: DTypeLike = np.float64, fill: float | None = None) -> NDArray[Any]:
        return allocate_lanes(len(self.ticker), dtype=dtype, fill=fill)

    def fill_from_bars(self, out: Floats, by_bar: Floats) -> Floats:
        np.take(by_bar, self.bars, out=out, mode="clip")
        out[(self.bars < 0) | np.isinf(out)] = np.nan
        return out


@dataclass(frozen=True, eq=False)
class Route:
    """A grid's lines in the order of the tiles that hold their tickers."""

    starts: Indices  # by tile
    sources: Indices  # by line and lane: the cell in the tile, or -1
    targets: Indices  # by line: the line in the grid


class Layout:
    """Tiles of each ticker's first `counts` bars. Tickers of about the same length share one, so little is padding."""

    def __init__(self, panel: Panel, counts: Indices) -> None:
        self.panel = panel
        longest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self._slots = np.zeros(len(counts), np.int64)
        self._slots[longest_first] = np.arange(len(longest_first))
        padding = (0, -len(longest_first) % WIDTH)
        self.counts = np.pad(counts[longest_first], padding).astype(np.int64).reshape(-1, WIDTH)
        self.first_bars = np.pad(panel.starts[longest_first], padding).reshape(-1, WIDTH)
        self.starts = compute_offsets(self.counts[:, 0])
        self.max_height = int(self.counts.max(initial=0))
        self._fields: dict[str, Floats] = {}
        self._routes: dict[Grid, Route] = {}
        self.peer_selections: dict[object, list[PeerSelection]] = {}  # By the returns and parameters that select them.

    def get_field(self, name: str) -> Floats:
        if name not in self._fields:
            column, tiled = self.panel.get_column(name), allocate_lanes(int(self.starts[-1]), fill=np.nan)
            for (tile, lane), count in np.ndenumerate(self.counts):
                row, bar = self.starts[tile], self.first_bars[tile, lane]
                tiled[row : row + count, lane] = column[bar : bar + count]
            self._fields.setdefault(name, tiled)  # another thread may already be reading its own
        return self._fields[name]

    def get_route(self, grid: Grid) -> Route:
        if grid not in self._routes:
            targets = argsort_stable(self._slots[grid.ticker])
            ticker, bars = grid.ticker[targets], grid.bars[targets]
            tile, lane = np.divmod(self._slots[ticker], WIDTH)
            sources = (bars - self.panel.starts[ticker, None].astype(np.int32)) * WIDTH + lane[:, None].astype(np.int32)
            sources[bars < 0] = -1
            starts = compute_offsets(np.bincount(tile, minlength=len(self.counts)))
            self._routes.setdefault(grid, Route(starts, sources, targets))
        return self._routes[grid]

    @stable_cached_property
    def full_grid(self) -> tuple[Grid, Floats]:
        """The grid of all bars in the tiles, and a mask on it that is 0 for a constituent and NaN otherwise."""
        panel, is_in_tiles = self.panel, np.zeros(len(self.panel), np.bool_)
        for first, count in zip(self.first_bars.flat, self.counts.flat, strict=True):
            is_in_tiles[first : first + count] = True
        grid, _ = Grid.from_bars(panel, np.flatnonzero(is_in_tiles), 0, len(panel.dates))
        return grid, grid.fill_from_bars(grid.allocate_array(), np.where(panel.member, 0.0, np.nan))
