"""Interprets a function's syntax tree. The source is never executed: each name resolves to an abstract value."""

import ast
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from alphalode_factors.ir.context import COMPILE_CONTEXT, parse_bar_count
from alphalode_factors.ir.limits import FactorCompileError, create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import builtins, control_flow, namespaces
from alphalode_factors.parsers.pandas.attributes import call_function, get_attribute, set_attribute
from alphalode_factors.parsers.pandas.bar_loops import parse_bar_loop
from alphalode_factors.parsers.pandas.builtins import BarLoopError, iterate
from alphalode_factors.parsers.pandas.elementwise import invert, negate
from alphalode_factors.parsers.pandas.indexing import Indexer, get_item, set_item
from alphalode_factors.parsers.pandas.mutation import enter_conditional_branch
from alphalode_factors.parsers.pandas.namespaces import GLOBALS
from alphalode_factors.parsers.pandas.symbols import apply_comparison, apply_symbol
from alphalode_factors.parsers.pandas.values import Frame, Function, Length, LengthCheck, Series, Value, check_bounded

type Scope = ChainMap[str, Value]


@dataclass(frozen=True, slots=True)
class BlockExit:
    """The `return`, `raise`, `break` or `continue` that ended a block."""

    kind: type[ast.stmt]
    value: Value = None
    line: int = 0


def create_child_scope(scope: Scope) -> Scope:
    inner = scope.new_child()
    COMPILE_CONTEXT.get().scopes.append(inner.maps[0])  # type: ignore[arg-type]
    return inner


def attach_line(error: Exception, line: int) -> Exception:
    """Return `error` as a compile error at `line`.

    Errors from Python or numpy on constants would also occur at run time.
    """
    if isinstance(error, RecursionError):
        return error
    if not isinstance(error, FactorCompileError):
        error = create_unsupported_error(
            f"this line fails ({type(error).__name__}: {str(error)[:120]}); correct or simplify it"
        )
    error.line = error.line or line
    return error


def _expand_arguments(trees: list[ast.expr], scope: Scope) -> list[Value]:
    values: list[Value] = []
    for tree in trees:
        if isinstance(tree, ast.Starred):
            values.extend(iterate(evaluate_expression(tree.value, scope)))
        elif isinstance(tree, ast.GeneratorExp):
            values.append(
                map(partial(evaluate_expression, tree.elt), _iterate_scopes(tree.generators, create_child_scope(scope)))
            )
        else:
            values.append(evaluate_expression(tree, scope))
    return values


