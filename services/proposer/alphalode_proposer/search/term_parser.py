"""Parses a parent's graph into a grammar term. A subgraph that matches no rule becomes an inherited rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from alphalode_factors.analysis.guards import strip_guards
from alphalode_factors.analysis.scaling import DIMENSIONLESS, infer_units
from alphalode_factors.analysis.size import compute_lookback, get_used_fields
from alphalode_factors.ir.composites import NAN, substitute_nodes
from alphalode_factors.ir.graph import Node, create_constant, create_field, create_node, walk_graph
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_proposer.search.grammar import (
    INHERITED_GROUP,
    RULES_BY_GROUP,
    SCORE_KINDS,
    SERIES_KINDS,
    UNITLESS_KINDS,
    GrammarRule,
    RuleGroup,
    Term,
    create_extra_field_term,
    escape_braces,
)
from alphalode_proposer.search.patterns import OPERAND_NAMES, PLACEHOLDERS, get_window_length, match_pattern

# A node's cheapest parse for each result kind, as (cost, term).
type _Parses = dict[str, tuple[int, Term]]

_MINUS_ONE = create_constant(-1)
_MAX_PARSED_SIZE = 16  # A parse with more subterms is too large to be informative.
# Nodes in the expanded tree. A larger subgraph is inherited only as part of the root, which bounds the work.
_MAX_INHERITED_SIZE = 150
_UNMATCHED_NODE_COST = 10  # A matched rule costs 1.
_RULES_BY_ROOT_OPERATOR: dict[str, list[GrammarRule]] = defaultdict(list)
for _rule in (rule for rules in RULES_BY_GROUP.values() for rule in rules):
    _RULES_BY_ROOT_OPERATOR[strip_guards(_rule.pattern).op].append(_rule)


def parse_graph(root: Node, field_rules: Sequence[GrammarRule] = ()) -> Term | None:
    """Parse `root` as a score or a daily series, by the grammar's rules and `field_rules`.

    If it is neither or depends on the price scale, parse its largest subgraph.
    """
    units = infer_units(root)
    parses: dict[Node, _Parses] = {}
    tree_sizes: dict[Node, int] = {}
    sparse_nodes: set[Node] = set()
    for node in walk_graph([root]):
        tree_sizes[node] = 1 + sum(tree_sizes[source] for source in node.inputs)
        if _is_sparse(node, sparse_nodes):
            sparse_nodes.add(node)
            continue
        parses[node] = parses.get(strip_guards(node), {}) or _match_rules(node, parses, field_rules)
        if not parses[node] and units[node] is not None and (node is root or tree_sizes[node] <= _MAX_INHERITED_SIZE):
            parses[node] = _create_inherited_parse(node, parses, is_dimensionless=units[node] == DIMENSIONLESS)
    for subgraph in sorted(parses, key=lambda node: -tree_sizes[node]):
        if best := _select_cheapest_parse(parses[subgraph], SCORE_KINDS | SERIES_KINDS | {"flag"}):
            return best[1]
    return None


def _is_sparse(graph: Node, sparse_nodes: set[Node]) -> bool:
    """Return whether a condition masks `graph` on some days, which leaves the grammar's windows too few values."""
    if graph.op == "where" and NAN in graph.inputs and strip_guards(graph) is graph:
        return True
    propagates = OPERATORS[graph.op].axis is Axis.BAR or graph.op == "shift"
    return propagates and not sparse_nodes.isdisjoint(graph.inputs)


def strip_sign(graph: Node) -> tuple[Node, int]:
    """Return `graph` without outer negations, and -1 if they flipped its sign, else 1.

    The sign is estimated from data.
    """
    graph, sign = strip_guards(graph), 1
    while graph.op == "neg" or (graph.op == "mul" and _MINUS_ONE in graph.inputs):
        graph, sign = strip_guards(graph.inputs[-1 if graph.inputs[0] is _MINUS_ONE else 0]), -sign
    if graph.op in ("mul", "div") and graph.inputs[0].op == "neg":
        return create_node(graph.op, graph.inputs[0].inputs[0], graph.inputs[1]), -sign
    return graph, sign


def _select_cheapest_parse(parses: _Parses, kinds: frozenset[str]) -> tuple[int, Term] | None:
    return min((parse for kind, parse in parses.items() if kind in kinds), key=lambda parse: parse[0], default=None)


