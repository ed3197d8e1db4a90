"""Compositions of operators. All parsers use them, so that one computation has one graph in every dialect."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from numbers import Integral, Real

from alphalode_factors.ir.context import consume_steps, parse_bar_count, walk_metered
from alphalode_factors.ir.graph import Node, Param, create_constant, create_node
from alphalode_factors.ir.limits import create_limit_error, create_unsupported_error
from alphalode_factors.ir.operators import OPERATORS

NAN, ZERO, ONE = create_constant(math.nan), create_constant(0), create_constant(1)
PREDICATES = frozenset(name for name, operator in OPERATORS.items() if operator.predicate)
MAX_PEER_COUNT = 100
_MIN_PEER_WINDOW = 10


def apply_op(name: str, *inputs: Node | float) -> Node:
    """Apply the parameterless operator `name` to `inputs`. `gt` and `ge` become `lt` and `le` with swapped operands."""
    nodes = [operand if isinstance(operand, Node) else create_constant(operand) for operand in inputs]
    if name in ("gt", "ge"):
        return create_node("l" + name[1], nodes[1], nodes[0])
    return create_node(name, *nodes)


def fold_nodes(name: str, inputs: Iterable[Node]) -> Node:
    return reduce(lambda left, right: create_node(name, left, right), inputs)


def get_constant_value(x: Node) -> float | None:
    """Return the value of `x` if it is a constant, else None."""
    value = x.params[0] if x.op == "const" else None
    return value if isinstance(value, float) else None


def to_int(param: Param) -> int:
    assert isinstance(param, int)
    return param


def is_flag(x: Node) -> bool:
    """Return True if `x` is always 0 or 1."""
    pending, visited = [x], set()
    while pending:
        node = pending.pop()
        if node.op == "where" and node not in visited:
            visited.add(node)
            consume_steps(1)
            pending.extend(node.inputs[1:])
        elif not (node in visited or node.op in PREDICATES or node is ZERO or node is ONE):
            return False
    return True


def to_predicate(x: Node) -> Node:
    return x if x.op in PREDICATES else create_node("ne", x, ZERO)


def build_is_present(x: Node) -> Node:
    return apply_op("not", apply_op("isnan", x))


def build_is_finite(x: Node) -> Node:
    return apply_op("lt", apply_op("abs", x), math.inf)


def fill_missing(x: Node, value: Node | float) -> Node:
    return apply_op("where", apply_op("isnan", x), value, x)


def mask_unless(condition: Node, x: Node) -> Node:
    return apply_op("where", condition, x, NAN)


def shift(x: Node, periods: int) -> Node:
    if periods < 0:
        raise ValueError("a shift cannot look ahead")
    return create_node("shift", x, params=(periods,)) if periods else x


def build_difference(x: Node, periods: int) -> Node:
    return apply_op("sub", x, shift(x, periods))


def build_pct_change(x: Node, periods: int) -> Node:
    return apply_op("sub", apply_op("div", x, shift(x, periods)), 1)


def build_rolling(name: str, x: Node, window: int, min_periods: int, *params: Param) -> Node:
    return create_node(name, x, params=(window, min_periods, *params))


def build_count(x: Node, window: int, min_periods: int = 1) -> Node:
    return build_rolling("sum", build_is_present(x), window, min_periods)


def build_cumulative(name: str, x: Node, restart: Node = ZERO) -> Node:
    return create_node(name, x, restart)


BAR_NUMBER = build_cumulative("cumsum", ONE)  # 1 on a ticker's first bar


def count_window_bars(window: int) -> Node:
    """Return the number of bars in `window`, which is smaller at the start of a history."""
    return apply_op("minimum", BAR_NUMBER, window) if window else BAR_NUMBER


def build_first_value(x: Node) -> Node:
    return create_node("ffill", mask_unless(apply_op("eq", BAR_NUMBER, 1), x), params=(0,))


def build_extreme_position(name: str, x: Node, window: int, min_periods: int) -> Node:
    """Return the 1-based position of the oldest extreme of `x` in its window."""
    size = create_constant(window) if window and min_periods == window else count_window_bars(window)
    return apply_op("sub", size, build_rolling(name, x, window, min_periods, "oldest"))


def dot(x: Node, weights: Iterable[float]) -> Node:
    row = tuple(float(weight) + 0.0 for weight in weights)
    return build_rolling("dot", x, len(row), len(row), row)


def build_linear_decay(x: Node, window: int) -> Node:
    return dot(x, (2 * k / (window * (window + 1)) for k in range(1, window + 1)))


def ewm_mean(x: Node, alpha: float, adjust: bool, ignore_na: bool, min_periods: int) -> Node:
    return create_node("ewm_mean", x, params=(float(alpha), int(adjust), int(ignore_na), max(min_periods, 1)))


def cs_demean(x: Node) -> Node:
    return apply_op("sub", x, apply_op("cs_mean", x))


def cs_zscore(x: Node) -> Node:
    return apply_op("div", cs_demean(x), apply_op("cs_std", x))


def cs_scale(x: Node) -> Node:
    return apply_op("div", x, apply_op("cs_sum", apply_op("abs", x)))


def cs_group_demean(x: Node, group: Node) -> Node:
    return apply_op("sub", x, apply_op("cs_group_mean", x, group))


def cs_group_zscore(x: Node, group: Node) -> Node:
    return apply_op("div", cs_group_demean(x, group), apply_op("cs_group_std", x, group))


def _parse_probability(value: object, label: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise create_unsupported_error(f"{label} must be a constant between 0 and 1; write one, such as 0.95")
    return float(value) + 0.0


def cs_quantile(x: Node, q: object) -> Node:
    return create_node("cs_quantile", x, params=(_parse_probability(q, "the quantile q"),))


def cs_winsorize(x: Node, lower: object = 0.01, upper: object = None) -> Node:
    """Clip `x` at the day's quantiles `lower` and `upper`, by default 1 - `lower`."""
    low = _parse_probability(lower, "the quantile lower")
    high = 1 - low if upper is None else _parse_probability(upper, "the quantile upper")
    if low >= high or not low <= 0.5 <= high:  # SciPy's limits=(0.01, 0.02) would make the result nearly constant.
        raise create_unsupported_error(
            f"lower={low:g} and upper={high:g} must be quantiles on either side of 0.5; write, for example, 0.01, 0.99"
        )
    return apply_op("minimum", apply_op("maximum", x, cs_quantile(x, low)), cs_quantile(x, high))


