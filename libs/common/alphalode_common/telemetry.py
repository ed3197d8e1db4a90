"""Trace ids and the log context. Ids are derived by hashing, so that no service has to propagate them."""

import hashlib
import logging
from collections.abc import Iterable
from contextvars import ContextVar

from alphalode_proto import envelope
from alphalode_proto import v1 as pb

# The event log's id, the campaign id and the trial id.
_log_context: ContextVar[tuple[str, str, str]] = ContextVar("log_context", default=("", "", ""))


def compute_hash_id(byte_count: int, *parts: object) -> str:
    """Return a hash of `parts` of `byte_count` bytes, in hexadecimal."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=byte_count).hexdigest()


def compute_trace_id(log_id: str, campaign_id: str, subject: str) -> str:
    """Return the trace id of `subject`, which is a trial, such as T3-07, or a round, such as R3."""
    return compute_hash_id(16, log_id, campaign_id, subject)


def set_campaign_context(log_id: str, campaign_id: str) -> None:
    """Attach `log_id` and `campaign_id` to the later log records of the current asyncio task."""
    _log_context.set((log_id, campaign_id, ""))


def set_trial_context(trial_id: str) -> None:
    log_id, campaign_id, _ = _log_context.get()
    _log_context.set((log_id, campaign_id, trial_id))


def log_events(logger: logging.Logger, verb: str, log_id: str, campaign_id: str, events: Iterable[pb.Event]) -> None:
    """Log `verb` and the kind of each of `events`.

    The content is omitted, because reading factors and statistics requires the API token.
    """
    for event in events if logger.isEnabledFor(logging.INFO) else ():
        log_context = (log_id, campaign_id or event.campaign, event.trial)
        logger.info("%s %s", verb, envelope.get_kind(event), extra={"log_context": log_context})


def get_trace_fields(record: logging.LogRecord) -> dict[str, str]:
    """Return those of `campaign`, `trial` and `trace_id` that apply to `record`."""
    log_id, campaign_id, trial_id = getattr(record, "log_context", None) or _log_context.get()
    trace_id = trial_id and compute_trace_id(log_id, campaign_id, trial_id)
    fields = {"campaign": campaign_id, "trial": trial_id, "trace_id": trace_id}
    return {key: value for key, value in fields.items() if value}
