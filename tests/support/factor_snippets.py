"""Edge cases of pandas and numpy semantics. c, v and r are close, volume and ret_1; df.x has gaps, ties and zeros."""

SUPPORTED_BODIES = """
a = c; a += 1; c
a = c; a = a + 1; c
a = c; a[r > 0] = 0; c
a = c.copy(); a[r > 0] = 0; c
a = df['close']; a[r > 0] = 0; df['close']
a = df['close']; a *= 2; df['close']
d = df; d['close'] = v; df['close']
d = df.copy(); d['close'] = v; df['close'] + d['prev_close']
df['k'] = c; c[r > 0] = 0; df['k']
w = c.rolling(3); c[r > 0] = 0; w.mean()
xs = [c, v]; xs[0] += 1; c
xs = [c]; ys = xs; ys += [v]; xs[-1]
w = np.ones(4); u = w[:2]; u *= 3; c.rolling(4).apply(lambda x: x @ w, raw=True)
a = c.values; c += 1; pd.Series(a, index=df.index)
a = c.values.copy(); s = pd.Series(a, index=df.index); a[r.values > 0] = 0; s
fs = [lambda s: s.shift(k) for k in (1, 2)]; fs[0](c)
z = zip([1, 2], [c, v]); a = sum(k * s for k, s in z); a + sum(k * s for k, s in z)
a = df.x; a.fillna(9, inplace=True); a + df.x.isna()
df.fillna(0, inplace=True); df.x + df.ret_1
(r > 0) + (v > v.shift())
(r > 0) * (v > v.shift())
sum([r > 0, v > v.shift()])
-(r > 0) * c
(r > 0) ^ (df.x > 0)
1 - (r > 0)
(r > 0).diff()
(r > 0).shift(1).astype(bool)
(r > 0).shift(1) & (df.x < 9)
(r > 0).shift(1) | (c > 0)
(c > 0) | (r > 0).shift(1)
(r > 0).shift(1) + (r > 0).shift(2)
(r > 0).shift(1).fillna(False) + (r > 0)
~(r > 0).shift(2, fill_value=False)
c.where((r > 0).shift(1))
np.where((r > 0).shift(1), 1, 0)
np.where(df.x, 1, 0)
(r > 0).astype(int) & (df.x > 0).astype(int)
(r > 0).cummax() + (r < 0)
(r > 0).where(df.x > 0, 0) + (r > 0)
(r > 0).map({True: 1, False: -1})
(r > 0).replace({True: 1, False: 0}) + (r > 0)
np.maximum(r > 0, df.x > 0) + (r > 0)
(r.fillna(0) * 100).astype(int)
(r * 100) // 0.3
(r * 100) % 0.7
(r * 100).round(1) + np.ceil(r * 50) + np.trunc(r * 50) + round(v, -3)
df.x != df.x.shift()
~(df.x > 0)
df.x.between(-1, 2, inclusive='left')
df.x.isin([1, -2])
df.x.clip(2, -1)
c.clip(lower=df.x + 20, upper=df.x.shift() + 22)
np.clip(c.values, df.x.values + 20, 25)
df.x.replace([1, 2], [2, 3])
df.x.replace({0: np.nan, np.nan: 5})
(1 / df.x).replace([np.inf, -np.inf], 7)
(1 / df.x).rolling(5, min_periods=2).mean()
(1 / df.x).rolling(5, min_periods=1).count()
df.x.add(df.x.shift(), fill_value=10)
df.x.rdiv(2).clip(-9, 9) + df.x.rsub(1)
df.x.shift(2, fill_value=5)
df.x.pct_change(2)
df.x.fillna(r).mask(r > 0, v)
df.x.ffill(limit=1)
df.x.combine_first(c[r > 0])
df.x.combine(df.x.shift(), max)
np.nan_to_num(df.x, nan=4)
np.arctan2(r, df.x) + np.arcsin(r) + np.arccos(r) + np.sinh(r) + np.cbrt(r) + np.arctanh(r) + np.hypot(r, df.x)
np.cumsum(df.x.values)
np.cumsum(df.x)
np.maximum.accumulate(df.x.values)
np.select([df.x > 1, df.x > 0], [c, v], default=-1)
np.mean([df.x, r], axis=0)
np.nanmax(np.column_stack([df.x, r]), axis=1)
np.median(np.array([df.x, r, -r]), axis=0)
np.diff(c, prepend=c.iloc[0])
np.insert(np.diff(c.values), 0, 0)
c / c.iloc[0]
df.x.iloc[0] + c
c.iloc[:3] = np.nan; c
c.iloc[2:].rolling(3).mean()
df.x.rolling(4, min_periods=0).sum()
df.x.rolling(4, min_periods=0).mean()
df.x.rolling(4, min_periods=2).count()
df.x.rolling(4, min_periods=2, closed='left').sum()
df.x.rolling(4, min_periods=2, closed='left').count()
df.x.rolling(6, min_periods=2).rank(method='min', ascending=False)
df.x.rolling(6, 3).cov(r, ddof=0)
df.x.expanding(5).std(ddof=0)
df.x.expanding().count()
df.x.ewm(3, ignore_na=True, min_periods=4).mean()
df.x.ewm(halflife=4, adjust=False).var(bias=True)
df.x.ewm(span=9, min_periods=5).corr(r)
df.x.ewm(alpha=0.2).cov(r)
df.x.groupby((r > 0).cumsum()).cummax()
df.x.groupby((r > 0).cumsum()).transform('cumsum')
df.x.groupby((r > 0).cumsum()).shift(1)
c.groupby((r > 0).cumsum()).transform('first')
df.assign(g=(r > 0).cumsum()).groupby('g').cumcount()
c[r > 0]
c[r > 0] + v
c[r > 0].fillna(0).reindex(df.index).ffill()
df['k'] = df.x[r > 0].fillna(5); df.k
df.loc[r > 0, 'k'] = v; df.k
df.loc[r > 0, 'close'] = v[df.x > 0]; df.close
df.loc[r > 0, 'close'] *= df.loc[r > 0, 'x']; df.close
c[r > 0] = v[df.x > 0]; c
a = np.zeros(len(df)); m = r.values > 0; a[m] = v.values[m]; a
df[r > 0]['close'] * 2
r.dropna().ewm(span=4).mean()
(r.dropna() > 0).rolling(4, min_periods=2).mean()
r.dropna().fillna(0).cumsum().diff()
r.dropna().rolling(3).apply(np.ptp, raw=True)
pd.Series(c.values).rolling(3).mean().values
s = pd.Series(c.values).diff(); s.index = df.index; s
pd.concat([df.x, df.x.shift(), r], axis=1).median(axis=1)
pd.concat([df.x, df.x.shift()], axis=1).sum(axis=1)
pd.concat([df.x, df.x.shift()], axis=1).std(axis=1)
pd.concat([df.x, df.x.shift()], axis=1).prod(axis=1, skipna=False)
pd.concat([df.x, df.x.shift()], axis=1).all(axis=1)
pd.concat([df.x, c], axis=1, keys=['a', 'b']).diff()['b']
(df[['x', 'ret_1']] > 0).sum(axis=1)
df[['x', 'close']].div(v, axis=0).max(axis=1)
df[['x', 'close']].rolling(3).corr(v).close
df.x.apply(lambda a: max(a, 0) + min(1, a))
df.x.apply(lambda a: 1 if not a else a > 0 and a < 3)
df.x.apply(lambda a: 0 if pd.isna(a) else -2 < a < 2)
df.x.rolling(5).apply(np.argmax, raw=True)
df.x.rolling(5, min_periods=2).apply(np.argmax, raw=True)
df.x.rolling(5, min_periods=2).apply(np.argmin)
df.x.rolling(5, min_periods=2).apply(np.mean, raw=True)
df.x.rolling(5, min_periods=2).apply(np.mean)
df.x.rolling(5, min_periods=2).apply(np.median)
df.x.rolling(5, min_periods=2).apply(np.nanstd, raw=True)
df.x.rolling(5, min_periods=2).apply(lambda x: x.std())
df.x.rolling(5, min_periods=2).apply(lambda x: x[-1] - x[0] + len(x), raw=True)
df.x.rolling(5, min_periods=2).apply(lambda x: (x > 0).mean(), raw=True)
df.x.rolling(5, min_periods=2).apply(lambda x: (x >= x[-1]).sum(), raw=True)
df.x.rolling(5, min_periods=2).apply(lambda x: (x - x.mean()).abs().mean())
df.x.rolling(5, min_periods=2).apply(lambda x: x[x < 0].sum() + len(x[x > 0]), raw=True)
df.x.rolling(5, min_periods=2).apply(lambda x: x.dropna().max() if x.count() > 2 else -9)
df.x.rolling(5, min_periods=2).apply(lambda x: x.rank(pct=True).iloc[-1])
df.x.expanding(3).apply(lambda x: np.nanmax(x) - x[-1], raw=True)
df.x.rolling(3).apply(lambda x: 1.0, raw=True)
df.x.rolling(4).apply(lambda x: (x[:-1] <= x[-1]).sum() + 9 * (x[:-1] > x[-1]).sum(), raw=True)
df.x.rolling(4).apply(lambda x: (x[:-1] >= x[-1]).sum() + 9 * (x[:-1] < x[-1]).sum(), raw=True)
df.x.rolling(4).apply(lambda x: (x <= x[-1]).sum() + 9 * (x > x[-1]).sum(), raw=True)
df.x.rolling(4).apply(lambda x: np.argmin(x[::-1]), raw=True)
df.x.rolling(4).apply(lambda x: x.diff().mean() + x.diff().cumsum().max())
df.x.rolling(4).apply(lambda x: np.sqrt(x).mean())
df.x.rolling(4).apply(lambda x: np.sqrt(x).mean(), raw=True)
df.x.rolling(4).apply(lambda x: (np.diff(x) > 0).all() or max(x) > 2, raw=True)
df.x.rolling(5).apply(lambda x: x.nsmallest(3).std() + x.sort_values().iloc[1])
df.x.rolling(5).apply(lambda x: sorted(x)[-2] + np.sort(np.abs(x))[::-1][:2].sum(), raw=True)
df.x.rolling(5).apply(lambda x: sum(a * k for k, a in enumerate(x)), raw=True)
df.x.rolling(5).apply(lambda x: np.average(x, weights=[1, 2, 3, 4, 5]), raw=True)
df.x.rolling(5).apply(lambda x, k: x[k], raw=True, args=(1,))
c.rolling(5, min_periods=1).apply(lambda x: np.average(x, weights=np.arange(1, len(x) + 1)), raw=True)
c.rolling(6, min_periods=3).apply(lambda x: np.sort(x)[len(x) // 2], raw=True)
c.rolling(6).apply(lambda x: np.polyval(np.polyfit(np.arange(6), x, 2), 6), raw=True)
c.rolling(6).apply(lambda x: np.polyfit(np.linspace(0, 1, 6), np.log(x), 1)[1], raw=True)
c.rolling(6).apply(lambda x: np.corrcoef(x, np.arange(6))[0, 1] + np.cov(x[1:], x[:-1])[0][1], raw=True)
c.rolling(6).apply(lambda x: np.mean((x - x.mean()) ** 3) + np.sum((x - x.mean()) ** 2), raw=True)
c.rolling(6).apply(lambda x: (x * v.loc[x.index]).sum() + df.loc[x.index, 'x'].mean())
c.rolling(6).apply(lambda x: c.shift(9).loc[x.index].max())
pd.cut(df.x, [-3, 0, 2], labels=False)
df.x.rolling(4).apply(lambda x: np.log(np.abs(x)).max() + np.argmax(1 / x), raw=True)
df.x.rolling(4).apply(lambda x: np.exp(np.log(np.abs(x)).mean()) + np.tanh((1 / x).sum()), raw=True)
df.x.rolling(5, 3).apply(lambda x: np.tanh((1 / x).min()) + np.tanh((1 / x).median()))
df.x.rolling(3).apply(lambda x: x.clip(x.iloc[0], x.iloc[1]).sum())
df.x.rolling(3).apply(np.linalg.norm, raw=True)
a = c.rolling(3, 1).apply(lambda x: np.sort(x)[0], raw=True); c[r > 0] = 0; a + c.apply(abs)
np.full_like(pd.concat([r > 0, r < 0], axis=1).sum(axis=1), 0.5) + np.full_like(np.sum([r > 0, r < 0], axis=0), 0.5) + c
k = (r > 0).astype(int); sum(np.full_like(s, 0.5) for s in (k.round(1), k.where(r > 0, 0.0), k.clip(0.0, 1.0))) + c
(1 / -(r > 0).astype(int)).clip(-9, 9)
(r > 0).groupby((r < 0).cumsum()).shift(0) + (r > 0)
df.x.apply(lambda a: a in [np.nan, 1])
df[['ret_1', 'x']].apply(lambda row: row.max() + row.std() + min(row), axis=1)
df[['high', 'x']].values.std(axis=1) + df[['high', 'x']].to_numpy()[:, 0]
a, b = df[['high', 'x']].to_numpy(dtype=float).T; a - b
df[['close', 'high']] = df[['high', 'close']].shift(); df.close / df.high
df.eval('-close ** 2 / (x + 0.5)')
np.isclose(df.x, 1 / df.x) * 1 + np.isclose(r, 0, atol=0.01) + np.isposinf(1 / df.x)
xs = [c]; m = map(abs, xs); xs[0] = v; sum(m)
z = zip((s * 2 for s in [c]), [1]); c += 1; list(z)[0][0]
xs = [c, v]; z, y = enumerate(xs), reversed(xs); xs[1] = r; list(z)[1][1] + list(y)[0]
d = {'a': c}; held = d.values(); d['b'] = v; sum(held) * len(held) * ('b' in d.keys())
z = map(abs, [0, 1, 2]); any(z); c * sum(z)
w = df.rolling(3)['close']; df['close'] = v; w.mean()
a = c.clip(None, np.nan); a[r > 0] = 0; c
d = df[['open', 'close']]; e = np.clip(d, None, None); e['close'] = v; d.close
d = df.loc[:, :]; d['close'] = v; df.close
a = c.pipe(lambda s: s); d = df.pipe(lambda f: f); a[r > 0] = 0; d['open'] = v; c + df.open
a = c.values.copy(); b = np.float64(pd.to_numeric(np.asarray(a, dtype=float))); b[r.values > 0] = 0; a
a = np.polyval([c], 1); a[r > 0] = 0; c
df['k'] = r.fillna(1, inplace=True); df.k
np.tanh((1 / df.x).groupby((r > 0.01).cumsum()).cumsum())
np.cumsum(((1 / df.x).fillna(0) * df.x.fillna(0)).values)
np.tanh(pd.concat([1 / df.x, r, c], axis=1).std(axis=1))
np.arctan2(-df.x, -df.x.shift()) + np.arctan2(1 / df.x, 1 / df.x.shift()) + np.arctan2(-(r > 0).astype(int), -1)
np.tanh(np.hypot(1 / df.x, df.x.shift()))
df.x.rolling(3).apply(lambda x: np.dot(x > 0, x < 3) + np.linalg.norm(x > 0), raw=True)
df.x.rolling(3).apply(lambda x: np.average(x > 0, weights=x < 9) + np.full_like(np.cumsum(x > 0), 0.5).sum(), raw=True)
c.rolling(4).apply(lambda x: (r > 0).astype(float).shift(6).loc[x.index].max())
(1 / df.x).replace([np.inf, -np.inf], np.nan).fillna(0).rolling(4, 2).apply(lambda x: np.sort(x)[-1], raw=True)
(r / (r.rolling(5).std() + 1e-9)).fillna(0).rolling(4, 2).apply(lambda x: np.sort(x)[-1], raw=True)
""".strip().split("\n")

