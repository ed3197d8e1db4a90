from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Selection(_message.Message):
    __slots__ = ("factors", "runners_up", "library", "prediction", "backtest", "seed")
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    RUNNERS_UP_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    BACKTEST_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    runners_up: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    library: str
    prediction: str
    backtest: str
    seed: int
    def __init__(self, factors: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., runners_up: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., library: _Optional[str] = ..., prediction: _Optional[str] = ..., backtest: _Optional[str] = ..., seed: _Optional[int] = ...) -> None: ...

class Estimate(_message.Message):
    __slots__ = ("value", "low", "high")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class Skill(_message.Message):
    __slots__ = ("ic", "rank_ic", "icir", "rank_icir", "days")
    IC_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    ICIR_FIELD_NUMBER: _ClassVar[int]
    RANK_ICIR_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    ic: Estimate
    rank_ic: Estimate
    icir: float
    rank_icir: float
    days: int
    def __init__(self, ic: _Optional[_Union[Estimate, _Mapping]] = ..., rank_ic: _Optional[_Union[Estimate, _Mapping]] = ..., icir: _Optional[float] = ..., rank_icir: _Optional[float] = ..., days: _Optional[int] = ...) -> None: ...

class Returns(_message.Message):
    __slots__ = ("ar_gross", "ar_net", "against", "aer", "ir", "aer_members", "ir_members", "drawdown", "excess_drawdown", "turnover", "days", "tracking_error", "predicted_tracking_error", "aer_tracked", "ir_tracked")
    AR_GROSS_FIELD_NUMBER: _ClassVar[int]
    AR_NET_FIELD_NUMBER: _ClassVar[int]
    AGAINST_FIELD_NUMBER: _ClassVar[int]
    AER_FIELD_NUMBER: _ClassVar[int]
    IR_FIELD_NUMBER: _ClassVar[int]
    AER_MEMBERS_FIELD_NUMBER: _ClassVar[int]
    IR_MEMBERS_FIELD_NUMBER: _ClassVar[int]
    DRAWDOWN_FIELD_NUMBER: _ClassVar[int]
    EXCESS_DRAWDOWN_FIELD_NUMBER: _ClassVar[int]
    TURNOVER_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    TRACKING_ERROR_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_TRACKING_ERROR_FIELD_NUMBER: _ClassVar[int]
    AER_TRACKED_FIELD_NUMBER: _ClassVar[int]
    IR_TRACKED_FIELD_NUMBER: _ClassVar[int]
    ar_gross: Estimate
    ar_net: Estimate
    against: str
    aer: Estimate
    ir: Estimate
    aer_members: Estimate
    ir_members: Estimate
    drawdown: float
    excess_drawdown: float
    turnover: float
    days: int
    tracking_error: float
    predicted_tracking_error: float
    aer_tracked: Estimate
    ir_tracked: Estimate
    def __init__(self, ar_gross: _Optional[_Union[Estimate, _Mapping]] = ..., ar_net: _Optional[_Union[Estimate, _Mapping]] = ..., against: _Optional[str] = ..., aer: _Optional[_Union[Estimate, _Mapping]] = ..., ir: _Optional[_Union[Estimate, _Mapping]] = ..., aer_members: _Optional[_Union[Estimate, _Mapping]] = ..., ir_members: _Optional[_Union[Estimate, _Mapping]] = ..., drawdown: _Optional[float] = ..., excess_drawdown: _Optional[float] = ..., turnover: _Optional[float] = ..., days: _Optional[int] = ..., tracking_error: _Optional[float] = ..., predicted_tracking_error: _Optional[float] = ..., aer_tracked: _Optional[_Union[Estimate, _Mapping]] = ..., ir_tracked: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...

class ReturnComponent(_message.Message):
    __slots__ = ("component", "annual", "cumulative", "variance_share")
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    ANNUAL_FIELD_NUMBER: _ClassVar[int]
    CUMULATIVE_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_SHARE_FIELD_NUMBER: _ClassVar[int]
    component: str
    annual: float
    cumulative: float
    variance_share: float
    def __init__(self, component: _Optional[str] = ..., annual: _Optional[float] = ..., cumulative: _Optional[float] = ..., variance_share: _Optional[float] = ...) -> None: ...

class CapacityPoint(_message.Message):
    __slots__ = ("cash", "impact", "max_participation", "gross_exposure", "returns")
    CASH_FIELD_NUMBER: _ClassVar[int]
    IMPACT_FIELD_NUMBER: _ClassVar[int]
    MAX_PARTICIPATION_FIELD_NUMBER: _ClassVar[int]
    GROSS_EXPOSURE_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    cash: float
    impact: float
    max_participation: float
    gross_exposure: float
    returns: Returns
    def __init__(self, cash: _Optional[float] = ..., impact: _Optional[float] = ..., max_participation: _Optional[float] = ..., gross_exposure: _Optional[float] = ..., returns: _Optional[_Union[Returns, _Mapping]] = ...) -> None: ...

class VolatilityOverlap(_message.Message):
    __slots__ = ("correlation", "rank_ic_share", "residual_rank_ic")
    CORRELATION_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_SHARE_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_RANK_IC_FIELD_NUMBER: _ClassVar[int]
    correlation: float
    rank_ic_share: float
    residual_rank_ic: Estimate
    def __init__(self, correlation: _Optional[float] = ..., rank_ic_share: _Optional[float] = ..., residual_rank_ic: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...

class Trading(_message.Message):
    __slots__ = ("engine", "returns", "years", "daily", "warnings", "holdings", "trades", "balances", "attribution", "exposures", "components", "capacity")
    class YearsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Returns
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Returns, _Mapping]] = ...) -> None: ...
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    YEARS_FIELD_NUMBER: _ClassVar[int]
    DAILY_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    HOLDINGS_FIELD_NUMBER: _ClassVar[int]
    TRADES_FIELD_NUMBER: _ClassVar[int]
    BALANCES_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    EXPOSURES_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    engine: str
    returns: Returns
    years: _containers.MessageMap[int, Returns]
    daily: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    holdings: str
    trades: str
    balances: str
    attribution: str
    exposures: str
    components: _containers.RepeatedCompositeFieldContainer[ReturnComponent]
    capacity: _containers.RepeatedCompositeFieldContainer[CapacityPoint]
    def __init__(self, engine: _Optional[str] = ..., returns: _Optional[_Union[Returns, _Mapping]] = ..., years: _Optional[_Mapping[int, Returns]] = ..., daily: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., holdings: _Optional[str] = ..., trades: _Optional[str] = ..., balances: _Optional[str] = ..., attribution: _Optional[str] = ..., exposures: _Optional[str] = ..., components: _Optional[_Iterable[_Union[ReturnComponent, _Mapping]]] = ..., capacity: _Optional[_Iterable[_Union[CapacityPoint, _Mapping]]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("inputs", "skill", "years", "daily", "trading", "scores", "volatility")
    class YearsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Skill
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Skill, _Mapping]] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    YEARS_FIELD_NUMBER: _ClassVar[int]
    DAILY_FIELD_NUMBER: _ClassVar[int]
    TRADING_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    VOLATILITY_FIELD_NUMBER: _ClassVar[int]
    inputs: int
    skill: Skill
    years: _containers.MessageMap[int, Skill]
    daily: str
    trading: _containers.RepeatedCompositeFieldContainer[Trading]
    scores: str
    volatility: VolatilityOverlap
    def __init__(self, inputs: _Optional[int] = ..., skill: _Optional[_Union[Skill, _Mapping]] = ..., years: _Optional[_Mapping[int, Skill]] = ..., daily: _Optional[str] = ..., trading: _Optional[_Iterable[_Union[Trading, _Mapping]]] = ..., scores: _Optional[str] = ..., volatility: _Optional[_Union[VolatilityOverlap, _Mapping]] = ...) -> None: ...

