"""The mean over each stock's most correlated peers, which are selected monthly from earlier days' returns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_factors.engine.kernels.lanes import WIDTH
from alphalode_factors.engine.layout import Grid
from alphalode_factors.engine.panel import Panel

# Unit vectors are scaled by this and rounded, so their dot products are exact whatever order BLAS sums them in.
_FIXED_POINT_SCALE = 2.0**25
_CHUNK_ROWS = 128  # Rows of the correlation matrix that are held at once.


class PeerSelection(NamedTuple):
    days: range  # The calendar indices on which it applies.
    tickers: Indices
    peers: Indices  # By entry of `tickers`, the peers' ticker indices. -1 is no peer.


def _iter_blocks(grid: Grid, days: range) -> Iterator[tuple[slice, slice, slice]]:
    """Yield the grid lines, the grid lanes and the offsets in `days` of each block that overlaps `days`."""
    for block in range(days.start // WIDTH, -(-days.stop // WIDTH)):
        first, end = max(days.start, block * WIDTH), min(days.stop, (block + 1) * WIDTH)
        lines = slice(grid.starts[block], grid.starts[block + 1])
        yield lines, slice(first - block * WIDTH, end - block * WIDTH), slice(first - days.start, end - days.start)


def _read_matrix(grid: Grid, values: Floats, days: range, ticker_count: int) -> Floats:
    """Return `values` by ticker and day. An additional last row, which index -1 selects, is missing."""
    matrix = np.full((ticker_count + 1, len(days)), np.nan)
    for lines, lanes, offsets in _iter_blocks(grid, days):
        matrix[grid.ticker[lines], offsets] = values[lines, lanes]
    return matrix


def _standardize_returns(returns: Floats, window: int) -> tuple[Indices, Floats]:
    """Return the rows that are not constant and have half of `window`, and their fixed-point unit vectors."""
    rows = np.flatnonzero(2 * np.isfinite(returns).sum(axis=1) >= window)
    rows = rows[np.nanmax(returns[rows], axis=1) > np.nanmin(returns[rows], axis=1)]
    centered = np.nan_to_num(returns[rows] - np.nanmean(returns[rows], axis=1, keepdims=True))
    return rows, np.rint(centered / np.linalg.norm(centered, axis=1, keepdims=True) * _FIXED_POINT_SCALE)


def _select_largest(scores: Floats, count: int) -> Indices:
    """Return the columns of each row's `count` largest scores, in column order. Ties go to the lowest column."""
    is_selected = scores >= np.partition(scores, -count, axis=1)[:, -count, None]
    if np.count_nonzero(is_selected) > len(scores) * count:
        return np.sort(np.argsort(-scores, axis=1, kind="stable")[:, :count], axis=1)
    columns: Indices = np.flatnonzero(is_selected) % scores.shape[1]
    return columns.reshape(-1, count)


def _find_peers(tickers: Indices, vectors: Floats, is_candidate: NDArray[np.bool_], peer_count: int) -> Indices:
    candidates, candidate_vectors = tickers[is_candidate], vectors[is_candidate].T
    own_columns = np.cumsum(is_candidate) - 1
    peers = np.empty((len(tickers), min(peer_count, len(candidates))), np.int32)
    for first in range(0, len(tickers) if len(candidates) else 0, _CHUNK_ROWS):
        chunk = slice(first, first + _CHUNK_ROWS)
        scores = vectors[chunk] @ candidate_vectors
        scores[is_candidate[chunk], own_columns[chunk][is_candidate[chunk]]] = -np.inf
        peers[chunk] = candidates[_select_largest(scores, peers.shape[1])]
    peers[peers == tickers[:, None]] = -1
    return peers


def select_peers(
    panel: Panel, grid: Grid, members: Floats, returns: Floats, peer_count: int, window: int
) -> list[PeerSelection]:
    """Select each month's peers from the `window` days before it, among the members of the last of those days."""
    month_starts = np.unique(panel.dates.astype("datetime64[M]"), return_index=True)[1].tolist()
    selections, ticker_count = [], len(panel.tickers)
    for first, end in zip(month_starts[1:], [*month_starts[2:], len(panel.dates)], strict=False):
        history = _read_matrix(grid, returns, range(max(first - window, 0), first), ticker_count)
        tickers, vectors = _standardize_returns(history, window)
        is_candidate = _read_matrix(grid, members, range(first - 1, first), ticker_count)[tickers, 0] == 0
        peers = _find_peers(tickers, vectors, is_candidate, peer_count)
        selections.append(PeerSelection(range(first, end), tickers, peers))
    return selections


def compute_peer_mean(panel: Panel, grid: Grid, member_values: Floats, selections: Sequence[PeerSelection]) -> Floats:
    """Return on `grid` the mean of the peers' `member_values` that are not missing."""
    result = grid.allocate_array(fill=np.nan)
    for days, tickers, peers in selections:
        values = _read_matrix(grid, member_values, days, len(panel.tickers))
        is_present, filled = np.isfinite(values), np.nan_to_num(values)
        totals, counts = np.zeros((2, len(tickers), len(days)))
        for peer in peers.T:  # The order of the sum must not depend on `days`, which a truncation shortens.
            totals += filled[peer]
            counts += is_present[peer]
        means = np.full(values.shape, np.nan)
        means[tickers] = totals / counts
        for lines, lanes, offsets in _iter_blocks(grid, days):
            result[lines, lanes] = means[grid.ticker[lines], offsets]
    return result
