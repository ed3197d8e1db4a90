"""The grammar rules over a campaign's fields, instantiated from fields.toml by each field's unit and frequency."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from alphalode_factors.analysis.field_units import UnitClass, classify_field
from alphalode_factors.ir.composites import apply_op, substitute_nodes
from alphalode_factors.ir.fields import Field, FieldKind, FieldSchema
from alphalode_factors.ir.graph import Node, create_field
from alphalode_factors.ir.report_fields import ReportField
from alphalode_factors.language import BASE_FIELDS, PRIMITIVES
from alphalode_proposer.search.grammar import SCORE_KINDS, GrammarRule, RuleGroup, escape_braces, load_grammar_file
from alphalode_proposer.search.patterns import OPERAND_NAMES, PLACEHOLDERS, parse_pattern

_TEMPLATES = load_grammar_file("fields")
_MARKET_CAP_NAMES = ("market_cap", "float_market_cap")
_DENOMINATOR_NAME = re.compile(r"assets|equity|revenue|sales")
_MAX_DENOMINATORS = 3
_POSITIVE_NAME = re.compile(r"turnover|volatility|volume_share")


@dataclass(frozen=True, eq=False)
class FieldGrammar:
    signals: tuple[GrammarRule, ...] = ()  # scores without operands, such as an earnings yield
    series: tuple[GrammarRule, ...] = ()  # unitless daily series, which the statistics of scores.toml aggregate
    adjustments: tuple[GrammarRule, ...] = ()  # cross-sectional transforms of a score
    unknown_fields: tuple[str, ...] = ()  # daily fields that are used only where their unit cancels

    @property
    def rules(self) -> tuple[GrammarRule, ...]:
        return (*self.signals, *self.series, *self.adjustments)


EMPTY_FIELD_GRAMMAR = FieldGrammar()


class _Quantity(NamedTuple):
    graph: Node
    name: str
    phrase: str


def _create_quantity(field: Field, report_lag: int = 0) -> _Quantity:
    """Return `field`, or for a flow its trailing twelve months, which are comparable between fiscal quarters."""
    name = ReportField(field.name, bool(field.accumulation), report_lag).name
    phrase = "the previous report's " * report_lag + "trailing twelve-month " * bool(field.accumulation) + field.name
    return _Quantity(create_field(name), name, escape_braces(phrase))


def _instantiate_rule(table: str, name: str, *quantities: _Quantity, gives: str = "score") -> GrammarRule:
    formula, topic, phrase, weight = _TEMPLATES[table][name]
    graphs = {placeholder: quantity.graph for placeholder, quantity in zip(PLACEHOLDERS[1:], quantities, strict=False)}
    phrases = {operand: quantity.phrase for operand, quantity in zip(OPERAND_NAMES[1:], quantities, strict=False)}
    group = RuleGroup(f"field_{table}", topic.format(**phrases), gives, (SCORE_KINDS,) * (table == "adjustments"))
    rule_name = "_".join([name, *(quantity.name for quantity in quantities)])
    return GrammarRule(
        rule_name, group, substitute_nodes(parse_pattern(formula), graphs), phrase.format(**phrases), weight
    )


def _iter_change_signals(field: Field, *, is_relative: bool) -> Iterator[GrammarRule]:
    name, quantity = "growth" if is_relative else "change", _create_quantity(field)
    yield _instantiate_rule("signals", name if field.is_daily else f"annual_{name}", quantity)
    if field.is_statement:
        yield _instantiate_rule("signals", f"report_{name}", quantity, _create_quantity(field, 1))


def _iter_signals(
    field: Field, market_cap: _Quantity | None, raw_price: _Quantity | None, denominators: Sequence[_Quantity]
) -> Iterator[GrammarRule]:
    quantity, unit_class = _create_quantity(field), classify_field(field)
    if quantity == market_cap:  # Its growth would be price momentum.
        yield _instantiate_rule("signals", "log_level", quantity)
        return
    if unit_class is UnitClass.ADJUSTED_PRICE:
        return
    yield from _iter_change_signals(field, is_relative=unit_class is not UnitClass.RATIO)
    if valuation := {UnitClass.CURRENCY: market_cap, UnitClass.PER_SHARE: raw_price}.get(unit_class):
        yield _instantiate_rule("signals", "yield", quantity, valuation)
        yield _instantiate_rule("signals", "scaled_change", quantity, valuation)
    if unit_class is UnitClass.CURRENCY:
        yield from (
            _instantiate_rule("signals", "ratio", quantity, other) for other in denominators if other != quantity
        )
    elif unit_class is UnitClass.RATIO:
        yield _instantiate_rule("signals", "level", quantity)
    elif unit_class is UnitClass.UNKNOWN and field.is_daily:
        yield _instantiate_rule("signals", "own_zscore", quantity)


def _iter_series(field: Field) -> Iterator[GrammarRule]:
    if classify_field(field) is UnitClass.ADJUSTED_PRICE:
        yield _instantiate_rule("series", "close_over", _create_quantity(field), gives="move")
    elif classify_field(field) is UnitClass.RATIO and field.is_daily:
        kind = "size" if _POSITIVE_NAME.search(field.name) else "move"
        yield _instantiate_rule("series", "daily", _create_quantity(field), gives=kind)


def _iter_adjustments(groups: Sequence[_Quantity], market_cap: _Quantity | None) -> Iterator[GrammarRule]:
    for group in groups:
        yield from (_instantiate_rule("adjustments", f"group_{name}", group) for name in ("rank", "zscore", "mean"))
    if market_cap:
        yield _instantiate_rule("adjustments", "size_neutral", market_cap)
        yield from (_instantiate_rule("adjustments", "size_group_neutral", market_cap, group) for group in groups)
    yield _instantiate_rule("adjustments", "peer_mean")


def _derive_raw_price(market_cap: _Quantity | None, shares: _Quantity | None) -> _Quantity | None:
    """Return the price that a per-share figure compares with. The adjusted close would encode later splits."""
    if not (market_cap and shares):
        return None
    return _Quantity(apply_op("div", market_cap.graph, shares.graph), "raw_price", "the unadjusted price")


@lru_cache(maxsize=16)
def build_field_grammar(schema: FieldSchema) -> FieldGrammar:
    fields = [
        field
        for field in sorted(schema.fields, key=lambda field: field.name)
        if field.name not in (*BASE_FIELDS, *PRIMITIVES) and classify_field(field) is not UnitClass.STATUS
    ]
    numeric = [field for field in fields if field.kind is FieldKind.NUMERIC]
    quantities = {field.name: _create_quantity(field) for field in numeric}
    market_cap = next((quantities[name] for name in _MARKET_CAP_NAMES if name in quantities), None)
    raw_price = _derive_raw_price(quantities.get("market_cap"), quantities.get("total_shares"))
    denominators = [
        quantities[field.name]
        for field in numeric
        if classify_field(field) is UnitClass.CURRENCY and _DENOMINATOR_NAME.search(field.name)
    ][:_MAX_DENOMINATORS]
    groups = [_create_quantity(field) for field in fields if field.kind is FieldKind.GROUP]
    return FieldGrammar(
        tuple(rule for field in numeric for rule in _iter_signals(field, market_cap, raw_price, denominators)),
        tuple(rule for field in numeric for rule in _iter_series(field)),
        tuple(_iter_adjustments(groups, market_cap)),
        tuple(field.name for field in numeric if field.is_daily and classify_field(field) is UnitClass.UNKNOWN),
    )
