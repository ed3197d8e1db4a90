"""Classifies an additional field by its declared unit, or without one by its name."""

import re
from enum import Enum, auto

from alphalode_factors.ir.fields import Field


class UnitClass(Enum):
    STATUS = auto()  # a trading status or an adjustment factor, which serves the backtest and is not mined
    ADJUSTED_PRICE = auto()
    PER_SHARE = auto()
    RATIO = auto()
    SHARES = auto()
    CURRENCY = auto()
    UNKNOWN = auto()


_STATUS_NAME = re.compile(
    r"(is_?)?(\*?st|st_?(flag|status)|suspend(ed)?|suspension|halt(ed)?|paused|delisted|trad(e?able|ing)|member"
    r"|(trad(e|ing)_?|list_?)?status|limit_?(up|down)|(up|down|high|low)_?limit|factor)|是否st|停牌|交易状态"
)
_CURRENCY = r"(currency|cny|rmb|yuan|usd|eur|gbp|jpy|hkd|[万亿]?元)"
# A scaled unit, such as "usd millions", is a currency too: a constant multiple changes no ranking.
_UNIT_PATTERNS = {
    UnitClass.STATUS: r"^(flag|bool(ean)?|status)$",
    UnitClass.PER_SHARE: r"(/|per )\s*(share|股)|^price$",
    UnitClass.RATIO: r"^(ratio|fraction|percent(age)?|%|bps?|score|z-?score|rank|(log )?return|volatility|unitless)$",
    UnitClass.SHARES: r"\bshares$|^万?股$",
    UnitClass.CURRENCY: rf"\b{_CURRENCY}\b",
}
# These words make a name unitless whatever else it contains, as in book_to_price and eps_growth.
_RATIO_NAME = re.compile(r"(^|_)(price_to|to_price|ratio|yield|growth|yoy|qoq|pct)(_|$)")
# The first match wins. Each alternative must be whole words of a snake_case name.
_NAME_PATTERNS = {
    UnitClass.PER_SHARE: r"eps|bps|bvps|dps|per_share|ps|price",
    UnitClass.RATIO: r"turnover|ro[ae]|roic|margin|yield|ratio|rate|pct|growth|yoy|qoq|pe|pb|to|return|volatility|skew",
    UnitClass.SHARES: r"shares",
    UnitClass.CURRENCY: r"market_cap|revenues?|sales|income|profit|assets|liabilities|equity|debt|cash_?flow",
}


def classify_field(field: Field) -> UnitClass:
    name, unit = field.name.lower(), field.unit.lower().strip()
    if _STATUS_NAME.fullmatch(name):
        return UnitClass.STATUS
    if name == "vwap":  # the one additional field that is adjusted with the prices
        return UnitClass.ADJUSTED_PRICE
    if not unit and _RATIO_NAME.search(name):
        return UnitClass.RATIO
    if unit:
        matches = (unit_class for unit_class, pattern in _UNIT_PATTERNS.items() if re.search(pattern, unit))
    else:
        matches = (
            unit_class for unit_class, words in _NAME_PATTERNS.items() if re.search(f"(^|_)({words})(_|$)", name)
        )
    return next(matches, UnitClass.UNKNOWN)
