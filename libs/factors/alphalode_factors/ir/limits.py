"""Compile errors, export errors and the size limits of a factor."""

from dataclasses import dataclass
from typing import Literal

type CompileErrorKind = Literal["leak", "syntax", "unsupported", "limit", "field"]

_MESSAGE_PREFIXES = {
    "leak": "look-ahead leak, it reads future bars",
    "syntax": "syntax error",
    "unsupported": "unsupported",
    "limit": "over a limit",
    "field": "unknown field",
}


class FactorCompileError(Exception):
    """A factor does not compile. `reason` names the cause and the fix.

    `line` is the 1-based line in the factor's source, or 0 until it is attached. `quote` is that line's text, which
    locates it in a file of many factors.
    """

    def __init__(self, kind: CompileErrorKind, reason: str, line: int = 0, quote: str = "") -> None:
        super().__init__(kind, reason, line, quote)
        self.kind = kind
        self.reason = reason
        self.line = line
        self.quote = quote

    def __str__(self) -> str:
        return f"line {self.line}: {_MESSAGE_PREFIXES[self.kind]}: {self.reason}" + (
            self.quote and f", at `{self.quote}`"
        )


class UnsupportedExportError(Exception):
    """The export target cannot compute the factor's values."""


def create_unsupported_error(reason: str) -> FactorCompileError:
    return FactorCompileError("unsupported", reason)


def create_leak_error(reason: str) -> FactorCompileError:
    return FactorCompileError("leak", reason)


def create_limit_error(reason: str) -> FactorCompileError:
    return FactorCompileError("limit", reason)


@dataclass(frozen=True, slots=True)
class Limits:
    source_size: int = 20_000  # characters
    nesting: int = 100  # depth of expressions, blocks and calls
    nodes: int = 600  # distinct operations in the graph
    window: int = 2_520  # bars in one window or shift
    constants: int = 100  # distinct numbers in the graph
    fields: int = 16  # distinct stored columns
    steps: int = 30_000  # interpreter steps, with loops unrolled
    items: int = 5_000  # in one list, array or string


LIMITS = Limits()
