from alphalode_proto.v1 import data_pb2 as _data_pb2
from alphalode_proto.v1 import decision_pb2 as _decision_pb2
from alphalode_proto.v1 import evolution_pb2 as _evolution_pb2
from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from alphalode_proto.v1 import memory_pb2 as _memory_pb2
from alphalode_proto.v1 import orders_pb2 as _orders_pb2
from alphalode_proto.v1 import profile_pb2 as _profile_pb2
from alphalode_proto.v1 import trials_pb2 as _trials_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Event(_message.Message):
    __slots__ = ("id", "campaign", "trial", "sequence", "at", "spans", "calls", "data_imported", "data_scored", "report_read", "campaign_started", "campaign_paused", "campaign_resumed", "campaign_stopped", "round_opened", "round_planned", "candidate_proposed", "candidate_returned", "candidate_passed", "candidate_refused", "candidate_scored", "candidate_audited", "candidate_failed", "trial_judged", "factor_admitted", "round_closed", "feedback_written", "set_weighed", "cycle_routed", "factor_attributed", "lessons_written", "candidates_correlated", "set_validated", "holdout_opened", "holdout_scored", "task_failed", "model_probed", "data_surveyed", "factors_evaluated", "scores_predicted", "set_profiled", "values_written", "positions_read", "orders_generated")
    ID_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    DATA_IMPORTED_FIELD_NUMBER: _ClassVar[int]
    DATA_SCORED_FIELD_NUMBER: _ClassVar[int]
    REPORT_READ_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_STARTED_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_PAUSED_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_RESUMED_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_STOPPED_FIELD_NUMBER: _ClassVar[int]
    ROUND_OPENED_FIELD_NUMBER: _ClassVar[int]
    ROUND_PLANNED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_PROPOSED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_RETURNED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_PASSED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_REFUSED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_SCORED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_AUDITED_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_FAILED_FIELD_NUMBER: _ClassVar[int]
    TRIAL_JUDGED_FIELD_NUMBER: _ClassVar[int]
    FACTOR_ADMITTED_FIELD_NUMBER: _ClassVar[int]
    ROUND_CLOSED_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    SET_WEIGHED_FIELD_NUMBER: _ClassVar[int]
    CYCLE_ROUTED_FIELD_NUMBER: _ClassVar[int]
    FACTOR_ATTRIBUTED_FIELD_NUMBER: _ClassVar[int]
    LESSONS_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_CORRELATED_FIELD_NUMBER: _ClassVar[int]
    SET_VALIDATED_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_OPENED_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_SCORED_FIELD_NUMBER: _ClassVar[int]
    TASK_FAILED_FIELD_NUMBER: _ClassVar[int]
    MODEL_PROBED_FIELD_NUMBER: _ClassVar[int]
    DATA_SURVEYED_FIELD_NUMBER: _ClassVar[int]
    FACTORS_EVALUATED_FIELD_NUMBER: _ClassVar[int]
    SCORES_PREDICTED_FIELD_NUMBER: _ClassVar[int]
    SET_PROFILED_FIELD_NUMBER: _ClassVar[int]
    VALUES_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_READ_FIELD_NUMBER: _ClassVar[int]
    ORDERS_GENERATED_FIELD_NUMBER: _ClassVar[int]
    id: str
    campaign: str
    trial: str
    sequence: int
    at: float
    spans: _containers.RepeatedCompositeFieldContainer[Span]
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    data_imported: DataImported
    data_scored: DataScored
    report_read: _memory_pb2.ReportRead
    campaign_started: CampaignStarted
    campaign_paused: CampaignPaused
    campaign_resumed: CampaignResumed
    campaign_stopped: CampaignStopped
    round_opened: RoundOpened
    round_planned: RoundPlanned
    candidate_proposed: CandidateProposed
    candidate_returned: CandidateReturned
    candidate_passed: CandidatePassed
    candidate_refused: CandidateRefused
    candidate_scored: CandidateScored
    candidate_audited: CandidateAudited
    candidate_failed: CandidateFailed
    trial_judged: TrialJudged
    factor_admitted: FactorAdmitted
    round_closed: RoundClosed
    feedback_written: FeedbackWritten
    set_weighed: SetWeighed
    cycle_routed: _evolution_pb2.CycleRouted
    factor_attributed: _evolution_pb2.FactorAttributed
    lessons_written: _evolution_pb2.LessonsWritten
    candidates_correlated: _evolution_pb2.CandidatesCorrelated
    set_validated: _decision_pb2.SetValidated
    holdout_opened: _decision_pb2.HoldoutOpened
    holdout_scored: _decision_pb2.HoldoutScored
    task_failed: TaskFailed
    model_probed: ModelProbed
    data_surveyed: DataSurveyed
    factors_evaluated: FactorsEvaluated
    scores_predicted: _decision_pb2.ScoresPredicted
    set_profiled: _profile_pb2.SetProfiled
    values_written: _decision_pb2.ValuesWritten
    positions_read: _orders_pb2.PositionsRead
    orders_generated: _orders_pb2.OrdersGenerated
    def __init__(self, id: _Optional[str] = ..., campaign: _Optional[str] = ..., trial: _Optional[str] = ..., sequence: _Optional[int] = ..., at: _Optional[float] = ..., spans: _Optional[_Iterable[_Union[Span, _Mapping]]] = ..., calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ..., data_imported: _Optional[_Union[DataImported, _Mapping]] = ..., data_scored: _Optional[_Union[DataScored, _Mapping]] = ..., report_read: _Optional[_Union[_memory_pb2.ReportRead, _Mapping]] = ..., campaign_started: _Optional[_Union[CampaignStarted, _Mapping]] = ..., campaign_paused: _Optional[_Union[CampaignPaused, _Mapping]] = ..., campaign_resumed: _Optional[_Union[CampaignResumed, _Mapping]] = ..., campaign_stopped: _Optional[_Union[CampaignStopped, _Mapping]] = ..., round_opened: _Optional[_Union[RoundOpened, _Mapping]] = ..., round_planned: _Optional[_Union[RoundPlanned, _Mapping]] = ..., candidate_proposed: _Optional[_Union[CandidateProposed, _Mapping]] = ..., candidate_returned: _Optional[_Union[CandidateReturned, _Mapping]] = ..., candidate_passed: _Optional[_Union[CandidatePassed, _Mapping]] = ..., candidate_refused: _Optional[_Union[CandidateRefused, _Mapping]] = ..., candidate_scored: _Optional[_Union[CandidateScored, _Mapping]] = ..., candidate_audited: _Optional[_Union[CandidateAudited, _Mapping]] = ..., candidate_failed: _Optional[_Union[CandidateFailed, _Mapping]] = ..., trial_judged: _Optional[_Union[TrialJudged, _Mapping]] = ..., factor_admitted: _Optional[_Union[FactorAdmitted, _Mapping]] = ..., round_closed: _Optional[_Union[RoundClosed, _Mapping]] = ..., feedback_written: _Optional[_Union[FeedbackWritten, _Mapping]] = ..., set_weighed: _Optional[_Union[SetWeighed, _Mapping]] = ..., cycle_routed: _Optional[_Union[_evolution_pb2.CycleRouted, _Mapping]] = ..., factor_attributed: _Optional[_Union[_evolution_pb2.FactorAttributed, _Mapping]] = ..., lessons_written: _Optional[_Union[_evolution_pb2.LessonsWritten, _Mapping]] = ..., candidates_correlated: _Optional[_Union[_evolution_pb2.CandidatesCorrelated, _Mapping]] = ..., set_validated: _Optional[_Union[_decision_pb2.SetValidated, _Mapping]] = ..., holdout_opened: _Optional[_Union[_decision_pb2.HoldoutOpened, _Mapping]] = ..., holdout_scored: _Optional[_Union[_decision_pb2.HoldoutScored, _Mapping]] = ..., task_failed: _Optional[_Union[TaskFailed, _Mapping]] = ..., model_probed: _Optional[_Union[ModelProbed, _Mapping]] = ..., data_surveyed: _Optional[_Union[DataSurveyed, _Mapping]] = ..., factors_evaluated: _Optional[_Union[FactorsEvaluated, _Mapping]] = ..., scores_predicted: _Optional[_Union[_decision_pb2.ScoresPredicted, _Mapping]] = ..., set_profiled: _Optional[_Union[_profile_pb2.SetProfiled, _Mapping]] = ..., values_written: _Optional[_Union[_decision_pb2.ValuesWritten, _Mapping]] = ..., positions_read: _Optional[_Union[_orders_pb2.PositionsRead, _Mapping]] = ..., orders_generated: _Optional[_Union[_orders_pb2.OrdersGenerated, _Mapping]] = ...) -> None: ...

