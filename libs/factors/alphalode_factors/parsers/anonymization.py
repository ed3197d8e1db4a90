"""Removes docstrings, comments and author-chosen names from factor source."""

import ast
import re

from alphalode_factors import BASE_FIELDS
from alphalode_factors.ir.context import parse_source
from alphalode_factors.ir.limits import FactorCompileError
from alphalode_factors.ir.primitives import PRIMITIVES
from alphalode_factors.parsers.factor_files import find_main_function, is_function


class _Anonymizer(ast.NodeTransformer):
    def __init__(self, names: dict[str, str], labels: dict[str, str]) -> None:
        self.names, self.labels = names, labels

    def visit(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Expr(value=ast.Constant()) | ast.Assign(targets=[ast.Attribute(attr="name")]) | ast.Assert():
                return None
            case ast.Call(func=ast.Attribute(value=owner, attr="rename"), args=[_], keywords=[]):
                return self.visit(owner)
            case ast.Call(func=ast.Attribute(attr="eval"), args=[ast.Constant(value=str() as text) as formula]):
                formula.value = re.sub(r"\w+", lambda word: self.labels.get(word[0], word[0]), text)
            case ast.Call(func=ast.Name(id=called)) if called in self.names:
                for keyword in node.keywords:
                    keyword.arg = keyword.arg and self.names.get(keyword.arg, keyword.arg)
            case ast.Call(func=ast.Attribute(attr=method)):
                node.keywords = [keyword for keyword in node.keywords if keyword.arg != "name" or method == "assign"]
                for keyword in node.keywords if method == "assign" else ():
                    keyword.arg = keyword.arg and self.labels.get(keyword.arg, keyword.arg)
            case ast.FunctionDef():
                node.name, node.returns = self.names[node.name], None
            case ast.Name():
                node.id = self.names.get(node.id, node.id)
            case ast.arg():
                node.arg, node.annotation = self.names[node.arg], None
            case ast.Attribute(value=ast.Name()) if not hasattr(node, "called"):
                node.attr = self.labels.get(node.attr, node.attr)
            case ast.Constant(value=str() as text):
                node.value = self.labels.get(text, text)
        if isinstance(node, ast.Call):
            node.func.called = True  # type: ignore[attr-defined]
        self.generic_visit(node)
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        return node


def _find_assigned_columns(tree: ast.AST) -> list[str]:
    """Return the labels of the columns that `tree` assigns."""
    labels: list[str] = []
    for label in ast.walk(tree):
        if isinstance(label, ast.Subscript) and isinstance(label.ctx, ast.Store):
            key = label.slice.elts[-1] if isinstance(label.slice, ast.Tuple) and label.slice.elts else label.slice
            labels += [key.value] if isinstance(key, ast.Constant) and isinstance(key.value, str) else []
        elif isinstance(label, ast.Call) and isinstance(label.func, ast.Attribute) and label.func.attr == "assign":
            labels += [keyword.arg for keyword in label.keywords if keyword.arg]
    options = ("min", "max", "average", "mean", "sum", "std", "index", "columns", "values")
    return [node for node in dict.fromkeys(labels) if node not in (*BASE_FIELDS, *PRIMITIVES, *options)]


def anonymize_source(code: str) -> str:
    """Return `code` without docstrings, comments or author-chosen names, for blind review.

    If `code` does not parse, only its comments are removed.
    """
    try:
        tree = parse_source(code) if is_function(code) else None
        if tree is not None:
            functions = [child.name for child in ast.walk(tree) if isinstance(child, ast.FunctionDef)]
            bound = [child.arg for child in ast.walk(tree) if isinstance(child, ast.arg)]
            bound += [
                number.id
                for number in ast.walk(tree)
                if isinstance(number, ast.Name) and isinstance(number.ctx, ast.Store)
            ]
            names = {
                name: f"v{number}"
                for number, name in enumerate(dict.fromkeys(child for child in bound if child != "df"), 1)
            }
            names |= {name: f"_f{number}" for number, name in enumerate(functions, 1)} | {"df": "df"}
            names |= {main.name: "factor"} if (main := find_main_function(getattr(tree, "body", []))) else {}
            labels = {label: f"c{number}" for number, label in enumerate(_find_assigned_columns(tree), 1)}
            _Anonymizer(names, labels).visit(tree)
            return ast.unparse(tree) + "\n"
    except FactorCompileError, RecursionError:
        pass
    return re.sub(r"#.*", "", code).strip()