def _match_rules(graph: Node, parses: Mapping[Node, _Parses], field_rules: Sequence[GrammarRule]) -> _Parses:
    matches: _Parses = {}
    for rule in (*_RULES_BY_ROOT_OPERATOR.get(graph.op, ()), *field_rules):
        bindings = match_pattern(rule.pattern, graph, {})
        if bindings is None:
            continue
        sources = (bindings[placeholder] for placeholder in PLACEHOLDERS[: len(rule.group.takes)])
        operands = [
            operand
            for source, kinds in zip(sources, rule.group.takes, strict=True)
            if isinstance(source, Node) and (operand := _select_cheapest_parse(parses.get(source, {}), kinds))
        ]
        windows = tuple(length for name in rule.window_names if isinstance(length := bindings[name], int))
        cost, term = (
            1 + sum(cost for cost, _ in operands),
            Term(rule, tuple(operand for _, operand in operands), windows),
        )
        kind = rule.group.gives
        if (
            len(operands) == len(rule.group.takes)
            and term.size <= _MAX_PARSED_SIZE
            and cost < matches.get(kind, (cost + 1,))[0]
        ):
            matches[kind] = cost, term
    return matches


def _create_inherited_parse(graph: Node, parses: Mapping[Node, _Parses], *, is_dimensionless: bool) -> _Parses:
    """Return `graph` as a new rule with variable windows, whose operands are its outermost recognized terms."""
    if graph.op == "field":
        return {"other": (1, create_extra_field_term(str(graph.params[0])))}
    if not get_used_fields(graph):
        return {}
    operands = _find_outermost_terms(graph, parses)
    pattern, windows_by_name = _parameterize_windows(
        substitute_nodes(graph, dict(zip(operands, PLACEHOLDERS, strict=False)))
    )
    operand_fields = [f"{{{name}}}" for name in OPERAND_NAMES[: len(operands)]]
    fields = [
        escape_braces(name) for name in sorted(get_used_fields(pattern)) if create_field(name) not in PLACEHOLDERS
    ]
    topic = f"formula {pattern.digest[:6]} on {', '.join(fields + operand_fields)}"
    kind = "other" if not is_dimensionless else "move" if compute_lookback(graph) in (0, 1) else "score"
    group = RuleGroup(
        INHERITED_GROUP, topic, kind, tuple(_get_substitute_kinds(operand.group.gives) for operand in operands.values())
    )
    rule = GrammarRule("formula", group, pattern, phrase="")
    term = Term(rule, tuple(operands.values()), tuple(windows_by_name[name] for name in rule.window_names))
    return {kind: (_UNMATCHED_NODE_COST * len(walk_graph([pattern])), term)}


def _parameterize_windows(graph: Node) -> tuple[Node, dict[str, int]]:
    """Return `graph` with a name for each window length, and the lengths by name."""
    names: dict[int, str] = {}
    replacements: dict[Node, Node] = {}
    for current in walk_graph([graph]):
        length, params = get_window_length(current), current.params
        if isinstance(length, int) and length > 2 and "weights" not in OPERATORS[current.op].params:
            params = (names.setdefault(length, f"w{len(names)}"), *params[1:])
        replacements[current] = create_node(
            current.op, *(replacements[source] for source in current.inputs), params=params
        )
    return replacements[graph], {name: length for length, name in names.items()}


def _get_substitute_kinds(kind: str) -> frozenset[str]:
    """Return the kinds that can replace an operand of `kind`, whose root or log the formula may take, or divide by."""
    return frozenset({kind, "size"} if kind == "part" else {kind})


def _find_outermost_terms(graph: Node, parses: Mapping[Node, _Parses]) -> dict[Node, Term]:
    operands: dict[Node, Term] = {}
    reached = set(graph.inputs)
    for node in reversed(walk_graph([graph])[:-1]):
        if node in reached:
            best = _select_cheapest_parse(parses.get(node, {}), SCORE_KINDS | UNITLESS_KINDS | {"flag"})
            if best and best[1].group.name != INHERITED_GROUP and len(operands) < len(PLACEHOLDERS):
                operands[node] = best[1]
            else:
                reached.update(node.inputs)
    return operands
