"""Rows of lanes in memory, as a numba type: `column[row]` is lanes and `column[row, lane]` is a scalar.

Nothing is checked against any bound.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from alphalode_factors.engine.kernels.lanes import (
    ELEMENTS,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    WIDTH,
    LanesType,
    broadcast_scalar,
    get_vector_type,
    intrinsic,
    make_intrinsic,
    shuffle_lanes,
)

type Column = Any

ROW_BYTES = 8 * WIDTH


class _ColumnType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Column({element})")


_COLUMN = _ColumnType(types.float64)
_POINTER = types.CPointer(types.float64)
KERNEL_SIGNATURE = types.void(_COLUMN, _COLUMN, _COLUMN, _COLUMN, types.int64, _POINTER, _COLUMN)

extending.register_model(_ColumnType)(  # an address, and the bytes from one row to the next
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, ir.LiteralStructType([I64, I64]))
)


def _build_column(builder: Any, address: Any, step: Any) -> Any:
    blank = ir.Constant(ir.LiteralStructType([I64, I64]), ir.Undefined)
    return builder.insert_value(builder.insert_value(blank, address, 0), step, 1)


def _get_row_address(builder: Any, column: Any, row: Any) -> Any:
    return builder.add(builder.extract_value(column, 0), builder.mul(row, builder.extract_value(column, 1)))


def _make_column_constructor(element: Any) -> Callable[..., Any]:
    step = I64(WIDTH * element.bitwidth // 8)

    def construct_column(typing: Any, address: Any, row: Any) -> Any:
        def emit_code(builder: Any, start: Any, skipped: Any) -> Any:
            return _build_column(builder, builder.add(start, builder.mul(skipped, step)), step)

        return make_intrinsic(_ColumnType(element), (types.int64, types.int64), emit_code)

    return intrinsic(construct_column)


# Each returns the column that starts `row` rows after `address`. Shorts load as floats, and indices as integers.
floats_at, shorts_at, indices_at = (
    _make_column_constructor(types.float64),
    _make_column_constructor(types.uint16),
    _make_column_constructor(types.int32),
)


@intrinsic
def make_strided_column(typing: Any, address: Any, step: Any) -> Any:
    """A column of floats. With a step of 0 it repeats one row."""
    return make_intrinsic(_COLUMN, (types.int64, types.int64), _build_column)


@intrinsic
def skip_rows(typing: Any, column: Any, rows: Any) -> Any:
    """Return the column that starts `rows` rows after `column`."""
    return make_intrinsic(
        column,
        (column, types.int64),
        lambda b, c, n: _build_column(b, _get_row_address(b, c, n), b.extract_value(c, 1)),
    )


def _get_row_pointer(builder: Any, column: Any, row: Any, pointee: Any) -> Any:
    return builder.inttoptr(_get_row_address(builder, column, row), pointee.as_pointer())


def _get_read_type(column: Any) -> Any:
    return INTEGERS if column.element == types.int32 else FLOATS


@extending.type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _infer_read_type(context: Any) -> Any:
    def infer_type(column: Any, index: Any) -> Any:
        if isinstance(column, _ColumnType):
            return _get_read_type(column) if isinstance(index, types.Integer) else column.element
        return None

    return infer_type


@extending.type_callable(operator.setitem)  # type: ignore[untyped-decorator]
def _infer_write_type(context: Any) -> Any:
    return lambda column, index, value: types.none if isinstance(column, _ColumnType) else None


def _get_element_pointer(builder: Any, signature: Any, column: Any, index: Any) -> Any:
    element = signature.args[0].element
    if isinstance(signature.args[1], types.Integer):
        return _get_row_pointer(builder, column, index, get_vector_type(element))
    row, lane = cgutils.unpack_tuple(builder, index)
    return builder.gep(_get_row_pointer(builder, column, row, ELEMENTS[element]), [lane])


def _lower_read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    element = signature.args[0].element
    value = builder.load(_get_element_pointer(builder, signature, *values), align=element.bitwidth // 8)
    if element == types.float64 or not isinstance(signature.return_type, LanesType):
        return value
    return (builder.uitofp if element == types.uint16 else builder.sext)(
        value, get_vector_type(signature.return_type.element)
    )


def _lower_write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column, index, kind = signature.args
    value = (
        broadcast_scalar(context, builder, values[2], kind, FLOATS) if isinstance(index, types.Integer) else values[2]
    )
    if column.element == types.uint16:
        value = builder.trunc(builder.fptosi(value, get_vector_type(types.int32)), get_vector_type(types.uint16))
    builder.store(value, _get_element_pointer(builder, signature, *values[:2]), align=column.element.bitwidth // 8)
    return context.get_dummy_value()


for _index in (types.Integer, types.BaseTuple):
    extending.lower_builtin(operator.getitem, _ColumnType, _index)(_lower_read)
    extending.lower_builtin(operator.setitem, _ColumnType, _index, types.Any)(_lower_write)


def _get_cell_pointers(builder: Any, column: Any, indices: Any) -> list[Any]:
    start = _get_row_pointer(builder, column, I64(0), ir.DoubleType())
    return [builder.gep(start, [builder.extract_element(indices, I32(lane))]) for lane in range(WIDTH)]


@intrinsic
def gather_cells(typing: Any, column: Any, cells: Any) -> Any:
    """Load one cell for each lane. A cell's number is its row * WIDTH + its lane."""

    def emit_code(builder: Any, source: Any, indices: Any) -> Any:
        result = ir.Constant(get_vector_type(types.float64), ir.Undefined)
        for lane, cell in enumerate(_get_cell_pointers(builder, source, indices)):
            result = builder.insert_element(result, builder.load(cell), I32(lane))
        return result

    return make_intrinsic(FLOATS, (column, cells), emit_code)


