"""Reference factors: textbook ones, and Qlib's Alpha158 and Alpha360 under Qlib's names."""

from collections.abc import Iterator
from functools import cache

from alphalode_factors import BUILTIN_SETS
from alphalode_factors.parsers.factor_files import Source

_CLASSIC = {
    "reversal_5d": ("Last week's move is partly undone.", '-df["close"].pct_change(5)'),
    "reversal_20d": ("Last month's move is partly undone.", '-df["close"].pct_change(20)'),
    "momentum_12_1": (
        "The past year's return, less its last month, persists.",
        'df["close"].pct_change(231).shift(21)',
    ),
    "low_volatility_20d": ("Calm stocks earn more than their risk asks.", '-df["ret_1"].rolling(20).std()'),
    "low_traded_value_20d": (
        "Thinly traded stocks, mostly small ones, earn a premium.",
        '-df["log_dollar_volume"].rolling(20).mean()',
    ),
    "amihud_20d": (
        "Stocks that move far on little money earn a premium.",
        '(df["ret_1"].abs() / df["dollar_volume"].replace(0, np.nan)).rolling(20, min_periods=10).mean()',
    ),
    "volume_trend_20d_120d": (
        "A rise in attention is followed by weak returns.",
        '-df["volume"].rolling(20).mean() / df["volume"].rolling(120, min_periods=60).mean()',
    ),
    "max_return_20d": ("Stocks with a recent lottery-like day are overpriced.", '-df["ret_1"].rolling(20).max()'),
    "near_high_250d": (
        "Prices near their yearly high drift on.",
        'df["close"] / df["high"].rolling(250, min_periods=120).max()',
    ),
    "price_volume_corr_20d": (
        "Volume that rises with price is chasing, and reverses.",
        '-df["close"].rolling(20).corr(df["log_volume"])',
    ),
}


def _generate_classic() -> Iterator[tuple[str, str]]:
    for name, (hypothesis, formula) in _CLASSIC.items():
        yield name, f'def {name}(df):\n    """{hypothesis}"""\n    return {formula}\n'


def _build_lagged_feature(field: str, days: int) -> tuple[str, str]:
    value = f"Ref(${field}, {days})" if days else f"${field}"
    return f"{field.upper()}{days}", f"{value}/{'($volume+1e-12)' if field == 'volume' else '$close'}"


def _generate_alpha360() -> Iterator[tuple[str, str]]:
    for field in ("close", "open", "high", "low", "vwap", "volume"):
        yield from (_build_lagged_feature(field, days) for days in range(59, -1, -1))


def _generate_candle_features() -> Iterator[tuple[str, str]]:
    numerators = {
        "KMID": "$close-$open",
        "KLEN": "$high-$low",
        "KUP": "$high-Greater($open, $close)",
        "KLOW": "Less($open, $close)-$low",
        "KSFT": "2*$close-$high-$low",
    }
    for name, numerator in numerators.items():
        yield name, f"({numerator})/$open"
        if name != "KLEN":
            yield f"{name}2", f"({numerator})/($high-$low+1e-12)"


def _build_rolling_features(window: int) -> dict[str, str]:
    close_operators = {"ROC": "Ref", "MA": "Mean", "STD": "Std", "BETA": "Slope", "RESI": "Resi"}
    high, low = f"Max($high, {window})", f"Min($low, {window})"
    up_share, down_share = (f"Mean($close{relation}Ref($close, 1), {window})" for relation in "><")
    impact = "Abs($close/Ref($close, 1)-1)*$volume"
    table = {name: f"{operator}($close, {window})/$close" for name, operator in close_operators.items()} | {
        "RSQR": f"Rsquare($close, {window})",
        "MAX": f"{high}/$close",
        "MIN": f"{low}/$close",
        "QTLU": f"Quantile($close, {window}, 0.8)/$close",
        "QTLD": f"Quantile($close, {window}, 0.2)/$close",
        "RANK": f"Rank($close, {window})",
        "RSV": f"($close-{low})/({high}-{low}+1e-12)",
        "IMAX": f"IdxMax($high, {window})/{window}",
        "IMIN": f"IdxMin($low, {window})/{window}",
        "IMXD": f"(IdxMax($high, {window})-IdxMin($low, {window}))/{window}",
        "CORR": f"Corr($close, Log($volume+1), {window})",
        "CORD": f"Corr($close/Ref($close, 1), Log($volume/Ref($volume, 1)+1), {window})",
        "CNTP": up_share,
        "CNTN": down_share,
        "CNTD": f"{up_share}-{down_share}",
        "VMA": f"Mean($volume, {window})/($volume+1e-12)",
        "VSTD": f"Std($volume, {window})/($volume+1e-12)",
        "WVMA": f"Std({impact}, {window})/(Mean({impact}, {window})+1e-12)",
    }
    for prefix, current in (("", "$close"), ("V", "$volume")):
        previous = f"Ref({current}, 1)"
        gains, losses = (f"Sum(Greater({a}-{b}, 0), {window})" for a, b in ((current, previous), (previous, current)))
        for suffix, numerator in (("P", gains), ("N", losses), ("D", f"({gains}-{losses})")):
            table[f"{prefix}SUM{suffix}"] = f"{numerator}/(Sum(Abs({current}-{previous}), {window})+1e-12)"
    return table


def _generate_alpha158() -> Iterator[tuple[str, str]]:
    yield from _generate_candle_features()
    yield from (_build_lagged_feature(field, 0) for field in ("open", "high", "low", "vwap"))
    for window in (5, 10, 20, 30, 60):
        yield from ((f"{name}{window}", code) for name, code in _build_rolling_features(window).items())


_SETS = dict(zip(BUILTIN_SETS, (_generate_classic, _generate_alpha158, _generate_alpha360), strict=True))


@cache
def get_builtin_factors(name: str) -> tuple[Source, ...]:
    """Return the factors of the built-in set `name`. Without a `vwap` field, `$vwap` is (high + low + close) / 3."""
    if name not in _SETS:
        raise ValueError(f"there is no built-in set {name!r}; choose from {', '.join(_SETS)}")
    return tuple(Source(*entry) for entry in _SETS[name]())
