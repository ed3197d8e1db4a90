"""A factor's daily statistics, eight days at once. Columns come as addresses of grids."""

from math import inf, nan
from typing import Any

from alphalode_factors import MIN_MEMBERS
from alphalode_factors.engine.kernels.columns import Column, floats_at, gather_cells, prefetch_row, shorts_at, skip_rows
from alphalode_factors.engine.kernels.elementary import get_cell_numbers, is_finite, to_integer
from alphalode_factors.engine.kernels.jit import jit_entry_point, jit_function, jit_inline
from alphalode_factors.engine.kernels.lanes import (
    Lanes,
    broadcast,
    floor,
    fma,
    is_any_true,
    maximum,
    minimum,
    shift_lanes,
    where,
)
from alphalode_factors.engine.kernels.order import interpolate_quantile
from alphalode_factors.engine.kernels.ranking import (
    PADDING_ROWS,
    get_rank_among_all,
    get_rank_among_flagged,
    get_source_cells,
    rank_column,
)
from alphalode_factors.engine.kernels.window import compute_correlation

DECILES = 10
WINSOR = 0.01
EXTREME = 3.4e38  # the largest float32, in which factor stores keep values
NOISE = 1e-12  # a day's range, relative to its values, below which they differ by rounding alone
SCRATCH_COLUMNS = 6
# The rows of a factor's table of daily figures.
IC, RANK_IC, WINSOR_IC, WINSOR_RANK_IC, VALUES, EXTREMES, FLAT, GROSS, MEAN_LABEL, FIRST_DECILE = range(10)
STATISTIC_COUNT = FIRST_DECILE + DECILES
_MAX_INCREMENTAL_GAPS = 10


@jit_function
def _compute_pearson(x: Column, y: Column, rows: int, floor_: Lanes, ceiling: Lanes) -> Lanes:
    """Correlate `x`, clipped to `floor_` and `ceiling`, with `y` over the rows that have both.

    Scaling `x` to its range prevents overflow.
    """
    n = x_total = y_total = broadcast(0.0)
    low, high = broadcast(inf), broadcast(-inf)
    for row in range(rows):
        a, b = minimum(ceiling, maximum(floor_, x[row])), y[row]
        both = (a == a) & (b == b)
        n, y_total = where(both, n + 1.0, n), where(both, y_total + b, y_total)
        x_total = where(both, fma(a, 2.0**-16, x_total), x_total)
        low, high = where(both, minimum(a, low), low), where(both, maximum(a, high), high)
    x_mean, y_mean, scale = x_total / n * 2.0**16, y_total / n, minimum(1e300, 0.5 / (0.5 * high - 0.5 * low))
    sx = sy = xx = yy = xy = broadcast(0.0)
    for row in range(rows):
        a, b = minimum(ceiling, maximum(floor_, x[row])), y[row]
        both = (a == a) & (b == b)
        a, b = where(both, (a - x_mean) * scale, 0.0), where(both, b - y_mean, 0.0)
        sx, sy, xx, yy, xy = sx + a, sy + b, fma(a, a, xx), fma(b, b, yy), fma(a, b, xy)
    return compute_correlation(n * xx - sx * sx, n * yy - sy * sy, n * xy - sx * sy)


@jit_function
def _compute_spearman(x: Column, y: Column, rows: int) -> Lanes:
    """Correlate the doubled ranks `x` and `y`, which are 0 in the same rows.

    The sums are integers, so they are exact.
    """
    n = xx = yy = xy = broadcast(0.0)
    for row in range(rows):
        a, b = x[row], y[row]
        n, xx, yy, xy = where(a > 0.0, n + 1.0, n), fma(a, a, xx), fma(b, b, yy), fma(a, b, xy)
    centre = n * (n + 1.0) * (n + 1.0)
    return where(n >= MIN_MEMBERS, compute_correlation(xx - centre, yy - centre, xy - centre), nan)


