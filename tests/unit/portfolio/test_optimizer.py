from dataclasses import replace

import cvxpy as cp
import numpy as np
import piqp
import polars as pl
import pytest
from support.factor_markets import create_factor_market, create_persistent_scores, create_trading_market
from support.trading_markets import create_calendar, create_long_frame, create_market, create_tickers

from alphalode_portfolio import create_strategy, run_backtest
from alphalode_portfolio.alpha import compute_alphas
from alphalode_portfolio.benchmark_weights import compute_benchmark_weights
from alphalode_portfolio.exposures import STYLES
from alphalode_portfolio.optimization import solve_portfolio
from alphalode_research.config.trading import BacktestConfig

LIMITS = {
    "max_tracking_error": 0.035,
    "max_industry_exposure": 0.02,
    "max_style_exposure": 0.1,
    "max_portfolio_turnover": 0.03,
    "max_weight": 0.04,
    "max_active_weight": 0.03,
}
NEUTRAL = {"market_neutral": True, "max_gross": 0.5, "alpha_prior": 0.001}


def run_optimizer(data=None, **settings):
    market, scores = create_trading_market(data or create_factor_market(), **settings), create_persistent_scores()
    return create_strategy(market, market.to_signal(scores, "score")), run_backtest(market, scores)


def solve_with_cvxpy(problem):
    """Return the optimal weights, and the objective in basis points as a function of weights."""
    weights, risk = cp.Variable(len(problem.alpha)), problem.risk
    active, trades = weights - problem.benchmark, weights - problem.current
    covariance = risk.exposures @ risk.covariance @ risk.exposures.T + np.diag(risk.specific_variance)
    scaled_active = np.linalg.cholesky(covariance).T @ active
    objective = 1e4 * (
        problem.alpha @ weights
        - problem.risk_aversion / 2 * cp.sum_squares(scaled_active)
        - cp.sum(problem.buy_rate * cp.pos(trades) + problem.sell_rate * cp.neg(trades))
        - problem.impact @ cp.abs(100 * trades) ** 1.5 / 1000
        - problem.borrow_rate * cp.sum(cp.neg(weights))
    )
    constraints = [weights >= problem.lower, weights <= problem.upper]
    for limit in problem.exposure_limits:
        exposure = risk.exposures[:, limit.column] @ active
        constraints += [exposure >= limit.lower, exposure <= limit.upper]
    norms = cp.norm1(trades), cp.norm1(weights), cp.norm2(scaled_active)
    bounds = problem.max_traded, problem.max_gross, problem.max_volatility
    constraints += [norm / bound <= 1 for norm, bound in zip(norms, bounds, strict=True) if np.isfinite(bound)]
    cp.Problem(cp.Maximize(objective), constraints).solve(cp.CLARABEL)

    def compute_objective(values):
        weights.value = values
        return objective.value

    return weights.value.copy(), compute_objective


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, 2e-5),
        (NEUTRAL, 2e-5),
        (LIMITS | {"max_tracking_error": None, "max_portfolio_turnover": 0.02}, 2e-5),
        # The impact is interpolated, and the tracking error is searched for.
        ({"impact": 1}, 1e-3),
        (LIMITS | {"impact": 1}, 1e-3),
        (LIMITS | NEUTRAL | {"impact": 1}, 1e-3),
    ],
)
def test_weights_equal_those_of_cvxpy(settings, tolerance):
    strategy, result = run_optimizer(**settings)
    for day in (90, 91, 110, 125):
        _, problem = strategy.build_problem(day, result.get_account(strategy.market, day))
        expected, compute_objective = solve_with_cvxpy(problem)
        actual = solve_portfolio(problem)
        assert actual == pytest.approx(expected, abs=tolerance)
        assert compute_objective(actual) == pytest.approx(compute_objective(expected), abs=0.02)


@pytest.mark.parametrize("mode", [{}, NEUTRAL | {"max_tracking_error": 0.025}])
def test_every_limit_holds_on_every_day_and_binds_on_some(mode):
    limits, restricted = LIMITS | mode, create_tickers(60)[7]
    data = create_factor_market(suspension_rate=0.02)
    settings = limits | {"alpha_prior": 0.001, "amortization_days": 3}
    strategy, result = run_optimizer(data, restricted=(restricted,), **settings)
    market, usage = strategy.market, []
    assert set(result.balances["failure"]) == {""}
    assert restricted not in result.trades["ticker"]
    for day in range(90, 129):
        account = result.get_account(market, day)
        (tickers, problem), target = strategy.build_problem(day, account), strategy.compute_target(day, account)
        weights = problem.current.copy()
        weights[np.searchsorted(tickers, target.tickers)] = target.weights
        active, is_tradable = weights - problem.benchmark, np.isfinite(market.open[day, tickers])
        exposures = np.abs(active @ problem.risk.exposures)
        change, idle_cash = weights - problem.current, 0 if mode else max(0.99 - problem.current.sum(), 0)
        usage.append(
            {
                "max_tracking_error": problem.risk.compute_volatility(active) * 238**0.5,
                "max_industry_exposure": exposures[[name.startswith("industry") for name in problem.risk.names]].max(),
                "max_style_exposure": exposures[np.isin(problem.risk.names, STYLES)].max(),
                "max_portfolio_turnover": (np.abs(change).sum() - idle_cash) / 2,
                **({"max_active_weight": np.abs(active[is_tradable]).max()} if mode else {}),
                **({"max_gross": np.abs(weights).sum()} if mode else {"max_weight": weights[is_tradable].max()}),
            }
        )
        assert not change[~is_tradable].any()
        assert abs(weights.sum()) <= 0.00501 if mode else 0.98999 <= weights.sum() <= 0.99501 and weights.min() >= 0
    for key, (maximum,) in pl.DataFrame(usage).max().to_dict(as_series=False).items():
        assert 0.9 * limits[key] < maximum <= limits[key] + 1e-5, key


