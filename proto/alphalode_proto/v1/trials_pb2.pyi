from alphalode_proto.v1 import evolution_pb2 as _evolution_pb2
from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Slot(_message.Message):
    __slots__ = ("trial", "mechanism", "parents", "seed_direction", "assignment")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    MECHANISM_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    SEED_DIRECTION_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    trial: str
    mechanism: str
    parents: _containers.RepeatedScalarFieldContainer[str]
    seed_direction: str
    assignment: _evolution_pb2.Assignment
    def __init__(self, trial: _Optional[str] = ..., mechanism: _Optional[str] = ..., parents: _Optional[_Iterable[str]] = ..., seed_direction: _Optional[str] = ..., assignment: _Optional[_Union[_evolution_pb2.Assignment, _Mapping]] = ...) -> None: ...

class Direction(_message.Message):
    __slots__ = ("trial", "mechanism", "action", "parents", "idea", "archetype", "paths", "author", "assignment", "theme")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    MECHANISM_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    IDEA_FIELD_NUMBER: _ClassVar[int]
    ARCHETYPE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    THEME_FIELD_NUMBER: _ClassVar[int]
    trial: str
    mechanism: str
    action: str
    parents: _containers.RepeatedScalarFieldContainer[str]
    idea: str
    archetype: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    author: str
    assignment: _evolution_pb2.Assignment
    theme: str
    def __init__(self, trial: _Optional[str] = ..., mechanism: _Optional[str] = ..., action: _Optional[str] = ..., parents: _Optional[_Iterable[str]] = ..., idea: _Optional[str] = ..., archetype: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., author: _Optional[str] = ..., assignment: _Optional[_Union[_evolution_pb2.Assignment, _Mapping]] = ..., theme: _Optional[str] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("name", "hypothesis", "description", "code", "theme", "author")
    NAME_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESIS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    THEME_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    hypothesis: str
    description: str
    code: str
    theme: str
    author: str
    def __init__(self, name: _Optional[str] = ..., hypothesis: _Optional[str] = ..., description: _Optional[str] = ..., code: _Optional[str] = ..., theme: _Optional[str] = ..., author: _Optional[str] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("accepted", "coverage", "ic", "rank_ic", "partial_ic", "deciles", "nearest", "correlations", "turnover", "lost_at", "evidence")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    IC_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_IC_FIELD_NUMBER: _ClassVar[int]
    DECILES_FIELD_NUMBER: _ClassVar[int]
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    CORRELATIONS_FIELD_NUMBER: _ClassVar[int]
    TURNOVER_FIELD_NUMBER: _ClassVar[int]
    LOST_AT_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    coverage: float
    ic: _factors_pb2.Statistic
    rank_ic: _factors_pb2.Statistic
    partial_ic: _factors_pb2.Statistic
    deciles: _containers.RepeatedScalarFieldContainer[float]
    nearest: _factors_pb2.Correlation
    correlations: _containers.RepeatedScalarFieldContainer[float]
    turnover: float
    lost_at: str
    evidence: _evolution_pb2.Evidence
    def __init__(self, accepted: _Optional[int] = ..., coverage: _Optional[float] = ..., ic: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ..., rank_ic: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ..., partial_ic: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ..., deciles: _Optional[_Iterable[float]] = ..., nearest: _Optional[_Union[_factors_pb2.Correlation, _Mapping]] = ..., correlations: _Optional[_Iterable[float]] = ..., turnover: _Optional[float] = ..., lost_at: _Optional[str] = ..., evidence: _Optional[_Union[_evolution_pb2.Evidence, _Mapping]] = ...) -> None: ...

class Audit(_message.Message):
    __slots__ = ("fault", "confirmation", "baseline_nearest")
    FAULT_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_FIELD_NUMBER: _ClassVar[int]
    BASELINE_NEAREST_FIELD_NUMBER: _ClassVar[int]
    fault: str
    confirmation: _factors_pb2.Statistic
    baseline_nearest: _factors_pb2.Correlation
    def __init__(self, fault: _Optional[str] = ..., confirmation: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ..., baseline_nearest: _Optional[_Union[_factors_pb2.Correlation, _Mapping]] = ...) -> None: ...

class Weight(_message.Message):
    __slots__ = ("trial", "weight", "residual_ic")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_IC_FIELD_NUMBER: _ClassVar[int]
    trial: str
    weight: float
    residual_ic: float
    def __init__(self, trial: _Optional[str] = ..., weight: _Optional[float] = ..., residual_ic: _Optional[float] = ...) -> None: ...

class Lineage(_message.Message):
    __slots__ = ("refinements", "mutations", "unevaluated", "accepted", "best_child_t")
    REFINEMENTS_FIELD_NUMBER: _ClassVar[int]
    MUTATIONS_FIELD_NUMBER: _ClassVar[int]
    UNEVALUATED_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    BEST_CHILD_T_FIELD_NUMBER: _ClassVar[int]
    refinements: int
    mutations: int
    unevaluated: int
    accepted: _containers.RepeatedScalarFieldContainer[str]
    best_child_t: float
    def __init__(self, refinements: _Optional[int] = ..., mutations: _Optional[int] = ..., unevaluated: _Optional[int] = ..., accepted: _Optional[_Iterable[str]] = ..., best_child_t: _Optional[float] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("trial", "mechanism", "archetype", "candidate", "status", "reason", "evaluated", "sign", "rank_ic", "partial_t", "coverage", "weight", "lineage")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    MECHANISM_FIELD_NUMBER: _ClassVar[int]
    ARCHETYPE_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    EVALUATED_FIELD_NUMBER: _ClassVar[int]
    SIGN_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_T_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LINEAGE_FIELD_NUMBER: _ClassVar[int]
    trial: str
    mechanism: str
    archetype: str
    candidate: Candidate
    status: str
    reason: str
    evaluated: bool
    sign: int
    rank_ic: float
    partial_t: float
    coverage: float
    weight: Weight
    lineage: Lineage
    def __init__(self, trial: _Optional[str] = ..., mechanism: _Optional[str] = ..., archetype: _Optional[str] = ..., candidate: _Optional[_Union[Candidate, _Mapping]] = ..., status: _Optional[str] = ..., reason: _Optional[str] = ..., evaluated: _Optional[bool] = ..., sign: _Optional[int] = ..., rank_ic: _Optional[float] = ..., partial_t: _Optional[float] = ..., coverage: _Optional[float] = ..., weight: _Optional[_Union[Weight, _Mapping]] = ..., lineage: _Optional[_Union[Lineage, _Mapping]] = ...) -> None: ...

class Theme(_message.Message):
    __slots__ = ("name", "tried", "accepted")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TRIED_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    name: str
    tried: int
    accepted: int
    def __init__(self, name: _Optional[str] = ..., tried: _Optional[int] = ..., accepted: _Optional[int] = ...) -> None: ...

class Briefing(_message.Message):
    __slots__ = ("horizon", "references", "memory", "accepted", "last_round", "earlier", "themes", "bar", "agenda", "elite", "confirms", "screen", "runners_up", "baseline")
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    LAST_ROUND_FIELD_NUMBER: _ClassVar[int]
    EARLIER_FIELD_NUMBER: _ClassVar[int]
    THEMES_FIELD_NUMBER: _ClassVar[int]
    BAR_FIELD_NUMBER: _ClassVar[int]
    AGENDA_FIELD_NUMBER: _ClassVar[int]
    ELITE_FIELD_NUMBER: _ClassVar[int]
    CONFIRMS_FIELD_NUMBER: _ClassVar[int]
    SCREEN_FIELD_NUMBER: _ClassVar[int]
    RUNNERS_UP_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    horizon: int
    references: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    memory: str
    accepted: _containers.RepeatedCompositeFieldContainer[Note]
    last_round: _containers.RepeatedCompositeFieldContainer[Note]
    earlier: _containers.RepeatedCompositeFieldContainer[Note]
    themes: _containers.RepeatedCompositeFieldContainer[Theme]
    bar: float
    agenda: _evolution_pb2.Agenda
    elite: _containers.RepeatedCompositeFieldContainer[Note]
    confirms: bool
    screen: float
    runners_up: int
    baseline: bool
    def __init__(self, horizon: _Optional[int] = ..., references: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., memory: _Optional[str] = ..., accepted: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., last_round: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., earlier: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., themes: _Optional[_Iterable[_Union[Theme, _Mapping]]] = ..., bar: _Optional[float] = ..., agenda: _Optional[_Union[_evolution_pb2.Agenda, _Mapping]] = ..., elite: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., confirms: _Optional[bool] = ..., screen: _Optional[float] = ..., runners_up: _Optional[int] = ..., baseline: _Optional[bool] = ...) -> None: ...
