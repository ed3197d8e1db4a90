"""Wraps a protobuf message in the `Event` or `Task` whose oneof has a field of its type."""

from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from alphalode_proto import v1 as pb


def _get_field_names_by_type(descriptor: Descriptor | Any, oneof: str) -> dict[str, str]:
    return {
        field.message_type.name: field.name for field in descriptor.oneofs_by_name[oneof].fields if field.message_type
    }


_EVENT_BODY_FIELDS = _get_field_names_by_type(pb.Event.DESCRIPTOR, "body")
_TASK_WORK_FIELDS = _get_field_names_by_type(pb.Task.DESCRIPTOR, "work")


def wrap_event(body: Message, **header: Any) -> pb.Event:
    """Return an `Event` that holds `body`. `header` sets its other fields."""
    return pb.Event(**header | {_EVENT_BODY_FIELDS[body.DESCRIPTOR.name]: body})


def wrap_task(work: Message, **header: Any) -> pb.Task:
    """Return a `Task` that holds `work`. `header` sets its other fields."""
    return pb.Task(**header | {_TASK_WORK_FIELDS[work.DESCRIPTOR.name]: work})


def get_kind(message: pb.Event | pb.Task) -> str:
    """Return the name of the oneof field that holds an event's body or a task's work, or "" if none is set."""
    field_name = message.WhichOneof("body") if isinstance(message, pb.Event) else message.WhichOneof("work")
    return field_name or ""
