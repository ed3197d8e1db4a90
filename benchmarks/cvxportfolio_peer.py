"""The optimizer's CPU time beside cvxportfolio's, on the same daily problems of csi300 with the default settings.

python -m benchmarks.cvxportfolio_peer [DAY_COUNT]

It needs the `peers` group. Our time is that of the whole backtest of 2018 to 2021, with the risk model and the fills.
cvxportfolio only solves the problems of the last DAY_COUNT days (30): it gets our alphas, risk forecasts, costs, bounds
and current weights, and its first day, which compiles the problem, is not timed.
"""

import sys
import time
import warnings

import cvxportfolio as cvx
import numpy as np
import pandas as pd

from alphalode_portfolio import TradingMarket, run_backtest
from alphalode_portfolio.optimization import PortfolioProblem, solve_portfolio
from alphalode_portfolio.strategies.optimizer import Optimizer
from benchmarks.portfolio import build_settings, compute_ridge_scores, load_market

SOLVER_OPTIONS = {"default": {}, "Clarabel without DPP": {"solver": "CLARABEL", "ignore_dpp": True}}
OBJECTIVE_SCALE = 1e4  # Basis points, so that the solver's absolute tolerances are small beside the objective.

DailyProblems = dict[pd.Timestamp, tuple[np.ndarray, PortfolioProblem]]


def build_frame(problems: DailyProblems, get_values, fill_value: float = 0.0) -> pd.DataFrame:
    """Return `get_values(problem)` by day and ticker."""
    rows = {day: pd.Series(get_values(problem), tickers) for day, (tickers, problem) in problems.items()}
    return pd.DataFrame(rows).T.fillna(fill_value)


def add_cash_column(weights: pd.DataFrame) -> pd.DataFrame:
    return weights.assign(cash=1 - weights.sum(axis=1))


def build_policy(problems: DailyProblems, cash_buffer: float, solver_options: dict) -> cvx.SinglePeriodOptimization:
    tickers = build_frame(problems, lambda problem: problem.alpha).columns
    factor_count = max(len(problem.risk.names) for _, problem in problems.values())
    loadings = {}
    for day, (day_tickers, problem) in problems.items():
        eigenvalues, eigenvectors = np.linalg.eigh(problem.risk.covariance)
        frame = pd.DataFrame(
            (problem.risk.exposures @ eigenvectors * eigenvalues.clip(0) ** 0.5).T, columns=day_tickers
        )
        loadings[day] = frame.reindex(index=range(factor_count), columns=tickers, fill_value=0.0)
    risk = cvx.FactorModelCovariance(
        F=pd.concat(loadings), d=build_frame(problems, lambda problem: problem.risk.specific_variance)
    )
    # With an account value of 1, a volume of 1 and a sigma of 1, `b` is the coefficient of |trade| ** 1.5.
    costs = cvx.TransactionCost(
        a=build_frame(problems, lambda problem: (problem.buy_rate + problem.sell_rate) / 2),
        b=build_frame(problems, lambda problem: problem.impact),
        c=build_frame(problems, lambda problem: (problem.buy_rate - problem.sell_rate) / 2),
        volume_hat=1.0,
        sigma=1.0,
    )
    alpha = cvx.ReturnsForecast(build_frame(problems, lambda problem: problem.alpha))
    risk_aversion = next(iter(problems.values()))[1].risk_aversion
    return cvx.SinglePeriodOptimization(
        OBJECTIVE_SCALE * (alpha - risk_aversion / 2 * risk - costs),
        [
            cvx.MinWeights(build_frame(problems, lambda problem: problem.lower)),
            cvx.MaxWeights(build_frame(problems, lambda problem: problem.upper)),
            cvx.FactorMinLimit(pd.Series(1.0, tickers), 1 - 2 * cash_buffer),
            cvx.FactorMaxLimit(pd.Series(1.0, tickers), 1 - cash_buffer),
        ],
        benchmark=add_cash_column(build_frame(problems, lambda problem: problem.benchmark)),
        include_cash_return=False,
        **solver_options,
    )


def solve_in_peer(policy: cvx.SinglePeriodOptimization, problems: DailyProblems) -> tuple[pd.DataFrame, float]:
    """Return the weights by day and ticker, and the mean CPU seconds of the days after the first."""
    current = add_cash_column(build_frame(problems, lambda problem: problem.current))
    policy.initialize_estimator_recursive(universe=current.columns, trading_calendar=current.index)
    weights, seconds = {}, []
    for day, current_weights in current.iterrows():
        start = time.process_time()
        weights[day] = policy.values_in_time_recursive(
            t=day, current_weights=current_weights, current_portfolio_value=1.0,
            past_returns=None, past_volumes=None, current_prices=None,
        )  # fmt: skip
        seconds.append(time.process_time() - start)
    return pd.DataFrame(weights).T.drop(columns="cash"), float(np.mean(seconds[1:]))


def main() -> None:
    warnings.filterwarnings("ignore", module="cvxpy")  # cvxportfolio uses its deprecated operators.
    day_count = int(sys.argv[1]) if sys.argv[1:] else 30
    data, settings = load_market("csi300"), build_settings()
    scores = compute_ridge_scores(data.bars)
    start = time.process_time()
    market = TradingMarket.from_market(data, "cn", settings)
    result = run_backtest(market, scores)
    total_seconds = time.process_time() - start
    daily_seconds = total_seconds / result.summary.days
    print(f"backtest of {result.summary.days} days: {total_seconds:.1f} s of CPU, {1e3 * daily_seconds:.1f} ms a day")

    optimizer, problems = Optimizer(market, market.to_signal(scores, "score")), {}
    for day in range(len(market.dates) - day_count - 1, len(market.dates)):
        tickers, problem = optimizer.build_problem(day, result.get_account(market, day))
        problems[pd.Timestamp(market.dates[day])] = market.tickers.gather(tickers).to_numpy(), problem
    start = time.process_time()
    expected = build_frame(problems, solve_portfolio)
    print(f"our solver alone: {1e3 * (time.process_time() - start) / len(problems):.1f} ms a day")
    for name, options in SOLVER_OPTIONS.items():
        weights, seconds = solve_in_peer(build_policy(problems, settings.cash_buffer, options), problems)
        print(
            f"cvxportfolio {cvx.__version__}, {name}: {1e3 * seconds:.1f} ms a day, "
            f"{seconds / daily_seconds:.1f} times our backtest; "
            f"weights differ by at most {(weights - expected).abs().max(axis=None):.5f}"
        )


if __name__ == "__main__":
    main()
