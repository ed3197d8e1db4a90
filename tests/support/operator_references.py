"""A pandas or numpy reference for each time-series operator, with a Hypothesis strategy for its parameters."""

from fractions import Fraction

import numpy as np
import pandas as pd
from hypothesis import strategies as st

WINDOWS = st.sampled_from([0, 1, 2, 3, 4, 5, 8, 13, 100]).flatmap(
    lambda window: st.tuples(st.just(window), st.integers(0, min(window or 5, 6)))
)
FLAG, ALPHA = st.integers(0, 1), st.sampled_from([0.05, 0.25, 0.4, 0.5, 0.9, 1.0])
WEIGHT = st.integers(-8, 8).map(lambda n: n / 4)


def make_window_strategy(*extra):
    return st.tuples(WINDOWS, *extra).map(lambda drawn: (*drawn[0], *drawn[1:]))


def create_rolling_window(x, window, min_periods):
    return x.rolling(window, min_periods=min_periods) if window else x.expanding(min_periods)


def make_method_reference(name):
    return lambda x, window, min_periods: getattr(create_rolling_window(x, window, min_periods), name)()


def make_per_window_reference(statistic):
    """Return a reference that recomputes `statistic` from each window's complete rows, free of running-sum rounding
    errors.
    """

    def compute_reference(*arguments):
        frame = pd.concat([argument for argument in arguments if isinstance(argument, pd.Series)], axis=1)
        window, min_periods, *params = arguments[frame.shape[1] :]
        table, result = frame.to_numpy(), []
        for end in range(1, len(table) + 1):
            rows = table[max(end - window, 0) if window else 0 : end]
            is_complete = np.isfinite(rows).all(axis=1)
            ages = np.arange(len(rows))[::-1][is_complete]
            has_enough_rows = is_complete.sum() >= max(min_periods, 1)
            result.append(statistic(ages, *rows[is_complete].T, *params) if has_enough_rows else np.nan)
        return result

    return compute_reference


def subtract_exact_mean(values):
    exact = [Fraction(value) for value in values.tolist()]
    mean = sum(exact) / len(exact)
    return np.array([float(value - mean) for value in exact])


def compute_covariance(ages, x, y, ddof):
    return subtract_exact_mean(x) @ subtract_exact_mean(y) / (len(x) - ddof) if len(x) > ddof else np.nan


def compute_correlation(ages, x, y):
    return np.corrcoef(subtract_exact_mean(x), subtract_exact_mean(y))[0, 1] if np.ptp(x) and np.ptp(y) else np.nan


def make_moment_reference(name):
    return make_per_window_reference(
        lambda ages, x: getattr(pd.Series(subtract_exact_mean(x) / np.ptp(x)), name)() if np.ptp(x) else np.nan
    )


def compute_slope(ages, x):
    return compute_covariance(ages, -ages, x, 1) / compute_covariance(ages, ages, ages, 1)


def compute_residual(ages, x):
    return subtract_exact_mean(x)[-1] - compute_slope(ages, x) * ages.mean() if ages[-1] == 0 else np.nan


def make_extreme_age_reference(extreme):
    return make_per_window_reference(lambda ages, x, ties: ages[x == extreme(x)][0 if ties == "oldest" else -1])


def make_apply_reference(function):
    return lambda x, window, min_periods: create_rolling_window(x, window, min_periods).apply(function, raw=True)


def compute_sorted_dot(ages, x, weights):
    return np.sort(x) @ weights[len(x) - 1] if len(x) <= len(weights) and weights[len(x) - 1] else np.nan


def create_ewm_window(x, alpha, adjust, ignore_na, min_periods):
    return x.ewm(alpha=alpha, adjust=bool(adjust), ignore_na=bool(ignore_na), min_periods=min_periods)


def make_cumulative_reference(name):
    return lambda x, restart: x.groupby((restart != 0).cumsum()).transform(lambda run: getattr(run, name)())


def compute_recurrence(decays, inputs, floors):
    state, result = 0.0, []
    for decay, value, floor in zip(decays, inputs, floors, strict=True):
        is_missing = np.isnan(decay) or np.isnan(value)
        if not is_missing:
            state = max(decay * state + value, floor)
        result.append(np.nan if is_missing else state)
    return result


