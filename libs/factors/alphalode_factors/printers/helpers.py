"""Loads the helper functions that a stand-alone pandas export includes. Their source is copied and never executed."""

import ast
import re
from functools import cache
from importlib.resources import files


@cache
def load_helper_sources() -> dict[str, str]:
    text = files("alphalode_factors.printers").joinpath("helpers.txt").read_text(encoding="utf-8")
    return {source[4 : source.index("(")]: source for source in text.strip().split("\n\n\n")}


def find_required_helpers(code: str) -> list[str]:
    """Return the sources of the helpers that `code` calls, directly or indirectly."""
    sources, required, pending = load_helper_sources(), set[str](), [code]
    while pending:
        called = (set(re.findall(r"(\w+)\(", pending.pop())) & sources.keys()) - required
        required |= called
        pending.extend(sources[name] for name in called)
    return [source for name, source in sources.items() if name in required]


def is_export_helper(tree: ast.stmt) -> bool:
    """Return True if `tree` is an unmodified exported helper, which equals the built-in function of the same name."""
    if (
        not isinstance(tree, ast.FunctionDef)
        or not tree.name.startswith("ts_")
        or tree.name not in load_helper_sources()
    ):
        return False
    return ast.dump(tree) == ast.dump(ast.parse(load_helper_sources()[tree.name]).body[0])
