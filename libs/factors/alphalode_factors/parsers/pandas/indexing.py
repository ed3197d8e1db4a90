"""Reads and assignments through subscripts, `.loc` and `.iloc`."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import BAR_NUMBER, NAN, apply_op
from alphalode_factors.ir.context import COMPILE_CONTEXT, parse_bar_count, walk_metered
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import frames, window_vectors
from alphalode_factors.parsers.pandas.day_groups import DayGroups, select_column
from alphalode_factors.parsers.pandas.elementwise import get_stored_dtype
from alphalode_factors.parsers.pandas.mutation import check_mutable, overwrite_value
from alphalode_factors.parsers.pandas.values import (
    Calendar,
    Form,
    Frame,
    Group,
    Index,
    Length,
    Overhang,
    Series,
    Stack,
    Value,
    align_values,
    check_bounded,
    check_broadcastable,
    create_alignment_error,
    create_filter_error,
    create_length_leak_error,
    is_all_numeric,
    is_labeled,
    remove_filter,
    require_bar_series,
    to_series,
)
from alphalode_factors.parsers.pandas.windows import Ewm, Rolling, Runs

_FULL_SLICE = slice(None)


@dataclass(frozen=True, slots=True)
class Indexer:
    source: Series | Frame
    by_position: bool


def build_skip_mask(skipped: int) -> Node:
    """Return the row mask that excludes the first `skipped` rows."""
    return apply_op("gt", BAR_NUMBER, skipped)


def _validate_slice(key: slice) -> slice:
    if any(isinstance(bound, Length) for bound in (key.start, key.stop)):
        raise create_length_leak_error()
    if not all(bound is None or isinstance(bound, Integral) for bound in (key.start, key.stop, key.step)):
        raise create_unsupported_error("a slice takes constant whole numbers; use .shift(n) or .rolling(n)")
    return key


def _to_row_mask(x: Series, key: Value) -> Node:
    if not isinstance(key, Series) or key.dtype != "bool" or key.form is Form.SCALAR:
        raise create_unsupported_error(
            "rows are chosen by a boolean mask; compare first, and shift masks with fill_value=False"
        )
    align_values((x, key))
    return composites.to_predicate(key.node)


def _filter_rows(x: Series, key: Value) -> Series:
    if isinstance(key, Index):
        return _select_labels(x, key)
    rows = _to_row_mask(x, key)
    extent = x.extent and replace(window_vectors.get_extent(align_values((x, key))[1]), labels=x.extent.labels)
    return Series(x.node, x.dtype, x.form, apply_op("and", x.rows, rows) if x.rows else rows, extent)


def _select_labels(x: Series, index: Index) -> Series:
    """Implement `x.loc[index]`. The index of a window vector selects the same window of `x`."""
    if index.extent is None and index.form is x.form and x.rows is None:
        return Series(x.node, x.dtype, x.form, index.rows)
    extent = index.extent
    if (
        extent is None
        or not extent.labels
        or index.rows is not None
        or require_bar_series(x, "loc").form is not Form.SERIES
    ):
        raise create_alignment_error()
    newest = extent.labels[-1]
    if newest < 0 or extent.labels != tuple(range(newest + extent.size - 1, newest - 1, -1)):
        raise create_alignment_error()
    if any(node.op == "shift" and window_vectors.is_finite_in_window(node, extent) for node in walk_metered([x.node])):
        extent = replace(extent, finite_source=None)  # it reads bars from before the window, which may be missing
    return window_vectors.create_vector("bars", (x.node, newest), extent, x.dtype)


def _select_slice(x: Series, key: slice, *, shares_memory: bool) -> Series:
    start, stop = key.start or 0, key.stop
    if key.step is not None and key.step < 0:
        raise create_leak_error(
            "reversing a series makes later bars the past; use a trailing .rolling(n) on the bars in order"
        )
    if start < 0:
        raise create_leak_error("the last bars of the series are the future of all others; use .rolling(n)")
    if key.step not in (None, 1) or (stop is not None and (stop >= 0 or x.form is not Form.ARRAY)):
        raise create_unsupported_error("this slice takes bars out of line; use .shift(n) or .rolling(n)")
    require_bar_series(x, "slicing")
    # An array has no labels, so one that is truncated at its end aligns by position with the later bars.
    skipped_count, lag = (
        parse_bar_count(start, "the slice's start", 0),
        parse_bar_count(-(stop or 0), "the slice's end", 0),
    )
    rows = build_skip_mask(skipped_count + lag) if skipped_count + lag else None
    x.read_only |= shares_memory and x.form is Form.ARRAY
    return Series(composites.shift(x.node, lag), x.dtype, x.form, rows, read_only=x.form is Form.ARRAY)


def _get_series_item(x: Series, key: Value, by_position: bool, shares_memory: bool) -> Value:
    if isinstance(key, slice):
        key = _validate_slice(key)
        return window_vectors.slice_vector(x, key) if x.extent else _select_slice(x, key, shares_memory=shares_memory)
    if isinstance(key, Length):
        raise create_length_leak_error()
    if not isinstance(key, Integral) or x.form is Form.SCALAR:
        return _filter_rows(x, key)
    if x.extent is None and key != 0:
        raise create_leak_error(
            f"bar {key} of the whole series is the future of those before it; use .shift(n) or a rolling window"
        )
    if not by_position:
        raise create_unsupported_error("[n] on a Series looks for a label; use .iloc[n], or raw=True in apply")
    if x.extent:
        return window_vectors.get_item(x, int(key))
    return window_vectors.create_scalar(
        composites.build_first_value(require_bar_series(x, "the first value").node), x.dtype
    )


def _get_frame_item(frame: Frame, key: Value) -> Value:
    if isinstance(key, str) and key in COMPILE_CONTEXT.get().groups and key not in frame.columns and frame.is_bars:
        return Group(COMPILE_CONTEXT.get().groups[key], frame.is_mapped)
    if isinstance(key, list):
        return frames.select_columns(frame, key)
    if isinstance(key, Series | slice):
        return frame.map(lambda column: _get_series_item(column, key, True, False))
    return frames.get_column(frame, key)


def _get_indexer_item(indexer: Indexer, key: Value, shares_memory: bool) -> Value:
    owner = indexer.source
    if isinstance(owner, Frame) and isinstance(key, tuple) and all(map(_is_full_slice, key)):
        return owner  # not a copy, in pandas
    rows, labels = key if isinstance(key, tuple) and isinstance(owner, Frame) else (key, _FULL_SLICE)
    if isinstance(owner, Frame) and not _is_full_slice(labels):
        if indexer.by_position:
            frames.get_selected_columns(owner)
            labels = list(owner.columns)[labels]
        owner = frames.select_columns(owner, labels) if isinstance(labels, list) else frames.get_column(owner, labels)
    if isinstance(rows, slice) and not indexer.by_position and (rows.start, rows.stop) != (None, None):
        raise create_unsupported_error("a slice of labels reads dates; use a mask")
    if isinstance(owner, Frame):
        return owner.map(lambda column: _get_series_item(column, rows, indexer.by_position, shares_memory))
    return _get_series_item(owner, rows, indexer.by_position, shares_memory)


def _is_full_slice(key: Value) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def get_item(owner: Value, key: Value, *, shares_memory: bool = True) -> Value:
    if isinstance(key, list | tuple):
        check_bounded(key)
    if isinstance(owner, Frame):
        return _get_frame_item(owner, key)
    if isinstance(owner, Series):
        return _get_series_item(owner, key, not is_labeled(owner), shares_memory)
    if isinstance(owner, DayGroups):
        return select_column(owner, key)
    if isinstance(owner, Indexer):
        return _get_indexer_item(owner, key, shares_memory)
    if isinstance(owner, Rolling | Ewm | Runs) and isinstance(owner.source, Frame):
        return (
            replace(owner, source=_get_frame_item(owner.source, key))
            if isinstance(owner, Runs)
            else replace(owner, selection=key)
        )
    if isinstance(owner, Overhang) and key in (slice(None, Length()), slice(0, Length())):
        return owner.head.copy()
    if isinstance(owner, Stack) and isinstance(key, tuple) and len(key) == 2:
        if not (_is_full_slice(key[1 - owner.axis]) and isinstance(key[owner.axis], int)):
            raise create_unsupported_error("take whole columns of a matrix; write m[:, k]")
        return owner.parts[key[owner.axis]]
    if isinstance(owner, Calendar | Index):
        return Calendar()
    if isinstance(owner, tuple) and isinstance(key, tuple) and len(key) == 2:  # the matrix of np.corrcoef or np.cov
        return get_item(get_item(owner, key[0]), key[1])
    if not isinstance(owner, list | tuple | dict | str | np.ndarray):
        raise create_unsupported_error("this value cannot be indexed; index a frame, a Series or a list")
    if not isinstance(key, slice) and not check_bounded(key):
        raise create_unsupported_error("a list is indexed by a value that varies by bar; use np.select or np.where")
    if isinstance(owner, np.ndarray) and not (
        isinstance(key, slice) or (not isinstance(key, tuple | None) and is_all_numeric(key))
    ):
        raise create_unsupported_error("arrays of constants have one dimension; index with a number or a slice")
    return owner[_validate_slice(key) if isinstance(key, slice) else key]


def _get_target_rows(x: Series, key: Value, by_position: bool) -> tuple[Node, Node | None]:
    """Return the rows that `key` assigns, and the rows with which an assigned array must align."""
    if _is_full_slice(key):
        return composites.ONE, x.rows
    if isinstance(key, Series):
        rows = _to_row_mask(x, key)
        return rows, apply_op("and", x.rows, rows) if x.rows else rows
    require_bar_series(x, "storing by position")
    if isinstance(key, Integral) and by_position:
        key = slice(int(key), int(key) + 1)
    if not isinstance(key, slice) or _validate_slice(key).step is not None:
        raise create_unsupported_error("store into rows by a mask, as in s[mask] = value, or use .where()")
    if (key.start or 0) < 0 or (key.stop or 0) < 0:
        raise create_leak_error(
            "a position counted from the end depends on later bars; use .shift(n) with a positive n"
        )
    rows = build_skip_mask(key.start or 0)
    if key.stop is None:
        return rows, rows if key.start else None
    return apply_op("and", rows, apply_op("le", BAR_NUMBER, key.stop)), NAN


def _apply_store(x: Series, key: Value, value: Value, by_position: bool) -> Series:
    rows, aligned_rows = _get_target_rows(x, key, by_position)
    new = to_series(np.nan if value is None else value)
    check_broadcastable(new)
    COMPILE_CONTEXT.get().may_raise |= new.dtype != x.dtype != "float"
    by_label = is_labeled(x) and is_labeled(new) and isinstance(key, Series) and not by_position
    if new.form is Form.WINDOW or (is_labeled(x) and is_labeled(new) and new.form is not x.form):
        raise create_alignment_error()
    if by_label and new.rows is not aligned_rows:
        new = remove_filter(new)
    elif new.form is not Form.SCALAR and new.rows is not aligned_rows:
        raise create_filter_error("storing values")
    if x.form is Form.ARRAY and x.dtype != "float" and new.dtype not in (x.dtype, "bool"):
        raise create_unsupported_error("numpy would round these values to the array's type; make it with dtype=float")
    dtype = x.dtype if x.form is Form.ARRAY else get_stored_dtype(x, new)
    return x.like(new.node if rows is composites.ONE else apply_op("where", rows, new.node, x.node), dtype)


def _store_in_frame(frame: Frame, key: Value, value: Value) -> None:
    if not isinstance(key, tuple) or len(key) != 2 or not isinstance(key[1], str | int):
        raise create_unsupported_error("store into one column at a time, as in df.loc[mask, 'name'] = value")
    rows, label = key
    if isinstance(rows, slice) and not _is_full_slice(rows):
        raise create_unsupported_error("a slice of labels reads dates; use a mask")
    old = (
        frame.columns[label].copy() if label in frame.columns else frames.align_to_index(None, frames.get_index(frame))
    )
    if label not in frame.columns and _is_full_slice(rows):
        old = frames.align_to_index(value, frames.get_index(frame))
    else:
        value = frames.align_to_index(value, frames.get_index(frame)) if _is_full_slice(rows) else value
        overwrite_value(old, _apply_store(old, rows, value, False), in_memory=label in frame.columns)
    frame.columns[label] = old


def set_item(owner: Value, key: Value, value: Value) -> None:
    target = owner.source if isinstance(owner, Indexer) else owner
    check_mutable(target)
    check_bounded(key)
    if isinstance(owner, Frame):
        frames.store_column(owner, key, value)
    elif isinstance(target, Frame) and not owner.by_position:
        _store_in_frame(target, key, value)
    elif isinstance(target, Series) and target.form is not Form.SCALAR:
        by_position = owner.by_position if isinstance(owner, Indexer) else not is_labeled(target)
        if isinstance(owner, Indexer) and not by_position and isinstance(key, slice) and not _is_full_slice(key):
            raise create_unsupported_error("a slice of labels reads dates; use .iloc or a mask")
        overwrite_value(target, _apply_store(target, key, value, by_position))
    elif (isinstance(owner, list | dict) and not isinstance(key, slice) and check_bounded(key)) or (
        isinstance(owner, np.ndarray) and check_bounded(value) and (isinstance(key, slice) or check_bounded(key))
    ):
        owner[key] = value
    else:
        raise create_unsupported_error("this assignment is not supported; build a new Series with .where() or np.where")
