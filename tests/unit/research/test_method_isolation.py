"""Code outside a method's package uses the method only through the interfaces of `steps.py`."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
RESEARCH = ROOT / "libs" / "research" / "alphalode_research"
METHOD_DIRECTORIES = {path.parent for path in RESEARCH.glob("methods/*/__init__.py")}
# These two modules register the methods' rules and settings classes.
REGISTRIES = {RESEARCH / "methods" / "registry.py", RESEARCH / "config" / "campaign.py"}
METHOD_IMPORT = re.compile(rf"\bmethods\.({'|'.join(path.name for path in METHOD_DIRECTORIES)})\b")
METHOD_NAMES = {"mechanisms", "evolution", "trial-counted", "staged", "xalpha"}


def is_method_table(node):
    return isinstance(node, ast.Attribute) and re.search(r"(campaign|config)\.(search|admission)$", ast.unparse(node))


def depends_on_method(node):
    match node:
        case ast.ImportFrom(module=module, names=names):
            return any(METHOD_IMPORT.search(f"{module}.{alias.name}") for alias in names)
        case ast.Import(names=names):
            return any(METHOD_IMPORT.search(alias.name) for alias in names)
        case ast.Attribute(value=ast.Attribute(attr="search" | "admission") as table):
            return is_method_table(table)
        case ast.Call(func=ast.Name(id="getattr" | "hasattr" | "isinstance" | "type"), args=[table, *_]):
            return is_method_table(table)
        case ast.Compare() | ast.MatchValue():
            return any(isinstance(child, ast.Constant) and child.value in METHOD_NAMES for child in ast.walk(node))
    return False


def list_violation_lines(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if depends_on_method(node)]


@pytest.mark.parametrize(
    "source",
    [
        "from alphalode_research.methods import xalpha",
        "from alphalode_research.methods.mechanism.config import TrialCountedConfig",
        "ledger.campaign.admission.rule",
        "getattr(campaign.admission, 'pooled', False)",
        "status.preset in ('xalpha',)",
    ],
)
def test_dependency_on_a_method_is_detected(source):
    assert list_violation_lines(source) == [1]


def test_no_other_module_depends_on_a_method():
    paths = {path for layer in ("libs", "services") for path in (ROOT / layer).rglob("*.py")} - REGISTRIES
    assert RESEARCH / "scheduler.py" in paths
    violations = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in sorted(paths)
        if METHOD_DIRECTORIES.isdisjoint(path.parents)
        for line in list_violation_lines(path.read_text(encoding="utf-8"))
    ]
    assert violations == []
