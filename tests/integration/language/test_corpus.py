import numpy as np
import pytest
from support.pandas_reference import (
    create_simulated_data,
    find_mismatches,
    get_compile_error,
    load_corpus,
    load_real_data,
)
from support.shared_data import needs_shared

from alphalode_factors.language import PRIMITIVES, compile_factor

REJECTED_STYLES = {
    "on_balance_volume_loop",
    "scipy_trend_strength",
    "horizon_dictionary_blend",
    "weekday_weighted_reversal",
    "triangular_window_return",
}


def find_mismatched_factors(data, factors):
    mismatch_counts = {}
    for name, code in factors.items():
        expected = data.evaluate_in_pandas(code, name)
        assert (expected == expected).any()
        if (is_mismatch := find_mismatches(data.evaluate_in_engine(compile_factor(code)), expected)).any():
            mismatch_counts[name] = is_mismatch.sum()
    return mismatch_counts


def get_accepted_factors(name, rejected):
    return {factor: code for factor, code in load_corpus(name).items() if factor not in rejected}


@pytest.mark.parametrize(("name", "rejected"), [("valid", set()), ("styles", REJECTED_STYLES)])
def test_supported_factors_equal_pandas_and_the_others_are_rejected(name, rejected):
    assert find_mismatched_factors(create_simulated_data((260, 7)), get_accepted_factors(name, rejected)) == {}
    assert [get_compile_error(load_corpus(name)[factor]).kind for factor in rejected] == ["unsupported"] * len(rejected)


def test_independent_factors_equal_pandas():
    rejected = {
        "return_autocorrelation": "unsupported",
        "histogram_entropy": "unsupported",
        "robust_volume_zscore": "leak",
    }
    assert len(load_corpus("independent")) == 60
    assert find_mismatched_factors(create_simulated_data((260, 7)), get_accepted_factors("independent", rejected)) == {}
    assert {name: get_compile_error(load_corpus("independent")[name]).kind for name in rejected} == rejected


@needs_shared
@pytest.mark.parametrize("market", ["csi300", "sp500"])
def test_valid_factors_equal_pandas_on_real_bars(market):
    data, tied_rank_factor = load_real_data(market, slice(3, 4)), "bollinger_squeeze_bias_20d"
    assert find_mismatched_factors(data, get_accepted_factors("valid", {tied_rank_factor})) == {}
    # The factor ranks band widths. Windows with equal closes tie, and rounding error decides their order.
    code, window = load_corpus("valid")[tied_rank_factor], data.table.close.rolling(20)
    has_tie = (
        (window.std() / window.mean()).rolling(120, 2).apply(lambda x: np.isclose(x[:-1], x[-1], 1e-9, 0).any(), True)
    )
    assert (
        has_tie[
            find_mismatches(
                data.evaluate_in_engine(compile_factor(code)), data.evaluate_in_pandas(code, tied_rank_factor)
            )
        ]
        == 1
    ).all()


def test_every_leaky_factor_is_rejected_as_a_leak_on_its_line():
    errors = {name: get_compile_error(code) for name, code in load_corpus("leaky").items()}
    assert len(errors) == 20
    assert {error.kind for error in errors.values()} == {"leak"}
    for name, leaking_code in {
        "overnight_confirmation_of_close_10d": "shift(-1)",
        "swing_point_pressure_state": "i + 2",
        "trend_leg_length_persistence_10d": "transform('count')",
        "seasoning_adjusted_low_volatility_20d": "/ len(df)",
    }.items():
        assert leaking_code in load_corpus("leaky")[name].split("\n")[errors[name].line - 1]
        assert str(errors[name]).startswith(f"line {errors[name].line}: ")


def test_primitives_equal_their_definitions():
    data = create_simulated_data()
    assert len(PRIMITIVES) == 20
    assert find_mismatched_factors(data, {name: f"def {name}(df): return df[{name!r}]" for name in PRIMITIVES}) == {}
