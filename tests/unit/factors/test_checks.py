import numba
import numpy as np
import pytest
from support.engine_markets import CLOSE, VOLUME, build_pct_change, build_rolling, create_random_market, get_date

from alphalode_factors.engine import (
    SCALE_THRESHOLD,
    Panel,
    Sample,
    check_numerics,
    compute_scale_correlation,
    find_coverage_loss,
    passes_future_noise_test,
    passes_truncation_test,
    prepare_factors,
    program,
)
from alphalode_factors.engine.kernels.columns import KERNEL_SIGNATURE
from alphalode_factors.engine.kernels.jit import get_kernel_address
from alphalode_factors.ir.graph import create_constant, create_node

SAMPLE = Sample.from_panel(Panel.from_market(create_random_market(80, 300)), get_date(30), get_date(280))
RETURN = build_pct_change(1)


def read_next_row(out, x, y, z, rows, params, scratch):
    for row in range(rows):
        out[row] = x[min(row + 1, rows - 1)]


def read_last_row(out, x, y, z, rows, params, scratch):
    for row in range(rows):
        out[row] = x[rows - 1]


@pytest.mark.parametrize("leak", [read_next_row, read_last_row])
def test_both_leak_tests_detect_an_operator_with_look_ahead(leak, monkeypatch):
    graph = build_rolling("mean", create_node("div", create_node("ffill", CLOSE, params=(0,)), CLOSE), 5)
    assert passes_truncation_test(SAMPLE, graph)
    assert passes_future_noise_test(SAMPLE, graph)

    leaky_kernel = numba.cfunc(KERNEL_SIGNATURE)(leak)
    monkeypatch.setattr(
        program,
        "get_kernel_address",
        lambda name: leaky_kernel.address if name == "ffill" else get_kernel_address(name),
    )
    assert not any(
        check(SAMPLE, graph, seed) for check in (passes_truncation_test, passes_future_noise_test) for seed in range(5)
    )


def test_cross_sectional_factors_pass_the_leak_tests():
    graph = create_node("cs_rank", build_rolling("std", create_node("cs_residual", RETURN, VOLUME), 10, 1))
    assert passes_truncation_test(SAMPLE, graph)
    assert passes_future_noise_test(SAMPLE, graph)


@pytest.mark.parametrize(
    "graph",
    [
        RETURN,
        create_node("mul", CLOSE, VOLUME),
        build_pct_change(5, VOLUME),
        create_node("cs_rank", RETURN),
        create_constant(1),
    ],
)
def test_ratio_factor_is_invariant_to_later_splits(graph):
    assert compute_scale_correlation(SAMPLE, graph, 0) == 1


@pytest.mark.parametrize(
    "graph", [CLOSE, VOLUME, build_rolling("std", CLOSE, 20, 1), create_node("div", RETURN, VOLUME)]
)
def test_level_factor_fails_the_scale_test(graph):
    assert compute_scale_correlation(SAMPLE, graph, 0) < SCALE_THRESHOLD


def test_coverage_loss_is_attributed_to_the_responsible_step():
    log_return = create_node("log", RETURN)
    step, input_coverage, output_coverage = find_coverage_loss(
        SAMPLE, create_node("add", create_node("tanh", log_return), build_pct_change(5))
    )
    assert (step, round(input_coverage, 1), round(output_coverage, 1)) == (log_return, 1.0, 0.5)
    assert find_coverage_loss(SAMPLE, RETURN) is None


def test_coverage_loss_is_not_attributed_to_a_filled_gap():
    sparse = create_node("where", create_node("lt", create_constant(0.03), RETURN), RETURN, create_constant(np.nan))
    long_mean = build_rolling("mean", create_node("ffill", sparse, params=(0,)), 170)
    assert find_coverage_loss(SAMPLE, create_node("neg", long_mean)).step is long_mean
    assert find_coverage_loss(SAMPLE, create_node("neg", sparse)).step is sparse


@pytest.mark.parametrize(
    ("graph", "problem"),
    [
        (RETURN, None),
        (create_node("lt", create_constant(0.03), RETURN), None),
        (create_node("log", RETURN), "missing, infinite or extreme"),
        (create_node("exp", create_node("mul", RETURN, create_constant(2e4))), "missing, infinite or extreme"),
        (create_constant(3), "constant"),
        (create_node("div", create_node("mul", create_node("div", CLOSE, VOLUME), VOLUME), CLOSE), "constant"),
    ],
)
def test_numerical_check_reports_invalid_and_constant_values(graph, problem):
    actual_problem = check_numerics(prepare_factors(SAMPLE, [graph])[0].profile).problem
    assert problem in actual_problem if problem else actual_problem is None
