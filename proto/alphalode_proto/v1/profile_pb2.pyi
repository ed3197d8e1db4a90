from alphalode_proto.v1 import decision_pb2 as _decision_pb2
from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Profile(_message.Message):
    __slots__ = ("factors", "together", "planted", "backtest")
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    PLANTED_FIELD_NUMBER: _ClassVar[int]
    BACKTEST_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    together: bool
    planted: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    backtest: str
    def __init__(self, factors: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., together: _Optional[bool] = ..., planted: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., backtest: _Optional[str] = ...) -> None: ...

class SetProfiled(_message.Message):
    __slots__ = ("factors", "blend", "book", "correlated", "correlations")
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    BLEND_FIELD_NUMBER: _ClassVar[int]
    BOOK_FIELD_NUMBER: _ClassVar[int]
    CORRELATED_FIELD_NUMBER: _ClassVar[int]
    CORRELATIONS_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[Portrait]
    blend: Portrait
    book: Book
    correlated: int
    correlations: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, factors: _Optional[_Iterable[_Union[Portrait, _Mapping]]] = ..., blend: _Optional[_Union[Portrait, _Mapping]] = ..., book: _Optional[_Union[Book, _Mapping]] = ..., correlated: _Optional[int] = ..., correlations: _Optional[_Iterable[float]] = ...) -> None: ...

class BoundedMean(_message.Message):
    __slots__ = ("value", "low", "high", "statistic")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    STATISTIC_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    statistic: _factors_pb2.Statistic
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., statistic: _Optional[_Union[_factors_pb2.Statistic, _Mapping]] = ...) -> None: ...

class Portrait(_message.Message):
    __slots__ = ("factor", "ic", "rank_ic", "confirmation", "beyond_classic", "years", "horizons", "deciles", "coverage", "turnover", "classic", "planted", "volatility", "sizes", "industries")
    class YearsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: BoundedMean
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[BoundedMean, _Mapping]] = ...) -> None: ...
    class HorizonsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: BoundedMean
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[BoundedMean, _Mapping]] = ...) -> None: ...
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    IC_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_FIELD_NUMBER: _ClassVar[int]
    BEYOND_CLASSIC_FIELD_NUMBER: _ClassVar[int]
    YEARS_FIELD_NUMBER: _ClassVar[int]
    HORIZONS_FIELD_NUMBER: _ClassVar[int]
    DECILES_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    TURNOVER_FIELD_NUMBER: _ClassVar[int]
    CLASSIC_FIELD_NUMBER: _ClassVar[int]
    PLANTED_FIELD_NUMBER: _ClassVar[int]
    VOLATILITY_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    INDUSTRIES_FIELD_NUMBER: _ClassVar[int]
    factor: _factors_pb2.Factor
    ic: BoundedMean
    rank_ic: BoundedMean
    confirmation: BoundedMean
    beyond_classic: BoundedMean
    years: _containers.MessageMap[int, BoundedMean]
    horizons: _containers.MessageMap[int, BoundedMean]
    deciles: _containers.RepeatedScalarFieldContainer[float]
    coverage: float
    turnover: float
    classic: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Correlation]
    planted: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Correlation]
    volatility: _decision_pb2.VolatilityOverlap
    sizes: _containers.RepeatedCompositeFieldContainer[GroupSkill]
    industries: _containers.RepeatedCompositeFieldContainer[GroupSkill]
    def __init__(self, factor: _Optional[_Union[_factors_pb2.Factor, _Mapping]] = ..., ic: _Optional[_Union[BoundedMean, _Mapping]] = ..., rank_ic: _Optional[_Union[BoundedMean, _Mapping]] = ..., confirmation: _Optional[_Union[BoundedMean, _Mapping]] = ..., beyond_classic: _Optional[_Union[BoundedMean, _Mapping]] = ..., years: _Optional[_Mapping[int, BoundedMean]] = ..., horizons: _Optional[_Mapping[int, BoundedMean]] = ..., deciles: _Optional[_Iterable[float]] = ..., coverage: _Optional[float] = ..., turnover: _Optional[float] = ..., classic: _Optional[_Iterable[_Union[_factors_pb2.Correlation, _Mapping]]] = ..., planted: _Optional[_Iterable[_Union[_factors_pb2.Correlation, _Mapping]]] = ..., volatility: _Optional[_Union[_decision_pb2.VolatilityOverlap, _Mapping]] = ..., sizes: _Optional[_Iterable[_Union[GroupSkill, _Mapping]]] = ..., industries: _Optional[_Iterable[_Union[GroupSkill, _Mapping]]] = ...) -> None: ...

class GroupSkill(_message.Message):
    __slots__ = ("name", "rank_ic")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RANK_IC_FIELD_NUMBER: _ClassVar[int]
    name: str
    rank_ic: _decision_pb2.Estimate
    def __init__(self, name: _Optional[str] = ..., rank_ic: _Optional[_Union[_decision_pb2.Estimate, _Mapping]] = ...) -> None: ...

class Book(_message.Message):
    __slots__ = ("date", "gross", "cost", "turnover", "members", "benchmark", "figures", "warnings")
    class FiguresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    DATE_FIELD_NUMBER: _ClassVar[int]
    GROSS_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    TURNOVER_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    date: _containers.RepeatedScalarFieldContainer[str]
    gross: _containers.RepeatedScalarFieldContainer[float]
    cost: _containers.RepeatedScalarFieldContainer[float]
    turnover: _containers.RepeatedScalarFieldContainer[float]
    members: _containers.RepeatedScalarFieldContainer[float]
    benchmark: _containers.RepeatedScalarFieldContainer[float]
    figures: _containers.ScalarMap[str, float]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, date: _Optional[_Iterable[str]] = ..., gross: _Optional[_Iterable[float]] = ..., cost: _Optional[_Iterable[float]] = ..., turnover: _Optional[_Iterable[float]] = ..., members: _Optional[_Iterable[float]] = ..., benchmark: _Optional[_Iterable[float]] = ..., figures: _Optional[_Mapping[str, float]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...
