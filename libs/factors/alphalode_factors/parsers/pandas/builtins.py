"""Python's built-in functions, and iteration."""

from collections.abc import Iterable, Iterator, Reversible
from functools import reduce

import numpy as np

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.context import COMPILE_CONTEXT, consume_steps
from alphalode_factors.ir.limits import FactorCompileError, create_unsupported_error
from alphalode_factors.parsers.pandas import frames, numpy_functions, series, window_vectors
from alphalode_factors.parsers.pandas.array_construction import get_size
from alphalode_factors.parsers.pandas.elementwise import (
    apply_binary,
    apply_ufunc,
    cast_values,
    get_common_dtype,
    round_values,
)
from alphalode_factors.parsers.pandas.series_statistics import compute_statistic
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    Form,
    Frame,
    Index,
    Length,
    Method,
    Series,
    Stack,
    Value,
    check_bounded,
    check_item_count,
    describe_type,
    is_labeled,
    to_callable,
    to_series,
)


class BarLoopError(FactorCompileError):
    """A loop over bars cannot be vectorized."""

    def __init__(self) -> None:
        super().__init__(
            "unsupported", "this loop over bars is not supported; use rolling, ewm, cumsum, shift or np.where"
        )


class _Items(Iterator[Value]):
    """An iterator that consumes one step per item. It is lazy, so it observes mutations as Python's iterators do."""

    def __init__(self, values: Iterable[Value]) -> None:
        self.values, self.guarded_values = iter(values), COMPILE_CONTEXT.get().guarded_values

    def __next__(self) -> Value:
        if COMPILE_CONTEXT.get().guarded_values is not self.guarded_values:
            raise create_unsupported_error("this iterator would be used up on one bar; make it a list() first")
        consume_steps(1)
        return next(self.values)


def iterate(value: Value) -> Iterator[Value]:
    if isinstance(value, Frame):
        columns = frames.get_selected_columns(value)
        value = columns if frames.is_row(value) else list(value.columns)
    if isinstance(value, Stack) and value.axis == 0:
        value = value.parts
    if isinstance(value, Series) and value.extent:
        value = window_vectors.get_items(value)
    if isinstance(value, Series | Index):
        raise BarLoopError
    if isinstance(value, frozenset) or not isinstance(value, Iterable):
        raise create_unsupported_error(f"{describe_type(value)} cannot be looped over; loop over a list of constants")
    return _Items(value)


def _range(*bounds: Value) -> Value:
    if any(isinstance(bound, Length) for bound in bounds) and bounds != (Length(),):
        raise BarLoopError
    if any(isinstance(bound, Series | Length) for bound in bounds):
        return numpy_functions.NUMPY_FUNCTIONS["arange"](*bounds)
    check_item_count(len(values := range(*bounds)))
    return tuple(values)


def _sum(values: Value, start: Value = 0) -> Value:
    if isinstance(values, Series):
        return apply_binary("add", compute_statistic("sum", values, False), start)
    total = start
    for item in iterate(values):
        if total is start and type(start) is int and not start and isinstance(item, Series):
            total = item.like(item.node, "int" if item.dtype == "bool" else item.dtype)
        else:
            total = apply_binary("add", total, item)
    return total


def _create_extreme(name: str) -> Method:
    def function(*values: Value) -> Value:
        if len(values) == 1 and isinstance(values[0], Series):
            extent = values[0].extent
            if extent is None or window_vectors.is_finite_in_window(
                window_vectors.find_source_series(values[0].node, extent) or composites.NAN, extent
            ):
                return compute_statistic(name, values[0], False)
        result, *rest = iterate(values[0] if len(values) == 1 else values)
        for item in rest:
            is_more_extreme = apply_binary("gt" if name == "max" else "lt", item, result)
            if not isinstance(is_more_extreme, Series):
                result = item if is_more_extreme else result
                continue
            if is_more_extreme.form is not Form.SCALAR:
                raise create_unsupported_error(f"Python's {name} cannot compare Series; use np.{name}imum(a, b)")
            a, b = to_series(item), to_series(result)
            result = window_vectors.create_scalar(
                apply_op("where", is_more_extreme.node, a.node, b.node), get_common_dtype(a, b)
            )
        return result

    return function


def _create_any_all(name: str) -> Method:
    def function(values: Value) -> Value:
        if isinstance(values, Series):
            return compute_statistic(name, values, False)
        varying = []
        for item in iterate(values):
            if not check_bounded(item):
                varying.append(item)
            elif bool(item) == (name == "any"):
                return bool(item)
        return (
            compute_statistic(name, window_vectors.create_vector_from_items(varying), False)
            if varying
            else name == "all"
        )

    return function