def cs_neutralize(x: Node, regressors: Sequence[Node], groups: Sequence[Node]) -> Node:
    """Return the residual of one daily regression of `x` on an intercept, `regressors` and the dummies of `groups`."""
    match regressors, groups:
        case [], []:
            raise create_unsupported_error("neutralizing needs a regressor; pass a series or a group column")
        case [regressor], []:
            return apply_op("cs_residual", x, regressor)
        case [], [group]:
            return cs_group_demean(x, group)
    return create_node("cs_regression_residual", x, *regressors, *groups, params=(len(groups),))


def cs_peer_mean(x: Node, returns: Node, peers: object, window: object) -> Node:
    if isinstance(peers, bool) or not isinstance(peers, Integral) or int(peers) < 1:
        raise create_unsupported_error("peers must be a constant positive integer; write one, such as 10")
    if int(peers) > MAX_PEER_COUNT:
        raise create_limit_error(f"peers is {peers} and the limit is {MAX_PEER_COUNT}; lower it")
    params = (int(peers), parse_bar_count(window, "the window", _MIN_PEER_WINDOW))
    return create_node("cs_peer_mean", x, returns, params=params)


def compare_group(relation: str, group: Node, name: object) -> Node:
    """Compare the group column `group` with `name`. The graph holds the name, because group numbers vary by panel."""
    if relation not in ("eq", "ne") or type(name) is not str:
        raise create_unsupported_error(
            'a group is not a number; compare it by == or != with a name in quotes, such as "48"'
        )
    test = create_node("in_group", group, params=(name,))
    return test if relation == "eq" else apply_op("not", test)


def build_is_in_groups(group: Node, names: Iterable[object]) -> Node:
    tests = {compare_group("eq", group, name) for name in names}
    if not tests:
        raise create_unsupported_error("the list of group names is empty; give at least one")
    consume_steps(len(tests))
    return fold_nodes("or", sorted(tests, key=lambda test: str(test.params[0])))


# Functions that are compositions of operators.
CROSS_SECTIONAL: Mapping[str, Callable[[Node], Node]] = {
    "cs_demean": cs_demean,
    "cs_zscore": cs_zscore,
    "cs_scale": cs_scale,
}


def substitute_nodes(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Return `root` with each key of `replacements` replaced by its value."""
    substituted = dict(replacements)
    for node in walk_metered([root]):
        if node not in substituted:
            inputs = tuple(substituted[source] for source in node.inputs)
            substituted[node] = node if inputs == node.inputs else create_node(node.op, *inputs, params=node.params)
    return substituted[root]