@jit_function
def _rank_label_subset(out: Column, ranks: Column, x: Column, rows: int, scratch: Column) -> None:
    """The label's doubled ranks among the members that have a value of `x`."""
    gaps = 0
    for row in range(rows):
        present, old = x[row] == x[row], ranks[row]
        out[row] = where(present, old, 0.0)
        if is_any_true(~present & (old > 0.0)):
            scratch[gaps] = where(~present & (old > 0.0), old, inf)
            gaps += 1
    if gaps > _MAX_INCREMENTAL_GAPS:
        subset = skip_rows(scratch, 2 * (rows + PADDING_ROWS))
        for row in range(rows):
            subset[row] = where(out[row] > 0.0, out[row], nan)
        rank_column(out, subset, subset, rows, scratch)
        for row in range(rows):
            out[row] = get_rank_among_all(out[row])
    elif gaps:
        for row in range(rows):
            old = new = out[row]
            for gap in range(gaps):
                new -= where(old > scratch[gap], 2.0, where(old == scratch[gap], 1.0, 0.0))
            out[row] = new


@jit_inline
def _compute_quantile(x: Column, keys: Column, count: Lanes, share: float) -> Lanes:
    last = maximum(count - 1.0, 0.0)
    lower = floor(last * share)
    low = gather_cells(x, get_source_cells(gather_cells(keys, get_cell_numbers(to_integer(lower)))))
    high = gather_cells(
        x, get_source_cells(gather_cells(keys, get_cell_numbers(to_integer(minimum(lower + 1.0, last)))))
    )
    return interpolate_quantile(low, high, last * share - lower)


@jit_function
def _winsorize_ranks(ranks: Column, x: Column, rows: int, low: Lanes, high: Lanes) -> None:
    n = under = over = broadcast(0.0)
    for row in range(rows):
        one = where(ranks[row] > 0.0, 1.0, 0.0)
        n, under, over = n + one, where(x[row] <= low, under + one, under), where(x[row] >= high, over + one, over)
    for row in range(rows):
        tied = where(x[row] <= low, under + 1.0, where(x[row] >= high, 2.0 * n - over + 1.0, ranks[row]))
        ranks[row] = where(ranks[row] > 0.0, tied, 0.0)


@jit_function
def _describe_block(table: Column, step: int, x: Column, ranks: Column, label: Column, rows: int) -> None:
    """Counts, and the mean label of each decile. Deciles are cut on the signal alone, and ties stay together."""
    n = extremes = gross = labelled = total = broadcast(0.0)
    low, high = broadcast(inf), broadcast(-inf)
    for row in range(rows):
        value = x[row]
        n, extremes = where(value == value, n + 1.0, n), where(abs(value) > EXTREME, extremes + 1.0, extremes)
        low, high = minimum(value, low), maximum(value, high)
        both = (value == value) & (label[row] == label[row])
        labelled, total = where(both, labelled + 1.0, labelled), where(both, total + label[row], total)
    for row in range(rows):
        gross = where(ranks[row] > 0.0, gross + abs(ranks[row] - n - 1.0), gross)
    flat = (n < MIN_MEMBERS) | (high - low <= NOISE * maximum(abs(low), abs(high)))
    table[VALUES * step], table[EXTREMES * step], table[FLAT * step] = n, extremes, where(flat, 1.0, 0.0)
    table[GROSS * step], table[MEAN_LABEL * step] = gross, total / labelled
    for decile in range(0, DECILES, 2):
        # A member stands at (rank - 0.5) / n. Both sides are scaled to whole numbers.
        start, middle, end = (
            2.0 * n * decile + DECILES,
            2.0 * n * (decile + 1) + DECILES,
            2.0 * n * (decile + 2) + DECILES,
        )
        lower_count = lower_total = upper_count = upper_total = broadcast(0.0)
        for row in range(rows):
            position, value = ranks[row] * DECILES, label[row]
            inside = (value == value) & (position >= start) & (position < end)
            lower, upper = inside & (position < middle), inside & (position >= middle)
            lower_count, lower_total = (
                where(lower, lower_count + 1.0, lower_count),
                where(lower, lower_total + value, lower_total),
            )
            upper_count, upper_total = (
                where(upper, upper_count + 1.0, upper_count),
                where(upper, upper_total + value, upper_total),
            )
        table[(FIRST_DECILE + decile) * step] = lower_total / lower_count
        table[(FIRST_DECILE + decile + 1) * step] = upper_total / upper_count


