"""DataFrame methods and constructors."""

import math
from collections import Counter
from functools import partial

from alphalode_factors.ir.context import COMPILE_CONTEXT, consume_steps, create_unknown_field_error
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error
from alphalode_factors.ir.report_fields import ReportField, find_report_field
from alphalode_factors.parsers.pandas import series, windows
from alphalode_factors.parsers.pandas.elementwise import get_row_dtype, map_over_columns
from alphalode_factors.parsers.pandas.mutation import check_not_nested, enter_conditional_branch
from alphalode_factors.parsers.pandas.row_statistics import reduce_row
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    OBJECT_DTYPES,
    Form,
    Frame,
    Function,
    Index,
    Method,
    Series,
    Stack,
    Value,
    align_values,
    check_broadcastable,
    create_alignment_error,
    create_filter_error,
    create_whole_series_leak_error,
    parse_bool,
    parse_choice,
    remove_filter,
    require_bar_series,
    to_callable,
    to_series,
)


def get_index(x: Series | Frame) -> Index:
    first = x if isinstance(x, Series) else next(iter(x.columns.values()), None)
    return Index(first.form, first.rows, first.extent) if first else Index()


def is_row(frame: Frame) -> bool:
    """Return True if `frame` represents the Series that `apply(axis=1)` passes."""
    return get_index(frame).form is Form.SCALAR


def align_to_index(value: Value, index: Index) -> Series:
    """Align `value` to `index` as column assignment does: a Series by label, an array by position, a scalar to all."""
    new = to_series(math.nan if value is None else value)
    if new.form is Form.WINDOW or index.form in (Form.WINDOW, Form.SCALAR):
        raise create_unsupported_error("a column needs one value a bar; pass a Series or a number")
    check_broadcastable(new)
    if new.form in (Form.SERIES, Form.RENUMBERED) and new.form is not index.form:
        raise create_alignment_error()
    if new.rows is not index.rows and new.form is not Form.SCALAR:
        if new.form is Form.ARRAY:
            raise create_filter_error("storing an array")
        new = remove_filter(new)
    return Series(new.node, new.dtype, index.form, index.rows)


def get_column(frame: Frame, label: Value) -> Series:
    if not isinstance(label, str | int | float) or label not in frame.columns:
        source = frame.columns.get(ReportField.from_name(str(label)).source)
        if source is not None and (report_field := find_report_field(str(label), source.node)):
            return source.like(report_field)
        if label in ("date", "datetime", "ticker", "symbol", "instrument"):
            raise create_unsupported_error(
                "df holds one ticker's bars in date order, without date or ticker columns; drop this step"
            )
        raise create_unknown_field_error(
            label, [column_label for column_label in frame.columns if isinstance(column_label, str)]
        )
    return frame.columns[label].copy(label)


def select_columns(frame: Frame, labels: list[Value]) -> Frame:
    selected = {label: get_column(frame, label) for label in labels}
    if not selected or len(selected) != len(labels):
        raise create_unsupported_error("a column is selected twice, or none is; list each once")
    return Frame(selected)


def get_selected_columns(frame: Frame) -> list[Series]:
    if frame.is_bars:
        raise create_unsupported_error(
            "this would take in every field of the data; select columns first, as in df[['high', 'low']]"
        )
    return list(frame.columns.values())


def to_matrix(frame: Frame, dtype: Value = None) -> Stack:
    """Implement DataFrame.to_numpy."""
    columns = [require_bar_series(column, "to_numpy") for column in get_selected_columns(frame)]
    if dtype is None and len({column.dtype for column in columns}) > 1:
        raise create_unsupported_error("these columns differ in type; use .to_numpy(dtype=float)")
    return Stack(tuple(series.to_numpy(column, dtype) for column in columns), 1)


def store_column(frame: Frame, label: Value, value: Value) -> None:
    if isinstance(label, list) and isinstance(value, Frame) and len(label) == len(get_selected_columns(value)):
        for column_label, values in zip(label, get_selected_columns(value), strict=True):  # by position, not by name
            store_column(frame, column_label, values)
        return
    if not isinstance(label, str | int | float):
        raise create_unsupported_error("a column's label must be a text or a number; assign one column at a time")
    frame.columns[label] = align_to_index(value, get_index(frame))


