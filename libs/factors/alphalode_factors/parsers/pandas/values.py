"""The interpreter's values. Constants are Python and numpy objects; anything that varies by bar is a `Series`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

import numpy as np

from alphalode_factors.analysis.nullability import is_finite_after_warm_up
from alphalode_factors.ir.composites import BAR_NUMBER, mask_unless
from alphalode_factors.ir.context import COMPILE_CONTEXT, consume_steps
from alphalode_factors.ir.graph import Node, create_constant, create_node
from alphalode_factors.ir.limits import (
    FactorCompileError,
    create_leak_error,
    create_limit_error,
    create_unsupported_error,
)

type Value = Any
type Method = Callable[..., Value]
# "object" is pandas' dtype for booleans with missing values, as after a shift. "mixed" is an object dtype with numbers
# too. Both add and compare like numbers, but numpy's functions treat their missing values differently.
type Dtype = Literal["float", "int", "bool", "object", "mixed"]
OBJECT_DTYPES = frozenset({"object", "mixed"})
NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)


class Form(Enum):
    SCALAR = 0  # one number, inside a function that pandas applies to each bar or window
    ARRAY = 1  # a numpy array with one value a bar
    SERIES = 2  # on the frame's index
    RENUMBERED = 3  # a Series on 0, 1, 2..., which does not align with the frame
    WINDOW = 4  # the vector that `rolling.apply` passes


@dataclass(frozen=True, slots=True)
class Extent:
    """The layout of a window vector. Its graph has a placeholder for each of `parts`; all other leaves are scalars."""

    size: int  # 0 is an expanding window
    ragged: bool  # may be shorter than `size` and may have missing values
    labels: tuple[int, ...] | None  # with raw=False, the index as lags from the current bar
    parts: Mapping[Node, tuple[str, Any]]
    finite_source: Node | None = None  # a series that is finite on every bar of the window


@dataclass(eq=False, slots=True)
class Series:
    """An abstract Series, array or scalar. It is mutable, so that aliases observe each other's writes, as in pandas."""

    node: Node
    dtype: Dtype = "float"
    form: Form = Form.SERIES
    rows: Node | None = None  # the row mask, if it is filtered
    extent: Extent | None = None
    name: Value = None
    read_only: bool = False

    def like(self, values: Node, dtype: Dtype = "float") -> Series:
        return Series(values, dtype, self.form, self.rows, self.extent)

    def copy(self, name: Value = None) -> Series:
        return Series(self.node, self.dtype, self.form, self.rows, self.extent, name)


@dataclass(eq=False, slots=True)
class Frame:
    """An abstract DataFrame. Columns are copied on read and on write, which models pandas 3's copy-on-write."""

    columns: dict[Value, Series]
    is_bars: bool = False  # holds the data's own columns, whose number and order the factor cannot know
    is_mapped: bool = False  # a shift, filter or other operation was applied to all columns, but not to the groups

    def copy(self) -> Frame:
        return Frame(dict(self.columns), self.is_bars, self.is_mapped)

    def map(self, function: Callable[[Series], Value]) -> Frame:
        consume_steps(len(self.columns))
        return Frame({label: function(column.copy()) for label, column in self.columns.items()}, self.is_bars, True)


@dataclass(frozen=True, slots=True)
class Length:
    """len(df) + offset. It may size a per-bar array; any other use is look-ahead."""

    offset: int = 0


@dataclass(frozen=True, slots=True)
class LengthCheck:
    """The test that the series has at most a given number of bars."""

    bars: int


@dataclass(frozen=True, slots=True)
class Stack:
    """Series as the rows (axis 0) or the columns (axis 1) of a matrix."""

    parts: tuple[Value, ...]
    axis: int


@dataclass(frozen=True, slots=True)
class Overhang:
    """The result of np.convolve in mode "full". `head` holds its first len(df) values."""

    head: Series


@dataclass(frozen=True, slots=True)
class Index:
    form: Form = Form.SERIES
    rows: Node | None = None
    extent: Extent | None = None


@dataclass(frozen=True, slots=True)
class Calendar:
    """Any value derived from the date index."""


@dataclass(frozen=True, slots=True)
class Group:
    node: Node
    is_from_mapped_frame: bool = False

    def require_unchanged(self) -> Node:
        """Return `node`, or refuse if pandas may have changed the column, as in df.shift()["industry"]."""
        if self.is_from_mapped_frame:
            raise create_unsupported_error(
                "a group of a shifted, filtered or otherwise transformed frame is not supported; take it from df itself"
            )
        return self.node


@dataclass(frozen=True, slots=True)
class Function:
    """A callable: the model of a library function, or an interpreted function of the factor's source."""

    name: str
    call: Method = field(repr=False, compare=False)


def to_callable(value: Value) -> Method:
    if not isinstance(value, Function):
        raise create_unsupported_error(
            f"{describe_type(value)} is not a function; remove the brackets or pass a lambda"
        )
    return value.call


def create_length_leak_error() -> FactorCompileError:
    return create_leak_error(
        "the length of the series counts later bars; drop the length check, since min_periods covers short "
        "histories, or count the bars so far with expanding().count()"
    )


