from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ImportOptions(_message.Message):
    __slots__ = ("market", "universe", "column", "day_first", "month_first", "encoding", "decimal", "field", "group", "ticker", "sheet", "benchmark_ticker", "prices", "min_volume", "min_traded_value", "min_history", "on_conflict", "year_first", "allow_unadjusted", "factor_kind", "volume_unit", "timezone", "calendar", "bar_timestamp", "source_timezone")
    MARKET_FIELD_NUMBER: _ClassVar[int]
    UNIVERSE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    DAY_FIRST_FIELD_NUMBER: _ClassVar[int]
    MONTH_FIRST_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    DECIMAL_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    TICKER_FIELD_NUMBER: _ClassVar[int]
    SHEET_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_TICKER_FIELD_NUMBER: _ClassVar[int]
    PRICES_FIELD_NUMBER: _ClassVar[int]
    MIN_VOLUME_FIELD_NUMBER: _ClassVar[int]
    MIN_TRADED_VALUE_FIELD_NUMBER: _ClassVar[int]
    MIN_HISTORY_FIELD_NUMBER: _ClassVar[int]
    ON_CONFLICT_FIELD_NUMBER: _ClassVar[int]
    YEAR_FIRST_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNADJUSTED_FIELD_NUMBER: _ClassVar[int]
    FACTOR_KIND_FIELD_NUMBER: _ClassVar[int]
    VOLUME_UNIT_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    CALENDAR_FIELD_NUMBER: _ClassVar[int]
    BAR_TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    SOURCE_TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    market: str
    universe: str
    column: _containers.RepeatedScalarFieldContainer[str]
    day_first: bool
    month_first: bool
    encoding: str
    decimal: str
    field: _containers.RepeatedScalarFieldContainer[str]
    group: _containers.RepeatedScalarFieldContainer[str]
    ticker: str
    sheet: str
    benchmark_ticker: str
    prices: str
    min_volume: float
    min_traded_value: float
    min_history: int
    on_conflict: str
    year_first: bool
    allow_unadjusted: bool
    factor_kind: str
    volume_unit: float
    timezone: str
    calendar: str
    bar_timestamp: str
    source_timezone: str
    def __init__(self, market: _Optional[str] = ..., universe: _Optional[str] = ..., column: _Optional[_Iterable[str]] = ..., day_first: _Optional[bool] = ..., month_first: _Optional[bool] = ..., encoding: _Optional[str] = ..., decimal: _Optional[str] = ..., field: _Optional[_Iterable[str]] = ..., group: _Optional[_Iterable[str]] = ..., ticker: _Optional[str] = ..., sheet: _Optional[str] = ..., benchmark_ticker: _Optional[str] = ..., prices: _Optional[str] = ..., min_volume: _Optional[float] = ..., min_traded_value: _Optional[float] = ..., min_history: _Optional[int] = ..., on_conflict: _Optional[str] = ..., year_first: _Optional[bool] = ..., allow_unadjusted: _Optional[bool] = ..., factor_kind: _Optional[str] = ..., volume_unit: _Optional[float] = ..., timezone: _Optional[str] = ..., calendar: _Optional[str] = ..., bar_timestamp: _Optional[str] = ..., source_timezone: _Optional[str] = ...) -> None: ...

class AttachOptions(_message.Message):
    __slots__ = ("reading", "available", "lag_days", "kind", "expire_days", "description", "unit", "year_to_date", "per_period", "fiscal_year_end", "period_months", "share_unit", "role", "universe")
    READING_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_FIELD_NUMBER: _ClassVar[int]
    LAG_DAYS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_DAYS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    YEAR_TO_DATE_FIELD_NUMBER: _ClassVar[int]
    PER_PERIOD_FIELD_NUMBER: _ClassVar[int]
    FISCAL_YEAR_END_FIELD_NUMBER: _ClassVar[int]
    PERIOD_MONTHS_FIELD_NUMBER: _ClassVar[int]
    SHARE_UNIT_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    UNIVERSE_FIELD_NUMBER: _ClassVar[int]
    reading: ImportOptions
    available: str
    lag_days: int
    kind: str
    expire_days: int
    description: _containers.RepeatedScalarFieldContainer[str]
    unit: _containers.RepeatedScalarFieldContainer[str]
    year_to_date: _containers.RepeatedScalarFieldContainer[str]
    per_period: _containers.RepeatedScalarFieldContainer[str]
    fiscal_year_end: int
    period_months: int
    share_unit: float
    role: str
    universe: str
    def __init__(self, reading: _Optional[_Union[ImportOptions, _Mapping]] = ..., available: _Optional[str] = ..., lag_days: _Optional[int] = ..., kind: _Optional[str] = ..., expire_days: _Optional[int] = ..., description: _Optional[_Iterable[str]] = ..., unit: _Optional[_Iterable[str]] = ..., year_to_date: _Optional[_Iterable[str]] = ..., per_period: _Optional[_Iterable[str]] = ..., fiscal_year_end: _Optional[int] = ..., period_months: _Optional[int] = ..., share_unit: _Optional[float] = ..., role: _Optional[str] = ..., universe: _Optional[str] = ...) -> None: ...

