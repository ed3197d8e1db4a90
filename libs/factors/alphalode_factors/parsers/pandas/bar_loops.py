"""Vectorizes `for i in range(start, len(df))`. The body is interpreted once, with a placeholder per carried value."""

import ast
import copy
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from alphalode_factors.ir.composites import BAR_NUMBER, apply_op, shift
from alphalode_factors.ir.context import consume_steps, parse_bar_count, walk_metered
from alphalode_factors.ir.graph import create_field
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import control_flow, window_vectors
from alphalode_factors.parsers.pandas.builtins import BarLoopError
from alphalode_factors.parsers.pandas.indexing import Indexer
from alphalode_factors.parsers.pandas.mutation import enter_conditional_branch, overwrite_value
from alphalode_factors.parsers.pandas.recurrence import LoopState, solve_recurrences
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    Extent,
    Form,
    Function,
    Series,
    Value,
    require_bar_series,
    to_series,
)

_BAR_INDEX = "bar at"  # no identifier can collide with these names
_PARTIALLY_WRITTEN = create_field("half written")


def _get_subscript_owner(tree: ast.expr) -> str | None:
    match tree:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id=name), attr="iloc" | "iat"):
            return name
    return None


def _remove_continue(block: list[ast.stmt]) -> list[ast.stmt]:
    for index, tree in enumerate(block):
        consume_steps(1)
        if isinstance(tree, ast.Continue):
            return block[:index]
        if isinstance(tree, ast.If) and any(isinstance(node, ast.Continue) for node in ast.walk(tree)):
            branches = (_remove_continue([*branch, *block[index + 1 :]]) for branch in (tree.body, tree.orelse))
            return [*block[:index], ast.copy_location(ast.If(tree.test, *branches), tree)]
    return block


class _BarIndexRewriter(ast.NodeTransformer):
    """Turns `out[i]` and `out[i - 1]` of a written array into variables, and other subscripts of i into calls."""

    def __init__(self, counter: str, written: set[str]) -> None:
        self.counter, self.written = counter, written

    def get_counter_offset(self, index: ast.expr | None) -> ast.expr | None:
        """Return `index` minus the loop counter if `index` is a sum that starts with the counter, else None."""
        if isinstance(index, ast.Name) and index.id == self.counter:
            return ast.Constant(0)
        if isinstance(index, ast.BinOp) and isinstance(index.op, ast.Add | ast.Sub):
            left = self.get_counter_offset(index.left)
            return left and ast.BinOp(left, index.op, index.right)
        return None

    def visit_Subscript(self, tree: ast.Subscript) -> ast.AST:
        index = tree.slice
        bounds = [index.lower, index.upper] if isinstance(index, ast.Slice) and not index.step else [index]
        offsets = [offset for offset in map(self.get_counter_offset, bounds) if offset]
        if (name := _get_subscript_owner(tree.value)) in self.written:
            suffix = (
                {"0": "now", "0 - 1": "before"}.get(ast.unparse(offsets[0])) if offsets and bounds == [index] else None
            )
            if suffix is None or (suffix == "before" and not isinstance(tree.ctx, ast.Load)):
                raise BarLoopError
            return ast.copy_location(ast.Name(f"{name} {suffix}", tree.ctx), tree)
        if len(offsets) != len(bounds):
            return self.generic_visit(tree)
        call = ast.Call(ast.Name(_BAR_INDEX, ast.Load()), [self.visit(tree.value), *offsets], [])
        return ast.fix_missing_locations(ast.copy_location(call, tree))


def _create_bar_reader(start: int, written: list[Series]) -> Callable[..., Series]:
    def read_bars(owner: Value, first: Value, end: Value = None) -> Series:
        x: Value = owner.source if isinstance(owner, Indexer) and owner.by_position else owner
        if any(x is array for array in written) or (
            x is owner and require_bar_series(x, "a loop").form is not Form.ARRAY
        ):
            raise BarLoopError
        if not isinstance(first, int) or not isinstance(end, int | None):
            raise BarLoopError
        newest = first if end is None else end - 1
        if newest > 0:
            raise create_leak_error("the loop reads a bar after the current one; use earlier bars only")
        if start + first < 0:
            raise create_leak_error(f"a negative index wraps round to the last bars; start the loop at {-first}")
        x = require_bar_series(x, "a loop")
        source, lag = x.node, parse_bar_count(-newest, "the lag", 0)
        if end is None:
            return window_vectors.create_scalar(shift(source, lag), x.dtype)
        labels = None if x is owner else tuple(range(parse_bar_count(-first, "the slice", 0), lag - 1, -1))
        return window_vectors.create_vector(
            "bars", (source, lag), Extent(parse_bar_count(end - first, "the slice"), False, labels, {}), x.dtype
        )

    return read_bars


