"""The signals that can be planted in a simulated market, each as a polars expression and as a pandas factor.

The classic set and Alpha158 explain under half of each signal's variance, and the rule-based search can express each.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from alphalode_factors import BASE_FIELDS

_OPEN, _HIGH, _LOW, _CLOSE, _VOLUME = (pl.col(name) for name in BASE_FIELDS)
_RETURN = _CLOSE / _CLOSE.shift(1) - 1
_RANGE = _HIGH / _LOW - 1


@dataclass(frozen=True)
class Mechanism:
    """A signal that can be planted.

    `{w}` in the texts is the window. The signal reads at most `w + extra_bars` earlier bars.
    """

    name: str
    description: str
    windows: tuple[int, ...]
    pandas_template: str
    signal: Callable[[int], pl.Expr]
    extra_bars: int = 0

    def render_source(self, window: int) -> str:
        lines = (f'"""{self.description}"""', *self.pandas_template.split("; "))
        return f"def {self.name}_{window}(df):\n" + "".join(f"    {line.format(w=window)}\n" for line in lines)


MECHANISMS = (
    Mechanism(
        "overnight_demand",
        "Stocks that gapped up at the open over the last {w} days go on to rise.",
        (10, 20, 40),
        'gap = df["open"] / df["close"].shift(1) - 1; return gap.rolling({w}).mean()',
        lambda w: (_OPEN / _CLOSE.shift(1) - 1).rolling_mean(w),
    ),
    Mechanism(
        "upper_shadow",
        "Stocks that were sold down from the day's high over the last {w} days go on to lag.",
        (10, 20, 40),
        'shadow = df["high"] - np.maximum(df["open"], df["close"]); '
        'return -(shadow / (df["high"] - df["low"])).rolling({w}).mean()',
        lambda w: -((_HIGH - pl.max_horizontal(_OPEN, _CLOSE)) / (_HIGH - _LOW)).rolling_mean(w),
    ),
    Mechanism(
        "range_compression",
        "Stocks whose daily range over {w} days has narrowed against the last 60 do better.",
        (10, 15, 20),
        'span = df["high"] / df["low"] - 1; return -span.rolling({w}).mean() / span.rolling(60).mean()',
        lambda w: -_RANGE.rolling_mean(w) / _RANGE.rolling_mean(60),
        extra_bars=60,
    ),
    Mechanism(
        "steady_range",
        "Stocks whose daily range was steady over the last {w} days do better.",
        (20, 30, 40),
        'span = df["high"] / df["low"] - 1; return -span.rolling({w}).std() / span.rolling({w}).mean()',
        lambda w: -_RANGE.rolling_std(w) / _RANGE.rolling_mean(w),
    ),
    Mechanism(
        "volume_lead",
        "Stocks that rose after heavy volume over the last {w} days keep rising.",
        (20, 30, 40),
        'return df["close"].pct_change().rolling({w}).corr(df["volume"].shift(1))',
        lambda w: pl.rolling_corr(_RETURN, _VOLUME.shift(1), window_size=w),
    ),
    Mechanism(
        "range_volume_link",
        "Stocks whose daily range moved with their volume over the last {w} days go on to lag.",
        (10, 15, 20),
        'span = df["high"] / df["low"] - 1; return -span.rolling({w}).corr(df["volume"])',
        lambda w: -pl.rolling_corr(_RANGE, _VOLUME, window_size=w),
    ),
    Mechanism(
        "return_persistence",
        "Stocks whose daily returns were autocorrelated over the last {w} days do better.",
        (20, 30, 40),
        'change = df["close"].pct_change(); return change.rolling({w}).corr(change.shift(1))',
        lambda w: pl.rolling_corr(_RETURN, _RETURN.shift(1), window_size=w),
        extra_bars=1,
    ),
    Mechanism(
        "full_body",
        "Stocks whose open-to-close move filled the daily range over the last {w} days do better.",
        (20, 30, 40),
        'body = (df["close"] - df["open"]).abs(); return (body / (df["high"] - df["low"])).rolling({w}).mean()',
        lambda w: ((_CLOSE - _OPEN).abs() / (_HIGH - _LOW)).rolling_mean(w),
    ),
)
