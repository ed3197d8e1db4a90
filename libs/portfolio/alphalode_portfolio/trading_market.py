"""The market that a backtest trades: prices, tradability at each open, membership and delistings."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel
from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.history import BoolArray, MarketHistory, fill_forward, shift_one_day
from alphalode_portfolio.market_rules import LIMIT_MARGIN, get_board_lot_sizes, get_price_limits, remove_listing_limits
from alphalode_portfolio.risk_model import RiskModel
from alphalode_research.config.regions import RegionRules, resolve_region_rules
from alphalode_research.config.trading import BacktestConfig, Region

DEFAULT_INDUSTRY_COLUMNS = ("industry", "sector")
ST_FIELDS = ("isst", "is_st")


@dataclass(frozen=True)
class TradingMarket:
    """Arrays of day by ticker. Build it once with `from_market` for any number of backtests.

    A bar without volume counts as no bar. A ticker is delisted `settings.delisted_after` trading days after its last
    trade in the data; one that trades again, however much later, was only suspended.
    """

    settings: BacktestConfig
    region: Region
    rules: RegionRules
    dates: NDArray[np.datetime64]
    tickers: pl.Series
    open: Floats  # NaN without a trade.
    close: Floats  # The last traded close, less the delisting loss once delisted; NaN before the first.
    adjustment_factor: Floats  # Adjusted price / raw price; NaN where unknown.
    can_buy: BoolArray
    can_sell: BoolArray
    member: BoolArray
    delisted_on: NDArray[np.intp]  # Each ticker's day index; past the calendar's end for most.
    benchmark: Floats  # The benchmark's last close on each day; NaN outside its span.
    index_weights: pl.DataFrame | None  # As `Market.weights`.
    lot_sizes: Floats  # Two rows: each ticker's minimum order and its increment, in unadjusted shares.
    is_restricted: BoolArray  # By ticker.
    history: MarketHistory
    risk_model: RiskModel  # Estimated on first use. `dataclasses.replace` shares it.

    @classmethod
    def from_market(cls, market: Market, region: Region, settings: BacktestConfig | None = None) -> Self:
        return cls.from_panel(
            Panel.from_market(market), market.members, market.benchmark, region, settings or BacktestConfig(),
            index_weights=market.weights, st_intervals=market.st,
        )  # fmt: skip

    @classmethod
    def from_panel(
        cls,
        panel: Panel,
        membership: pl.DataFrame | None,
        benchmark: pl.DataFrame | None,
        region: Region,
        settings: BacktestConfig,
        *,
        index_weights: pl.DataFrame | None = None,
        st_intervals: pl.DataFrame | None = None,
    ) -> Self:
        """Build the market with the days and tickers of `panel`, in its order."""
        rules, dates, tickers = resolve_region_rules(region, settings), panel.dates, pl.Series(panel.tickers)
        member = _build_interval_mask(membership, dates, tickers, default=True)
        history = MarketHistory(panel, member, _get_industry_column(panel, settings))
        opens, close = history.to_grid("open"), fill_forward(history.to_grid("close"))
        last_trade = np.maximum.reduceat(np.where(history.is_traded_bar, panel.day, 0), panel.starts[:-1])
        delisted_on = last_trade.astype(np.intp) + settings.delisted_after
        np.multiply(close, 1 - settings.delisting_loss, out=close, where=np.arange(len(dates))[:, None] >= delisted_on)
        can_buy = can_sell = ~np.isnan(opens)
        if rules.price_limits:
            is_st = _build_interval_mask(st_intervals, dates, tickers, default=False)
            gap, limit = opens / shift_one_day(close) - 1, _build_price_limits(history, is_st, settings) - LIMIT_MARGIN
            can_buy, can_sell = can_buy & ~(gap >= limit), can_sell & ~(gap <= -limit)
        lot_sizes = np.full((2, len(tickers)), float(rules.lot))
        if region == "cn" and settings.exchange_rules and settings.lot is None:
            lot_sizes = get_board_lot_sizes(panel.tickers, rules.lot)
        is_restricted = np.isin(tickers.str.to_lowercase().to_list(), [name.lower() for name in settings.restricted])
        adjustment = history.to_grid("factor")
        return cls(
            settings, region, rules, dates, tickers, opens, close,
            _fill_suspensions(adjustment, opens) if "factor" in panel.fields else adjustment,
            can_buy, can_sell, member, delisted_on, _align_benchmark(benchmark, dates), index_weights, lot_sizes,
            is_restricted, history, RiskModel(history),
        )  # fmt: skip

    def get_ticker_indices(self, names: pl.Series) -> NDArray[np.intp]:
        return _get_ticker_indices(self.tickers, names).astype(np.intp)

    def get_adjustment(self, day: int) -> Floats:
        """Return adjusted price / unadjusted price by ticker; 1 where it is unknown."""
        return np.where(self.adjustment_factor[day] > 0, self.adjustment_factor[day], 1.0)

    def get_raw_close(self, day: int) -> Floats:
        return np.asarray(self.close[day] / self.get_adjustment(day))

    def get_lot_sizes(self, day: int, tickers: NDArray[np.intp]) -> Floats:
        """Return the columns `tickers` of `lot_sizes`; 0, for fractions, where the unadjusted price is unknown."""
        return np.where(self.adjustment_factor[day, tickers] > 0, self.lot_sizes[:, tickers], 0.0)

    def to_signal(self, frame: pl.DataFrame, column: str) -> Floats:
        """Convert `frame` (date, ticker, `column`) to day by ticker.

        Non-finite values and non-constituents become NaN.
        """
        if missing := [name for name in ("date", "ticker", column) if name not in frame.columns]:
            raise ValueError(f"the {column}s need the columns date, ticker and {column}; missing: {', '.join(missing)}")
        if not frame["date"].dtype.is_temporal() or not frame[column].dtype.is_numeric():
            dtypes = f"{frame['date'].dtype} and {frame[column].dtype}"
            raise ValueError(f"the columns date and {column} must hold dates and numbers, not {dtypes}")
        rows = frame.select(pl.col("date").dt.date(), pl.col("ticker").cast(pl.String), pl.col(column).cast(float))
        rows = rows.filter(
            pl.col(column).is_finite(),
            pl.col("date").is_in(pl.Series(self.dates).implode()),
            pl.col("ticker").is_in(self.tickers.implode()),
        )
        values = np.full(self.open.shape, np.nan)
        cells = np.searchsorted(self.dates, rows["date"].to_numpy()), _get_ticker_indices(self.tickers, rows["ticker"])
        values[cells] = rows[column].to_numpy()
        if np.isfinite(values).sum() < rows.height:
            day, ticker, _ = rows.filter(pl.struct("date", "ticker").is_duplicated()).row(0)
            raise ValueError(f"{ticker} has more than one {column} on {day}")
        return np.where(self.member, values, np.nan)

    def get_trading_days(self, signal: Floats, last: date | None) -> range:
        """Return the days from the one after the first `signal` to `last`, by default the one after the last signal."""
        signal_days = np.flatnonzero(np.isfinite(signal).any(axis=1))
        if not len(signal_days):
            raise ValueError("no score is of a member on one of the data's days: check the tickers and the dates")
        stop = signal_days[-1] + 2 if last is None else np.searchsorted(self.dates, np.datetime64(last), side="right")
        days = range(signal_days[0] + 1, min(stop, len(self.dates)))
        if len(days) < 2:
            raise ValueError(f"fewer than two trading days follow the first score, of {self.dates[signal_days[0]]}")
        return days

    def compute_universe_returns(self, days: range) -> Floats:
        """Return the mean close-to-close return of the previous day's listed constituents.

        A suspended one returns 0.
        """
        previous_days = slice(days.start - 1, days.stop - 1)
        is_held = self._get_universe_mask(range(days.start - 1, days.stop - 1))
        growth = np.divide(
            self.close[days.start : days.stop], self.close[previous_days], out=np.ones(is_held.shape), where=is_held
        )
        return np.asarray((growth - 1).sum(axis=1) / np.maximum(is_held.sum(axis=1), 1))

    def compute_universe_weights(self) -> Floats:
        """Return, by day and ticker, the weights at each close that earn `compute_universe_returns`."""
        is_held = self._get_universe_mask(range(len(self.dates)))
        return np.asarray(is_held / np.maximum(is_held.sum(axis=1, keepdims=True), 1))

    def _get_universe_mask(self, days: range) -> BoolArray:
        rows = slice(days.start, days.stop)
        return np.asarray(self.member[rows] & (self.close[rows] > 0) & (np.array(days)[:, None] < self.delisted_on))

    def compute_benchmark_returns(self, days: range) -> Floats | None:
        """Return close-to-close returns, or None unless the benchmark spans `days` and the day before."""
        closes = self.benchmark[days.start - 1 : days.stop]
        return None if np.isnan(closes).any() else closes[1:] / closes[:-1] - 1


def _get_industry_column(panel: Panel, settings: BacktestConfig) -> str | None:
    """Return the group column of `panel` that holds industries, if it has one."""
    if settings.industry is None:
        return next((name for name in DEFAULT_INDUSTRY_COLUMNS if name in panel.groups), None)
    if settings.industry not in panel.groups:
        raise ValueError(
            f"industry = {settings.industry!r} is not a group column of the data set, "
            f"which has {', '.join(panel.groups) or 'none'}"
        )
    return settings.industry


def _fill_suspensions(values: Floats, opens: Floats) -> Floats:
    """Copy, in place, the value of each ticker's last traded day to its days without a trade."""
    for day in range(1, len(values)):
        np.copyto(values[day], values[day - 1], where=np.isnan(opens[day]))
    return values