class Span(_message.Message):
    __slots__ = ("service", "name", "start", "seconds")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    service: str
    name: str
    start: float
    seconds: float
    def __init__(self, service: _Optional[str] = ..., name: _Optional[str] = ..., start: _Optional[float] = ..., seconds: _Optional[float] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("role", "model", "prompt", "reply", "prompt_tokens", "reply_tokens")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    REPLY_TOKENS_FIELD_NUMBER: _ClassVar[int]
    role: str
    model: str
    prompt: str
    reply: str
    prompt_tokens: int
    reply_tokens: int
    def __init__(self, role: _Optional[str] = ..., model: _Optional[str] = ..., prompt: _Optional[str] = ..., reply: _Optional[str] = ..., prompt_tokens: _Optional[int] = ..., reply_tokens: _Optional[int] = ...) -> None: ...

class DataImported(_message.Message):
    __slots__ = ("name", "snapshot", "report", "planted", "evaluation_period")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    PLANTED_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_PERIOD_FIELD_NUMBER: _ClassVar[int]
    name: str
    snapshot: _factors_pb2.Snapshot
    report: _data_pb2.ImportReport
    planted: _containers.RepeatedCompositeFieldContainer[_data_pb2.Planted]
    evaluation_period: _factors_pb2.Period
    def __init__(self, name: _Optional[str] = ..., snapshot: _Optional[_Union[_factors_pb2.Snapshot, _Mapping]] = ..., report: _Optional[_Union[_data_pb2.ImportReport, _Mapping]] = ..., planted: _Optional[_Iterable[_Union[_data_pb2.Planted, _Mapping]]] = ..., evaluation_period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ...) -> None: ...

class DataScored(_message.Message):
    __slots__ = ("data", "period", "by", "campaign", "bars")
    DATA_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    BARS_FIELD_NUMBER: _ClassVar[int]
    data: str
    period: _factors_pb2.Period
    by: str
    campaign: str
    bars: str
    def __init__(self, data: _Optional[str] = ..., period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., by: _Optional[str] = ..., campaign: _Optional[str] = ..., bars: _Optional[str] = ...) -> None: ...

class CampaignStarted(_message.Message):
    __slots__ = ("settings", "scope", "library", "references", "memory", "engine", "continues", "continues_after", "survey", "stop_after_failed_round", "proposer_names_themes", "field_aware_search")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_AFTER_FIELD_NUMBER: _ClassVar[int]
    SURVEY_FIELD_NUMBER: _ClassVar[int]
    STOP_AFTER_FAILED_ROUND_FIELD_NUMBER: _ClassVar[int]
    PROPOSER_NAMES_THEMES_FIELD_NUMBER: _ClassVar[int]
    FIELD_AWARE_SEARCH_FIELD_NUMBER: _ClassVar[int]
    settings: str
    scope: _factors_pb2.Scope
    library: str
    references: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    memory: str
    engine: str
    continues: str
    continues_after: int
    survey: DataSurveyed
    stop_after_failed_round: bool
    proposer_names_themes: bool
    field_aware_search: bool
    def __init__(self, settings: _Optional[str] = ..., scope: _Optional[_Union[_factors_pb2.Scope, _Mapping]] = ..., library: _Optional[str] = ..., references: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., memory: _Optional[str] = ..., engine: _Optional[str] = ..., continues: _Optional[str] = ..., continues_after: _Optional[int] = ..., survey: _Optional[_Union[DataSurveyed, _Mapping]] = ..., stop_after_failed_round: _Optional[bool] = ..., proposer_names_themes: _Optional[bool] = ..., field_aware_search: _Optional[bool] = ...) -> None: ...

class CampaignPaused(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class CampaignResumed(_message.Message):
    __slots__ = ("settings",)
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    settings: str
    def __init__(self, settings: _Optional[str] = ...) -> None: ...

class CampaignStopped(_message.Message):
    __slots__ = ("reason", "detail")
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    reason: str
    detail: str
    def __init__(self, reason: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class RoundOpened(_message.Message):
    __slots__ = ("round", "slots")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    round: int
    slots: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Slot]
    def __init__(self, round: _Optional[int] = ..., slots: _Optional[_Iterable[_Union[_trials_pb2.Slot, _Mapping]]] = ...) -> None: ...

class RoundPlanned(_message.Message):
    __slots__ = ("directions",)
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    directions: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Direction]
    def __init__(self, directions: _Optional[_Iterable[_Union[_trials_pb2.Direction, _Mapping]]] = ...) -> None: ...

class CandidateProposed(_message.Message):
    __slots__ = ("candidate",)
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    candidate: _trials_pb2.Candidate
    def __init__(self, candidate: _Optional[_Union[_trials_pb2.Candidate, _Mapping]] = ...) -> None: ...

class CandidateReturned(_message.Message):
    __slots__ = ("by", "reason")
    BY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    by: str
    reason: str
    def __init__(self, by: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class CandidatePassed(_message.Message):
    __slots__ = ("digest", "complexity", "theme", "reviewer")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    COMPLEXITY_FIELD_NUMBER: _ClassVar[int]
    THEME_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    digest: str
    complexity: float
    theme: str
    reviewer: str
    def __init__(self, digest: _Optional[str] = ..., complexity: _Optional[float] = ..., theme: _Optional[str] = ..., reviewer: _Optional[str] = ...) -> None: ...

class CandidateRefused(_message.Message):
    __slots__ = ("by", "reason")
    BY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    by: str
    reason: str
    def __init__(self, by: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class CandidateScored(_message.Message):
    __slots__ = ("score",)
    SCORE_FIELD_NUMBER: _ClassVar[int]
    score: _trials_pb2.Score
    def __init__(self, score: _Optional[_Union[_trials_pb2.Score, _Mapping]] = ...) -> None: ...

class CandidateAudited(_message.Message):
    __slots__ = ("audit",)
    AUDIT_FIELD_NUMBER: _ClassVar[int]
    audit: _trials_pb2.Audit
    def __init__(self, audit: _Optional[_Union[_trials_pb2.Audit, _Mapping]] = ...) -> None: ...

class CandidateFailed(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class TrialJudged(_message.Message):
    __slots__ = ("test", "reason", "bar", "alpha_spent")
    TEST_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    BAR_FIELD_NUMBER: _ClassVar[int]
    ALPHA_SPENT_FIELD_NUMBER: _ClassVar[int]
    test: str
    reason: str
    bar: float
    alpha_spent: float
    def __init__(self, test: _Optional[str] = ..., reason: _Optional[str] = ..., bar: _Optional[float] = ..., alpha_spent: _Optional[float] = ...) -> None: ...

class FactorAdmitted(_message.Message):
    __slots__ = ("sign", "reason")
    SIGN_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    sign: int
    reason: str
    def __init__(self, sign: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class RoundClosed(_message.Message):
    __slots__ = ("pools",)
    POOLS_FIELD_NUMBER: _ClassVar[int]
    pools: _evolution_pb2.Pools
    def __init__(self, pools: _Optional[_Union[_evolution_pb2.Pools, _Mapping]] = ...) -> None: ...

class FeedbackWritten(_message.Message):
    __slots__ = ("memory", "author")
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    memory: str
    author: str
    def __init__(self, memory: _Optional[str] = ..., author: _Optional[str] = ...) -> None: ...

class SetWeighed(_message.Message):
    __slots__ = ("weights",)
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    weights: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Weight]
    def __init__(self, weights: _Optional[_Iterable[_Union[_trials_pb2.Weight, _Mapping]]] = ...) -> None: ...

class TaskFailed(_message.Message):
    __slots__ = ("kind", "reason")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[TaskFailed.Kind]
        KIND_OUTAGE: _ClassVar[TaskFailed.Kind]
        KIND_QUOTA: _ClassVar[TaskFailed.Kind]
        KIND_BAD_INPUT: _ClassVar[TaskFailed.Kind]
        KIND_CRASH: _ClassVar[TaskFailed.Kind]
    KIND_UNSPECIFIED: TaskFailed.Kind
    KIND_OUTAGE: TaskFailed.Kind
    KIND_QUOTA: TaskFailed.Kind
    KIND_BAD_INPUT: TaskFailed.Kind
    KIND_CRASH: TaskFailed.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    kind: TaskFailed.Kind
    reason: str
    def __init__(self, kind: _Optional[_Union[TaskFailed.Kind, str]] = ..., reason: _Optional[str] = ...) -> None: ...

class ModelProbed(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DataSurveyed(_message.Message):
    __slots__ = ("days", "members", "standard_error", "confirmation_error", "degrees_of_freedom", "confirmation_degrees_of_freedom")
    DAYS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_ERROR_FIELD_NUMBER: _ClassVar[int]
    DEGREES_OF_FREEDOM_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_DEGREES_OF_FREEDOM_FIELD_NUMBER: _ClassVar[int]
    days: int
    members: int
    standard_error: float
    confirmation_error: float
    degrees_of_freedom: float
    confirmation_degrees_of_freedom: float
    def __init__(self, days: _Optional[int] = ..., members: _Optional[int] = ..., standard_error: _Optional[float] = ..., confirmation_error: _Optional[float] = ..., degrees_of_freedom: _Optional[float] = ..., confirmation_degrees_of_freedom: _Optional[float] = ...) -> None: ...

class FactorsEvaluated(_message.Message):
    __slots__ = ("evaluations",)
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    evaluations: _containers.RepeatedCompositeFieldContainer[Evaluation]
    def __init__(self, evaluations: _Optional[_Iterable[_Union[Evaluation, _Mapping]]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("name", "ok", "reason", "ic", "rank_ic", "coverage", "turnover", "long_short", "remarks", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    IC_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    TURNOVER_FIELD_NUMBER: _ClassVar[int]
    LONG_SHORT_FIELD_NUMBER: _ClassVar[int]
    REMARKS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    ok: bool
    reason: str
    ic: _factors_pb2.Statistic
    rank_ic: _factors_pb2.Statistic
    coverage: float
    turnover: float
    long_short: float
    remarks: _containers.RepeatedScalarFieldContainer[str]
    values: str
    def __init__(self, name: _Optional[str] = ..., ok: _Optional[bool] = ..., reason: _Optional[str] = ..., ic: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ..., rank_ic: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ..., coverage: _Optional[float] = ..., turnover: _Optional[float] = ..., long_short: _Optional[float] = ..., remarks: _Optional[_Iterable[str]] = ..., values: _Optional[str] = ...) -> None: ...
