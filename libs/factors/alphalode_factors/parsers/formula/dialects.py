"""Formula dialects. Each is one table from its function names to builders of operators."""

from collections.abc import Callable, Mapping
from functools import partial

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import shift
from alphalode_factors.ir.context import parse_bar_count, parse_lag
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_factors.ir.report_fields import build_report_lag, build_ttm
from alphalode_factors.ir.traits import Operator
from alphalode_factors.parsers.formula.builders import (
    Builder,
    apply_operator,
    build_ema,
    build_is_in,
    build_linear_decay,
    build_max_drawdown,
    build_neutralize,
    build_peer_mean,
    build_rank,
    build_ref,
    create_composite_builder,
    create_constant_builder,
    create_elementwise_builder,
    create_extreme_builder,
    create_grouped_builder,
    create_kunquant_window_builder,
    create_position_builder,
    create_qlib_window_builder,
    parse_quantile,
    resolve_field,
    to_group,
    to_node,
)

type Dialect = Mapping[str, Builder]


def _create_declared_builder(operator: Operator, create_window_builder: Callable[[str], Builder]) -> Builder:
    if operator.axis is Axis.WINDOW:
        return create_window_builder(operator.name)
    if operator.axis is Axis.DAY and operator.arity == 1:
        return create_composite_builder(partial(composites.apply_op, operator.name))
    return (create_grouped_builder if operator.grouped else create_elementwise_builder)(operator.name)


def _collect_spellings(trait: str, create_window_builder: Callable[[str], Builder]) -> Dialect:
    """Return the table of the operators that declare a spelling in the `Operator` field `trait`."""
    return {
        spelling: _create_declared_builder(operator, create_window_builder)
        for operator in OPERATORS.values()
        if (spelling := getattr(operator, trait))
    }


_QLIB_FUNCTIONS: Dialect = {
    **_collect_spellings("qlib", create_qlib_window_builder),
    "Max": create_extreme_builder("max", "maximum"),
    "Min": create_extreme_builder("min", "minimum"),
    "Gt": create_elementwise_builder("gt"),
    "Ge": create_elementwise_builder("ge"),
    "Ref": build_ref,
    "Delta": lambda x, periods: apply_operator("sub", x, build_ref(x, periods)),
    "Med": create_qlib_window_builder("quantile", 0.5),
    "Quantile": lambda x, window, q: create_qlib_window_builder("quantile", parse_quantile(q))(x, window),
    "Count": lambda x, window: composites.build_count(to_node(x), parse_bar_count(window, "the window", 0)),
    "IdxMax": create_position_builder("argmax", full=False),
    "IdxMin": create_position_builder("argmin", full=False),
    "EMA": build_ema,
    "WMA": build_linear_decay,
}

_KUNQUANT_FUNCTIONS: Dialect = {
    **_collect_spellings("kunquant", create_kunquant_window_builder),
    **{f"{name.title()}Const": create_constant_builder(name) for name in ("add", "sub", "mul", "div")},
    "Scale": create_composite_builder(composites.cs_scale),
    "GreaterThan": create_elementwise_builder("gt"),
    "GreaterEqual": create_elementwise_builder("ge"),
    "GreaterThanConst": create_constant_builder("gt"),
    "LessThanConst": create_constant_builder("lt"),
    "ConstantOp": lambda value: composites.NAN if value == "nan" else to_node(value),
    "Input": lambda name: to_node(resolve_field(name)),
    "BackRef": lambda x, periods: shift(to_node(x), parse_lag(periods, "BackRef")),
    "FastWindowedSum": create_kunquant_window_builder("sum"),
    "WindowedQuantile": lambda x, window, q: create_kunquant_window_builder("quantile", parse_quantile(q))(x, window),
    "TsRank": create_kunquant_window_builder("rank", "average", 0),
    "TsArgMax": create_position_builder("argmax", full=True),
    "TsArgMin": create_position_builder("argmin", full=True),
    "DecayLinear": build_linear_decay,
    "ExpMovingAvg": lambda x, span: composites.ewm_mean(
        to_node(x), 2 / (parse_bar_count(span, "the span") + 1), False, True, 1
    ),
    "Clip": lambda x, bound: apply_operator("maximum", apply_operator("minimum", x, bound), -bound),
    "SetInfOrNanToValue": lambda x, value=0.0: apply_operator(
        "where", composites.build_is_finite(to_node(x)), x, value
    ),
    "WindowedMaxDrawdown": build_max_drawdown,
}

# Qlib's and KunQuant's names, and alphalode's cross-sectional ones. The arguments disambiguate Rank, Max and Min.
DEFAULT_DIALECT: Dialect = {
    **_KUNQUANT_FUNCTIONS,
    **_QLIB_FUNCTIONS,
    **_collect_spellings("formula", create_qlib_window_builder),
    **{f"CS{name[3:].title()}": create_composite_builder(build) for name, build in composites.CROSS_SECTIONAL.items()},
    "CSZScore": create_composite_builder(composites.cs_zscore),
    "CSNeutralize": build_neutralize,
    "CSGroupZScore": lambda x, by: composites.cs_group_zscore(to_node(x), to_group(by)),
    "CSQuantile": lambda x, q: composites.cs_quantile(to_node(x), q),
    "CSWinsorize": lambda x, *limits, **named: composites.cs_winsorize(to_node(x), *limits, **named),
    "CSPeerMean": build_peer_mean,
    "IsIn": build_is_in,
    "ReportLag": build_report_lag,
    "TTM": build_ttm,
    "Rank": build_rank,
}