def create_frame(data: Value = None, index: Value = None) -> Frame:
    if isinstance(data, Frame) and index is None:
        return data.copy()
    if not isinstance(data, dict) and (data is not None or index != Index()):
        raise create_unsupported_error(
            "build a frame from a dict of Series, or start from pd.DataFrame(index=df.index)"
        )
    if index is None:
        shape = align_values(tuple((data or {}).values()), outer=True)[1]
        index = Index(Form.RENUMBERED if shape.form is Form.ARRAY else shape.form, shape.rows)
    if not isinstance(index, Index):
        raise create_alignment_error()
    consume_steps(len(data or ()))
    return Frame({label: align_to_index(value, index) for label, value in (data or {}).items()})


def concat(objs: Value, *, axis: Value = 0, keys: Value = None) -> Frame:
    if not isinstance(axis, int | str) or axis not in (1, "columns"):
        raise create_unsupported_error("concat along time is not supported; pass axis=1 to put Series side by side")
    if isinstance(objs, dict):
        objs, keys = list(objs.values()), list(objs) if keys is None else None
    parts = list(objs)
    if keys is not None and not all(isinstance(column, Series) for column in parts):
        raise create_unsupported_error("keys name Series only")
    columns = [
        column
        for part in parts
        for column in ([part] if not isinstance(part, Frame) else map(partial(get_column, part), part.columns))
    ]
    if not all(isinstance(column, Series) and column.form in (Form.SERIES, Form.RENUMBERED) for column in columns):
        raise create_unsupported_error("concat takes Series; wrap an array in pd.Series(values, index=df.index)")
    names = [column.name for column in columns] if keys is None else list(keys)
    # A derived Series' name is not tracked, so its column gets a unique label that no key matches.
    name_counts = Counter(names)
    labels = [name if name is not None and name_counts[name] == 1 else object() for name in names]
    frame = create_frame(dict(zip(labels, columns, strict=True)))
    frame.is_bars = any(isinstance(part, Frame) and part.is_bars for part in parts)
    return frame


def _assign(frame: Frame, /, **columns: Value) -> Frame:
    result = frame.copy()
    for label, value in columns.items():
        store_column(result, label, value.call(result) if isinstance(value, Function) else value)
    return result


def _create_row_reduction(name: str) -> Method:
    def method(frame: Frame, axis: Value = 0, skipna: Value = True, *, ddof: Value = 1) -> Series:
        if not is_row(frame) and (not isinstance(axis, int | str) or axis not in (1, "columns")):
            raise create_whole_series_leak_error(name)
        columns = get_selected_columns(frame)
        result = reduce_row(
            name, [column.node for column in columns], parse_bool(skipna, "skipna"), windows.parse_ddof(ddof)
        )
        dtypes = {column.dtype for column in columns}
        objects = dtypes & OBJECT_DTYPES or ("bool" in dtypes and len(dtypes) > 1)
        dtype = get_row_dtype(name, columns)
        return columns[0].like(result, "mixed" if objects and name not in ("any", "all", "count") else dtype)

    return method


def _apply(frame: Frame, func: Value, axis: Value = 0) -> Value:
    parse_choice(axis, (0, 1, "index", "columns"), "axis")
    if axis in (0, "index"):
        return frame.map(lambda column: align_to_index(_to_labeled(to_callable(func)(column)), get_index(frame)))
    check_not_nested()
    with enter_conditional_branch():
        result = to_series(to_callable(func)(frame.map(lambda column: Series(column.node, column.dtype, Form.SCALAR))))
    if result.form is not Form.SCALAR:
        raise create_unsupported_error(
            "the function must turn one row into one number; use operations on whole columns"
        )
    return align_to_index(result, get_index(frame))


def _to_labeled(value: Value) -> Series:
    if not isinstance(value, Series) or value.form is Form.SCALAR:
        raise create_unsupported_error("the function must return a Series for each column")
    return value


