"""Times Alpha158 prediction models and the backtest on 300 simulated constituents, and Qlib's backtest if installed.

python benchmarks/backtest.py
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from alphalode_factors.engine import Panel, Sample
from alphalode_factors.language import compile_factor, get_builtin_factors
from alphalode_ingest.simulator import simulate_market
from alphalode_portfolio import QlibError, TradingMarket, run_backtest, simulate_long_short
from alphalode_prediction import Features, ModelInput, fit_model, fit_subsets, predict_scores
from alphalode_proto.v1.data_pb2 import Simulation
from alphalode_research.config.trading import BacktestConfig, PredictionConfig

SCORED_DAYS = 4 * 252


@contextmanager
def report_time(name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{name:42} {time.perf_counter() - wall:6.2f} s {time.process_time() - cpu:6.2f} s of this process's CPU")


def main() -> None:
    market, _ = simulate_market(Simulation(members=300, years=11, effects=3))
    panel = Panel.from_market(market)
    start, until, first, last = panel.dates[np.array([0, -SCORED_DAYS - 1, -SCORED_DAYS, -1])].tolist()
    inputs = [
        ModelInput(source.name, compile_factor(source.code), "baseline") for source in get_builtin_factors("alpha158")
    ]
    names, blend, ridge = (
        [model_input.name for model_input in inputs],
        PredictionConfig(),
        PredictionConfig(model="ridge"),
    )
    with report_time("158 factors over eleven years, ranked"):
        features = Features.from_inputs(Sample.from_panel(panel, start, last), inputs, blend)
    with report_time("Ridge, seven years"):
        fit_model(features, ridge, until)
    with report_time("Ridge without each of the 158 in turn"):
        fit_subsets(
            features, ridge, until, [[name for name in names if name != dropped_name] for dropped_name in names]
        )
    with report_time("blend, seven years"):
        model = fit_model(features, blend, until)
    with report_time("its scores, four years"):
        scores = predict_scores(model, features, first).to_frame()
    with report_time("exchange, eleven years"):
        trading_market = TradingMarket.from_market(market, "us")
    with report_time("backtest, four years"):
        run_backtest(trading_market, scores)
    with report_time("long-short, four years"):
        simulate_long_short(trading_market, trading_market.to_signal(scores, "score"))
    with suppress(QlibError):
        with report_time("the same backtest in Qlib"):
            qlib_result = run_backtest(trading_market, scores, engine="qlib")
        # Qlib never releases a delisted holding. Ties among unscored holdings can still differ (see `select_orders`).
        native_result = run_backtest(
            TradingMarket.from_market(market, "us", BacktestConfig(delisted_after=len(panel.dates))), scores
        )
        print(f"net annual return: {native_result.summary.ar_net:.4%}, in Qlib {qlib_result.summary.ar_net:.4%}")


if __name__ == "__main__":
    main()
