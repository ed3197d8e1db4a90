"""Parse user-supplied TOML in linear time and memory."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 16  # The deepest setting has 3. tomllib's memory is quadratic in the parts of a dotted key.
# Closing quotes are optional, so that an unterminated string is scanned once.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|"(?:\\.|[^"\\\n])*"?'''
    r"""|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?"""
    r"|#[^\n]*",
    re.DOTALL,
)
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_KEY_PARTS}}}")


def parse_toml(text: str) -> dict[str, Any]:
    """Raise `ValueError` if `text` is invalid, is nested too deeply or has a key of more than `MAX_KEY_PARTS` parts."""
    if _LONG_DOTTED_KEY.search(_STRING_OR_COMMENT.sub("_", text)):
        raise ValueError(f"a dotted key has more than {MAX_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("arrays or tables are nested too deeply") from None
