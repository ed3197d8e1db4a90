"""The checks that need only a factor's source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from alphalode_factors.language import FactorCompileError, FieldSchema, Node, Zoo, compile_factor, compute_complexity


@dataclass(frozen=True)
class CodeCheckResult:
    graph: Node | None
    reason: str = ""  # The rejection reason; empty if the code passes.
    similar_to: str = ""


def check_code(
    code: str,
    schema: FieldSchema,
    zoo: Zoo,
    allow_variants: bool = False,
    max_complexity: float = 0,
    strict: bool = True,
) -> CodeCheckResult:
    """Check that `code` compiles, is within `max_complexity` (0 is no limit) and duplicates no factor in `zoo`."""
    graph = _try_compile(code, schema, strict)
    if isinstance(graph, str):
        return CodeCheckResult(None, graph)
    if max_complexity and (score := compute_complexity(code)) > max_complexity:
        return CodeCheckResult(
            graph, f"its complexity is {score:.1f}, above {max_complexity:g}: drop steps and constants"
        )
    match = zoo.match(graph)
    if match and (match.kind == "rewrite" or not allow_variants):
        return CodeCheckResult(graph, match.reason, match.name)
    return CodeCheckResult(graph)


def compile_comparable_factors(
    named_sources: Iterable[tuple[str, str]], schema: FieldSchema
) -> Iterator[tuple[str, Node]]:
    """Compile `named_sources`, skipping factors that are given as values or read fields outside `schema`."""
    graphs = ((name, _try_compile(code, schema)) for name, code in named_sources if code)
    return ((name, graph) for name, graph in graphs if isinstance(graph, Node))


@lru_cache(maxsize=4096)
def _try_compile(code: str, schema: FieldSchema, strict: bool = False) -> Node | str:
    """Return the graph of `code`, or the compile error's message."""
    try:
        return compile_factor(code, schema, strict=strict)
    except FactorCompileError as error:
        return str(error)
