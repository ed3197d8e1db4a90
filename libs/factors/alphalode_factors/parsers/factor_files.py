"""Splits a factor file into factors, each with the statements that it depends on."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from alphalode_factors import BASE_FIELDS
from alphalode_factors.ir.context import parse_source
from alphalode_factors.ir.limits import LIMITS, FactorCompileError
from alphalode_factors.parsers.dependencies import DependencyIndex, ModuleStatement

MAX_FILE_SIZE = 20_000_000  # characters
MAX_EXPANDED_SIZE = 50_000_000  # characters in all factors, with shared statements counted once per factor
_FRAME_NAMES = frozenset({"df", "data", "bars", "frame", "d", "ohlcv", "panel"})
_MUTATORS = frozenset(
    {"append", "extend", "insert", "pop", "popitem", "remove", "clear", "update", "setdefault", "reverse"}
)
_ASSIGNED = re.compile(r"^(\w+) *[-+*/]?=", re.MULTILINE)
_DEF = re.compile(r"^[ \t]*(?:async[ \t]+)?def[ \t]+(\w+)", re.MULTILINE)
_STATEMENT = re.compile(r"^(?=def |import |from \w+ import |class |@|[A-Za-z_]\w* *=)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    code: str


def is_function(code: str) -> bool:
    return _DEF.search(code) is not None


def _collect_names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)}


def _get_free_names(tree: ast.stmt) -> set[str]:
    """Return the module-level names that `tree` reads."""
    if not isinstance(tree, ast.FunctionDef):
        return _collect_names(tree, ast.Load)
    local_names, pending = (
        {node.arg for node in ast.walk(tree.args) if isinstance(node, ast.arg)},
        list[ast.AST](tree.body),
    )
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            local_names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            local_names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            pending.extend(ast.iter_child_nodes(node))
    return (_collect_names(tree, ast.Load) - local_names) | _collect_names(tree.args, ast.Load)


def _get_bound_names(tree: ast.stmt) -> set[str]:
    """Return the module-level names that `tree` binds or may mutate."""
    if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {tree.name}
    if isinstance(tree, ast.Import | ast.ImportFrom):
        bound = {(alias.asname or alias.name.split(".")[0], alias.name) for alias in tree.names}
        return {name for name, _ in bound - {("np", "numpy"), ("pd", "pandas")}}
    if is_script_statement(tree):
        return set()
    called = (_collect_names(node, ast.Load) for node in ast.walk(tree) if isinstance(node, ast.Expr))
    return _collect_names(tree, ast.Store).union(_get_mutated_names(tree), *called) - {"np", "pd"}


def _get_mutated_names(tree: ast.AST) -> set[str]:
    """Return the names that `tree` mutates in place or declares global."""
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Global():
                names.update(node.names)
            case ast.Subscript() | ast.Attribute() if not isinstance(node.ctx, ast.Load):
                names |= _collect_names(node.value, ast.Load)
            case ast.Attribute() if node.attr in _MUTATORS:
                names |= _collect_names(node.value, ast.Load)
    return names


def _get_indirectly_mutated_names(tree: ast.stmt) -> set[str]:
    """Return the module-level names that a later statement can mutate through the function or alias `tree`."""
    if isinstance(tree, ast.FunctionDef):
        declared = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
        return (_get_mutated_names(tree) & _get_free_names(tree)) - {"np", "pd"} | declared
    return {tree.value.id} if isinstance(tree, ast.Assign) and isinstance(tree.value, ast.Name) else set()


def is_script_statement(tree: ast.stmt) -> bool:
    """Return True if `tree` is `if __name__ == "__main__":`, a `print`, or a warnings or numpy error setting."""
    match tree:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()])):
            return True
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="filterwarnings" | "simplefilter" | "seterr"))):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return True
    return False


def _has_frame_parameter(function: ast.FunctionDef) -> bool:
    parameters = [*function.args.posonlyargs, *function.args.args]
    if not parameters or len(parameters) - len(function.args.defaults) > 1 or None in function.args.kw_defaults:
        return False
    frame = parameters[0].arg
    return frame in _FRAME_NAMES or any(
        isinstance(node, ast.Subscript | ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id == frame
        and _is_column_access(node)
        for node in ast.walk(function)
    )


def _is_column_access(tree: ast.Subscript | ast.Attribute) -> bool:
    if isinstance(tree, ast.Attribute):
        return tree.attr in BASE_FIELDS
    return isinstance(tree.slice, ast.Constant) and isinstance(tree.slice.value, str)


def find_factor_functions(statements: list[ast.stmt]) -> list[ast.FunctionDef]:
    """Return the public functions that take one frame. An uncalled one qualifies with any parameter name."""
    functions = [function for function in statements if isinstance(function, ast.FunctionDef)]
    public = [function for function in functions if not function.name.startswith("_")]
    ambiguous = [function for function in public if not _has_frame_parameter(function)]
    if not ambiguous:
        return public
    used = set().union(*(_collect_names(function, ast.Load) for function in statements))
    helpers = {
        function
        for function in ambiguous
        if function.name in used or len(function.args.args) - len(function.args.defaults) != 1
    }
    return [function for function in public if function not in helpers]


def find_main_function(statements: list[ast.stmt]) -> ast.FunctionDef | None:
    """Return the last factor function in `statements` that no other statement uses."""
    functions = [statement for statement in statements if isinstance(statement, ast.FunctionDef)]
    if len(functions) < 2:
        return functions[0] if functions else None
    factors = find_factor_functions(statements) or functions
    used = set().union(*(_get_free_names(statement) - {statement.name} for statement in functions))
    unused = [statement for statement in factors if statement.name not in used] or factors
    referenced_names = set().union(
        *(_get_free_names(statement) for statement in statements if not isinstance(statement, ast.FunctionDef))
    )
    return ([statement for statement in unused if statement.name not in referenced_names] or unused)[-1]


def _split_statements(text: str) -> Iterator[tuple[ast.stmt | None, str]]:
    """Yield each top-level statement of `text` as (tree, source). The tree is None for a part that does not parse."""
    try:
        parts = [(parse_source(text), text)]
    except FactorCompileError:
        parts = []
        for chunk in _STATEMENT.split(text):
            try:
                parts.append((parse_source(chunk), chunk))
            except FactorCompileError:
                parts.append((ast.Pass(), chunk))
    for tree, chunk in parts:
        if not isinstance(tree, ast.Module):
            yield None, chunk.rstrip()
            continue
        lines = chunk.encode().split(b"\n")  # column offsets count bytes
        for statement in tree.body:
            start = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
            rows = lines[start - 1 : statement.end_lineno]
            if not isinstance(statement, ast.FunctionDef):  # `a = 1; b = 2` is two statements
                rows[0] = rows[0][statement.col_offset : statement.end_col_offset if len(rows) == 1 else None]
                rows[-1] = rows[-1][: statement.end_col_offset]
            yield statement, b"\n".join(rows).decode()


def _get_overwritten_names(tree: ast.stmt) -> set[str]:
    """Return the names that `tree` binds unconditionally."""
    match tree:
        case ast.Import() | ast.ImportFrom():
            return _get_bound_names(tree)
        case ast.Assign(targets=targets):
            elements = (element for target in targets for element in getattr(target, "elts", [target]))
            return {element.id for element in elements if isinstance(element, ast.Name)}
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
            return {name}
    return set()


def _analyze_statement(tree: ast.stmt | None, code: str, factor_names: set[str], is_factor: bool) -> ModuleStatement:
    """Return the names that a top-level statement reads and writes. `tree` is None if `code` does not parse."""
    if tree is None:
        return ModuleStatement(code, writes={*_DEF.findall(code)[:1], *_ASSIGNED.findall(code)})
    free_names, bound_names = _get_free_names(tree), _get_bound_names(tree)
    mutated_names = set() if is_factor else _get_indirectly_mutated_names(tree) - factor_names
    aliases = bound_names if mutated_names else set()
    if isinstance(tree, ast.FunctionDef):
        reads = free_names & set().union(
            *(_collect_names(part, ast.Load) for part in (tree.args, *tree.decorator_list))
        )
        lambdas = (part for part in ast.walk(tree.args) if isinstance(part, ast.Lambda | ast.GeneratorExp))
        deferred_reads = free_names & set().union(*(_collect_names(part, ast.Load) for part in (*tree.body, *lambdas)))
        return ModuleStatement(code, reads, deferred_reads, bound_names, mutated_names, bound_names - reads, aliases)
    defers = any(isinstance(part, ast.FunctionDef | ast.Lambda | ast.GeneratorExp) for part in ast.walk(tree))
    return ModuleStatement(
        code,
        reads=free_names,
        deferred_reads=free_names if defers else set(),
        writes=bound_names | mutated_names,
        deferred_writes=_get_mutated_names(tree) & bound_names if defers else set(),
        overwrites=(_get_overwritten_names(tree) & bound_names) - free_names,
        aliases=aliases,
    )


def _extract_functions(text: str) -> Iterator[Source]:
    statements = list(_split_statements(text))
    factors = set(find_factor_functions([tree for tree, _ in statements if tree]))
    names = {function.name for function in factors}
    dependencies = DependencyIndex(
        [_analyze_statement(tree, code, names, tree in factors) for tree, code in statements]
    )
    total_size = 0
    for index, (tree, code) in enumerate(statements):
        if tree is None and (invalid_definition := _DEF.match(code)) and not invalid_definition[1].startswith("_"):
            yield Source(invalid_definition[1], code + "\n")
        elif isinstance(tree, ast.FunctionDef) and tree in factors:
            source = Source(tree.name, dependencies.extract_source(index, LIMITS.source_size))
            total_size += len(source.code)
            if total_size > MAX_EXPANDED_SIZE:
                raise ValueError(
                    f"the factors, each with the constants and helpers that it uses, exceed the limit of "
                    f"{MAX_EXPANDED_SIZE} characters; split the file"
                )
            yield source


def _extract_expressions(text: str) -> Iterator[Source]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            named = re.fullmatch(r"([^=<>!()$]+)=(?!=)(.*)", line.strip())
            yield Source(named[1].strip(), named[2].strip()) if named else Source(f"line_{number}", line.strip())


def read_factors(text: str, suffix: str) -> list[Source]:
    """Return the factors in `text`, each with its dependencies.

    A factor that does not parse is kept, for `compile_factor` to refuse. A duplicate name gets a numeric suffix.
    """
    if len(text) > MAX_FILE_SIZE:
        raise ValueError(f"the factor file has {len(text)} characters and the limit is {MAX_FILE_SIZE}")
    kind = suffix.lower().removeprefix(".")
    if kind not in ("py", "txt"):
        raise ValueError(f"a factor file is a .py of functions or a .txt of expressions, not {suffix!r}")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    sources = list(_extract_functions(text) if kind == "py" else _extract_expressions(text))
    if not sources:
        try:
            parse_source(text)
        except FactorCompileError as error:
            raise ValueError(f"the factor file cannot be read: {error}") from None
        raise ValueError(f"the file has no factor: write {'def name(df):' if kind == 'py' else 'name = expression'}")
    used_names, name_counts = {source.name for source in sources}, Counter[str]()
    for index, source in enumerate(sources):
        name_counts[source.name] += 1
        if name_counts[source.name] > 1:
            while (name := f"{source.name}_{name_counts[source.name]}") in used_names:
                name_counts[source.name] += 1
            used_names.add(name)
            sources[index] = Source(name, source.code)
    return sources
