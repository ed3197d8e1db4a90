from alphalode_proto.v1 import decision_pb2 as _decision_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Position(_message.Message):
    __slots__ = ("ticker", "shares")
    TICKER_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    ticker: str
    shares: float
    def __init__(self, ticker: _Optional[str] = ..., shares: _Optional[float] = ...) -> None: ...

class PositionsRead(_message.Message):
    __slots__ = ("positions", "warnings")
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    positions: _containers.RepeatedCompositeFieldContainer[Position]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, positions: _Optional[_Iterable[_Union[Position, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class GenerateOrders(_message.Message):
    __slots__ = ("predict", "calibration_start", "positions", "cash", "allow_partial_day", "assume_raw_prices")
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_START_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    CASH_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PARTIAL_DAY_FIELD_NUMBER: _ClassVar[int]
    ASSUME_RAW_PRICES_FIELD_NUMBER: _ClassVar[int]
    predict: _decision_pb2.Predict
    calibration_start: str
    positions: _containers.RepeatedCompositeFieldContainer[Position]
    cash: float
    allow_partial_day: bool
    assume_raw_prices: bool
    def __init__(self, predict: _Optional[_Union[_decision_pb2.Predict, _Mapping]] = ..., calibration_start: _Optional[str] = ..., positions: _Optional[_Iterable[_Union[Position, _Mapping]]] = ..., cash: _Optional[float] = ..., allow_partial_day: _Optional[bool] = ..., assume_raw_prices: _Optional[bool] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ("ticker", "side", "shares", "price", "target_weight", "expected_cost")
    TICKER_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    TARGET_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_COST_FIELD_NUMBER: _ClassVar[int]
    ticker: str
    side: str
    shares: float
    price: float
    target_weight: float
    expected_cost: float
    def __init__(self, ticker: _Optional[str] = ..., side: _Optional[str] = ..., shares: _Optional[float] = ..., price: _Optional[float] = ..., target_weight: _Optional[float] = ..., expected_cost: _Optional[float] = ...) -> None: ...

class AccountSummary(_message.Message):
    __slots__ = ("value", "cash", "holdings", "predicted_tracking_error")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CASH_FIELD_NUMBER: _ClassVar[int]
    HOLDINGS_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_TRACKING_ERROR_FIELD_NUMBER: _ClassVar[int]
    value: float
    cash: float
    holdings: int
    predicted_tracking_error: float
    def __init__(self, value: _Optional[float] = ..., cash: _Optional[float] = ..., holdings: _Optional[int] = ..., predicted_tracking_error: _Optional[float] = ...) -> None: ...

class ActiveExposure(_message.Message):
    __slots__ = ("factor", "before", "after")
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    factor: str
    before: float
    after: float
    def __init__(self, factor: _Optional[str] = ..., before: _Optional[float] = ..., after: _Optional[float] = ...) -> None: ...

class OrdersGenerated(_message.Message):
    __slots__ = ("date", "orders", "before", "after", "exposures", "benchmark", "unknown_positions", "failure", "warnings", "prediction", "backtest")
    DATE_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    EXPOSURES_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    BACKTEST_FIELD_NUMBER: _ClassVar[int]
    date: str
    orders: _containers.RepeatedCompositeFieldContainer[Order]
    before: AccountSummary
    after: AccountSummary
    exposures: _containers.RepeatedCompositeFieldContainer[ActiveExposure]
    benchmark: str
    unknown_positions: _containers.RepeatedCompositeFieldContainer[Position]
    failure: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    prediction: str
    backtest: str
    def __init__(self, date: _Optional[str] = ..., orders: _Optional[_Iterable[_Union[Order, _Mapping]]] = ..., before: _Optional[_Union[AccountSummary, _Mapping]] = ..., after: _Optional[_Union[AccountSummary, _Mapping]] = ..., exposures: _Optional[_Iterable[_Union[ActiveExposure, _Mapping]]] = ..., benchmark: _Optional[str] = ..., unknown_positions: _Optional[_Iterable[_Union[Position, _Mapping]]] = ..., failure: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., prediction: _Optional[str] = ..., backtest: _Optional[str] = ...) -> None: ...
