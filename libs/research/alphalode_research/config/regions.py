"""The `[backtest]` defaults and price limits that depend on the region of the data set."""

import re
from dataclasses import asdict, dataclass, replace
from datetime import date

from alphalode_research.config.trading import BacktestConfig, Region

CHINEXT_LIMIT_CHANGE_DATE = date(2020, 8, 24)
_BOARD_PREFIXES = {"star": ("688", "689"), "chinext": ("30",), "beijing": ("43", "83", "87", "88", "92")}
_BOARD_LIMITS = {"star": (0.2, 0.2), "chinext": (0.1, 0.2), "beijing": (0.3, 0.3), "main": (0.1, 0.1)}
MIN_YEAR_FRACTION = 0.95  # of `days_per_year`; a calendar year can be a few trading days short of it


@dataclass(frozen=True)
class RegionRules:
    """The values of the `BacktestConfig` keys that depend on the region."""

    sell_cost: float
    min_cost: float
    lot: int
    price_limits: bool
    days_per_year: int


REGIONS: dict[Region, RegionRules] = {
    "cn": RegionRules(sell_cost=0.0015, min_cost=5.0, lot=100, price_limits=True, days_per_year=238),
    "us": RegionRules(sell_cost=0.0005, min_cost=1.0, lot=1, price_limits=False, days_per_year=252),
    "neutral": RegionRules(sell_cost=0.0005, min_cost=0.0, lot=0, price_limits=False, days_per_year=252),
}


def resolve_region_rules(region: Region, backtest: BacktestConfig) -> RegionRules:
    """Return the defaults of `region`, overridden by the keys that `backtest` sets."""
    if region not in REGIONS:
        raise ValueError(f"unknown region {region!r}: use one of {', '.join(REGIONS)}")
    defaults = REGIONS[region]
    return replace(defaults, **backtest.model_dump(include=set(asdict(defaults)), exclude_none=True))


def is_partial_year(trading_days: int, days_per_year: int) -> bool:
    return trading_days < MIN_YEAR_FRACTION * days_per_year


def apply_days_per_year(backtest: BacktestConfig, days_per_year: int) -> BacktestConfig:
    """Return `backtest` with a snapshot's `days_per_year`, unless that is 0 or `backtest` sets its own."""
    if days_per_year and backtest.days_per_year is None:
        return backtest.model_copy(update={"days_per_year": days_per_year})
    return backtest


def get_board(ticker: str) -> str:
    """Return an A-share's board, from its six-digit code: star, chinext, beijing or main."""
    digits = re.search(r"\d{6}", ticker)
    code = digits[0] if digits else ""
    return next((board for board, prefixes in _BOARD_PREFIXES.items() if code.startswith(prefixes)), "main")


def get_board_limits(ticker: str) -> tuple[float, float]:
    """Return an A-share's daily price limit before and since CHINEXT_LIMIT_CHANGE_DATE."""
    return _BOARD_LIMITS[get_board(ticker)]
