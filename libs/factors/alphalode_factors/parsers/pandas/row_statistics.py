"""Statistics across values of the same bar: a frame's row or an unrolled window."""

import math

from alphalode_factors.ir.composites import (
    NAN,
    apply_op,
    build_is_present,
    fill_missing,
    fold_nodes,
    is_flag,
    to_predicate,
)
from alphalode_factors.ir.context import consume_steps
from alphalode_factors.ir.graph import Node, create_constant
from alphalode_factors.ir.limits import create_unsupported_error


def _sum_values(values: list[Node], skipna: bool) -> Node:
    return fold_nodes("add", (fill_missing(value, 0) if skipna and not is_flag(value) else value for value in values))


def _count_values(values: list[Node], skipna: bool) -> Node:
    if not skipna or all(map(is_flag, values)):
        return create_constant(len(values))
    return fold_nodes("add", map(build_is_present, values))


def _compute_median(values: list[Node], skipna: bool) -> Node:
    consume_steps(len(values) ** 2)
    ordered = [fill_missing(value, math.inf) if skipna else value for value in values]
    for end in range(len(ordered) - 1, 0, -1):
        for k in range(end):
            pair = ordered[k], ordered[k + 1]
            ordered[k : k + 2] = apply_op("minimum", *pair), apply_op("maximum", *pair)
    result = NAN
    for n in range(1 if skipna else len(values), len(values) + 1):
        middle = ordered[n // 2] if n % 2 else apply_op("div", apply_op("add", ordered[n // 2 - 1], ordered[n // 2]), 2)
        result = (
            apply_op("where", apply_op("eq", _count_values(values, skipna), n), middle, result) if skipna else middle
        )
    return result


def reduce_row(name: str, values: list[Node], skipna: bool, ddof: int = 1) -> Node:
    consume_steps(2 * len(values))
    if not values:
        raise create_unsupported_error(f"{name} of nothing; give it at least one value")
    match name:
        case "sum":
            return _sum_values(values, skipna)
        case "count":
            return _count_values(values, True)
        case "mean":
            return apply_op("div", _sum_values(values, skipna), _count_values(values, skipna))
        case "prod":
            return fold_nodes("mul", (fill_missing(value, 1) if skipna else value for value in values))
        case "max" | "min":
            return fold_nodes(f"f{name}" if skipna else f"{name}imum", values)
        case "any" | "all":
            neutral_value = int(name == "all")
            tests = (
                to_predicate(fill_missing(value, neutral_value) if skipna and not is_flag(value) else value)
                for value in values
            )
            return fold_nodes("or" if name == "any" else "and", tests)
        case "var":
            mean, degrees_of_freedom = (
                reduce_row("mean", values, skipna),
                apply_op("sub", _count_values(values, skipna), ddof),
            )
            squares = [apply_op("pow", apply_op("sub", value, mean), 2) for value in values]
            if skipna:  # skip missing values only: the NaN square of an infinite value must propagate
                squares = [
                    apply_op("where", apply_op("isnan", x), 0, square)
                    for x, square in zip(values, squares, strict=True)
                ]
            return apply_op(
                "where",
                apply_op("gt", degrees_of_freedom, 0),
                apply_op("div", fold_nodes("add", squares), degrees_of_freedom),
                NAN,
            )
        case "std":
            return apply_op("sqrt", reduce_row("var", values, skipna, ddof))
        case "median":
            return _compute_median(values, skipna)
    raise create_unsupported_error(f"{name} of these values is not supported; use sum, mean, std, min or max")
