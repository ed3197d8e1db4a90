"""Selects the API key of a request. No other credential is read from the environment."""

import hashlib
import os
import re

from alphalode_common.errors import BadInput
from alphalode_proto import v1 as pb

_RESERVED_VARIABLE = re.compile(r"ALPHALODE_(?!MODEL_KEY)", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8  # a shorter key is a placeholder such as EMPTY


def read_key(variable: str) -> str:
    """Return the value of the environment variable `variable`, or "" if it is unset."""
    if _RESERVED_VARIABLE.match(variable):
        raise BadInput("api_key_env may not name one of alphalode's own settings, except ALPHALODE_MODEL_KEY*")
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"the key in {variable} contains a line break or a non-ASCII character")
    return key


def compute_fingerprint(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def resolve_key(model: pb.Model) -> str:
    """Return the caller's key if `model` carries it, else this process's key unless the caller's differs."""
    if not (variable := model.api_key_env):
        return ""
    if not (key := model.api_key if model.HasField("api_key") else read_key(variable)):
        raise BadInput(f"the environment variable {variable}, which api_key_env names, is not set")
    if model.api_key_fingerprint not in ("", compute_fingerprint(key)):
        raise BadInput(
            f"the running services have another value of {variable} than the terminal that submitted this work, so "
            f"no key was sent to {model.url}. Export each server's key in a variable of its own, both before "
            "`alphalode up` and in the terminal, then run or resume again"
        )
    return key


def redact_key(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= _MIN_SECRET_LENGTH else text