def _iterate_scopes(generators: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
    first, *rest = generators

    def generate_scopes(items: Iterator[Value]) -> Iterator[Scope]:
        for item in items:
            assign_target(first.target, item, scope)
            if all(control_flow.to_constant_bool(evaluate_expression(test, scope)) for test in first.ifs):
                yield from _iterate_scopes(rest, scope) if rest else [scope]

    return generate_scopes(
        iterate(evaluate_expression(first.iter, scope))
    )  # as in Python, only the first iterable is evaluated at once


def _evaluate_key(tree: ast.expr, scope: Scope) -> Value:
    if not check_bounded(key := evaluate_expression(tree, scope)):
        raise create_unsupported_error("a dict's keys must be constants")
    return key


def _evaluate_call(tree: ast.Call, scope: Scope) -> Value:
    function = evaluate_expression(tree.func, scope)
    arguments, keywords = _expand_arguments(tree.args, scope), dict[str, Value]()
    for keyword in tree.keywords:
        value = evaluate_expression(keyword.value, scope)
        keywords.update({keyword.arg: value} if keyword.arg else value)
    if keywords.get("inplace") is True and isinstance(tree.func, ast.Attribute):
        _check_not_chained(tree.func.value, scope)
    return call_function(function, arguments, keywords)


def _check_not_chained(owner: ast.expr, scope: Scope) -> None:
    if isinstance(owner, ast.Attribute) and owner.attr in ("loc", "iloc", "iat"):
        owner = owner.value
    is_container_item = isinstance(owner, ast.Subscript) and isinstance(
        evaluate_expression(owner.value, scope), list | dict | tuple
    )
    if not (is_container_item or isinstance(owner, ast.Name)):
        raise create_unsupported_error(
            "pandas changes only a temporary copy here; write df['x'] = df['x'].where(...) or .fillna(...)"
        )


def _evaluate_comparison(tree: ast.Compare, scope: Scope) -> Value:
    left, result = evaluate_expression(tree.left, scope), None
    for relation, comparator in zip(tree.ops, tree.comparators, strict=True):
        right = evaluate_expression(comparator, scope)
        test = apply_comparison(relation, left, right)
        result = (
            test
            if result is None
            else control_flow.select_branch(result, partial(_get_identity, test), partial(_get_identity, result))
        )
        left = right
    return result


def _get_identity(value: Value) -> Value:
    return value


def _evaluate_bool_op(trees: list[ast.expr], is_and: bool, scope: Scope) -> Value:
    first = evaluate_expression(trees[0], scope)
    if len(trees) == 1:
        return first
    if isinstance(first, LengthCheck) and not is_and:
        return control_flow.combine_length_checks(first, _evaluate_bool_op(trees[1:], is_and, scope))
    branches = partial(_evaluate_bool_op, trees[1:], is_and, scope), partial(_get_identity, first)
    return control_flow.select_branch(first, *(branches if is_and else branches[::-1]))


def _evaluate_f_string(tree: ast.FormattedValue, scope: Scope) -> str:
    value, spec = (
        evaluate_expression(tree.value, scope),
        evaluate_expression(tree.format_spec, scope) if tree.format_spec else "",
    )
    if re.search(r"\d{3}", spec) or tree.conversion != -1:
        raise create_unsupported_error("this format is not supported; write {value}")
    return format(value, spec) if builtins.to_text(value) else ""


def _dispatch_expression(tree: ast.expr, scope: Scope) -> Value:
    match tree:
        case ast.Constant(value=value) if isinstance(value, int | float | str | None):
            return value
        case ast.Name(id=name):
            for names in scope.maps:
                if name in names:
                    return control_flow.require_defined(names[name], name)
            if name in GLOBALS:
                return GLOBALS[name]
            advice = f"write df[{name!r}]" if name in COMPILE_CONTEXT.get().columns else "define it, or use np and pd"
            raise create_unsupported_error(f"the name {name[:40]} is not defined or not supported; {advice}")
        case ast.Call():
            return _evaluate_call(tree, scope)
        case ast.Attribute():
            return get_attribute(evaluate_expression(tree.value, scope), tree.attr)
        case ast.BinOp():
            return apply_symbol(tree.op, evaluate_expression(tree.left, scope), evaluate_expression(tree.right, scope))
        case ast.Subscript():
            return get_item(evaluate_expression(tree.value, scope), evaluate_expression(tree.slice, scope))
        case ast.UnaryOp():
            operand = evaluate_expression(tree.operand, scope)
            if isinstance(tree.op, ast.Not):
                return control_flow.select_branch(operand, partial(_get_identity, False), partial(_get_identity, True))
            if isinstance(tree.op, ast.UAdd):
                return operand.copy() if isinstance(operand, Series) else +operand
            return negate(operand) if isinstance(tree.op, ast.USub) else invert(operand)
        case ast.Compare():
            return _evaluate_comparison(tree, scope)
        case ast.List() | ast.Tuple():
            values = _expand_arguments(tree.elts, scope)
            return values if isinstance(tree, ast.List) else tuple(values)
        case ast.Set():
            return builtins.create_set(_expand_arguments(tree.elts, scope))
        case ast.Slice():
            return slice(
                *(bound and evaluate_expression(bound, scope) for bound in (tree.lower, tree.upper, tree.step))
            )
        case ast.BoolOp():
            return _evaluate_bool_op(tree.values, isinstance(tree.op, ast.And), scope)
        case ast.IfExp():
            branches = (partial(evaluate_expression, branch, scope) for branch in (tree.body, tree.orelse))
            return control_flow.select_branch(evaluate_expression(tree.test, scope), *branches)
        case ast.Lambda():
            return _create_function("lambda", tree, scope)
        case ast.ListComp():
            return [
                evaluate_expression(tree.elt, inner_scope)
                for inner_scope in _iterate_scopes(tree.generators, create_child_scope(scope))
            ]
        case ast.DictComp():
            return {
                _evaluate_key(tree.key, inner_scope): evaluate_expression(tree.value, inner_scope)
                for inner_scope in _iterate_scopes(tree.generators, create_child_scope(scope))
            }
        case ast.Dict() if all(tree.keys):
            return {
                _evaluate_key(k, scope): evaluate_expression(v, scope)
                for k, v in zip(tree.keys, tree.values, strict=True)
                if k
            }
        case ast.JoinedStr():
            check_bounded(joined := "".join(evaluate_expression(part, scope) for part in tree.values))
            return joined
        case ast.FormattedValue():
            return _evaluate_f_string(tree, scope)
    raise create_unsupported_error(
        f"this kind of expression ({type(tree).__name__}) is not supported; use lists and assignments"
    )


def evaluate_expression(tree: ast.expr, scope: Scope) -> Value:
    context = COMPILE_CONTEXT.get()
    depth = context.depth
    try:
        context.enter_level()
        return _dispatch_expression(tree, scope)
    except Exception as error:
        raise attach_line(error, _get_line(tree)) from None
    finally:
        context.depth = depth


def _get_line(tree: ast.expr) -> int:
    """Return the line of `tree`, or of the method name in a multi-line method chain."""
    expression = tree.func if isinstance(tree, ast.Call) else tree
    return (expression.end_lineno or expression.lineno) if isinstance(expression, ast.Attribute) else tree.lineno


def _create_function(name: str, tree: ast.FunctionDef | ast.Lambda, scope: Scope) -> Function:
    if isinstance(tree, ast.FunctionDef) and tree.decorator_list:
        raise create_unsupported_error("decorators are not supported; remove it")
    bind = control_flow.create_argument_binder(tree.args, partial(evaluate_expression, scope=scope))

    def interpret(*arguments: Value, **keywords: Value) -> Value:
        inner = create_child_scope(scope)
        inner.update(bind(arguments, keywords))
        if isinstance(tree, ast.Lambda):
            return evaluate_expression(tree.body, inner)
        outcome = execute_block(tree.body, inner)
        return outcome and outcome.value

    return Function(name, interpret)


def assign_target(target: ast.expr, value: Value, scope: Scope) -> None:
    match target:
        case ast.Name():
            scope[target.id] = value
        case ast.Tuple() | ast.List():
            for element_target, item in zip(target.elts, list(iterate(value)), strict=True):
                assign_target(element_target, item, scope)
        case ast.Subscript():
            owner = evaluate_expression(target.value, scope)
            if isinstance(owner, Series | Frame | Indexer):
                _check_not_chained(target.value, scope)
            set_item(owner, evaluate_expression(target.slice, scope), value)
        case ast.Attribute():
            set_attribute(evaluate_expression(target.value, scope), target.attr, value)
        case _:
            raise create_unsupported_error("this assignment is not supported; name each value")


def _execute_aug_assign(tree: ast.AugAssign, scope: Scope) -> None:
    """Execute `a += b`, which mutates the object, so that its aliases observe the change."""
    target = tree.target
    owner = evaluate_expression(target.value, scope) if isinstance(target, ast.Subscript) else None
    if isinstance(target, ast.Subscript) and not isinstance(owner, list | dict):
        old = get_item(owner, evaluate_expression(target.slice, scope), shares_memory=False)
        assign_target(target, apply_symbol(tree.op, old, evaluate_expression(tree.value, scope)), scope)
    else:
        old = evaluate_expression(target, scope)
        assign_target(
            target,
            control_flow.update_in_place(old, apply_symbol(tree.op, old, evaluate_expression(tree.value, scope))),
            scope,
        )


def _execute_if(tree: ast.If, rest: list[ast.stmt], scope: Scope) -> tuple[BlockExit | None, bool]:
    """Execute `tree` and return its exit and whether it consumed `rest`.

    A bar-dependent test executes both branches.
    """
    test = evaluate_expression(tree.test, scope)
    if isinstance(test, LengthCheck):
        with enter_conditional_branch():
            raises = any(isinstance(statement, ast.Raise) for statement in tree.body[-1:])
            guard = BlockExit(ast.Raise) if raises else execute_block(tree.body, create_child_scope(scope))
        outcome = execute_block([*tree.orelse, *rest], scope)
        control_flow.check_length_guard(
            test, guard and (guard.kind is ast.Raise or guard.value), outcome and outcome.value
        )
        return outcome, True
    if not control_flow.is_bar_dependent(test):
        return execute_block(tree.body if control_flow.to_constant_bool(test) else tree.orelse, scope), False
    returns = any(isinstance(node, ast.Return) for node in ast.walk(tree))
    previous_bindings, outcomes, names = dict(scope.maps[0]), [], []
    for block in (tree.body, tree.orelse):
        with enter_conditional_branch():
            outcomes.append(execute_block([*block, *rest] if returns else block, scope))
        names.append(dict(scope.maps[0]))
        scope.maps[0].clear()
        scope.update(previous_bindings)
    if any((outcome and outcome.kind) is not (ast.Return if returns else None) for outcome in outcomes):
        raise create_unsupported_error(
            "a test that varies by bar must return on both sides or on neither; use np.where"
        )
    if returns:
        return BlockExit(
            ast.Return,
            control_flow.merge_values(test, *(outcome and outcome.value for outcome in outcomes)),
            tree.lineno,
        ), True
    scope.update(control_flow.merge_names(test, *names))
    return None, False


def _get_bar_loop_start(tree: ast.For, scope: Scope) -> int | None:
    """Return `first` if `tree` is `for i in range(first, len(df))`, else None."""
    match tree.iter:
        case ast.Call(func=ast.Name(id="range"), args=[_] | [_, _] as bounds, keywords=[]) if "range" not in scope:
            first, stop = [0, *_expand_arguments(bounds, scope)][-2:]
            return (
                parse_bar_count(first, "the loop's start", 0) if isinstance(stop, Length) and not stop.offset else None
            )
    return None


def _execute_loop(tree: ast.For | ast.While, scope: Scope) -> BlockExit | None:
    try:
        if isinstance(tree, ast.For) and (first := _get_bar_loop_start(tree, scope)) is not None:
            parse_bar_loop(tree, first, scope, partial(execute_block, scope=scope))
            return None
        items = iterate(evaluate_expression(tree.iter, scope)) if isinstance(tree, ast.For) else None
        for item in items or iter(lambda: control_flow.to_constant_bool(evaluate_expression(tree.test, scope)), False):  # type: ignore[union-attr]
            if isinstance(tree, ast.For):
                assign_target(tree.target, item, scope)
            outcome = execute_block(tree.body, scope)
            if outcome and outcome.kind is not ast.Continue:
                return outcome if outcome.kind is ast.Return else None
    except BarLoopError:
        if isinstance(tree, ast.For) and (line := control_flow.find_look_ahead_line(tree)):
            leak_error = create_leak_error(
                "the loop reads a bar after the current one; use earlier bars only, with shift or rolling"
            )
            raise attach_line(leak_error, line) from None
        raise
    return execute_block(tree.orelse, scope)


def _execute_statement(tree: ast.stmt, scope: Scope) -> BlockExit | None:
    match tree:
        case ast.Assign():
            unpacked = isinstance(tree.value, ast.GeneratorExp) and isinstance(tree.targets[0], ast.Tuple)
            value = _expand_arguments([tree.value], scope)[0] if unpacked else evaluate_expression(tree.value, scope)
            for target in tree.targets:
                assign_target(target, value, scope)
        case ast.Expr():
            evaluate_expression(tree.value, scope)
        case ast.Return():
            return BlockExit(ast.Return, tree.value and evaluate_expression(tree.value, scope), tree.lineno)
        case ast.AugAssign():
            _execute_aug_assign(tree, scope)
        case ast.AnnAssign():
            if tree.value:
                assign_target(tree.target, evaluate_expression(tree.value, scope), scope)
        case ast.FunctionDef():
            scope[tree.name] = _create_function(tree.name, tree, scope)
        case ast.For() | ast.While():
            return _execute_loop(tree, scope)
        case ast.Break() | ast.Continue():
            return BlockExit(type(tree))
        case ast.Import():
            for alias in tree.names:
                module = alias.name if alias.asname else alias.name.split(".")[0]
                scope[alias.asname or module] = namespaces.resolve_member(module)
        case ast.ImportFrom():
            scope.update(
                {
                    alias.asname or alias.name: namespaces.resolve_member(f"{tree.module}.{alias.name}")
                    for alias in tree.names
                }
            )
        case ast.With(
            items=[ast.withitem(ast.Call(func=ast.Attribute(attr="errstate" | "catch_warnings")) as context)]
        ):
            evaluate_expression(context, scope)
            return execute_block(tree.body, scope)
        case ast.Try(finalbody=[]):
            with control_flow.require_no_exception(tree):
                outcome = execute_block(tree.body, scope)
            return outcome or execute_block(tree.orelse, scope)
        case ast.Pass() | ast.Assert():
            pass
        case ast.Delete() if all(isinstance(target, ast.Name) for target in tree.targets):
            pass
        case _:
            raise create_unsupported_error(
                f"`{type(tree).__name__.lower()}` is not supported; remove it and compute the factor directly"
            )
    return None


def execute_block(block: list[ast.stmt], scope: Scope) -> BlockExit | None:
    context = COMPILE_CONTEXT.get()
    depth = context.depth
    for index, tree in enumerate(block):
        try:
            context.enter_level()
            if isinstance(tree, ast.If):
                outcome, consumed_rest = _execute_if(tree, block[index + 1 :], scope)
            else:
                outcome, consumed_rest = _execute_statement(tree, scope), False
        except Exception as error:
            raise attach_line(error, tree.lineno) from None
        finally:
            context.depth = depth
        if outcome or consumed_rest:
            return outcome
    return None