@intrinsic
def scatter_cells(typing: Any, column: Any, cells: Any, values: Any) -> Any:
    def emit_code(builder: Any, target: Any, indices: Any, lanes: Any) -> None:
        for lane, cell in enumerate(_get_cell_pointers(builder, target, indices)):
            builder.store(builder.extract_element(lanes, I32(lane)), cell)

    return make_intrinsic(types.void, (column, cells, values), emit_code)


@intrinsic
def store_tuple(typing: Any, column: Any, slot: Any, state: Any) -> Any:
    """Stores a tuple of lanes in consecutive rows, as the column's tuple number `slot`."""

    def emit_code(builder: Any, target: Any, index: Any, value: Any) -> None:
        for position, lanes in enumerate(cgutils.unpack_tuple(builder, value, len(state))):
            row = builder.add(builder.mul(index, I64(len(state))), I64(position))
            builder.store(lanes, _get_row_pointer(builder, target, row, lanes.type), align=8)

    return make_intrinsic(types.void, (column, types.int64, state), emit_code)


@intrinsic
def load_tuple(typing: Any, column: Any, slot: Any, like: Any) -> Any:
    """Load the tuple that `store_tuple` stored at `slot`; `like` gives its type."""

    def emit_code(builder: Any, source: Any, index: Any, value: Any) -> Any:
        for position in range(len(like)):
            row = builder.add(builder.mul(index, I64(len(like))), I64(position))
            lanes = builder.load(_get_row_pointer(builder, source, row, get_vector_type(types.float64)), align=8)
            value = builder.insert_value(value, lanes, position)
        return value

    return make_intrinsic(like, (column, types.int64, like), emit_code)


@intrinsic
def call_kernel(
    typing: Any, address: Any, out: Any, x: Any, y: Any, z: Any, rows: Any, params: Any, scratch: Any
) -> Any:
    """Calls the kernel at an address. `params` is an address too."""

    def emit_code(builder: Any, target: Any, *values: Any) -> None:
        operands = [*values[:5], builder.inttoptr(values[5], ir.DoubleType().as_pointer()), values[6]]
        shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.inttoptr(target, shape.as_pointer()), operands)

    return make_intrinsic(types.void, (types.int64, out, x, y, z, types.int64, types.int64, scratch), emit_code)


@intrinsic
def load_transposed(typing: Any, column: Any, row: Any) -> Any:
    """Load eight rows from `row`, transposed: a tuple with each lane's eight values."""

    def emit_code(builder: Any, source: Any, first: Any) -> Any:
        pointers = (
            _get_row_pointer(builder, source, builder.add(first, I64(n)), get_vector_type(types.float64))
            for n in range(WIDTH)
        )
        rows = [builder.load(pointer, align=8) for pointer in pointers]
        for step in (1, 2, 4):
            low = [lane + (WIDTH - step) * bool(lane & step) for lane in range(WIDTH)]
            orders = low, [lane + step for lane in low]
            rows = [
                shuffle_lanes(builder, rows[n & ~step], rows[n | step], orders[bool(n & step)]) for n in range(WIDTH)
            ]
        return cgutils.pack_array(builder, rows)

    return make_intrinsic(types.UniTuple(FLOATS, WIDTH), (column, types.int64), emit_code)


@intrinsic
def prefetch_row(typing: Any, column: Any, row: Any) -> Any:
    """Prefetch `row` of `column` into the cache. Any address is safe."""

    def emit_code(builder: Any, source: Any, index: Any) -> None:
        operands = [_get_row_pointer(builder, source, index, ir.IntType(8)), I32(0), I32(2), I32(1)]
        shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0"), operands)

    return make_intrinsic(types.void, (column, types.int64), emit_code)


def build_sorting_network(pairs: Sequence[tuple[int, int]]) -> Callable[..., Any]:
    """Return `sort_rows(keys, low, high, step, end)`, which orders `pairs` among eight integer rows in registers.

    The rows are four from `low` and four from `high`, `step` apart. Rows from `end` on read row `end`, which must hold
    the largest key, and write the row after it.
    """

    def sort_pairs(builder: Any, keys: Any, sources: list[Any], targets: list[Any]) -> None:
        values = [
            builder.load(_get_row_pointer(builder, keys, row, get_vector_type(types.int64)), align=8) for row in sources
        ]
        for first, second in pairs:
            a, b = values[first], values[second]
            values[first] = builder.select(builder.icmp_signed("<", a, b), a, b)
            values[second] = builder.select(builder.icmp_signed(">", a, b), a, b)
        for row, value in zip(targets, values, strict=True):
            builder.store(value, _get_row_pointer(builder, keys, row, value.type), align=8)

    def emit_code(builder: Any, keys: Any, low: Any, high: Any, step: Any, end: Any) -> None:
        rows = [builder.add(first, builder.mul(step, I64(n))) for first in (low, high) for n in range(4)]

        def clip_rows(beyond: Any) -> list[Any]:
            return [builder.select(builder.icmp_signed("<", row, end), row, beyond) for row in rows]

        with builder.if_else(builder.icmp_signed("<", rows[-1], end), likely=True) as (inside, at_the_end):
            with inside:
                sort_pairs(builder, keys, rows, rows)
            with at_the_end:
                sort_pairs(builder, keys, clip_rows(end), clip_rows(builder.add(end, I64(1))))

    def sort_rows(typing: Any, keys: Any, low: Any, high: Any, step: Any, end: Any) -> Any:
        return make_intrinsic(types.void, (keys, *[types.int64] * 4), emit_code)

    return intrinsic(sort_rows)