def _rename(frame: Frame, *, columns: Value) -> Frame:
    renamed = {columns.get(label, label): column for label, column in frame.columns.items()}
    if len(renamed) != len(frame.columns):
        raise create_unsupported_error("two columns would share a name; choose another")
    return Frame(renamed, frame.is_bars, frame.is_mapped)


def _drop(frame: Frame, labels: Value = None, *, axis: Value = 0, columns: Value = None) -> Frame:
    if columns is None:
        parse_choice(axis, (1, "columns"), "axis")
    dropped_labels = labels if columns is None else columns
    dropped = select_columns(frame, dropped_labels if isinstance(dropped_labels, list) else [dropped_labels]).columns
    return Frame(
        {label: column for label, column in frame.columns.items() if label not in dropped},
        frame.is_bars,
        frame.is_mapped,
    )


def _sort_values(frame: Frame, by: Value, *, ascending: Value = True) -> Value:
    if by not in ("date", ["date"], "datetime", ["datetime"]):
        raise create_leak_error("sorting by value moves later bars before earlier ones; use .rolling(n).rank()")
    return series.SHARED_METHODS["sort_index"](frame, ascending=ascending)


def _reject_row_removal(*_: Value, **__: Value) -> Frame:
    raise create_filter_error("a frame")


def _create_columnwise_method(name: str, method: Method) -> Method:
    def mapped(frame: Frame, *arguments: Value, **keywords: Value) -> Frame:
        all_arguments = [*arguments, *keywords.values()]
        if any(isinstance(argument, Frame) for argument in all_arguments) and not keywords:
            return map_over_columns(method, frame, *arguments)
        by_row = keywords.get("axis") in (0, "index")
        if (
            any(isinstance(argument, Series | Frame | Function) for argument in all_arguments)
            and not by_row
            and name != "map"
        ):
            raise create_unsupported_error(
                f"pandas would align this with the frame's columns; call {name} on each column"
            )
        has_only_constants = all(
            argument is None or isinstance(argument, (*NUMBER_TYPES, str)) for argument in all_arguments
        )
        if not (has_only_constants or by_row or name in ("replace", "astype", "reindex", "map")):
            raise create_unsupported_error(f"{name} of a frame takes numbers; call it on each column")
        if "axis" in keywords and not by_row:
            raise create_unsupported_error(
                f"{name} across a frame's columns is not supported; write it out column by column"
            )
        if by_row and any(
            isinstance(argument, Series) and argument.rows is not get_index(frame).rows for argument in all_arguments
        ):
            raise create_filter_error(name)
        consume_steps(len(frame.columns))
        return frame.map(lambda column: method(column, *arguments, **keywords))

    return mapped


def _clip(frame: Frame, lower: Value = None, upper: Value = None) -> Value:
    return (
        frame
        if series.is_clip_noop(lower, upper)
        else _create_columnwise_method("clip", series.clip)(frame, lower, upper)
    )


def _get(frame: Frame, key: Value, default: Value = None) -> Value:
    if not isinstance(key, str) or key in COMPILE_CONTEXT.get().groups:
        raise create_unsupported_error("get takes the name of one numeric column")
    return get_column(frame, key) if key in frame.columns else default


FRAME_METHODS: dict[str, Method] = {
    **{name: _create_columnwise_method(name, method) for name, method in series.COLUMNWISE_METHODS.items()},
    **series.SHARED_METHODS,
    **{
        name: _create_row_reduction(name)
        for name in ("sum", "mean", "min", "max", "std", "var", "prod", "median", "count")
    },
    **{
        name: _create_row_reduction(name)
        for name in ("any", "all", "rank", "quantile", "corr", "cov", "resample", "describe")
    },
    "copy": lambda frame, deep=True: frame.copy(),
    "assign": _assign,
    "apply": _apply,
    "clip": _clip,
    "rename": _rename,
    "drop": _drop,
    "sort_values": _sort_values,
    "dropna": _reject_row_removal,
    "get": _get,
    "to_numpy": to_matrix,
}