class ColumnInfo(_message.Message):
    __slots__ = ("name", "description", "unit", "kind", "accumulation", "expire_days", "predicts_membership")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    ACCUMULATION_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_DAYS_FIELD_NUMBER: _ClassVar[int]
    PREDICTS_MEMBERSHIP_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    unit: str
    kind: str
    accumulation: str
    expire_days: int
    predicts_membership: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., unit: _Optional[str] = ..., kind: _Optional[str] = ..., accumulation: _Optional[str] = ..., expire_days: _Optional[int] = ..., predicts_membership: _Optional[bool] = ...) -> None: ...

class SideTable(_message.Message):
    __slots__ = ("kind", "rows", "fields", "groups", "reports", "period_months", "fiscal_year_end")
    KIND_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    PERIOD_MONTHS_FIELD_NUMBER: _ClassVar[int]
    FISCAL_YEAR_END_FIELD_NUMBER: _ClassVar[int]
    kind: str
    rows: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    reports: str
    period_months: int
    fiscal_year_end: int
    def __init__(self, kind: _Optional[str] = ..., rows: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ..., reports: _Optional[str] = ..., period_months: _Optional[int] = ..., fiscal_year_end: _Optional[int] = ...) -> None: ...

class ImportReport(_message.Message):
    __slots__ = ("bars", "tickers", "first", "last", "market", "rows", "added", "dropped", "days", "members", "fields", "groups", "benchmark", "notes", "warnings", "options", "days_per_year", "factor_kind", "universes", "weights", "st", "columns")
    BARS_FIELD_NUMBER: _ClassVar[int]
    TICKERS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    MARKET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    DAYS_PER_YEAR_FIELD_NUMBER: _ClassVar[int]
    FACTOR_KIND_FIELD_NUMBER: _ClassVar[int]
    UNIVERSES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    ST_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    bars: int
    tickers: int
    first: str
    last: str
    market: str
    rows: int
    added: int
    dropped: _containers.RepeatedCompositeFieldContainer[DroppedRows]
    days: int
    members: MembersADay
    fields: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    benchmark: bool
    notes: _containers.RepeatedScalarFieldContainer[str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    options: ImportOptions
    days_per_year: int
    factor_kind: str
    universes: _containers.RepeatedScalarFieldContainer[str]
    weights: bool
    st: bool
    columns: _containers.RepeatedCompositeFieldContainer[ColumnInfo]
    def __init__(self, bars: _Optional[int] = ..., tickers: _Optional[int] = ..., first: _Optional[str] = ..., last: _Optional[str] = ..., market: _Optional[str] = ..., rows: _Optional[int] = ..., added: _Optional[int] = ..., dropped: _Optional[_Iterable[_Union[DroppedRows, _Mapping]]] = ..., days: _Optional[int] = ..., members: _Optional[_Union[MembersADay, _Mapping]] = ..., fields: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ..., benchmark: _Optional[bool] = ..., notes: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., options: _Optional[_Union[ImportOptions, _Mapping]] = ..., days_per_year: _Optional[int] = ..., factor_kind: _Optional[str] = ..., universes: _Optional[_Iterable[str]] = ..., weights: _Optional[bool] = ..., st: _Optional[bool] = ..., columns: _Optional[_Iterable[_Union[ColumnInfo, _Mapping]]] = ...) -> None: ...

class DroppedRows(_message.Message):
    __slots__ = ("reason", "rows", "example")
    REASON_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    reason: str
    rows: int
    example: str
    def __init__(self, reason: _Optional[str] = ..., rows: _Optional[int] = ..., example: _Optional[str] = ...) -> None: ...

class MembersADay(_message.Message):
    __slots__ = ("least", "median", "most")
    LEAST_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_FIELD_NUMBER: _ClassVar[int]
    MOST_FIELD_NUMBER: _ClassVar[int]
    least: int
    median: int
    most: int
    def __init__(self, least: _Optional[int] = ..., median: _Optional[int] = ..., most: _Optional[int] = ...) -> None: ...

class Simulation(_message.Message):
    __slots__ = ("seed", "members", "years", "effects", "rank_ic", "daily_deviation")
    SEED_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    YEARS_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    DAILY_DEVIATION_FIELD_NUMBER: _ClassVar[int]
    seed: int
    members: int
    years: int
    effects: int
    rank_ic: float
    daily_deviation: float
    def __init__(self, seed: _Optional[int] = ..., members: _Optional[int] = ..., years: _Optional[int] = ..., effects: _Optional[int] = ..., rank_ic: _Optional[float] = ..., daily_deviation: _Optional[float] = ...) -> None: ...

class Planted(_message.Message):
    __slots__ = ("name", "description", "code", "rank_ic")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    code: str
    rank_ic: float
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., code: _Optional[str] = ..., rank_ic: _Optional[float] = ...) -> None: ...
