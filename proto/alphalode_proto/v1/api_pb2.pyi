from alphalode_proto.v1 import data_pb2 as _data_pb2
from alphalode_proto.v1 import events_pb2 as _events_pb2
from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from alphalode_proto.v1 import requests_pb2 as _requests_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Chunk(_message.Message):
    __slots__ = ("kind", "content")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    kind: str
    content: bytes
    def __init__(self, kind: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...

class BlobName(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ImportRequest(_message.Message):
    __slots__ = ("name", "bars", "simulation", "append", "replace")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BARS_FIELD_NUMBER: _ClassVar[int]
    SIMULATION_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    bars: _requests_pb2.ImportBars
    simulation: _data_pb2.Simulation
    append: bool
    replace: bool
    def __init__(self, name: _Optional[str] = ..., bars: _Optional[_Union[_requests_pb2.ImportBars, _Mapping]] = ..., simulation: _Optional[_Union[_data_pb2.Simulation, _Mapping]] = ..., append: _Optional[bool] = ..., replace: _Optional[bool] = ...) -> None: ...

class AttachRequest(_message.Message):
    __slots__ = ("name", "table")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    table: _requests_pb2.AttachTable
    def __init__(self, name: _Optional[str] = ..., table: _Optional[_Union[_requests_pb2.AttachTable, _Mapping]] = ...) -> None: ...

class DataQuery(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DataSets(_message.Message):
    __slots__ = ("sets",)
    SETS_FIELD_NUMBER: _ClassVar[int]
    sets: _containers.RepeatedCompositeFieldContainer[_events_pb2.DataImported]
    def __init__(self, sets: _Optional[_Iterable[_Union[_events_pb2.DataImported, _Mapping]]] = ...) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ("data", "factors", "period", "horizon", "values", "neutralise", "universe", "allow_implausible_skill")
    DATA_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NEUTRALISE_FIELD_NUMBER: _ClassVar[int]
    UNIVERSE_FIELD_NUMBER: _ClassVar[int]
    ALLOW_IMPLAUSIBLE_SKILL_FIELD_NUMBER: _ClassVar[int]
    data: str
    factors: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    period: _factors_pb2.Period
    horizon: int
    values: bool
    neutralise: _containers.RepeatedScalarFieldContainer[str]
    universe: str
    allow_implausible_skill: bool
    def __init__(self, data: _Optional[str] = ..., factors: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., horizon: _Optional[int] = ..., values: _Optional[bool] = ..., neutralise: _Optional[_Iterable[str]] = ..., universe: _Optional[str] = ..., allow_implausible_skill: _Optional[bool] = ...) -> None: ...

class EvaluateReply(_message.Message):
    __slots__ = ("period", "evaluations")
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    period: _factors_pb2.Period
    evaluations: _containers.RepeatedCompositeFieldContainer[_events_pb2.Evaluation]
    def __init__(self, period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., evaluations: _Optional[_Iterable[_Union[_events_pb2.Evaluation, _Mapping]]] = ...) -> None: ...

class PingRequest(_message.Message):
    __slots__ = ("seconds",)
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    seconds: float
    def __init__(self, seconds: _Optional[float] = ...) -> None: ...

class Pongs(_message.Message):
    __slots__ = ("faults",)
    class FaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    faults: _containers.ScalarMap[str, str]
    def __init__(self, faults: _Optional[_Mapping[str, str]] = ...) -> None: ...

class StartRequest(_message.Message):
    __slots__ = ("campaign", "files", "api_keys")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _factors_pb2.Library
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_factors_pb2.Library, _Mapping]] = ...) -> None: ...
    class ApiKeysEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    API_KEYS_FIELD_NUMBER: _ClassVar[int]
    campaign: str
    files: _containers.MessageMap[str, _factors_pb2.Library]
    api_keys: _containers.ScalarMap[str, str]
    def __init__(self, campaign: _Optional[str] = ..., files: _Optional[_Mapping[str, _factors_pb2.Library]] = ..., api_keys: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ResumeRequest(_message.Message):
    __slots__ = ("id", "budgets", "api_keys")
    class BudgetsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class ApiKeysEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    BUDGETS_FIELD_NUMBER: _ClassVar[int]
    API_KEYS_FIELD_NUMBER: _ClassVar[int]
    id: str
    budgets: _containers.ScalarMap[str, float]
    api_keys: _containers.ScalarMap[str, str]
    def __init__(self, id: _Optional[str] = ..., budgets: _Optional[_Mapping[str, float]] = ..., api_keys: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CampaignId(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("id", "state", "stopped_because", "detail", "data", "preset", "round", "rounds", "trials", "evaluated", "accepted", "open", "tokens", "seconds", "bar", "detectable_ic", "segments")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STOPPED_BECAUSE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    PRESET_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    EVALUATED_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    BAR_FIELD_NUMBER: _ClassVar[int]
    DETECTABLE_IC_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    state: str
    stopped_because: str
    detail: str
    data: str
    preset: str
    round: int
    rounds: int
    trials: int
    evaluated: int
    accepted: int
    open: int
    tokens: int
    seconds: float
    bar: float
    detectable_ic: float
    segments: _factors_pb2.Segments
    def __init__(self, id: _Optional[str] = ..., state: _Optional[str] = ..., stopped_because: _Optional[str] = ..., detail: _Optional[str] = ..., data: _Optional[str] = ..., preset: _Optional[str] = ..., round: _Optional[int] = ..., rounds: _Optional[int] = ..., trials: _Optional[int] = ..., evaluated: _Optional[int] = ..., accepted: _Optional[int] = ..., open: _Optional[int] = ..., tokens: _Optional[int] = ..., seconds: _Optional[float] = ..., bar: _Optional[float] = ..., detectable_ic: _Optional[float] = ..., segments: _Optional[_Union[_factors_pb2.Segments, _Mapping]] = ...) -> None: ...

class Statuses(_message.Message):
    __slots__ = ("campaigns",)
    CAMPAIGNS_FIELD_NUMBER: _ClassVar[int]
    campaigns: _containers.RepeatedCompositeFieldContainer[Status]
    def __init__(self, campaigns: _Optional[_Iterable[_Union[Status, _Mapping]]] = ...) -> None: ...

class Row(_message.Message):
    __slots__ = ("trial", "name", "status", "reason", "code", "author", "mechanism", "action", "parents", "hypothesis", "sign", "rank_ic", "partial_t")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    MECHANISM_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESIS_FIELD_NUMBER: _ClassVar[int]
    SIGN_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_T_FIELD_NUMBER: _ClassVar[int]
    trial: str
    name: str
    status: str
    reason: str
    code: str
    author: str
    mechanism: str
    action: str
    parents: _containers.RepeatedScalarFieldContainer[str]
    hypothesis: str
    sign: int
    rank_ic: float
    partial_t: float
    def __init__(self, trial: _Optional[str] = ..., name: _Optional[str] = ..., status: _Optional[str] = ..., reason: _Optional[str] = ..., code: _Optional[str] = ..., author: _Optional[str] = ..., mechanism: _Optional[str] = ..., action: _Optional[str] = ..., parents: _Optional[_Iterable[str]] = ..., hypothesis: _Optional[str] = ..., sign: _Optional[int] = ..., rank_ic: _Optional[float] = ..., partial_t: _Optional[float] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ("rows",)
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[Row]
    def __init__(self, rows: _Optional[_Iterable[_Union[Row, _Mapping]]] = ...) -> None: ...

class Events(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_events_pb2.Event]
    def __init__(self, events: _Optional[_Iterable[_Union[_events_pb2.Event, _Mapping]]] = ...) -> None: ...
