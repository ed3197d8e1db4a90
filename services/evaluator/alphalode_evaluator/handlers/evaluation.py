"""The handler of `eval`: scores a user's factors unchanged. A failed admission test only adds a remark."""

from concurrent.futures import ThreadPoolExecutor
from difflib import get_close_matches

import numpy as np

from alphalode_common.errors import BadInput
from alphalode_common.storage import snapshots
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.context import EvaluationContext
from alphalode_evaluator.handlers import mining
from alphalode_evaluator.look_ahead import COMMAND_OVERRIDE, LookAheadDetector
from alphalode_factors import engine
from alphalode_factors.engine import Pool, Sample, significance
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.scores import prepare_grids
from alphalode_factors.ir.graph import walk_graph
from alphalode_factors.language import FactorCompileError, Node
from alphalode_portfolio import TradingMarket, compute_annual_return, simulate_long_short
from alphalode_portfolio.neutralization import neutralize_prices
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period
from alphalode_research.config.trading import BacktestConfig
from alphalode_research.methods.registry import find_standalone_rejection

MAX_CONCURRENT_FACTORS = 4  # Each holds a few arrays of day by ticker.


def evaluate_user_factors(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.FactorsEvaluated:
    evaluation, payload = EvaluationContext(context, dependencies), task.evaluate
    sample = evaluation.get_sample(context.scope.segments.train)
    market = neutralize_prices(evaluation.get_trading_market(evaluation.last_mining_day, BacktestConfig()), sample)
    detector = LookAheadDetector(evaluation, lambda: sample)
    full_panel = evaluation.get_panel(parse_period(evaluation.scope.snapshot.span)[1]) if payload.values else None

    def evaluate_factor(source: pb.Factor) -> pb.Evaluation:
        try:
            factor = evaluation.load_factor(source, sample.panel, strict=True)
            if isinstance(factor, Node):
                _check_group_names(evaluation, factor)
            if context.scope.refuse_implausible_skill:
                detector.check_factor(source.name, factor, COMMAND_OVERRIDE)
        except (FactorCompileError, BadInput) as error:
            return pb.Evaluation(name=source.name, reason=str(error))
        result = _score_factor(sample, market, factor)
        result.name = source.name
        if full_panel is not None:
            result.values = evaluation.store_values(
                evaluation.compute_bar_values(evaluation.load_factor(source, full_panel), full_panel), full_panel
            )
        return result

    with ThreadPoolExecutor(min(evaluation.threads, MAX_CONCURRENT_FACTORS)) as executor:
        return pb.FactorsEvaluated(evaluations=executor.map(evaluate_factor, payload.factors))


def _check_group_names(evaluation: EvaluationContext, graph: Node) -> None:
    """Raise `BadInput` if `graph` compares a group with a name that no bar of the data set has."""
    names_by_column: dict[str, list[str]] = {}
    for comparison in (node for node in walk_graph([graph]) if node.op == "in_group"):
        column, name = str(comparison.inputs[0].params[0]), str(comparison.params[0])
        if column not in names_by_column:
            bars = snapshots.get_frame(evaluation.dependencies.blobs, evaluation.scope.snapshot.bars, [column])
            names_by_column[column] = bars[column].drop_nulls().unique().sort().to_list()
        if name not in (names := names_by_column[column]):
            suggestions = get_close_matches(name, names) or names[:8]
            raise BadInput(f"{column} has no group {name!r}; its names include {', '.join(map(repr, suggestions))}")


def _score_factor(sample: Sample, market: TradingMarket, factor: engine.Factor) -> pb.Evaluation:
    [grids] = sample.iter_grid_batches([factor], 1)
    [prepared] = prepare_grids(sample, grids, 1)
    score = mining.build_standalone_score(sample, prepared.profile, factor)
    if not score.rank_ic.days:
        requirement = f"a day needs {engine.MIN_MEMBERS} constituents with a label and a value, not all equal"
        return pb.Evaluation(reason="; ".join(filter(None, [f"no day counts: {requirement}", score.lost_at])))
    score.rank_ic.t = significance.compute_robust_t(prepared.profile.rank_ic, prepared, Pool.create_empty(sample))
    score.partial_ic.CopyFrom(score.rank_ic)  # The pool is empty.
    rejection = find_standalone_rejection(score)
    direction, days_per_year = -1 if score.rank_ic.mean < 0 else 1, market.rules.days_per_year
    returns = (
        _compute_net_long_short_returns(sample, market, grids, direction) if score.rank_ic.days > 1 else np.empty(0)
    )
    has_few_days = score.rank_ic.days < mining.MIN_SEGMENT_HORIZONS["train"] * sample.horizon
    remarks = [
        f"only {score.rank_ic.days} days count, too few for a reliable t-statistic" if has_few_days else "",
        f"long_short is annualized from {len(returns)} trading days, less than a year"
        if 0 < len(returns) < days_per_year
        else "",
        rejection[1].removeprefix("partial ") if rejection else "",
        engine.check_numerics(prepared.profile).problem,
        mining.find_price_level_error(sample, factor, prepared) if isinstance(factor, Node) else "",
    ]
    if score.rank_ic.days < mining.MIN_SEGMENT_HORIZONS["confirmation"] * sample.horizon:
        score.rank_ic.t = np.nan  # Fewer than 4 degrees of freedom.
    return pb.Evaluation(
        ok=True,
        ic=score.ic,
        rank_ic=score.rank_ic,
        coverage=score.coverage,
        turnover=score.turnover,
        long_short=compute_annual_return(returns, days_per_year) if len(returns) else np.nan,
        remarks=filter(None, remarks),
    )


def _compute_net_long_short_returns(sample: Sample, market: TradingMarket, grid: Floats, direction: int) -> Floats:
    signal = np.full(market.open.shape, np.nan)  # `market` has the panel's days and tickers.
    signal[sample.first_day :][sample.day, sample.ticker] = grid.reshape(-1)[sample.cell]
    daily = simulate_long_short(market, signal, hold=sample.horizon, direction=direction)
    return (daily["gross"] - daily["cost"]).to_numpy()