class Gain(_message.Message):
    __slots__ = ("rank_ic", "annual_return")
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    ANNUAL_RETURN_FIELD_NUMBER: _ClassVar[int]
    rank_ic: Estimate
    annual_return: Estimate
    def __init__(self, rank_ic: _Optional[_Union[Estimate, _Mapping]] = ..., annual_return: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("period", "fitted", "baseline_name", "prediction", "baseline", "alone", "gain", "warnings")
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    FITTED_FIELD_NUMBER: _ClassVar[int]
    BASELINE_NAME_FIELD_NUMBER: _ClassVar[int]
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    ALONE_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    period: _factors_pb2.Period
    fitted: _factors_pb2.Period
    baseline_name: str
    prediction: Outcome
    baseline: Outcome
    alone: Outcome
    gain: Gain
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., fitted: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., baseline_name: _Optional[str] = ..., prediction: _Optional[_Union[Outcome, _Mapping]] = ..., baseline: _Optional[_Union[Outcome, _Mapping]] = ..., alone: _Optional[_Union[Outcome, _Mapping]] = ..., gain: _Optional[_Union[Gain, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Seeded(_message.Message):
    __slots__ = ("seed", "with_set", "without_set")
    SEED_FIELD_NUMBER: _ClassVar[int]
    WITH_SET_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_SET_FIELD_NUMBER: _ClassVar[int]
    seed: int
    with_set: float
    without_set: float
    def __init__(self, seed: _Optional[int] = ..., with_set: _Optional[float] = ..., without_set: _Optional[float] = ...) -> None: ...

class Contribution(_message.Message):
    __slots__ = ("trial", "name", "rank_ic", "drop_one", "add_one")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    DROP_ONE_FIELD_NUMBER: _ClassVar[int]
    ADD_ONE_FIELD_NUMBER: _ClassVar[int]
    trial: str
    name: str
    rank_ic: Estimate
    drop_one: Estimate
    add_one: Estimate
    def __init__(self, trial: _Optional[str] = ..., name: _Optional[str] = ..., rank_ic: _Optional[_Union[Estimate, _Mapping]] = ..., drop_one: _Optional[_Union[Estimate, _Mapping]] = ..., add_one: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...

class Validate(_message.Message):
    __slots__ = ("selection", "seeds", "engine")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    seeds: int
    engine: str
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., seeds: _Optional[int] = ..., engine: _Optional[str] = ...) -> None: ...

class ScoreHoldout(_message.Message):
    __slots__ = ("selection", "engine", "scored", "rehearse")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    SCORED_FIELD_NUMBER: _ClassVar[int]
    REHEARSE_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    engine: str
    scored: HoldoutScored
    rehearse: bool
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., engine: _Optional[str] = ..., scored: _Optional[_Union[HoldoutScored, _Mapping]] = ..., rehearse: _Optional[bool] = ...) -> None: ...

class Predict(_message.Message):
    __slots__ = ("selection", "model", "snapshot", "period", "drift", "values", "refuse_implausible_skill")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    DRIFT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    REFUSE_IMPLAUSIBLE_SKILL_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    model: str
    snapshot: _factors_pb2.Snapshot
    period: _factors_pb2.Period
    drift: bool
    values: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    refuse_implausible_skill: bool
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., model: _Optional[str] = ..., snapshot: _Optional[_Union[_factors_pb2.Snapshot, _Mapping]] = ..., period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., drift: _Optional[bool] = ..., values: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., refuse_implausible_skill: _Optional[bool] = ...) -> None: ...

class Materialise(_message.Message):
    __slots__ = ("factors",)
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    def __init__(self, factors: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ...) -> None: ...

class SetValidated(_message.Message):
    __slots__ = ("selection", "comparison", "seeds", "added", "contributions", "verdict")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    comparison: Comparison
    seeds: _containers.RepeatedCompositeFieldContainer[Seeded]
    added: Estimate
    contributions: _containers.RepeatedCompositeFieldContainer[Contribution]
    verdict: str
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ..., seeds: _Optional[_Iterable[_Union[Seeded, _Mapping]]] = ..., added: _Optional[_Union[Estimate, _Mapping]] = ..., contributions: _Optional[_Iterable[_Union[Contribution, _Mapping]]] = ..., verdict: _Optional[str] = ...) -> None: ...

