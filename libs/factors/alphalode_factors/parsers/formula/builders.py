"""Builders from the arguments of a formula's function call to a graph. A dialect maps its names to these."""

from collections.abc import Callable

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op, build_rolling, shift, to_predicate
from alphalode_factors.ir.context import COMPILE_CONTEXT, create_unknown_field_error, parse_bar_count, parse_lag
from alphalode_factors.ir.graph import Node, Param, create_constant, create_node
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.ir.operators import MIN_POSITIONAL_WINDOW, OPERATORS, QLIB
from alphalode_factors.ir.primitives import PRIMITIVES
from alphalode_factors.ir.report_fields import find_report_field

FormulaValue = Node | int | float | str
type Builder = Callable[..., Node]


class GroupName(str):
    """The name of a group column, as distinct from a string literal."""


def to_node(x: FormulaValue) -> Node:
    if isinstance(x, str):
        raise create_unsupported_error(
            f"{x[:40]!r} is a group or a text where a number is needed; write a field as $name"
        )
    return x if isinstance(x, Node) else create_constant(x)


def to_group(by: FormulaValue) -> Node:
    groups = COMPILE_CONTEXT.get().groups
    return groups[by] if isinstance(by, str) and by in groups else to_node(by)


def apply_comparison(relation: str, left: FormulaValue, right: FormulaValue) -> Node:
    for group, name in ((left, right), (right, left)):
        if isinstance(group, GroupName):
            return composites.compare_group(relation, to_group(group), name)
    return apply_operator(relation, left, right)


def parse_quantile(x: FormulaValue) -> float:
    if isinstance(x, Node | str) or not 0 <= x <= 1:
        raise create_unsupported_error("a quantile must be a constant between 0 and 1; write one, such as 0.8")
    return float(x)


def apply_operator(name: str, *terms: FormulaValue) -> Node:
    inputs = [to_node(operand) for operand in terms]
    if name in ("and", "or", "not"):
        inputs = [to_predicate(operand) for operand in inputs]
    elif name == "where":
        inputs[0] = to_predicate(inputs[0])
    elif name in ("add", "mul") and all(operand.op in composites.PREDICATES for operand in inputs):
        name = "or" if name == "add" else "and"  # numpy's boolean arithmetic
    return apply_op(name, *inputs)


def create_elementwise_builder(name: str) -> Builder:
    return lambda *terms: apply_operator(name, *terms)


_DEFAULTS: dict[str, tuple[Param, ...]] = {"var": (1,), "std": (1,), "cov": (1,)}


def create_qlib_window_builder(name: str, *params: Param) -> Builder:
    """Return the builder of the Qlib window operator `name`: min_periods is 1, and a window of 0 is expanding."""

    def build(*terms: FormulaValue) -> Node:
        *inputs, window = terms
        if len(inputs) != OPERATORS[name].arity:
            raise TypeError
        if name == "mean" and isinstance(window, float) and 0 < window < 1:
            return build_ema(inputs[0], window)
        extra = params or _DEFAULTS.get(name, ())
        return create_node(name, *map(to_node, inputs), params=(parse_bar_count(window, "the window", 0), 1, *extra))

    return build


def create_kunquant_window_builder(name: str, *params: Param) -> Builder:
    """Return the builder of the KunQuant window operator `name`: min_periods is the window, which is argument 2."""

    def build(x: FormulaValue, window: FormulaValue, *other: FormulaValue) -> Node:
        size = parse_bar_count(window, "the window")
        return create_node(name, *map(to_node, (x, *other)), params=(size, size, *(params or _DEFAULTS.get(name, ()))))

    return build


def build_ema(x: FormulaValue, span: FormulaValue) -> Node:
    alpha = span if isinstance(span, float) and 0 < span < 1 else 2 / (parse_bar_count(span, "the span") + 1)
    return composites.ewm_mean(to_node(x), alpha, True, False, 1)


def build_ref(x: FormulaValue, periods: FormulaValue) -> Node:
    if not (lag := parse_lag(periods, "Ref or Delta")):
        raise create_unsupported_error(
            "Ref(x, 0) in Qlib is the first value loaded, whatever the query; write x, or a lag above 0"
        )
    return shift(to_node(x), lag)


def create_position_builder(name: str, *, full: bool) -> Builder:
    def build(x: FormulaValue, window: FormulaValue) -> Node:
        size = parse_bar_count(window, "the window", int(full))
        return composites.build_extreme_position(name, to_node(x), size, size if full else 1)

    return build


