"""The errors that the curator handles or reports to the user. Any other exception is a crash."""

from collections.abc import Iterator
from contextlib import contextmanager


class BadInput(ValueError):
    """The user can correct the input, and the message says how."""


class Outage(Exception):
    """A dependency is unavailable. The same work can succeed later."""


class QuotaExhaustedError(Exception):
    """The LLM provider rejects further calls until the account is paid."""


class BadReplyError(Exception):
    """The LLM is available, but gave no usable reply to this prompt."""


@contextmanager
def convert_to_bad_input() -> Iterator[None]:
    """Convert `ValueError`, which the pure libraries raise for invalid user input, to `BadInput`."""
    try:
        yield
    except ValueError as error:
        raise BadInput(str(error)) from error
