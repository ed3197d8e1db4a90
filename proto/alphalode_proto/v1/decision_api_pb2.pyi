from alphalode_proto.v1 import data_pb2 as _data_pb2
from alphalode_proto.v1 import decision_pb2 as _decision_pb2
from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from alphalode_proto.v1 import orders_pb2 as _orders_pb2
from alphalode_proto.v1 import requests_pb2 as _requests_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SettingsRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class SettingsReply(_message.Message):
    __slots__ = ("settings", "market", "days_per_year")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    MARKET_FIELD_NUMBER: _ClassVar[int]
    DAYS_PER_YEAR_FIELD_NUMBER: _ClassVar[int]
    settings: str
    market: str
    days_per_year: int
    def __init__(self, settings: _Optional[str] = ..., market: _Optional[str] = ..., days_per_year: _Optional[int] = ...) -> None: ...

class Choice(_message.Message):
    __slots__ = ("keep", "baseline_only")
    KEEP_FIELD_NUMBER: _ClassVar[int]
    BASELINE_ONLY_FIELD_NUMBER: _ClassVar[int]
    keep: _containers.RepeatedScalarFieldContainer[str]
    baseline_only: bool
    def __init__(self, keep: _Optional[_Iterable[str]] = ..., baseline_only: _Optional[bool] = ...) -> None: ...

class JudgeRequest(_message.Message):
    __slots__ = ("id", "choice", "settings", "engine", "seeds", "force")
    ID_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    id: str
    choice: Choice
    settings: str
    engine: str
    seeds: int
    force: bool
    def __init__(self, id: _Optional[str] = ..., choice: _Optional[_Union[Choice, _Mapping]] = ..., settings: _Optional[str] = ..., engine: _Optional[str] = ..., seeds: _Optional[int] = ..., force: _Optional[bool] = ...) -> None: ...

class HoldoutReply(_message.Message):
    __slots__ = ("opened", "scored", "stored", "looks", "opening", "campaign")
    OPENED_FIELD_NUMBER: _ClassVar[int]
    SCORED_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    LOOKS_FIELD_NUMBER: _ClassVar[int]
    OPENING_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    opened: _decision_pb2.HoldoutOpened
    scored: _decision_pb2.HoldoutScored
    stored: bool
    looks: _containers.RepeatedScalarFieldContainer[str]
    opening: int
    campaign: str
    def __init__(self, opened: _Optional[_Union[_decision_pb2.HoldoutOpened, _Mapping]] = ..., scored: _Optional[_Union[_decision_pb2.HoldoutScored, _Mapping]] = ..., stored: _Optional[bool] = ..., looks: _Optional[_Iterable[str]] = ..., opening: _Optional[int] = ..., campaign: _Optional[str] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("id", "data", "period", "drift", "values", "opening", "allow_implausible_skill")
    ID_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    DRIFT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    OPENING_FIELD_NUMBER: _ClassVar[int]
    ALLOW_IMPLAUSIBLE_SKILL_FIELD_NUMBER: _ClassVar[int]
    id: str
    data: str
    period: _factors_pb2.Period
    drift: bool
    values: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    opening: int
    allow_implausible_skill: bool
    def __init__(self, id: _Optional[str] = ..., data: _Optional[str] = ..., period: _Optional[_Union[_factors_pb2.Period, _Mapping]] = ..., drift: _Optional[bool] = ..., values: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., opening: _Optional[int] = ..., allow_implausible_skill: _Optional[bool] = ...) -> None: ...

class OrdersRequest(_message.Message):
    __slots__ = ("id", "positions", "cash", "date", "data", "settings", "reading", "values", "opening", "allow_implausible_skill", "allow_partial_day", "assume_raw_prices")
    ID_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    CASH_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    OPENING_FIELD_NUMBER: _ClassVar[int]
    ALLOW_IMPLAUSIBLE_SKILL_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PARTIAL_DAY_FIELD_NUMBER: _ClassVar[int]
    ASSUME_RAW_PRICES_FIELD_NUMBER: _ClassVar[int]
    id: str
    positions: _requests_pb2.File
    cash: float
    date: str
    data: str
    settings: str
    reading: _data_pb2.ImportOptions
    values: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    opening: int
    allow_implausible_skill: bool
    allow_partial_day: bool
    assume_raw_prices: bool
    def __init__(self, id: _Optional[str] = ..., positions: _Optional[_Union[_requests_pb2.File, _Mapping]] = ..., cash: _Optional[float] = ..., date: _Optional[str] = ..., data: _Optional[str] = ..., settings: _Optional[str] = ..., reading: _Optional[_Union[_data_pb2.ImportOptions, _Mapping]] = ..., values: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., opening: _Optional[int] = ..., allow_implausible_skill: _Optional[bool] = ..., allow_partial_day: _Optional[bool] = ..., assume_raw_prices: _Optional[bool] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ("id", "keep", "values", "data")
    ID_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    id: str
    keep: _containers.RepeatedScalarFieldContainer[str]
    values: bool
    data: str
    def __init__(self, id: _Optional[str] = ..., keep: _Optional[_Iterable[str]] = ..., values: _Optional[bool] = ..., data: _Optional[str] = ...) -> None: ...

class ExportReply(_message.Message):
    __slots__ = ("factors", "snapshot")
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[Exported]
    snapshot: _factors_pb2.Snapshot
    def __init__(self, factors: _Optional[_Iterable[_Union[Exported, _Mapping]]] = ..., snapshot: _Optional[_Union[_factors_pb2.Snapshot, _Mapping]] = ...) -> None: ...

class Exported(_message.Message):
    __slots__ = ("factor", "hypothesis", "description", "author", "values")
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESIS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    factor: _factors_pb2.Factor
    hypothesis: str
    description: str
    author: str
    values: str
    def __init__(self, factor: _Optional[_Union[_factors_pb2.Factor, _Mapping]] = ..., hypothesis: _Optional[str] = ..., description: _Optional[str] = ..., author: _Optional[str] = ..., values: _Optional[str] = ...) -> None: ...