def create_whole_series_leak_error(label: str) -> FactorCompileError:
    return create_leak_error(
        f"{label} over the whole series uses later bars; take it over .rolling(n) or .expanding() instead"
    )


def describe_type(value: Value) -> str:
    if isinstance(value, Series):
        return {Form.SCALAR: "a number", Form.ARRAY: "an array", Form.WINDOW: "a window"}.get(value.form, "a Series")
    return "None" if value is None else f"a {type(value).__name__}"


def is_constant(value: Value) -> bool:
    return isinstance(value, (*NUMBER_TYPES, np.ndarray))


def check_bounded(value: Value) -> bool:
    """Refuse `value` if it exceeds the size limit, and return whether it holds only constants."""
    if isinstance(value, (float, Series)):
        return not isinstance(value, Series)
    is_constant_only, item_count, pending = True, 0, [value]
    limit = COMPILE_CONTEXT.get().limits.items
    while pending:
        item = pending.pop()
        if isinstance(item, list | tuple | dict | frozenset):
            item_count += len(item)
            pending.extend([*item, *item.values()] if isinstance(item, dict) else item)
        elif isinstance(item, np.ndarray) and item.dtype.kind not in "fiub":
            raise create_unsupported_error("an array holds numbers only; use a list")
        elif isinstance(item, str | np.ndarray):
            item_count += len(item) if isinstance(item, str) else item.size
        elif isinstance(item, int) and item.bit_length() > 64:
            raise create_limit_error("a whole number needs more than 64 bits; write it as a float")
        elif not (item is None or isinstance(item, NUMBER_TYPES)):
            is_constant_only = False
        if item_count > limit:
            check_item_count(item_count)
    consume_steps(item_count // 8)
    return is_constant_only


def check_item_count(item_count: float) -> None:
    if item_count > (limit := COMPILE_CONTEXT.get().limits.items):
        raise create_limit_error(f"a list, array or text has over {limit} items; make it shorter")


def parse_choice(value: Value, allowed: tuple[Value, ...], label: str) -> None:
    """Refuse `value` unless it is in `allowed`."""
    if not (value is None or isinstance(value, (*NUMBER_TYPES, str))) or value not in allowed:
        raise create_unsupported_error(f"this value of {label} is not supported; leave it out or use {allowed[0]!r}")


def parse_bool(value: Value, label: str) -> bool:
    parse_choice(value, (False, True), label)
    return bool(value)


def parse_float(value: Value, label: str) -> float:
    if not isinstance(value, NUMBER_TYPES):
        raise create_unsupported_error(
            f"{label} must be a constant number; compute both variants and choose with .where()"
        )
    return float(value)


def create_placeholder(kind: str, content: Value, size: int) -> tuple[Node, dict[Node, tuple[str, Value]]]:
    key = content.tobytes().hex() if isinstance(content, np.ndarray) else repr(_collect_digests(content))
    leaf = create_node("field", params=(f"{kind} {size} {key}",))
    return leaf, {leaf: (kind, content)}


def _collect_digests(content: Value) -> Value:
    if isinstance(content, list | tuple):
        return [_collect_digests(item) for item in content]
    return content.digest if isinstance(content, Node) else content


def to_series(value: Value) -> Series:
    if isinstance(value, Series):
        return value
    if isinstance(value, NUMBER_TYPES):
        dtype: Dtype = "bool" if isinstance(value, bool | np.bool_) else "float"
        return Series(create_constant(float(value)), "int" if type(value) in (int, np.int64) else dtype, Form.SCALAR)
    if isinstance(value, Length | LengthCheck):
        raise create_length_leak_error()
    if isinstance(value, list | tuple | np.ndarray) and check_bounded(value):
        weights = np.asarray(value)
        if weights.ndim == 1 and weights.size and weights.dtype.kind in "fib":
            leaf, parts = create_placeholder("weights", weights.astype(float), len(weights))
            dtype = "float" if weights.dtype.kind == "f" else "int" if weights.dtype.kind == "i" else "bool"
            return Series(leaf, dtype, Form.WINDOW, extent=Extent(len(weights), False, None, parts))
    if isinstance(value, Calendar | Index):
        raise create_unsupported_error("a factor cannot read dates; count bars instead")
    if isinstance(value, Group):
        raise create_unsupported_error("a group is not a number; pass it to cs_neutralize or compare it with a name")
    raise create_unsupported_error(
        f"{describe_type(value)} stands where a Series or a number is needed; pass one, np.nan for missing"
    )


def check_broadcastable(*values: Value) -> None:
    """Raise if one of `values` is a per-bar scalar, because a graph cannot broadcast one bar's value to all bars."""
    if COMPILE_CONTEXT.get().guarded_values and any(
        isinstance(value, Series) and value.form is Form.SCALAR and value.node.op != "const" for value in values
    ):
        raise create_unsupported_error(
            "one bar's value is combined with a whole series; cut out the window first, then combine"
        )


def create_alignment_error() -> FactorCompileError:
    return create_unsupported_error(
        "this Series is not on the frame's index; build it with pd.Series(values, index=df.index)"
    )


def create_filter_error(label: str) -> FactorCompileError:
    return create_unsupported_error(
        f"{label} after filtering or dropna() would skip or misalign bars; keep every row and blank the unwanted ones "
        "with .where(condition), with a smaller min_periods if needed"
    )


def _get_common_extent(operands: list[Series]) -> Extent:
    extents = [operand.extent for operand in operands if operand.extent]
    if any(operand.form not in (Form.WINDOW, Form.SCALAR) for operand in operands):
        raise create_unsupported_error(
            "a window or a fixed list is combined with a whole series; weigh bars in rolling().apply()"
        )
    if len({(extent.size, extent.ragged) for extent in extents}) > 1:
        raise create_unsupported_error(
            "vectors of different lengths are combined; give the window min_periods equal to its size"
        )
    label_sets = {extent.labels for extent in extents if extent.labels is not None}
    if len(label_sets) > 1:
        raise create_unsupported_error("slices of a window align by date when raw=False; pass raw=True")
    parts = {leaf: part for extent in extents for leaf, part in extent.parts.items()}
    finite_sources = {
        extent.finite_source for extent in extents if any(kind == "bars" for kind, _ in extent.parts.values())
    }
    finite_source = finite_sources.pop() if len(finite_sources) == 1 else None
    return Extent(extents[0].size, extents[0].ragged, next(iter(label_sets), None), parts, finite_source)


def align_values(values: tuple[Value, ...], *, outer: bool = False) -> tuple[list[Series], Series]:
    """Return `values` as Series, and a Series with the shape of their result.

    With `outer`, as in pandas' arithmetic, a filtered Series is missing on the excluded rows.
    """
    consume_steps(1)
    operands = [to_series(value) for value in values]
    non_scalars = [operand for operand in operands if operand.form is not Form.SCALAR]
    if not non_scalars:
        return operands, operands[0]
    shape = non_scalars[0]
    if shape.form is not Form.WINDOW:
        check_broadcastable(*operands)
    if all(
        operand.form is shape.form and operand.rows is shape.rows and operand.extent is shape.extent
        for operand in non_scalars
    ):
        return operands, shape
    forms = {operand.form for operand in non_scalars}
    if {Form.SERIES, Form.RENUMBERED} <= forms:
        raise create_alignment_error()
    extent = _get_common_extent(operands) if Form.WINDOW in forms else None
    form = max(forms, key=lambda form: form.value)
    if all(operand.rows is shape.rows for operand in non_scalars):
        return operands, Series(shape.node, "float", form, shape.rows, extent)
    if not outer or forms != {Form.SERIES} or all(operand.rows for operand in non_scalars):
        raise create_filter_error("combining values")
    return [remove_filter(operand) for operand in operands], Series(shape.node)


def to_nullable_dtype(dtype: Dtype) -> Dtype:
    return "object" if dtype == "bool" else "float" if dtype == "int" else dtype


def remove_filter(x: Series) -> Series:
    if x.rows is None:
        return x
    return Series(mask_unless(x.rows, x.node), to_nullable_dtype(x.dtype), x.form)


def require_bar_series(value: Value, label: str) -> Series:
    """Return `value` as a Series with one row per bar in date order, or refuse it."""
    if not isinstance(value, Series) or value.form in (Form.SCALAR, Form.WINDOW):
        raise create_unsupported_error(
            f"{label} needs a whole Series, not {describe_type(value)}; compute it on a column of df"
        )
    if value.rows is not None:
        raise create_filter_error(label)
    return value


def is_labeled(x: Series) -> bool:
    """Return True if `x` is a pandas object and not a numpy array."""
    return x.extent.labels is not None if x.extent else x.form in (Form.SERIES, Form.RENUMBERED)


def require_time_series(value: Value, label: str) -> Series:
    """As `require_bar_series`, but allow leading rows to be dropped, as by dropna() on a return."""
    rows = value.rows if isinstance(value, Series) and value.extent is None else None
    if rows is None or value.form is Form.ARRAY:
        return require_bar_series(value, label)
    sliced = rows.op == "lt" and rows.inputs[0].op == "const" and rows.inputs[1] is BAR_NUMBER
    dropped = rows.inputs[0].inputs[0] if rows.op == "not" and rows.inputs[0].op == "isnan" else None
    if not (sliced or (dropped and is_finite_after_warm_up(dropped))):
        raise create_filter_error(label)
    masked: Series = value.like(value.node if value.node is dropped else mask_unless(rows, value.node), value.dtype)
    return masked


def is_all_numeric(*values: Value) -> bool:
    """Return True if numpy can compute on the arguments directly."""
    if not all(check_bounded(value) for value in values):
        return False
    arrays = [np.asarray(value) for value in values if value is not None and not isinstance(value, NUMBER_TYPES)]
    if any(array.dtype.kind not in "fiub" or array.ndim > 1 for array in arrays):
        raise create_unsupported_error("numpy's functions take numbers and flat lists of numbers here")
    return True
