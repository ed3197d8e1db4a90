"""Annualized metrics of daily returns, compounded as in XAlpha's equations 32 to 34, with confidence intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats, Indices

RESAMPLE_COUNT = 1000
MIN_DAILY_RETURN = -1 + 1e-12  # Keeps the log return of a total loss finite.


@dataclass(frozen=True)
class BacktestSummary:
    """
    Returns are annual and compounded; `dataclasses.asdict` gives valid JSON.

    ar_gross, ar_net: the portfolio's return before costs (XAlpha's AR) and after.
    aer, ir: return and information ratio of the daily excess after costs, over what `against` names: "benchmark", or
        "members" where the data has no benchmark for these days, or "cash" for a market-neutral portfolio.
    aer_members, ir_members: the same over the equal-weighted members, which pay no costs.
    aer_tracked, ir_tracked: the same over `tracked`, else over `members`.
    drawdown, excess_drawdown: the maximum drawdown (negative) of the net and excess curves, including day one.
    turnover: mean daily buys plus sales, as a share of the account; replacing 5 of 50 names is 0.2.
    tracking_error: the annualized standard deviation of the net return less `tracked`, else less `members`.
    predicted_tracking_error: the root mean square of the daily forecasts; None if `daily` has none.
    intervals: 95% bounds of each annual return and IR, by a block bootstrap of the days.
    """

    days: int
    ar_gross: float
    ar_net: float
    against: str
    aer: float
    ir: float
    aer_members: float
    ir_members: float
    aer_tracked: float
    ir_tracked: float
    drawdown: float
    excess_drawdown: float
    turnover: float
    tracking_error: float
    predicted_tracking_error: float | None
    intervals: dict[str, tuple[float, float]]
    warnings: tuple[str, ...]


def summarize_backtest(daily: pl.DataFrame, days_per_year: int, warnings: tuple[str, ...] = ()) -> BacktestSummary:
    """Summarize two or more rows of a backtest's `daily` frame."""
    against = "members" if daily["benchmark"].has_nulls() else "benchmark"
    if "tracked" in daily.columns and not daily["tracked"].to_numpy().any():
        against = "cash"
    gross = daily["gross"].to_numpy()
    net = gross - daily["cost"].to_numpy()
    excess, over_members = (
        net - (0.0 if against == "cash" else daily[against].to_numpy()),
        net - daily["members"].to_numpy(),
    )
    tracked = daily["tracked" if "tracked" in daily.columns else "members"].to_numpy()
    series = {"gross": gross, "net": net, "excess": excess, "over_members": over_members, "over_tracked": net - tracked}
    log_returns, resampled_days = (
        {name: _to_log_returns(returns) for name, returns in series.items()},
        _resample_days(daily.height),
    )
    resampled = {name: values[resampled_days] for name, values in log_returns.items()}
    forecasts = daily.get_column("predicted_tracking_error", default=None)
    return BacktestSummary(
        days=daily.height,
        against=against,
        drawdown=compute_max_drawdown(net),
        excess_drawdown=compute_max_drawdown(excess),
        turnover=float(daily["turnover"].to_numpy().mean()),
        tracking_error=float((net - tracked).std(ddof=1) * days_per_year**0.5),
        predicted_tracking_error=None if forecasts is None else float(np.sqrt((forecasts.to_numpy() ** 2).mean())),
        intervals={
            name: _compute_interval(metric(resampled[key], days_per_year)) for name, (metric, key) in _METRICS.items()
        },
        warnings=warnings,
        **{name: float(metric(log_returns[key], days_per_year)) for name, (metric, key) in _METRICS.items()},
    )


def compute_annual_return(returns: Floats, days_per_year: int) -> float:
    return float(_annualize_return(_to_log_returns(returns), days_per_year))


def compute_information_ratio(returns: Floats, days_per_year: int) -> float:
    """Return the annualized geometric mean over the standard deviation of log returns; 0 for constant `returns`."""
    return float(_annualize_ratio(_to_log_returns(returns), days_per_year))


def compute_max_drawdown(returns: Floats) -> float:
    curve = np.cumsum(np.append(0.0, _to_log_returns(returns)))
    return float(np.expm1((curve - np.maximum.accumulate(curve)).min()))


def _to_log_returns(returns: Floats) -> Floats:
    return np.log1p(np.maximum(returns, MIN_DAILY_RETURN))


def _annualize_return(log_returns: Floats, days_per_year: int) -> Floats:
    return np.asarray(np.expm1(log_returns.mean(axis=-1) * days_per_year))


def _annualize_ratio(log_returns: Floats, days_per_year: int) -> Floats:
    std = log_returns.std(axis=-1, ddof=1)
    return np.asarray(np.expm1(log_returns.mean(axis=-1)) * days_per_year**0.5 / np.where(std > 1e-12, std, np.inf))


_METRICS = {
    "ar_gross": (_annualize_return, "gross"),
    "ar_net": (_annualize_return, "net"),
    "aer": (_annualize_return, "excess"),
    "ir": (_annualize_ratio, "excess"),
    "aer_members": (_annualize_return, "over_members"),
    "ir_members": (_annualize_ratio, "over_members"),
    "aer_tracked": (_annualize_return, "over_tracked"),
    "ir_tracked": (_annualize_ratio, "over_tracked"),
}


def _resample_days(day_count: int) -> Indices:
    """Draw a block bootstrap of day indices. Blocks preserve autocorrelation, which widens the interval."""
    block_length = round(day_count ** (1 / 3))
    starts = np.random.default_rng(0).integers(day_count, size=(RESAMPLE_COUNT, -(-day_count // block_length), 1))
    return np.asarray((starts + np.arange(block_length)).reshape(RESAMPLE_COUNT, -1)[:, :day_count] % day_count)


def _compute_interval(estimates: Floats) -> tuple[float, float]:
    low, high = np.quantile(estimates, [0.025, 0.975])
    return float(low), float(high)
