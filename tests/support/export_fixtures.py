"""Factor bodies that cover every operator, and helpers that evaluate expressions in Qlib."""

from functools import cache

import numpy as np
import pandas as pd
from support.pandas_reference import SCHEMA, build_function_source
from support.qlib_process import call_in_qlib, skip_without_qlib

from alphalode_factors.language import compile_factor

BODIES = """
(-c).abs() ** 1.5 - (r * 9) ** 2 / np.sqrt(v) + np.log(df.x.abs()) * np.sign(df.x)
np.tanh(r * 50) + np.arcsinh(df.x) + np.expm1(r) + np.log1p(df.x.abs()) + np.exp(df.x)
np.maximum(df.x, r) + np.fmin(df.x, r).fillna(3) + np.fmax(df.x, df.x.shift()) + df.x.clip(upper=1)
((df.x > 0) & ~(r <= 0) | (df.x != df.x.shift())) * 1.0 + (df.x == 1) + np.isinf(1 / df.x)
c / df.x > r
df.x.where(r > 0, 2).mask(df.x == 0) + (1 / df.x).replace([np.inf, -np.inf], np.nan).fillna(1)
np.sin(c) + np.cos(c) + np.arctan(r) + np.floor(c) + np.rint(c) + c % 3
r.rolling(5).sum() + df.x.rolling(3).mean() + (1 / df.x).rolling(6, min_periods=2).mean()
df.x.rolling(7, min_periods=3).std() + df.x.rolling(3, min_periods=1).var(ddof=0)
df.x.rolling(3).max() + df.x.rolling(11, min_periods=2).min() + r.rolling(40).min()
r.rolling(9).skew() + r.rolling(9).kurt() + (r + df.x).rolling(4).skew().fillna(0)
r.rolling(6).quantile(0.3) + df.x.rolling(3).median()
df.x.rolling(6, min_periods=2).quantile(0.8)
df.x.rolling(4).rank(pct=True) + df.x.rolling(6, min_periods=2).rank()
df.x.rolling(6, min_periods=2).rank(method='max', pct=True)
r.rolling(8, min_periods=4).corr(df.x) + 50 * r.rolling(5).cov(df.x)
ts_since_max(c, 6) + ts_since_min(df.x, 4)
ts_since_max(df.x, 6, 2)
ts_since_min(df.x, 5, 1, 'newest')
ts_slope(c, 6) + ts_slope(df.x, 3).fillna(0) + ts_rsquare(c, 7) + ts_residual(c, 8)
ts_slope(df.x, 6, 3) + ts_residual(df.x, 6, 3) + ts_mad(df.x, 5, 2)
ts_prod(df.x, 3) + ts_prod(1 + r, 4, 2)
ts_dot(df.x, [0.5, 0, -2])
ts_sorted_dot(df.x, 3, 2, {2: [1, 0], 3: {1: 0.5, 2: 2}})
df.x.ewm(span=5, min_periods=3).mean() + df.x.expanding(4).mean() + df.x.expanding().max()
r.ewm(halflife=4, adjust=False).mean()
df.x.ewm(alpha=0.3, adjust=False).mean() + df.x.ewm(span=4, ignore_na=True).mean()
df.x.ewm(span=6, min_periods=4).std() + df.x.ewm(span=6, adjust=False).cov(r, bias=True)
df.x.ffill(limit=1) + df.x.where(r > 0.01).ffill()
df.x.cumsum() + df.x.cummax() + r.cummin() + c.shift(2, fill_value=0)
(1 + r).cumprod() + df.x.groupby((r > 0).cumsum()).cumsum() + df.x.groupby((r > 0).cumsum()).cummin()
np.tanh((1 / df.x).groupby((r > 0.01).cumsum()).cumsum())
ts_recur(0.9, df.x, 0)
cs_group_rank(df.x, df['sector']) + cs_group_rank(r, np.sign(df.x)).fillna(0)
cs_group_zscore(r, df['sector']) + cs_winsorize(r, 0.2) + cs_quantile(df.x, 0.3)
cs_neutralize(r, np.log(v), df.x, df['sector']) + cs_neutralize(r, [c, v])
cs_peer_mean(df.x, 3, 10).fillna(0) + cs_peer_mean(r, 2, 12, returns=v)
r.where(df['sector'] == 'a', 1) + df['sector'].isin(['b', 'c']).rolling(2).sum()
cs_rank(r).rolling(3).mean() * cs_rank(df.x)
cs_zscore(r.rolling(3).mean()) + cs_scale(r) + cs_neutralize(r, df['sector']) + cs_neutralize(c, df.x)
""".strip().split("\n")


@cache
def compile_body(body):
    return compile_factor(build_function_source(body), SCHEMA)


def load_qlib_features(directory, expressions):
    import qlib
    from qlib.data import D

    qlib.init(provider_uri=directory, kernels=1, expression_cache=None, dataset_cache=None, logging_level="ERROR")
    return D.features(["T00"], expressions).to_numpy(float).T.tolist()


def evaluate_in_qlib(directory, expressions):
    skip_without_qlib()
    return np.array(call_in_qlib(load_qlib_features, str(directory), expressions))


def write_qlib(directory, frame):
    days = pd.DatetimeIndex(frame.index.get_level_values("date")).strftime("%Y-%m-%d")
    for subdirectory in ("calendars", "instruments", "features/t00"):
        (directory / subdirectory).mkdir(parents=True)
    (directory / "calendars/day.txt").write_text("\n".join(days))
    (directory / "instruments/all.txt").write_text(f"T00\t{days[0]}\t{days[-1]}")
    for name, column in frame.select_dtypes("number").items():
        np.r_[0, column].astype("<f4").tofile(directory / f"features/t00/{name}.day.bin")
    return directory
