"""The vector that `rolling.apply` passes to its function: construction, indexing and slicing.

Elementwise code treats it as any other Series. Its graph holds placeholders, each standing for one of these parts:
"bars" (a series and a lag), "weights" (constants), "items" (a graph for each element), "sorted" (a series, its window
and which ranks), "ramp" (0, 1, 2... over a window that may be short) and "today" (known on the last bar only).
"""

from dataclasses import replace

import numpy as np

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op, build_rolling, shift, substitute_nodes
from alphalode_factors.ir.context import consume_steps, walk_metered
from alphalode_factors.ir.graph import Node, create_constant
from alphalode_factors.ir.limits import FactorCompileError, create_unsupported_error
from alphalode_factors.parsers.pandas.values import Dtype, Extent, Form, Series, Value, create_placeholder, to_series

_TOTAL_OPERATORS = frozenset({"add", "sub", "mul", "neg", "abs", "sign", "tanh", "maximum", "minimum", "where"})


def get_extent(x: Series) -> Extent:
    assert x.extent is not None
    return x.extent


def create_partial_window_error() -> FactorCompileError:
    return create_unsupported_error(
        "this function needs full windows without gaps or infinities; leave out min_periods, or first "
        ".replace([np.inf, -np.inf], np.nan).fillna(0)"
    )


def _create_current_bar_error() -> FactorCompileError:
    return create_unsupported_error("only today's rank in a window is supported; write .rank().iloc[-1]")


def create_scalar(value: Node, dtype: Dtype = "float") -> Series:
    return Series(value, dtype, Form.SCALAR)


def create_vector(kind: str, content: Value, template: Extent, dtype: Dtype = "float") -> Series:
    leaf, parts = create_placeholder(kind, content, template.size)
    return Series(leaf, dtype, Form.WINDOW, extent=replace(template, parts=parts))


def create_window_vector(x: Node, size: int, ragged: bool, raw: bool) -> Series:
    labels = None if raw else tuple(range(size - 1, -1, -1))
    return create_vector("bars", (x, 0), Extent(size, ragged, labels, {}, None if ragged else x))


def create_vector_from_items(values: list[Value], labels: tuple[int, ...] | None = None) -> Series:
    items = [to_series(value) for value in values]
    if not items or any(item.form is not Form.SCALAR for item in items):
        raise create_unsupported_error("an array of Series is not supported; use pd.concat([...], axis=1)")
    dtypes = {item.dtype for item in items}
    dtype: Dtype = "bool" if dtypes == {"bool"} else "int" if dtypes <= {"bool", "int"} else "float"
    return create_vector("items", tuple(item.node for item in items), Extent(len(items), False, labels, {}), dtype)