def make_weight_row_strategy(count):
    return st.just(()) | st.tuples(*[WEIGHT] * count)


NO_PARAMETERS = st.just(())
NUMPY_NAMES = {
    "sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "neg": "negative", "lt": "less",
    "le": "less_equal", "eq": "equal", "ne": "not_equal", "and": "logical_and", "or": "logical_or",
    "not": "logical_not",
}  # fmt: skip
REFERENCES = {
    "sum": (make_window_strategy(), make_apply_reference(np.nansum)),
    "mean": (make_window_strategy(), make_per_window_reference(lambda ages, x: x.mean())),
    "var": (
        make_window_strategy(FLAG),
        make_per_window_reference(lambda ages, x, ddof: compute_covariance(ages, x, x, ddof)),
    ),
    "std": (
        make_window_strategy(FLAG),
        make_per_window_reference(lambda ages, x, ddof: compute_covariance(ages, x, x, ddof) ** 0.5),
    ),
    "skew": (make_window_strategy(), make_moment_reference("skew")),
    "kurt": (make_window_strategy(), make_moment_reference("kurt")),
    "min": (make_window_strategy(), make_method_reference("min")),
    "max": (make_window_strategy(), make_method_reference("max")),
    "prod": (make_window_strategy(), make_apply_reference(np.nanprod)),
    "quantile": (
        make_window_strategy(st.sampled_from([0.0, 0.1, 0.5, 0.75, 1.0])),
        lambda x, window, min_periods, q: create_rolling_window(x, window, min_periods).quantile(q),
    ),
    "rank": (
        make_window_strategy(st.sampled_from(["average", "min", "max"]), FLAG),
        lambda x, window, min_periods, ties, pct: create_rolling_window(x, window, min_periods).rank(
            ties, pct=bool(pct)
        ),
    ),
    "cov": (make_window_strategy(FLAG), make_per_window_reference(compute_covariance)),
    "corr": (make_window_strategy(), make_per_window_reference(compute_correlation)),
    "argmin": (make_window_strategy(st.sampled_from(["oldest", "newest"])), make_extreme_age_reference(np.min)),
    "argmax": (make_window_strategy(st.sampled_from(["oldest", "newest"])), make_extreme_age_reference(np.max)),
    "mad": (make_window_strategy(), make_per_window_reference(lambda ages, x: np.abs(subtract_exact_mean(x)).mean())),
    "slope": (make_window_strategy(), make_per_window_reference(compute_slope)),
    "rsquare": (
        make_window_strategy(),
        make_per_window_reference(lambda ages, x: compute_correlation(ages, ages, x) ** 2),
    ),
    "residual": (make_window_strategy(), make_per_window_reference(compute_residual)),
    "dot": (
        st.lists(WEIGHT, min_size=1, max_size=9).map(lambda weights: (len(weights), len(weights), tuple(weights))),
        lambda x, window, min_periods, weights: x.rolling(window).apply(lambda values: values @ weights, raw=True),
    ),
    "sorted_dot": (
        make_window_strategy(st.tuples(*map(make_weight_row_strategy, range(1, 7)))),
        make_per_window_reference(compute_sorted_dot),
    ),
    "shift": (st.tuples(st.integers(1, 50)), pd.Series.shift),
    "ffill": (st.tuples(st.integers(0, 3)), lambda x, limit: x.ffill(limit=limit or None)),
    "ewm_mean": (
        st.tuples(ALPHA, FLAG, FLAG, st.integers(0, 4)),
        lambda x, *params: create_ewm_window(x, *params).mean(),
    ),
    "ewm_cov": (
        st.tuples(ALPHA, FLAG, FLAG, st.integers(0, 4), FLAG),
        lambda x, y, *params: create_ewm_window(x, *params[:4]).cov(y, bias=bool(params[4])),
    ),
    **{name: (NO_PARAMETERS, make_cumulative_reference(name)) for name in ("cumsum", "cumprod", "cummax", "cummin")},
    "recur": (NO_PARAMETERS, compute_recurrence),
}


def get_reference(name):
    """Return the parameter strategy and the reference function of the operator `name`."""
    return REFERENCES.get(name) or (NO_PARAMETERS, getattr(np, NUMPY_NAMES.get(name, name)))
