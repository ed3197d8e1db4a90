from alphalode_proto.v1 import data_pb2 as _data_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Factor(_message.Message):
    __slots__ = ("name", "code", "values", "column", "sign", "trial")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    SIGN_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    code: str
    values: str
    column: str
    sign: int
    trial: str
    def __init__(self, name: _Optional[str] = ..., code: _Optional[str] = ..., values: _Optional[str] = ..., column: _Optional[str] = ..., sign: _Optional[int] = ..., trial: _Optional[str] = ...) -> None: ...

class Library(_message.Message):
    __slots__ = ("references", "known")
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    references: _containers.RepeatedCompositeFieldContainer[Factor]
    known: _containers.RepeatedCompositeFieldContainer[Factor]
    def __init__(self, references: _Optional[_Iterable[_Union[Factor, _Mapping]]] = ..., known: _Optional[_Iterable[_Union[Factor, _Mapping]]] = ...) -> None: ...

class Period(_message.Message):
    __slots__ = ("first", "last")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    first: str
    last: str
    def __init__(self, first: _Optional[str] = ..., last: _Optional[str] = ...) -> None: ...

class Segments(_message.Message):
    __slots__ = ("train", "confirmation", "validation", "holdout")
    TRAIN_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_FIELD_NUMBER: _ClassVar[int]
    train: Period
    confirmation: Period
    validation: Period
    holdout: Period
    def __init__(self, train: _Optional[_Union[Period, _Mapping]] = ..., confirmation: _Optional[_Union[Period, _Mapping]] = ..., validation: _Optional[_Union[Period, _Mapping]] = ..., holdout: _Optional[_Union[Period, _Mapping]] = ...) -> None: ...

class Snapshot(_message.Message):
    __slots__ = ("bars", "members", "benchmark", "market", "span", "fields", "groups", "days_per_year", "columns", "tables", "weights", "st", "universes", "universe")
    BARS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    MARKET_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    DAYS_PER_YEAR_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    ST_FIELD_NUMBER: _ClassVar[int]
    UNIVERSES_FIELD_NUMBER: _ClassVar[int]
    UNIVERSE_FIELD_NUMBER: _ClassVar[int]
    bars: str
    members: str
    benchmark: str
    market: str
    span: Period
    fields: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    days_per_year: int
    columns: _containers.RepeatedCompositeFieldContainer[_data_pb2.ColumnInfo]
    tables: _containers.RepeatedCompositeFieldContainer[_data_pb2.SideTable]
    weights: str
    st: str
    universes: _containers.RepeatedCompositeFieldContainer[Universe]
    universe: str
    def __init__(self, bars: _Optional[str] = ..., members: _Optional[str] = ..., benchmark: _Optional[str] = ..., market: _Optional[str] = ..., span: _Optional[_Union[Period, _Mapping]] = ..., fields: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ..., days_per_year: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[_data_pb2.ColumnInfo, _Mapping]]] = ..., tables: _Optional[_Iterable[_Union[_data_pb2.SideTable, _Mapping]]] = ..., weights: _Optional[str] = ..., st: _Optional[str] = ..., universes: _Optional[_Iterable[_Union[Universe, _Mapping]]] = ..., universe: _Optional[str] = ...) -> None: ...

class Universe(_message.Message):
    __slots__ = ("name", "members", "weights")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    members: str
    weights: str
    def __init__(self, name: _Optional[str] = ..., members: _Optional[str] = ..., weights: _Optional[str] = ...) -> None: ...

class Scope(_message.Message):
    __slots__ = ("snapshot", "segments", "horizon", "neutralise", "robust_t", "refuse_implausible_skill")
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    NEUTRALISE_FIELD_NUMBER: _ClassVar[int]
    ROBUST_T_FIELD_NUMBER: _ClassVar[int]
    REFUSE_IMPLAUSIBLE_SKILL_FIELD_NUMBER: _ClassVar[int]
    snapshot: Snapshot
    segments: Segments
    horizon: int
    neutralise: _containers.RepeatedScalarFieldContainer[str]
    robust_t: bool
    refuse_implausible_skill: bool
    def __init__(self, snapshot: _Optional[_Union[Snapshot, _Mapping]] = ..., segments: _Optional[_Union[Segments, _Mapping]] = ..., horizon: _Optional[int] = ..., neutralise: _Optional[_Iterable[str]] = ..., robust_t: _Optional[bool] = ..., refuse_implausible_skill: _Optional[bool] = ...) -> None: ...

class Statistic(_message.Message):
    __slots__ = ("mean", "ir", "t", "positive", "days")
    MEAN_FIELD_NUMBER: _ClassVar[int]
    IR_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    mean: float
    ir: float
    t: float
    positive: float
    days: int
    def __init__(self, mean: _Optional[float] = ..., ir: _Optional[float] = ..., t: _Optional[float] = ..., positive: _Optional[float] = ..., days: _Optional[int] = ...) -> None: ...

class Correlation(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
