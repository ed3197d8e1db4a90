from alphalode_proto.v1 import api_pb2 as _api_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Manifest(_message.Message):
    __slots__ = ("format", "chains", "left_out")
    class LeftOutEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    CHAINS_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    format: int
    chains: _containers.RepeatedCompositeFieldContainer[Chain]
    left_out: _containers.ScalarMap[str, str]
    def __init__(self, format: _Optional[int] = ..., chains: _Optional[_Iterable[_Union[Chain, _Mapping]]] = ..., left_out: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Chain(_message.Message):
    __slots__ = ("campaign", "events", "seal")
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SEAL_FIELD_NUMBER: _ClassVar[int]
    campaign: str
    events: int
    seal: str
    def __init__(self, campaign: _Optional[str] = ..., events: _Optional[int] = ..., seal: _Optional[str] = ...) -> None: ...

class Payloads(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, events: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Holdings(_message.Message):
    __slots__ = ("chains", "blobs", "faults", "notes")
    CHAINS_FIELD_NUMBER: _ClassVar[int]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    chains: _containers.RepeatedCompositeFieldContainer[Chain]
    blobs: int
    faults: _containers.RepeatedScalarFieldContainer[str]
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, chains: _Optional[_Iterable[_Union[Chain, _Mapping]]] = ..., blobs: _Optional[int] = ..., faults: _Optional[_Iterable[str]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class RecomputeRequest(_message.Message):
    __slots__ = ("id", "until", "tolerance")
    ID_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    id: str
    until: int
    tolerance: float
    def __init__(self, id: _Optional[str] = ..., until: _Optional[int] = ..., tolerance: _Optional[float] = ...) -> None: ...

class Recomputed(_message.Message):
    __slots__ = ("answers", "decisions", "differing", "differences")
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    DIFFERING_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    answers: int
    decisions: int
    differing: int
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    def __init__(self, answers: _Optional[int] = ..., decisions: _Optional[int] = ..., differing: _Optional[int] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("event", "trial", "field", "logged", "recomputed")
    EVENT_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    LOGGED_FIELD_NUMBER: _ClassVar[int]
    RECOMPUTED_FIELD_NUMBER: _ClassVar[int]
    event: int
    trial: str
    field: str
    logged: str
    recomputed: str
    def __init__(self, event: _Optional[int] = ..., trial: _Optional[str] = ..., field: _Optional[str] = ..., logged: _Optional[str] = ..., recomputed: _Optional[str] = ...) -> None: ...