def infer_part_kinds(root: Node, extent: Extent) -> dict[Node, frozenset[str]]:
    """Return the kinds of part under each node of `root`. "scalar" marks a non-constant value of the current bar."""
    kinds: dict[Node, frozenset[str]] = {}
    for node in walk_metered([root]):
        node_kinds = frozenset().union(*(kinds[operand] for operand in node.inputs))
        if node in extent.parts:
            node_kinds = frozenset({extent.parts[node][0]})
        elif node.op != "const" and not node_kinds - {"scalar"}:
            node_kinds = frozenset({"scalar"})
        kinds[node] = node_kinds
    consume_steps(len(kinds) // 2)
    return kinds


def find_source_series(root: Node, extent: Extent) -> Node | None:
    """Return the series whose trailing window is the vector `root`, or None if there is none."""
    if root not in extent.parts and infer_part_kinds(root, extent)[root] != {"bars"}:
        return None
    sources = {leaf: shift(*content) for leaf, (kind, content) in extent.parts.items() if kind == "bars"}
    return sources.get(root) if root in extent.parts else substitute_nodes(root, sources)


def is_finite_in_window(x: Node | list[Node], extent: Extent) -> bool:
    """Return True if `x` is provably finite wherever the window has a result."""
    is_finite: dict[Node, bool] = {}
    roots = x if isinstance(x, list) else [x]
    for node in walk_metered(roots):
        value = composites.get_constant_value(node)
        square = node.op == "pow" and composites.get_constant_value(node.inputs[1]) == 2
        is_finite[node] = (
            node is extent.finite_source
            or (
                node.op == "shift" and node.inputs[0] is extent.finite_source
            )  # a bar of the window; other lags start missing
            or node.op in composites.PREDICATES
            or (value is not None and bool(np.isfinite(value)))
            or ((node.op in _TOTAL_OPERATORS or square) and all(is_finite[operand] for operand in node.inputs))
        )
    return all(is_finite[operand] for operand in roots)


def build_order_statistic(content: Value, weights: Value) -> Node:
    source, size, ranks = content
    consume_steps(size // 4)
    row = np.zeros(size)
    np.add.at(row, list(ranks), weights)
    return build_rolling("sorted_dot", source, size, size, (*[()] * (size - 1), tuple((row + 0.0).tolist())))


def get_element(root: Node, extent: Extent, index: int) -> Node:
    """Return the element at the given offset from the start of a full window."""
    values = {}
    for leaf, (kind, content) in extent.parts.items():
        if kind == "bars":
            values[leaf] = shift(content[0], content[1] + extent.size - 1 - index)
        elif kind == "sorted":
            values[leaf] = build_order_statistic(content, np.arange(extent.size) == index)
        elif kind == "today" and index == extent.size - 1:
            values[leaf] = content
        elif kind in ("ramp", "today"):
            raise create_partial_window_error() if kind == "ramp" else _create_current_bar_error()
        else:
            values[leaf] = create_constant(content[index]) if kind == "weights" else content[index]
    return values[root] if root in values else substitute_nodes(root, values)


def get_elements(root: Node, extent: Extent) -> list[Node]:
    if extent.ragged:
        raise create_partial_window_error()
    consume_steps(extent.size * (len(walk_metered([root])) + len(extent.parts)))
    return [get_element(root, extent, index) for index in range(extent.size)]


def _require_unfiltered(x: Series) -> Extent:
    if x.rows is not None:
        raise create_unsupported_error(
            "positions in a filtered window vary by bar; take its sum, mean, std, min or max"
        )
    return get_extent(x)


def get_items(x: Series) -> list[Series]:
    return [create_scalar(element, x.dtype) for element in get_elements(x.node, _require_unfiltered(x))]


def get_length(x: Series) -> Value:
    extent = get_extent(x)
    if x.rows is not None:
        if (rows := find_source_series(x.rows, extent)) is not None:
            return create_scalar(build_rolling("sum", rows, extent.size, 1), "int")
        return create_scalar(composites.fold_nodes("add", get_elements(x.rows, extent)), "int")
    return create_scalar(composites.count_window_bars(extent.size), "int") if extent.ragged else extent.size


def get_item(x: Series, index: int) -> Series:
    extent = _require_unfiltered(x)
    if not extent.ragged:
        return create_scalar(get_element(x.node, extent, range(extent.size)[index]), x.dtype)
    if index == -1:
        return create_scalar(get_element(x.node, extent, extent.size - 1), x.dtype)
    if index != 0 or (source := find_source_series(x.node, extent)) is None:
        raise create_partial_window_error()
    oldest = composites.build_first_value(source)
    if extent.size:
        oldest = apply_op(
            "where", apply_op("lt", composites.BAR_NUMBER, extent.size), oldest, shift(source, extent.size - 1)
        )
    return create_scalar(oldest, x.dtype)


def slice_vector(x: Series, key: slice) -> Series:
    extent = _require_unfiltered(x)
    if extent.ragged:
        raise create_partial_window_error()
    indices = range(extent.size)[key]
    if not indices:
        raise create_unsupported_error("this slice of the window is empty; widen it or the window")
    labels = extent.labels and extent.labels[key]
    if indices.step != 1 and any(kind == "bars" for kind, _ in extent.parts.values()):
        elements = tuple(get_element(x.node, extent, index) for index in indices)
        consume_steps(len(indices) * len(extent.parts))
        return create_vector("items", elements, replace(extent, size=len(indices), labels=labels), x.dtype)
    consume_steps(extent.size // 8)
    leaves, parts = {}, dict[Node, tuple[str, Value]]()
    for leaf, (kind, content) in extent.parts.items():
        if kind == "bars":
            content = (content[0], content[1] + extent.size - 1 - indices[-1])
        elif kind == "today":
            raise _create_current_bar_error()
        else:
            content = (*content[:2], content[2][key]) if kind == "sorted" else content[key]
        leaves[leaf], part = create_placeholder(kind, content, len(indices))
        parts |= part
    narrowed = Extent(len(indices), False, labels, parts, extent.finite_source)
    return Series(substitute_nodes(x.node, leaves), x.dtype, Form.WINDOW, extent=narrowed)


def sort_vector(x: Series) -> Series:
    """Implement np.sort on the window vector `x`."""
    extent = _require_unfiltered(x)
    source = find_source_series(x.node, extent)
    if extent.ragged:
        raise create_partial_window_error()
    if source is None or not is_finite_in_window(source, extent):
        raise create_unsupported_error(
            "only the window itself can be sorted; compute the series first, then roll over it"
        )
    return create_vector("sorted", (source, extent.size, range(extent.size)), replace(extent, labels=None))


def accumulate_vector(name: str, x: Series, dtype: Dtype) -> Series:
    extent = _require_unfiltered(x)
    values = get_elements(x.node, extent)
    running, state = [], None
    skipna = extent.labels is not None and not is_finite_in_window(values, extent)
    for value in values:
        if skipna:
            neutral = {"add": 0, "mul": 1, "maximum": -np.inf, "minimum": np.inf}[name]
            state = (
                composites.fill_missing(value, neutral)
                if state is None
                else apply_op(name, state, composites.fill_missing(value, neutral))
            )
            running.append(composites.mask_unless(composites.build_is_present(value), state))
        else:
            state = value if state is None else apply_op(name, state, value)
            running.append(state)
    return create_vector("items", tuple(running), extent, dtype)
