from alphalode_proto.v1 import memory_pb2 as _memory_pb2
from alphalode_proto.v1 import requests_pb2 as _requests_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AbsorbRequest(_message.Message):
    __slots__ = ("read", "model", "api_keys")
    class ApiKeysEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    READ_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    API_KEYS_FIELD_NUMBER: _ClassVar[int]
    read: _memory_pb2.Read
    model: _requests_pb2.Model
    api_keys: _containers.ScalarMap[str, str]
    def __init__(self, read: _Optional[_Union[_memory_pb2.Read, _Mapping]] = ..., model: _Optional[_Union[_requests_pb2.Model, _Mapping]] = ..., api_keys: _Optional[_Mapping[str, str]] = ...) -> None: ...

class RecallRequest(_message.Message):
    __slots__ = ("published_by",)
    PUBLISHED_BY_FIELD_NUMBER: _ClassVar[int]
    published_by: str
    def __init__(self, published_by: _Optional[str] = ...) -> None: ...
