"""The description of the factor language in LLM prompts."""

LANGUAGE_GUIDE = """\
Write one function, `def name(df):`. df holds one ticker's daily bars, oldest first; return a Series on df.index. \
np and pd are in scope, and nothing else can be imported. The code is read as pandas 3 would run it, but never run, \
so only the following is accepted.
- Columns: df["close"], df.copy(), df.assign(...), new columns, d.loc[mask, "x"] = value.
- One bar: + - * / ** %, comparisons, & | ~, abs, clip, where, mask, fillna(value), replace, isna, between, \
astype(float); np.log, log1p, exp, sqrt, tanh, arctan, sign, abs, maximum, minimum, where, select. \
Wrap an array: pd.Series(np.where(...), index=df.index).
- Several columns: df[["high", "low"]] or pd.concat([a, b], axis=1), then .max, min, mean, sum, std or median(axis=1).
- Earlier bars: shift(n), diff(n), pct_change(n) with n >= 1; ffill(limit=n); cumsum, cumprod, cummax, cummin. \
Shift a mask with shift(n, fill_value=False).
- .rolling(n, min_periods=m) or .expanding(m), then mean, sum, std, var, min, max, median, quantile(q), \
rank(pct=True), skew, kurt, count, corr(other) or cov(other).
- .ewm(span= | halflife= | alpha= | com=, adjust=, min_periods=), then mean, std, var, corr(other) or cov(other).
- .rolling(n).apply(f, raw=True), where f uses np.dot with constant weights, np.polyfit, np.argmax, np.argmin, \
np.sort, slices, sums and means. Most such f need full windows, so give no min_periods there.
- Streaks: x.groupby(flag.cumsum()).cumsum(), .cummax() or .cumcount().
- Across that day's stocks: cs_rank(x) in (0, 1], cs_zscore(x), cs_demean(x), and cs_neutralize(x, by), the \
residual of x on an intercept and one series. The market's mean of x is x - cs_demean(x).
- Constants, helper functions, lambdas, and loops or comprehensions over constants. Windows are constants. \
Unrolled, a factor may have 600 operations.
Refused, because they read later bars: negative shifts, center=True, bfill, interpolate, .iloc[-1], reversal, \
len(df), and any statistic of a whole series (x.mean(), x.std(), x.max(), x.rank(), x.quantile()).
Also refused: dates, filtering rows before a window, scipy, talib, and most loops over bars.
"""
