"""Eight numbers at once, as numba types.

A lane is a ticker in a tile, or a day in a block. Lanes never mix and no sum is reordered, so a result cannot depend on
its neighbours. LLVM maps the vectors to whatever registers the CPU has.

`Lanes` hold floats, integers or booleans, and take Python's operators, with a scalar on either side.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

type Lanes = Any

WIDTH = 8

I32, I64 = ir.IntType(32), ir.IntType(64)
ELEMENTS = {
    types.float64: ir.DoubleType(),
    types.int64: I64,
    types.int32: I32,
    types.uint16: ir.IntType(16),
    types.boolean: ir.IntType(1),
}


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


FLOATS, INTEGERS, BOOLEANS = (LanesType(element) for element in (types.float64, types.int64, types.boolean))


def get_vector_type(element: Any) -> Any:
    return ir.VectorType(ELEMENTS[element], WIDTH)


extending.register_model(LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, get_vector_type(kind.element))
)


def shuffle_lanes(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, WIDTH), order))


def broadcast_scalar(context: Any, builder: Any, value: Any, kind: Any, target_type: Any) -> Any:
    if isinstance(kind, LanesType):
        return value
    scalar = context.cast(builder, value, kind, target_type.element)
    first = builder.insert_element(ir.Constant(get_vector_type(target_type.element), ir.Undefined), scalar, I32(0))
    return shuffle_lanes(builder, first, first, [0] * WIDTH)


def _find_lanes_type(*kinds: Any) -> Any:
    """Return the one lanes type among `kinds` if the others are scalars, else None."""
    lanes = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return lanes.pop() if len(lanes) == 1 and lanes <= {FLOATS, INTEGERS, BOOLEANS} else None


def _register_operator(function: Any, arity: int, emit_code: Callable[..., Any], result: Any = None) -> None:
    """Register `function` on lanes with numba.

    `emit_code` takes the builder, whether the lanes are floats, and the operands.
    """

    def infer_result_type(*kinds: Any) -> Any:
        return _find_lanes_type(*kinds) and (result or _find_lanes_type(*kinds))

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _find_lanes_type(*signature.args)
        operands = [
            broadcast_scalar(context, builder, *operand, kind) for operand in zip(values, signature.args, strict=True)
        ]
        return emit_code(builder, kind == FLOATS, *operands)

    typer = {1: lambda a: infer_result_type(a), 2: lambda a, b: infer_result_type(a, b)}[arity]
    extending.type_callable(function)(lambda context: typer)
    mixed = [(LanesType, types.Number), (types.Number, LanesType)] if arity == 2 else []
    for kinds in [(LanesType,) * arity, *mixed]:
        extending.lower_builtin(function, *kinds)(lower_call)


def _make_instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, floats, *operands: getattr(builder, on_floats if floats else on_integers)(*operands)


def _make_comparison(sign: str) -> Callable[..., Any]:
    on_floats = "fcmp_unordered" if sign == "!=" else "fcmp_ordered"
    return lambda builder, floats, a, b: getattr(builder, on_floats if floats else "icmp_signed")(sign, a, b)


def _make_selection(sign: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: builder.select(_make_comparison(sign)(builder, floats, a, b), a, b)


def _call_llvm_intrinsic(builder: Any, name: str, *operands: Any) -> Any:
    shape = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f64"), operands)


for _name, _on_floats, _on_integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
]:
    for _spelling in (f"__{_name}__", f"__i{_name}__"):
        _register_operator(getattr(operator, _spelling), 2, _make_instruction(_on_floats, _on_integers))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _register_operator(getattr(operator, _name), 2, _make_comparison(_sign), BOOLEANS)
_register_operator(operator.neg, 1, _make_instruction("fneg", "neg"))
_register_operator(operator.invert, 1, _make_instruction("", "not_"))
_register_operator(abs, 1, lambda builder, floats, a: _call_llvm_intrinsic(builder, "fabs", a))

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def make_intrinsic(result: Any, kinds: tuple[Any, ...], emit_code: Callable[..., Any], widen: Any = None) -> Any:
    """Return an intrinsic's signature and lowering.

    With `widen`, scalar operands are broadcast to lanes of that type.
    """

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if widen is not None:
            values = [
                broadcast_scalar(context, builder, *operand, widen) for operand in zip(values, kinds, strict=True)
            ]
        return emit_code(builder, *values)

    return result(*kinds), lower_call


@intrinsic
def broadcast(typing: Any, scalar: Any) -> Any:
    kind = FLOATS if isinstance(scalar, types.Float) else INTEGERS
    return make_intrinsic(kind, (scalar,), lambda builder, value: value, kind)


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    kind = _find_lanes_type(yes, no) or (FLOATS if isinstance(yes, types.Float) else INTEGERS)
    return make_intrinsic(kind, (condition, yes, no), lambda builder, *values: builder.select(*values), kind)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """Return the smaller of `a` and `b`, or `b` where either is NaN."""
    kind = _find_lanes_type(a, b)
    return make_intrinsic(
        kind, (a, b), lambda builder, *values: _make_selection("<")(builder, kind == FLOATS, *values), kind
    )


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """Return the larger of `a` and `b`, or `b` where either is NaN."""
    kind = _find_lanes_type(a, b)
    return make_intrinsic(
        kind, (a, b), lambda builder, *values: _make_selection(">")(builder, kind == FLOATS, *values), kind
    )


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return make_intrinsic(
        FLOATS, (a, b, c), lambda builder, *values: _call_llvm_intrinsic(builder, "fma", *values), FLOATS
    )


def _make_unary_intrinsic(name: str) -> Callable[..., Any]:
    def apply_unary(typing: Any, a: Any) -> Any:
        return make_intrinsic(FLOATS, (a,), lambda builder, value: _call_llvm_intrinsic(builder, name, value))

    return intrinsic(apply_unary)


sqrt, floor, rint = _make_unary_intrinsic("sqrt"), _make_unary_intrinsic("floor"), _make_unary_intrinsic("rint")


@intrinsic
def bitcast(typing: Any, a: Any) -> Any:
    """Reinterpret the bits of floats as integers, or of integers as floats."""
    kind = INTEGERS if a == FLOATS else FLOATS
    return make_intrinsic(kind, (a,), lambda builder, value: builder.bitcast(value, get_vector_type(kind.element)))


@intrinsic
def is_any_true(typing: Any, booleans: Any) -> Any:
    packed = ir.IntType(WIDTH)
    return make_intrinsic(
        types.boolean, (booleans,), lambda b, value: b.icmp_unsigned("!=", b.bitcast(value, packed), packed(0))
    )


@intrinsic
def reduce_max(typing: Any, lanes: Any) -> Any:
    def emit_code(builder: Any, value: Any) -> Any:
        for step in (4, 2, 1):
            swapped = shuffle_lanes(builder, value, value, [lane ^ step for lane in range(WIDTH)])
            value = _make_selection(">")(builder, True, value, swapped)
        return builder.extract_element(value, I32(0))

    return make_intrinsic(types.float64, (lanes,), emit_code)


@intrinsic
def shift_lanes(typing: Any, earlier: Any, current: Any) -> Any:
    """The last lane of `earlier`, then all but the last of `current`."""
    order = list(range(WIDTH - 1, 2 * WIDTH - 1))
    return make_intrinsic(current, (earlier, current), lambda builder, a, b: shuffle_lanes(builder, a, b, order))


@intrinsic
def get_lane_numbers(typing: Any) -> Any:
    return make_intrinsic(INTEGERS, (), lambda builder: ir.Constant(get_vector_type(types.int64), list(range(WIDTH))))


@intrinsic
def get_opaque_one(typing: Any) -> Any:
    """Return ones that the compiler cannot fold, so fma(a, one, b) adds on the multiply unit, in parallel with the
    adder.
    """

    def emit_code(builder: Any) -> Any:
        bits = builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [I64(0x3FF << 52)], side_effect=False)
        bits.attributes.add("readnone")
        bits.attributes.add("nounwind")
        first = builder.insert_element(ir.Constant(get_vector_type(types.int64), ir.Undefined), bits, I32(0))
        return builder.bitcast(shuffle_lanes(builder, first, first, [0] * WIDTH), get_vector_type(types.float64))

    return make_intrinsic(FLOATS, (), emit_code)