def _build_price_limits(history: MarketHistory, is_st: BoolArray, settings: BacktestConfig) -> Floats:
    panel = history.panel
    if not settings.exchange_rules:
        return get_price_limits(panel.dates, panel.tickers, is_st)
    for field in panel.fields:
        if field.lower() in ST_FIELDS and field not in panel.groups:
            is_st = is_st | (history.to_grid(field) > 0)
    limits = get_price_limits(panel.dates, panel.tickers, is_st)
    remove_listing_limits(limits, panel.dates, panel.tickers, panel.day[panel.starts[:-1]].tolist())
    return limits


def _get_ticker_indices(tickers: pl.Series, names: pl.Series) -> NDArray[Any]:
    return names.cast(pl.Enum(tickers)).to_physical().to_numpy()


def _build_interval_mask(
    intervals: pl.DataFrame | None, dates: NDArray[np.datetime64], tickers: pl.Series, *, default: bool
) -> BoolArray:
    """Convert `intervals` (ticker, start, end) to day by ticker. Without `intervals`, every cell is `default`."""
    if intervals is None:
        return np.full((len(dates), len(tickers)), default)
    mask = np.zeros((len(dates), len(tickers)), np.bool_)
    intervals = intervals.filter(pl.col("ticker").is_in(tickers.implode()))
    starts = np.searchsorted(dates, intervals["start"].to_numpy())
    stops = np.searchsorted(dates, intervals["end"].to_numpy(), side="right")
    for column, start, stop in zip(_get_ticker_indices(tickers, intervals["ticker"]), starts, stops, strict=True):
        mask[start:stop, column] = True
    return mask


def _align_benchmark(bars: pl.DataFrame | None, dates: NDArray[np.datetime64]) -> Floats:
    usable = (pl.col("close").fill_nan(None) > 0) & (pl.col("date") <= dates[-1].item())
    if bars is None or (bars := bars.filter(usable).sort("date")).is_empty():
        return np.full(len(dates), np.nan)
    benchmark_dates = bars["date"].to_numpy()
    closes = bars["close"].to_numpy()[np.searchsorted(benchmark_dates, dates, side="right") - 1]
    return np.where((dates >= benchmark_dates[0]) & (dates <= benchmark_dates[-1]), closes, np.nan)