@pytest.mark.parametrize(
    ("limits", "failure"),
    [
        ({"max_tracking_error": 1e-4}, "max_tracking_error"),
        ({"max_weight": 0.01}, "cash_buffer and the limits on single stocks"),
        (
            {"max_industry_exposure": 1e-3, "max_portfolio_turnover": 1e-4},
            "max_industry_exposure and max_portfolio_turnover",
        ),
    ],
)
def test_infeasible_day_keeps_the_holdings_and_names_the_limit(limits, failure):
    strategy, result = run_optimizer()
    market = create_trading_market(create_factor_market(), **limits)
    target = create_strategy(market, strategy.scores).compute_target(110, result.get_account(market, 110))
    assert not len(target.tickers)
    assert failure in target.failure


def test_solver_failure_keeps_the_holdings_and_is_reported(monkeypatch):
    monkeypatch.setattr(piqp.SparseSolver, "solve", lambda solver: piqp.PIQP_NUMERICS)
    _, result = run_optimizer()
    assert result.trades.is_empty()
    assert any("On 39 of 39 days" in warning and "PIQP_NUMERICS" in warning for warning in result.summary.warnings)


def test_large_account_is_invested_over_several_days_despite_its_limits():
    _, result = run_optimizer(cash=3e9, max_participation=0.1, max_tracking_error=0.05)
    cash_shares = result.balances["cash"] / result.balances["value"]
    assert cash_shares[0] > 0.3
    assert cash_shares[-1] < 0.011
    assert set(result.balances["failure"]) == {""}


def test_market_neutral_account_pays_for_borrowing_and_is_measured_against_cash():
    _, result = run_optimizer(**NEUTRAL, borrow_cost=0.05)
    short_value = -result.holdings.filter(pl.col("shares") < 0)["value"].sum()
    assert short_value > 39 * 0.2e8
    assert result.balances["fees"].sum() - result.trades["fees"].sum() == pytest.approx(short_value * 0.05 / 238)
    assert (result.summary.against, result.summary.aer) == ("cash", pytest.approx(result.summary.ar_net))
    with pytest.raises(ValueError, match="needs strategy = optimizer"):
        BacktestConfig(market_neutral=True)


@pytest.mark.parametrize("settings", [{}, {"alpha_prior": 0, "alpha_prior_days": 10**6}])
def test_former_constituents_are_sold(settings):
    days = create_calendar(130).tolist()
    members = pl.DataFrame({"ticker": create_tickers(60), "start": days[0], "end": [days[100]] * 10 + [days[-1]] * 50})
    _, result = run_optimizer(replace(create_factor_market(), members=members), **settings)
    held_dates = result.holdings.filter(pl.col("ticker").is_in(create_tickers(10)))["date"]
    assert days[100] <= held_dates.max() <= days[103]


@pytest.mark.parametrize("true_slope", [0.002, -0.002])
def test_alpha_learns_the_slope_from_returns_that_have_ended(true_slope):
    z_scores = np.tile([1.0, -1.0], (100, 15))
    data = create_market(10 * np.cumprod(1 + true_slope * z_scores, axis=0))
    market = create_trading_market(data, alpha_horizon=5, alpha_prior=0.0004, alpha_prior_days=10)
    slopes = compute_alphas(market, market.to_signal(create_long_frame(score=7 * z_scores), "score"))[:, 0]
    assert slopes[:6] == pytest.approx([0.0004] * 6)
    assert slopes[6] == pytest.approx((10 * 0.0004 + true_slope) / 11, rel=1e-3)
    assert slopes[-1] == pytest.approx(max((10 * 0.0004 + 94 * true_slope) / 104, 0), rel=1e-3)


def test_index_weights_apply_from_their_date_and_drift_with_prices():
    snapshot = {"date": create_calendar(3)[1].item(), "ticker": [*create_tickers(2), "X"], "weight": [0.6, 0.2, 0.2]}
    data = replace(create_market([[10, 10], [10, 10], [10, 20]]), weights=pl.DataFrame(snapshot))
    actual = compute_benchmark_weights(create_trading_market(data))
    assert actual == pytest.approx(np.array([[0.5, 0.5], [0.75, 0.25], [0.6, 0.4]]))