class HoldoutOpened(_message.Message):
    __slots__ = ("selection", "period", "forced", "trials")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    FORCED_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    period: _factors_pb2.Period
    forced: bool
    trials: int
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., forced: _Optional[bool] = ..., trials: _Optional[int] = ...) -> None: ...

class HoldoutScored(_message.Message):
    __slots__ = ("opening", "comparison", "model")
    OPENING_FIELD_NUMBER: _ClassVar[int]
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    opening: str
    comparison: Comparison
    model: str
    def __init__(self, opening: _Optional[str] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ..., model: _Optional[str] = ...) -> None: ...

class ScoresPredicted(_message.Message):
    __slots__ = ("scores", "drift", "warnings", "prediction")
    SCORES_FIELD_NUMBER: _ClassVar[int]
    DRIFT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    scores: str
    drift: _containers.RepeatedCompositeFieldContainer[Drift]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    prediction: str
    def __init__(self, scores: _Optional[str] = ..., drift: _Optional[_Iterable[_Union[Drift, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., prediction: _Optional[str] = ...) -> None: ...

class Drift(_message.Message):
    __slots__ = ("trial", "name", "skill")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SKILL_FIELD_NUMBER: _ClassVar[int]
    trial: str
    name: str
    skill: Skill
    def __init__(self, trial: _Optional[str] = ..., name: _Optional[str] = ..., skill: _Optional[_Union[Skill, _Mapping]] = ...) -> None: ...

class ValuesWritten(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, values: _Optional[_Iterable[str]] = ...) -> None: ...
