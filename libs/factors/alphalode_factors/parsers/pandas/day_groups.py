"""`groupby` on the date and optionally one group column, which is pandas' spelling of a cross-sectional operator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.context import COMPILE_CONTEXT, walk_metered
from alphalode_factors.ir.graph import Node, create_field
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_factors.parsers.pandas.values import (
    Form,
    Frame,
    Function,
    Group,
    Method,
    Series,
    Value,
    parse_choice,
    require_bar_series,
)

_DAY_VALUES = create_field("?day")  # The placeholder for one day's values in a `transform` function.


@dataclass(frozen=True, slots=True)
class DayGroups:
    source: Series | Frame
    group: Node | None


def _is_date_key(key: Value) -> bool:
    return isinstance(key, str) and key == "date"


def parse_day_groups(owner: Value, by: Value, level: Value) -> DayGroups | None:
    """Return the cross-sections that `owner.groupby(by, level=level)` denotes, or None if the date is not a key."""
    keys = [
        key
        for argument in (by, level)
        if argument is not None
        for key in (argument if isinstance(argument, list) else [argument])
    ]
    if not any(map(_is_date_key, keys)) or (isinstance(owner, Frame) and "date" in owner.columns):
        return None
    named_groups = COMPILE_CONTEXT.get().groups if isinstance(owner, Frame) and owner.is_bars else {}
    match [key for key in keys if not _is_date_key(key)]:
        case []:
            return DayGroups(owner, None)
        case [Group() as group] if level is None:
            return DayGroups(owner, group.require_unchanged())
        case [str() as name] if level is None and name in named_groups and name not in owner.columns:
            return DayGroups(owner, Group(named_groups[name], owner.is_mapped).require_unchanged())
    raise create_unsupported_error('groupby takes "date" and at most one group column, as in ["date", df["industry"]]')


def _compute_statistic(name: str, group: Node | None, x: Series) -> Series:
    if group is None:
        return x.like(apply_op(f"cs_{name}", x.node))
    if f"cs_group_{name}" not in OPERATORS:
        raise create_unsupported_error(f"the {name} within a group is not supported; use its mean, std or rank")
    return x.like(apply_op(f"cs_group_{name}", x.node, group))


def _compute_quantile(group: Node | None, x: Series, q: Value = 0.5) -> Series:
    if group is not None:
        raise create_unsupported_error("a quantile within a group is not supported; use its mean, std or rank")
    return x.like(composites.cs_quantile(x.node, q))


def _compute_rank(group: Node | None, x: Series, *, pct: Value = False) -> Series:
    if pct is not True:
        raise create_unsupported_error("a rank across stocks needs pct=True; add it")
    return _compute_statistic("rank", group, x)


def _compute_std(group: Node | None, x: Series, *, ddof: Value = 1) -> Series:
    parse_choice(ddof, (1,), "ddof")
    return _compute_statistic("std", group, x)


_STATISTICS: Mapping[str, Method] = {
    "mean": partial(_compute_statistic, "mean"),
    "sum": partial(_compute_statistic, "sum"),
    "std": _compute_std,
    "median": lambda group, x: _compute_quantile(group, x),
    "quantile": _compute_quantile,
    "rank": _compute_rank,
}


def _reads_only_day_values(x: Node) -> bool:
    """Return whether `x` is computed from one day's values alone, without an operator over time."""
    allowed_leaves = (_DAY_VALUES, *COMPILE_CONTEXT.get().groups.values())
    nodes = walk_metered([x])
    return _DAY_VALUES in nodes and all(
        node in allowed_leaves or node.op == "const" or OPERATORS[node.op].axis in (Axis.BAR, Axis.DAY)
        for node in nodes
    )


def get_day_statistic(x: Series, name: str) -> Function | None:
    """Return the method `name` of `x` if `x` is one day's values inside `transform` and `name` is a statistic."""
    day_groups = COMPILE_CONTEXT.get().day_groups
    if not day_groups or name not in _STATISTICS or x.form is not Form.SERIES or not _reads_only_day_values(x.node):
        return None
    return Function(name, partial(_STATISTICS[name], day_groups[-1], require_bar_series(x, name)))


def _transform(group: Node | None, x: Series, func: Value, *arguments: Value, **keywords: Value) -> Value:
    if isinstance(func, str) and func in _STATISTICS:
        return _STATISTICS[func](group, x, *arguments, **keywords)
    day_groups = COMPILE_CONTEXT.get().day_groups
    if not isinstance(func, Function) or day_groups:
        raise create_unsupported_error(f"transform takes one function or one of {', '.join(_STATISTICS)}; pass one")
    day_groups.append(group)
    try:
        result = require_bar_series(func.call(x.like(_DAY_VALUES, x.dtype), *arguments, **keywords), "transform")
    finally:
        day_groups.pop()
    if not _reads_only_day_values(result.node):
        raise create_unsupported_error(
            "the function of transform may use only its argument, elementwise operations and statistics of the day; "
            "compute the rest outside it"
        )
    values = composites.substitute_nodes(result.node, {_DAY_VALUES: x.node})
    # pandas drops the rows whose key is missing.
    return x.like(values if group is None else composites.mask_unless(composites.build_is_present(group), values))


def select_column(day_groups: DayGroups, name: Value) -> DayGroups:
    if not (isinstance(day_groups.source, Frame) and isinstance(name, str) and name in day_groups.source.columns):
        raise create_unsupported_error("select one numeric column of the groups, as in df.groupby('date')['name']")
    return replace(day_groups, source=day_groups.source.columns[name].copy())


def get_day_groups_attribute(day_groups: DayGroups, name: str) -> Value:
    if isinstance(day_groups.source, Frame):
        return select_column(day_groups, name)
    if name not in ("transform", "rank"):
        raise create_unsupported_error(f".{name[:40]} of groups by date is not supported; use transform or rank")
    method: Method = _transform if name == "transform" else _compute_rank
    return Function(name, partial(method, day_groups.group, require_bar_series(day_groups.source, "groupby")))