def create_scalar_converter(convert: Method) -> Method:
    def function(x: Value, *rest: Value) -> Value:
        if isinstance(x, Frame | np.ndarray) or (isinstance(x, Series) and x.form is not Form.SCALAR):
            raise create_unsupported_error("this function takes one number; use numpy's, or .astype()")
        return convert(x, *rest)

    return function


def _sorted(values: Value, *, reverse: Value = False) -> Value:
    if isinstance(values, Series):
        return list(iterate(series.SERIES_METHODS["sort_values"](values, ascending=not reverse)))
    items = list(iterate(values))
    if not check_bounded(items):
        raise create_unsupported_error("only constants or a window can be sorted")
    return sorted(items, reverse=reverse)


def _reversed(values: Value) -> Iterator[Value]:
    return _Items(reversed(values if isinstance(values, Reversible | np.ndarray) else list(iterate(values))))


def to_text(value: Value) -> str:
    if not isinstance(value, (str, *NUMBER_TYPES)):
        raise create_unsupported_error("only constants can be written into a text")
    return str(value)


def _round(x: Value, ndigits: Value = None) -> Value:
    if isinstance(x, int | float):
        return round(x, None if ndigits is None else max(-300, min(ndigits, 300)))
    if ndigits and isinstance(x, Series) and x.form is Form.SCALAR:
        raise create_unsupported_error("Python and numpy round a half differently; call .round(n) on the Series")
    return round_values(x, ndigits or 0)


def _get_length(x: Value) -> Value:
    if isinstance(x, Index):
        x = Series(composites.ZERO, "float", x.form, x.rows, x.extent)
    return get_size(x)


def _isinstance(value: Value, types: Value) -> bool:
    names = {type_value.name for type_value in (types if isinstance(types, tuple) else [types])}
    if not names <= {"pandas.Series", "pandas.DataFrame", "numpy.ndarray", "list", "tuple", "dict", "str"}:
        raise create_unsupported_error("isinstance tells Series, frames, arrays and lists apart only; remove the check")
    if isinstance(value, Series):
        return value.form is not Form.SCALAR and ("pandas.Series" if is_labeled(value) else "numpy.ndarray") in names
    if not (isinstance(value, Frame | list | tuple | dict) or check_bounded(value)):
        raise create_unsupported_error("the type of this value is not known; remove the check")
    return {Frame: "pandas.DataFrame", np.ndarray: "numpy.ndarray"}.get(type(value), type(value).__name__) in names


def create_set(values: Value = ()) -> frozenset[Value]:
    """Return a set of `values` for membership tests. Its order is unspecified, so iteration is refused."""
    items = list(values if isinstance(values, frozenset) else iterate(values))
    if not check_bounded(items):
        raise create_unsupported_error("a set holds constants only; use a list")
    return frozenset(items)


def reduce_values(function: Value, values: Value, *initial: Value) -> Value:
    return reduce(to_callable(function), iterate(values), *initial)


BUILTINS: dict[str, Method] = {
    "len": _get_length,
    "range": _range,
    "sum": _sum,
    "min": _create_extreme("min"),
    "max": _create_extreme("max"),
    "any": _create_any_all("any"),
    "all": _create_any_all("all"),
    "abs": lambda x: abs(x) if isinstance(x, int | float) else apply_ufunc("abs", x),
    "pow": lambda x, y: apply_binary("pow", x, y),
    "round": _round,
    "float": create_scalar_converter(lambda x: cast_values(x, "float")),
    "int": create_scalar_converter(lambda x: cast_values(x, "int")),
    "bool": create_scalar_converter(lambda x: cast_values(x, "bool")),
    "str": to_text,
    "list": lambda values=(): list(iterate(values)),
    "tuple": lambda values=(): tuple(iterate(values)),
    "dict": lambda pairs=(), /, **named: dict(pairs if isinstance(pairs, dict) else _to_pairs(pairs)) | named,
    "zip": lambda *columns, strict=False: zip(*map(iterate, columns), strict=strict),
    "enumerate": lambda values, start=0: enumerate(iterate(values), start),
    "reversed": _reversed,
    "sorted": _sorted,
    "set": create_set,
    "isinstance": _isinstance,
    "map": lambda function, values: map(to_callable(function), iterate(values)),
    "print": lambda *_, **__: None,
}


def _to_pairs(pairs: Value) -> list[tuple[Value, Value]]:
    result = [(key, value) for key, value in map(iterate, iterate(pairs))]
    if not all(check_bounded(key) for key, _ in result):
        raise create_unsupported_error("a dict's keys must be constants")
    return result
