"""Converts protobuf messages to dicts and polars frames."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

if TYPE_CHECKING:
    import polars as pl


def to_record(message: Message) -> dict[str, Any]:
    """Return every field of `message`.

    Unlike in protobuf's JSON, 64-bit integers stay numbers and absent fields are None.
    """

    def convert_field(field: Any) -> Any:
        if field.has_presence and not message.HasField(field.name):
            return None
        value = getattr(message, field.name)
        if isinstance(value, Mapping):
            return {key: _convert_value(item) for key, item in value.items()}
        return [_convert_value(item) for item in value] if field.is_repeated else _convert_value(value)

    return {field.name: convert_field(field) for field in message.DESCRIPTOR.fields}


def _convert_value(value: Any) -> Any:
    return to_record(value) if isinstance(value, Message) else value


def to_frame(messages: Iterable[Message], message_type: type[Message]) -> pl.DataFrame:
    """Return one row for each of `messages`. The schema comes from `message_type`, so an empty frame has it too."""
    import polars as pl

    def get_dtype(field: Any) -> Any:
        item_dtype = (
            pl.Struct({subfield.name: get_dtype(subfield) for subfield in field.message_type.fields})
            if field.message_type
            else scalar_dtypes.get(field.cpp_type, pl.Int64)
        )
        return pl.List(item_dtype) if field.is_repeated else item_dtype

    scalar_dtypes = {
        FieldDescriptor.CPPTYPE_STRING: pl.String,
        FieldDescriptor.CPPTYPE_BOOL: pl.Boolean,
        FieldDescriptor.CPPTYPE_DOUBLE: pl.Float64,
        FieldDescriptor.CPPTYPE_FLOAT: pl.Float64,
    }
    schema = {field.name: get_dtype(field) for field in message_type.DESCRIPTOR.fields}
    return pl.DataFrame([to_record(message) for message in messages], schema=schema)