@contextmanager
def _mark_partially_written(arrays: list[Series]) -> Iterator[None]:
    """Replace the nodes of `arrays` by a marker, to detect reads of them through an alias in the loop body."""
    nodes = [array.node for array in arrays]
    for array in arrays:
        array.node = _PARTIALLY_WRITTEN
    yield
    for array, values in zip(arrays, nodes, strict=True):
        array.node = values


def parse_bar_loop(
    loop: ast.For, start: int, scope: ChainMap[str, Value], execute_block: Callable[[list[ast.stmt]], object]
) -> None:
    trees = list(ast.walk(loop))
    consume_steps(len(trees))
    stores = [node for node in trees if isinstance(getattr(node, "ctx", None), ast.Store) and node is not loop.target]
    variables = sorted({node.id for node in stores if isinstance(node, ast.Name)})
    arrays = {
        name: scope.get(name)
        for node in stores
        if isinstance(node, ast.Subscript) and (name := _get_subscript_owner(node.value))
    }
    if not isinstance(loop.target, ast.Name) or loop.orelse or {loop.target.id, *arrays} & set(variables):
        raise BarLoopError
    written = {name: require_bar_series(array, "a loop") for name, array in arrays.items()}
    direct_subscripts = (node for node in trees if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name))
    if (
        any(array.dtype != "float" for array in written.values())
        or len(set(written.values())) < len(written)
        or any(
            name in written and written[name].form is not Form.ARRAY
            for name in (_get_subscript_owner(subscript.value) for subscript in direct_subscripts)
        )
        or any(isinstance(node, ast.Lambda | ast.FunctionDef | ast.comprehension) for node in trees)
    ):
        raise BarLoopError
    body = _remove_continue(
        [_BarIndexRewriter(loop.target.id, set(written)).visit(copy.deepcopy(statement)) for statement in loop.body]
    )
    if not start and any(
        isinstance(node, ast.Name) and node.id.endswith(" before") for statement in body for node in ast.walk(statement)
    ):
        raise create_leak_error("a negative index wraps round to the last bars; start the loop at 1")

    carried = {
        name: scope[name]
        for name in variables
        if isinstance(scope.get(name), NUMBER_TYPES) or control_flow.is_bar_dependent(scope.get(name))
    }
    initial = {name: to_series(value).node for name, value in carried.items()}
    initial |= {f"{name} before": shift(array.node, 1) for name, array in written.items()}
    placeholders = {name: create_field(f"{loop.lineno} {name}") for name in initial}
    scope.update(dict.fromkeys([*variables, *written], control_flow.PATH_DEPENDENT))
    boolean_names = {name for name, value in carried.items() if to_series(value).dtype == "bool"}
    scope.update(
        {
            name: window_vectors.create_scalar(placeholder, "bool" if name in boolean_names else "float")
            for name, placeholder in placeholders.items()
        }
    )
    scope.update({f"{name} now": window_vectors.create_scalar(array.node) for name, array in written.items()})
    scope.update(
        {
            loop.target.id: window_vectors.create_scalar(apply_op("sub", BAR_NUMBER, 1), "int"),
            _BAR_INDEX: Function(_BAR_INDEX, _create_bar_reader(start, [*written.values()])),
        }
    )
    with enter_conditional_branch(*written.values()), _mark_partially_written([*written.values()]):
        if execute_block(body):
            raise BarLoopError
    final_values = {name: scope[name.replace(" before", " now")] for name in initial}
    if not all(
        isinstance(value, NUMBER_TYPES) or control_flow.is_bar_dependent(value) for value in final_values.values()
    ):
        raise create_unsupported_error("a loop over bars may carry and store only numbers; use rolling, ewm or cumsum")
    states = {
        name: LoopState(placeholders[name], to_series(final_values[name]).node, initial[name]) for name in initial
    }
    changes_type = any(to_series(final_values[name]).dtype != "bool" for name in boolean_names)
    if changes_type or _PARTIALLY_WRITTEN in walk_metered(state.after for state in states.values()):
        raise BarLoopError
    results = solve_recurrences([*states.values()], [states[f"{name} before"].after for name in written], start)
    scope.update(
        dict.fromkeys([*variables, loop.target.id], control_flow.PATH_DEPENDENT)
    )  # they hold the last bar's values
    for (name, array), values in zip(written.items(), results, strict=True):
        overwrite_value(
            array,
            array.like(apply_op("where", apply_op("gt", BAR_NUMBER, start), values, array.node) if start else values),
        )
        scope[name] = array
