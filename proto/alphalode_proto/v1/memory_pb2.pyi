from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Memory(_message.Message):
    __slots__ = ("documents", "paths", "embedding")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    paths: _containers.RepeatedCompositeFieldContainer[ResearchPath]
    embedding: str
    def __init__(self, documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ..., paths: _Optional[_Iterable[_Union[ResearchPath, _Mapping]]] = ..., embedding: _Optional[str] = ...) -> None: ...

class Document(_message.Message):
    __slots__ = ("id", "name", "published", "pages", "kept", "dropped", "unread", "reader", "fields")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    PAGES_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    UNREAD_FIELD_NUMBER: _ClassVar[int]
    READER_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    published: str
    pages: int
    kept: int
    dropped: int
    unread: _containers.RepeatedScalarFieldContainer[int]
    reader: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., published: _Optional[str] = ..., pages: _Optional[int] = ..., kept: _Optional[int] = ..., dropped: _Optional[int] = ..., unread: _Optional[_Iterable[int]] = ..., reader: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ...) -> None: ...

class ResearchPath(_message.Message):
    __slots__ = ("id", "archetype", "text", "sources")
    ID_FIELD_NUMBER: _ClassVar[int]
    ARCHETYPE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    id: str
    archetype: str
    text: str
    sources: _containers.RepeatedCompositeFieldContainer[Citation]
    def __init__(self, id: _Optional[str] = ..., archetype: _Optional[str] = ..., text: _Optional[str] = ..., sources: _Optional[_Iterable[_Union[Citation, _Mapping]]] = ...) -> None: ...

class Citation(_message.Message):
    __slots__ = ("document", "page", "text", "fields")
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    document: str
    page: int
    text: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, document: _Optional[str] = ..., page: _Optional[int] = ..., text: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ...) -> None: ...

class ReportFile(_message.Message):
    __slots__ = ("name", "blob")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BLOB_FIELD_NUMBER: _ClassVar[int]
    name: str
    blob: str
    def __init__(self, name: _Optional[str] = ..., blob: _Optional[str] = ...) -> None: ...

class Read(_message.Message):
    __slots__ = ("reports", "published", "concurrency", "data", "fields")
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    reports: _containers.RepeatedCompositeFieldContainer[ReportFile]
    published: str
    concurrency: int
    data: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, reports: _Optional[_Iterable[_Union[ReportFile, _Mapping]]] = ..., published: _Optional[str] = ..., concurrency: _Optional[int] = ..., data: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ...) -> None: ...

class ReportRead(_message.Message):
    __slots__ = ("memory", "readings")
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    READINGS_FIELD_NUMBER: _ClassVar[int]
    memory: str
    readings: _containers.RepeatedCompositeFieldContainer[Reading]
    def __init__(self, memory: _Optional[str] = ..., readings: _Optional[_Iterable[_Union[Reading, _Mapping]]] = ...) -> None: ...

class Reading(_message.Message):
    __slots__ = ("file", "error", "document", "known", "screenings", "added", "merged", "blank_pages")
    FILE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    SCREENINGS_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    MERGED_FIELD_NUMBER: _ClassVar[int]
    BLANK_PAGES_FIELD_NUMBER: _ClassVar[int]
    file: str
    error: str
    document: Document
    known: bool
    screenings: _containers.RepeatedCompositeFieldContainer[Screening]
    added: int
    merged: int
    blank_pages: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, file: _Optional[str] = ..., error: _Optional[str] = ..., document: _Optional[_Union[Document, _Mapping]] = ..., known: _Optional[bool] = ..., screenings: _Optional[_Iterable[_Union[Screening, _Mapping]]] = ..., added: _Optional[int] = ..., merged: _Optional[int] = ..., blank_pages: _Optional[_Iterable[int]] = ...) -> None: ...

class Screening(_message.Message):
    __slots__ = ("chunk", "page", "verdict", "reason")
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    chunk: int
    page: int
    verdict: str
    reason: str
    def __init__(self, chunk: _Optional[int] = ..., page: _Optional[int] = ..., verdict: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
