"""The data columns that a factor may read in addition to the base fields and the primitives."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol, Self

BENCHMARK_CLOSE = "benchmark_close"


class FieldKind(Enum):
    NUMERIC = auto()
    GROUP = auto()


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    kind: FieldKind
    description: str = ""
    unit: str = ""
    is_statement: bool = False  # it comes from dated reports, so earlier reports can be read
    accumulation: str = ""  # of a statement field: "year-to-date", "per-period", or "" for a balance or ratio
    is_daily: bool = True  # False if it holds its value between the rows of a sparser table


class ColumnMessage(Protocol):
    """A protobuf `ColumnInfo`."""

    name: str
    description: str
    unit: str
    kind: str
    accumulation: str


class FieldMessage(Protocol):
    """A protobuf message that lists columns: a `Snapshot` or a task's `Context`."""

    @property
    def fields(self) -> Iterable[str]: ...

    @property
    def groups(self) -> Iterable[str]: ...

    @property
    def columns(self) -> Iterable[ColumnMessage]: ...

    @property
    def benchmark(self) -> object:
        """Truthy if the data set has a benchmark."""


@dataclass(frozen=True, slots=True)
class FieldSchema:
    """The additional columns, in order. It is hashable, so that caches can use it as a key."""

    fields: tuple[Field, ...] = ()
    has_benchmark: bool = True  # False only if the data set is known to lack one

    @classmethod
    def from_names(cls, numeric: Iterable[str] = (), groups: Iterable[str] = ()) -> Self:
        numeric_fields = (Field(name, FieldKind.NUMERIC) for name in numeric)
        return cls((*numeric_fields, *(Field(name, FieldKind.GROUP) for name in groups)))

    @classmethod
    def from_message(cls, message: FieldMessage) -> Self:
        columns = {column.name: column for column in message.columns}
        fields = cls.from_names(message.fields, message.groups).fields
        return cls(tuple(_add_metadata(field, columns.get(field.name)) for field in fields), bool(message.benchmark))

    def get_names(self, kind: FieldKind) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields if field.kind is kind)


def _add_metadata(field: Field, column: ColumnMessage | None) -> Field:
    if column is None:
        return field
    is_statement, is_daily = column.kind == "statements", column.kind not in ("statements", "changes", "intervals")
    return Field(field.name, field.kind, column.description, column.unit, is_statement, column.accumulation, is_daily)


BASE_SCHEMA = FieldSchema()
