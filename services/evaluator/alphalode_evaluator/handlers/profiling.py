"""The handler that computes a report's factor profiles. It reads only the bars that mining may read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from alphalode_common.worker.handlers import Handler, WorkerDependencies, create_sequential_handler
from alphalode_evaluator.estimates import estimate_mean
from alphalode_evaluator.handlers.mining import compute_statistic
from alphalode_evaluator.ic_breakdown import IcBreakdown
from alphalode_evaluator.mining_context import MiningContext
from alphalode_factors import engine
from alphalode_factors.engine import Pool, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.significance import compute_robust_t
from alphalode_factors.language import get_builtin_factors
from alphalode_portfolio import run_backtest
from alphalode_prediction import Features, ModelInput, Prediction
from alphalode_prediction.features import from_fixed_point
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period
from alphalode_research.config.trading import BacktestConfig, PredictionConfig

HORIZONS = (1, 5, 10, 20, 40)
MAX_CORRELATION_FACTORS = 200  # A larger correlation matrix is unreadable.
_BLEND_BATCH_SIZE = 32
_BACKTEST_METRICS = ("ar_gross", "ar_net", "aer_members", "ir_members", "drawdown", "turnover")


@dataclass(frozen=True)
class FactorProfiler:
    """Profiles factors on fixed samples, against the classic and planted factors."""

    segments: Sequence[Sample]  # Training, then confirmation if there is one.
    other_horizon_samples: Sequence[Sample]
    pool: Pool  # The classic factors, with the planted ones as comparison factors.
    planted: Sequence[pb.Factor]
    breakdown: IcBreakdown  # On training.
    threads: int

    @classmethod
    def from_context(cls, evaluation: MiningContext, planted: Sequence[pb.Factor], settings: BacktestConfig) -> Self:
        scope = evaluation.scope
        periods = (scope.segments.train, scope.segments.confirmation)
        train, *confirmation_samples = (evaluation.get_sample(period) for period in periods if period.first)
        # These bypass the sample cache, where they would evict the samples of a running campaign.
        other_horizon_samples = [
            Sample.from_panel(train.panel, *parse_period(periods[0]), horizon, tuple(scope.neutralise))
            for horizon in HORIZONS
            if horizon != scope.horizon
        ]
        classic = evaluation.prepare_factors(train, [source.code for source in get_builtin_factors("classic")])
        pool = Pool.create_empty(train).add_factors(classic, evaluation.threads)
        pool = pool.add_comparison_factors(evaluation.load_factors(planted, train.panel), evaluation.threads)
        market = evaluation.get_trading_market(evaluation.last_mining_day, settings)
        breakdown = IcBreakdown(train, market.risk_model.exposures)
        return cls([train, *confirmation_samples], other_horizon_samples, pool, planted, breakdown, evaluation.threads)

    def profile_factor(self, factor: pb.Factor, values: Floats) -> pb.Portrait:
        train, *confirmation_samples = self.segments
        [prepared] = engine.prepare_factors(train, [values], self.threads)
        [statistics], horizon = engine.score_against_pool(train, [prepared], self.pool, self.threads), train.horizon
        rank_ic = _estimate_bounded_mean(statistics.rank_ic, horizon)
        rank_ic.statistic.t = compute_robust_t(statistics.rank_ic, prepared, Pool.create_empty(train))  # As in `eval`.
        confirmation = [self._compute_rank_ic(sample, values) for sample in confirmation_samples]
        daily = np.concatenate([statistics.rank_ic, *confirmation])
        years = np.concatenate([sample.dates for sample in self.segments]).astype("datetime64[Y]").astype(int) + 1970
        horizons = {
            sample.horizon: _estimate_bounded_mean(self._compute_rank_ic(sample, values), sample.horizon)
            for sample in self.other_horizon_samples
        }
        ranks = self.breakdown.rank_values(values)
        return pb.Portrait(
            factor=factor,
            ic=_estimate_bounded_mean(statistics.ic, horizon),
            rank_ic=rank_ic,
            confirmation=_estimate_bounded_mean(confirmation[0], horizon) if confirmation_samples else None,
            beyond_classic=_estimate_bounded_mean(statistics.partial_ic, horizon),
            years={int(year): _estimate_bounded_mean(daily[years == year], horizon) for year in np.unique(years)},
            horizons=horizons | {horizon: rank_ic},
            deciles=statistics.deciles.tolist(),
            coverage=statistics.coverage,
            turnover=statistics.turnover,
            classic=_build_correlations(
                (source.name for source in get_builtin_factors("classic")), statistics.pool_correlations
            ),
            planted=_build_correlations((source.name for source in self.planted), statistics.comparison_correlations),
            volatility=self.breakdown.explain_by_volatility(ranks),
            sizes=self.breakdown.split_by_size(ranks),
            industries=self.breakdown.split_by_industry(ranks),
        )

    def _compute_rank_ic(self, sample: Sample, values: Floats) -> Floats:
        return engine.compute_daily_ics(sample, [values], self.threads)[0].rank_ic


def compute_report_profiles(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.SetProfiled:
    """Handle `profile`: profile each factor or, with `together`, their equal-weighted blend, its backtest and their
    correlations.
    """
    evaluation, payload = MiningContext(context, dependencies), task.profile
    settings = BacktestConfig.model_validate_json(payload.backtest or "{}")
    profiler = FactorProfiler.from_context(evaluation, payload.planted, settings)
    if not payload.together:
        return pb.SetProfiled(
            factors=[
                profiler.profile_factor(factor, _compute_signed_values(evaluation, factor))
                for factor in payload.factors
            ]
        )
    train, matrix_factors = profiler.segments[0], payload.factors[:MAX_CORRELATION_FACTORS]
    signs = np.array([factor.sign for factor in matrix_factors])
    matrix = engine.compute_correlation_matrix(
        train, evaluation.load_factors(matrix_factors, train.panel), evaluation.threads
    ) * np.outer(signs, signs)
    blend = _blend_factors(evaluation, profiler.segments, payload.factors)
    return pb.SetProfiled(
        blend=profiler.profile_factor(pb.Factor(), blend),
        book=_backtest_blend(evaluation, Prediction(train.panel, blend), settings),
        correlated=len(matrix_factors),
        correlations=matrix.ravel().tolist(),
    )


def _compute_signed_values(evaluation: MiningContext, factor: pb.Factor) -> Floats:
    panel = evaluation.get_panel(evaluation.last_mining_day)
    return factor.sign * evaluation.compute_bar_values(evaluation.load_factor(factor, panel), panel)


def _blend_factors(evaluation: MiningContext, segments: Sequence[Sample], factors: Sequence[pb.Factor]) -> Floats:
    """Return the equal-weighted mean rank of `factors` for each bar.

    A missing value counts as the day's middle rank.
    """
    panel, total = segments[0].panel, np.full(len(segments[0].panel), np.nan)
    for sample in segments:
        total[sample.bar] = 0
        for start in range(0, len(factors), _BLEND_BATCH_SIZE):
            batch = factors[start : start + _BLEND_BATCH_SIZE]
            inputs = [
                ModelInput(str(index), factor) for index, factor in enumerate(evaluation.load_factors(batch, panel))
            ]
            columns = Features.from_inputs(
                sample, inputs, PredictionConfig(normalise="rank"), evaluation.threads
            ).columns.values()
            total[sample.bar] += sum(
                factor.sign * from_fixed_point(column) for factor, column in zip(batch, columns, strict=True)
            )
    return np.asarray(total / len(factors))


def _backtest_blend(evaluation: MiningContext, blend: Prediction, settings: BacktestConfig) -> pb.Book | None:
    market = evaluation.get_trading_market(evaluation.last_mining_day, settings)
    try:
        result = run_backtest(market, blend.to_frame(), last=evaluation.last_mining_day)
    except ValueError:  # Too few days.
        return None
    daily = result.daily
    return pb.Book(
        date=daily["date"].cast(str),
        benchmark=daily["benchmark"].drop_nulls(),
        figures={name: getattr(result.summary, name) for name in _BACKTEST_METRICS},
        warnings=result.summary.warnings,
        **{name: daily[name].to_list() for name in ("gross", "cost", "turnover", "members")},
    )


def _estimate_bounded_mean(daily: Floats, horizon: int) -> pb.BoundedMean:
    mean = estimate_mean(daily, horizon)
    return pb.BoundedMean(value=mean.value, low=mean.low, high=mean.high, statistic=compute_statistic(daily, horizon))


def _build_correlations(names: Iterable[str], correlations: Floats) -> list[pb.Correlation]:
    return [pb.Correlation(name=name, value=value) for name, value in zip(names, correlations, strict=True)]


HANDLERS: dict[str, Handler] = {"profile": create_sequential_handler(compute_report_profiles)}