# Each would be wrong if it were read as it looks, or cannot be computed without later bars.
REJECTED_BODIES_BY_KIND = {
    "unsupported": """
df['close'][r > 0] = 0; df['close']
df['x'].fillna(0, inplace=True); df.x
a = c.values; c[r > 0] = 0; a
a = df['close'].values; df.loc[r > 0, 'close'] = 0; a
a = c.values.copy(); b = a[1:]; a[r.values > 0] = 0; np.append(0, b)
a = np.zeros(len(df), dtype=int); a[r.values > 0] = 0.5; a + c
~(r > 0).shift(1).fillna(False)
(r > 0) - (r < 0)
c.astype('float32')
df.x.fillna(0).astype(int) & 1
df.x.dropna().rolling(3).mean()
c[r > 0].shift(1)
c[r > 0].cumsum()
r.dropna().shift(1, fill_value=0)
r.dropna().rolling(3, min_periods=1).count()
r.dropna().values
df.dropna().close
pd.Series(c.values)
pd.Series(np.where(r > 0, 1, 0)) * c
c.reset_index(drop=True)
c.iloc[1:] > c
c.groupby(np.sign(r)).cumsum()
c.rolling(5).quantile(0.3, interpolation='nearest')
c.rolling(5, step=2).mean()
c.rolling(5, closed='both').mean()
c.rolling('5D').mean()
c.shift(1, freq='D')
c.ewm(span=3, times=df.index).mean()
df.x.pct_change(fill_method='ffill')
df.x.fillna(0, limit=1)
df.x.cumsum(skipna=False)
np.maximum(c, v, r)
np.log(c, where=r > 0)
(df[['high', 'low']] - c).max(axis=1)
df.mean(axis=1)
c.rolling(3).apply(lambda x: x[-1])
c.rolling(3).apply(lambda x: (x.iloc[1:] - x.iloc[:-1]).sum())
c.rolling(3).apply(lambda x: (x.sort_values() - x).abs().sum())
c.rolling(3).apply(lambda x: v.loc[pd.Series(x).index].sum(), raw=True)
r.rolling(5, min_periods=2).apply(lambda x: np.sort(x)[-1], raw=True)
seen = []; c.rolling(3).apply(lambda x: seen.append(1) or len(seen), raw=True)
c.rolling(3).apply(lambda x: (c / x.iloc[-1]).loc[x.index].sum())
c.rolling(3).apply(lambda x: c.apply(lambda a: a / x.iloc[-1]).loc[x.index].sum())
c.rolling(3).apply(lambda x: c.shift(1, fill_value=x.mean()).iloc[0])
c.apply(lambda a: (c / a).iloc[0])
c.apply(lambda a: np.full(len(df), a)[0])
c.apply(lambda a: round(a, 2))
c.rolling(4).apply(lambda x: x.rank().iloc[:-1].iloc[-1])
a = np.sum([r > 0, df.x > 0], axis=0); a[r.values > 0] = 0.5; a
m = np.array([c, v]); a, b = m; a += 1; m.sum(axis=0)
d = df[r > 0][[]]; d['k'] = c; d.k
df.eval('close > open & high > low')
z = zip([1], [2]); c.apply(lambda a: a + sum(k for k, _ in z))
(1 / df.x).fillna(0).rolling(5, min_periods=2).apply(lambda x: np.sort(x)[-1], raw=True)
((1 / df.x).fillna(0) * df.x.fillna(0)).dropna().rolling(3, 1).sum()
c if r > 0 else v
__import__('os').getcwd()
c.__class__
open('f', 'w')
""",
    "leak": """
c.shift(periods=-2)
c.pct_change(-1)
c.rolling(5, None, True).mean()
c.fillna(c.median())
c.fillna(method='bfill')
c / np.max(c)
c / max(c)
c / c.values[-1]
c / c.iloc[5]
c - c.tail(20).mean()
c.sort_index(ascending=False).cummax()
c.rolling(len(df) // 10).mean()
c * len(c[r > 0])
np.append(np.diff(c), 0)
np.gradient(c)
a = np.zeros(len(df)); a[:-1] = c.values[1:]; a
c.groupby((r > 0).cumsum()).cumcount(ascending=False)
df.x.groupby((r > 0).cumsum()).transform('first')
pd.qcut(c, 5, labels=False)
c if len(df) > 100 else v
df[['high', 'low']].mean()
""",
    "field": "df['vwap']\ndf.Close\ndf[['close', 'turnover']].mean(axis=1)",
}