def build_rank(x: FormulaValue, window: FormulaValue | None = None) -> Node:
    return (
        apply_op("cs_rank", to_node(x))
        if window is None
        else create_qlib_window_builder("rank", "average", 1)(x, window)
    )


def describe_extreme_spellings(spelling: str, constant: FormulaValue) -> str:
    """Name the unambiguous spellings of `spelling`(x, `constant`), where `spelling` is Max or Min."""
    function, comparative, noun = (
        ("Greater", "larger", "maximum") if spelling == "Max" else ("Less", "smaller", "minimum")
    )
    value = str(constant)[:20] if isinstance(constant, int | float) else "y"
    window = (
        f"{spelling}(x, N=0) for the running {noun}"
        if constant == 0
        else f"{spelling}(x, N=n) for the {noun} of n bars"
    )
    return f"write {function}(x, {value}) for the {comparative} of x and {value}, or {window}"


def create_extreme_builder(name: str, elementwise: str) -> Builder:
    """Max(x, 20) and Max(x, N=0) are Qlib's window; Max(x, y) is KunQuant's larger of two."""

    def build(x: FormulaValue, y: FormulaValue | None = None, N: FormulaValue | None = None) -> Node:
        if y is None and N is not None:
            return create_qlib_window_builder(name)(x, N)
        if y is None or N is not None:
            raise TypeError
        if isinstance(y, Node):
            return apply_operator(elementwise, x, y)
        if COMPILE_CONTEXT.get().strict and not (isinstance(y, int) and y >= MIN_POSITIONAL_WINDOW):
            spelling = QLIB[name]
            advice = describe_extreme_spellings(spelling, y)
            raise create_unsupported_error(f"the second argument of {spelling} could be a bound or a window; {advice}")
        return create_qlib_window_builder(name)(x, y)

    return build


def create_constant_builder(name: str) -> Builder:
    return lambda x, value, swap=False: apply_operator(name, value, x) if swap else apply_operator(name, x, value)


def build_neutralize(x: FormulaValue, by: FormulaValue, *others: FormulaValue) -> Node:
    exposures = [resolve_field(term) if isinstance(term, str) else term for term in (by, *others)]
    regressors = [to_node(exposure) for exposure in exposures if not isinstance(exposure, GroupName)]
    groups = [to_group(exposure) for exposure in exposures if isinstance(exposure, GroupName)]
    return composites.cs_neutralize(to_node(x), regressors, groups)


def build_is_in(group: FormulaValue, *names: FormulaValue) -> Node:
    if not isinstance(group, GroupName):
        raise TypeError
    return composites.build_is_in_groups(to_group(group), names)


def build_peer_mean(x: FormulaValue, peers: FormulaValue = 10, window: FormulaValue = 120) -> Node:
    return composites.cs_peer_mean(to_node(x), PRIMITIVES["ret_1"].graph, peers, window)


def create_composite_builder(build: Callable[[Node], Node]) -> Builder:
    return lambda x: build(to_node(x))


def build_linear_decay(x: FormulaValue, window: FormulaValue) -> Node:
    return composites.build_linear_decay(to_node(x), parse_bar_count(window, "the window"))


def build_max_drawdown(x: FormulaValue, window: FormulaValue) -> Node:
    """Build KunQuant's drawdown: the relative decline from the peak of `x` in `window` to the subsequent minimum."""
    source, size = to_node(x), parse_bar_count(window, "the window")
    COMPILE_CONTEXT.get().consume_steps(10 * size)
    peak, age = build_rolling("max", source, size, size), build_rolling("argmax", source, size, size, "oldest")
    values_since_peak = (apply_op("where", apply_op("le", lag, age), shift(source, lag), peak) for lag in range(size))
    return apply_op("div", apply_op("sub", peak, composites.fold_nodes("minimum", values_since_peak)), peak)


def resolve_field(name: str) -> FormulaValue:
    """Return the graph of field `name`, or `name` itself if it is a group."""
    context = COMPILE_CONTEXT.get()
    if name in context.groups:
        return GroupName(name)
    if name == "vwap" and name not in context.columns:  # the typical price approximates it
        return apply_op(
            "div",
            composites.fold_nodes("add", (context.columns[price_name] for price_name in ("high", "low", "close"))),
            3,
        )
    if name not in context.columns:
        if report_field := find_report_field(name):
            return report_field
        raise create_unknown_field_error(name, list(context.columns))
    return context.columns[name]


def create_grouped_builder(name: str) -> Builder:
    """Return the builder of operator `name`, whose second input is a group column or a series of group numbers."""
    return lambda x, by: apply_op(name, to_node(x), to_group(by))