@jit_entry_point
def score_blocks(factors: Any, labels: tuple[int, int], starts: Any, first: int, last: int, workspace: int) -> None:
    """A row of `factors` holds four addresses: values, table, and ranks among all members and among the labelled.

    With 0 for the last two, only the IC and RankIC are computed.
    """
    step = len(starts) - 1
    for block in range(first, last):
        start, rows = starts[block], starts[block + 1] - starts[block]
        label, label_ranks = floats_at(labels[0], start), shorts_at(labels[1], start)
        height = rows + PADDING_ROWS
        ranks, others, keys = floats_at(workspace, 0), floats_at(workspace, height), floats_at(workspace, 2 * height)
        for factor in range(len(factors)):
            x, table, full = (
                floats_at(factors[factor, 0], start),
                floats_at(factors[factor, 1], block),
                factors[factor, 2],
            )
            low, high = broadcast(-inf), broadcast(inf)
            rank_column(ranks, x, label, rows, keys)
            if full:
                for row in range(rows):
                    shorts_at(full, start)[row] = others[row] = get_rank_among_all(ranks[row])
                _describe_block(table, step, x, others, label, rows)
                if rows:
                    low = _compute_quantile(x, keys, table[VALUES * step], WINSOR)
                    high = _compute_quantile(x, keys, table[VALUES * step], 1.0 - WINSOR)
            upcoming = floats_at(factors[min(factor + 1, len(factors) - 1), 0], start)
            for row in range(rows):
                prefetch_row(upcoming, row)
                ranks[row] = where(is_finite(label[row]), get_rank_among_flagged(ranks[row]), 0.0)
            _rank_label_subset(others, label_ranks, x, rows, keys)
            table[RANK_IC * step] = rank_ic = _compute_spearman(ranks, others, rows)
            table[IC * step] = where(
                rank_ic == rank_ic, _compute_pearson(x, label, rows, broadcast(-inf), broadcast(inf)), nan
            )
            if full:
                for row in range(rows):
                    shorts_at(factors[factor, 3], start)[row] = ranks[row]
                _winsorize_ranks(ranks, x, rows, low, high)
                table[WINSOR_RANK_IC * step] = rank_ic = where(low < high, _compute_spearman(ranks, others, rows), nan)
                table[WINSOR_IC * step] = where(rank_ic == rank_ic, _compute_pearson(x, label, rows, low, high), nan)


@jit_entry_point
def rank_blocks(out: int, values: int, starts: Any, first: int, last: int, workspace: int) -> None:
    for block in range(first, last):
        start, rows = starts[block], starts[block + 1] - starts[block]
        ranks, x = floats_at(workspace, 0), floats_at(values, start)
        rank_column(ranks, x, x, rows, floats_at(workspace, rows))
        for row in range(rows):
            shorts_at(out, start)[row] = get_rank_among_all(ranks[row])


@jit_inline
def _compute_weights(ranks: Lanes, count: Lanes, scale: Lanes) -> Lanes:
    return where(ranks > 0.0, (ranks - count - 1.0) * scale, 0.0)


@jit_entry_point
def compute_retained_weight(out: int, ranks: int, table: int, starts: Any, earlier_lines: Any) -> None:
    """The share of a portfolio, weighted by centred ranks, that it also held on the day before."""
    step, ranked, figures = len(starts) - 1, shorts_at(ranks, 0), floats_at(table, 0)
    old_count = old_scale = broadcast(nan)
    for block in range(step):
        count, scale, retained = figures[VALUES * step + block], 1.0 / figures[GROSS * step + block], broadcast(0.0)
        for line in range(starts[block], starts[block + 1]):
            today, earlier = _compute_weights(ranked[line], count, scale), earlier_lines[line]
            before = shift_lanes(
                _compute_weights(ranked[earlier], old_count, old_scale) if earlier >= 0 else broadcast(0.0), today
            )
            retained += where(today * before > 0.0, minimum(abs(today), abs(before)), 0.0)
        floats_at(out, 0)[block] = where(is_finite(scale) & is_finite(shift_lanes(old_scale, scale)), retained, nan)
        old_count, old_scale = count, scale
