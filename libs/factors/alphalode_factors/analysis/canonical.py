"""The canonical form, which is the same graph for equivalent spellings of a factor.

Sums and products are flattened and sorted, scale and sign move outwards through the operators that allow it, and guards
against division by zero are removed. The result serves comparison only and is never evaluated.
"""

import hashlib
import math
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from alphalode_factors import BASE_FIELDS
from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import NAN, apply_op, get_constant_value
from alphalode_factors.ir.graph import Node, Param, create_constant, create_node, walk_graph
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.ir.traits import Affinity, Axis, Scaling, Sign

_MAX_GUARD_MAGNITUDE = 1e-6  # of a constant added only to keep a divisor or a logarithm's argument nonzero
# (power of |k|, whether the sign of k passes) for statistics that ignore c in f(k * x + c).
_CENTERED = {
    Affinity.DISPERSION: (1, False),
    Affinity.SIGNED_DISPERSION: (1, True),
    Affinity.SHAPE: (0, False),
    Affinity.SIGNED_SHAPE: (0, True),
}


class _Sum(NamedTuple):
    terms: dict[Node, float]
    offset: float = 0.0


@dataclass(frozen=True, slots=True)
class Signature:
    """The structural signature of one canonical subexpression."""

    shape: str  # a hash that ignores windows and constants
    window_total: float  # the sort key among equal shapes
    inputs: tuple[Node, ...]


def _round_significant(value: float) -> float:
    return float(f"{value:.10g}") + 0.0


def _hash_parts(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=10).hexdigest()


def _get_parameter_class(name: str, params: tuple[Param, ...]) -> object:
    """Return the structural part of `params`: a quantile's tail, the signs of weights, or a field's name."""
    if name == "quantile":
        return params[2] == 0.5, isinstance(params[2], float) and params[2] > 0.5
    if name in ("dot", "sorted_dot") and isinstance(rows := params[2], tuple):
        return [sign for sign, _ in groupby(np.sign(np.array(rows if name == "dot" else rows[-1])).tolist())]
    return params if name == "field" else ()


class CanonicalForm:
    """The canonical form of one graph, with the signature of each subexpression."""

    def __init__(self, graph: Node) -> None:
        self.signatures: dict[Node, Signature] = {}
        self._factors: dict[Node, dict[Node, float]] = {}
        self._sums: dict[Node, _Sum] = {}
        self._signs: dict[Node, bool] = {}
        forms: dict[Node, _Sum] = {}
        for node in walk_graph([graph]):
            inputs = node.inputs
            if node.op in ("div", "log"):
                inputs = (*inputs[:-1], self._strip_guard(inputs[-1]))
            forms[node] = self._compute_form(node, [forms[operand] for operand in inputs])
        self._forms = forms
        self.root = self.get_canonical_node(graph)

    def get_canonical_node(self, node: Node) -> Node:
        """Return the canonical node of `node`, without its sign, scale and offset."""
        return self._normalize_sum(_Sum(self._forms[node].terms))[1]

    def get_ranking_core(self) -> Node:
        """Return the root without the outer operations that preserve or reverse each day's ranking."""
        core = self.root
        while True:
            terms = self._sums[core].terms if core in self._sums else {}
            if terms and all(term.op == "log" and abs(weight) == 1 for term, weight in terms.items()):
                form = self._build_product(*((self._to_sum(term.inputs[0]), w) for term, w in terms.items()))
            elif (power := self._get_outer_power(core)) != 1:
                form = self._build_product(
                    *((self._to_sum(term), e / power) for term, e in self._factors[core].items())
                )
            elif OPERATORS[core.op].monotonic or (core.op == "pow" and self._is_power_of_non_negative(core)):
                form = self._to_sum(core.inputs[0])
            else:
                return core
            core = self._normalize_sum(_Sum(form.terms))[1]

    def _is_power_of_non_negative(self, power: Node) -> bool:
        return power.inputs[1].op == "const" and self._is_non_negative(power.inputs[0])

    def _get_outer_power(self, core: Node) -> float:
        """Return the exponent that can be removed from the product `core` monotonically, or 1.

        It is the exponent of the factor with the shortest windows.
        """
        factors = self._factors.get(core, {})
        if not factors:
            return 1
        power = factors[
            min(factors, key=lambda factor: (self.signatures[factor].window_total, self._get_sort_key(factor)))
        ]
        is_odd_power = power > 0 and power % 2 == 1 and all(exponent % power == 0 for exponent in factors.values())
        return power if is_odd_power or all(map(self._is_non_negative, factors)) else 1

    def _is_non_negative(self, x: Node) -> bool:
        if x not in self._signs:
            for node in walk_graph([x]):
                sign = OPERATORS[node.op].canonical_sign or OPERATORS[node.op].sign
                self._signs[node] = (
                    sign is Sign.NON_NEGATIVE
                    or (node.op == "field" and node.params[0] in BASE_FIELDS)
                    or (node.op == "const" and (get_constant_value(node) or 0) >= 0)
                    or (node.op == "pow" and self._signs[node.inputs[0]])
                    or (sign is Sign.PRESERVED and all(self._signs[operand] for operand in node.inputs))
                )
        return self._signs[x]

    def _strip_guard(self, x: Node) -> Node:
        """Return the divisor `x` without its guard against zero."""
        if (
            x.op == "maximum"
            and 0 < (get_constant_value(x.inputs[1]) or 0) <= _MAX_GUARD_MAGNITUDE
            and self._is_non_negative(x.inputs[0])
        ):
            return x.inputs[0]
        if x.op == "where":
            test, if_true, if_false = x.inputs
            if if_true is NAN and test is apply_op("eq", if_false, 0):
                return if_false
            if if_false is NAN and (
                test is apply_op("ne", if_true, 0)
                or (test is apply_op("gt", if_true, 0) and self._is_non_negative(if_true))
            ):
                return if_true
        return x

    def _get_sort_key(self, atom: Node) -> tuple[str, float, str]:
        return self.signatures[atom].shape, self.signatures[atom].window_total, atom.digest

    def _record_signature(self, atom: Node, shape: object, inputs: list[Node], params: tuple[Param, ...] = ()) -> Node:
        own_total = sum(1 / param if 0 < param < 1 else param for param in params if isinstance(param, int | float))
        window_total = own_total + sum(self.signatures[operand].window_total for operand in inputs)
        self.signatures.setdefault(atom, Signature(_hash_parts(shape), window_total, tuple(inputs)))
        return atom

    def _create_atom(self, name: str, inputs: list[Node], params: tuple[Param, ...] = ()) -> Node:
        if OPERATORS[name].commutative:
            inputs = sorted(inputs, key=self._get_sort_key)
        params = tuple(_round_significant(param) if isinstance(param, float) else param for param in params)
        shape = name, [self.signatures[operand].shape for operand in inputs], _get_parameter_class(name, params)
        return self._record_signature(
            create_node(name, *inputs, params=params), shape, inputs, () if name == "const" else params
        )

    def _build_sum_node(self, form: _Sum) -> Node:
        """Return `form` as one node, including its scale."""
        if not form.terms:
            return self._create_atom("const", [], (form.offset,))
        atoms = sorted(form.terms, key=self._get_sort_key)
        weights = [_round_significant(form.terms[term]) for term in atoms]
        if weights == [1] and not form.offset:
            return atoms[0]
        terms = [
            term if weight == 1 else apply_op("mul", weight, term) for term, weight in zip(atoms, weights, strict=True)
        ]
        result = composites.fold_nodes(
            "add", [*terms, *([create_constant(_round_significant(form.offset))] if form.offset else [])]
        )
        self._sums[result] = form
        if len(atoms) == 1 and not form.offset:  # a multiple has its operand's signature
            self.signatures.setdefault(result, self.signatures[atoms[0]])
            return result
        signed = [(self.signatures[term].shape, weight > 0) for term, weight in zip(atoms, weights, strict=True)]
        return self._record_signature(result, ("sum", sorted(signed), bool(form.offset)), atoms)

    def _normalize_sum(self, form: _Sum) -> tuple[float, Node]:
        """Return `form` as (scale, node), where the node's first term has weight 1."""
        if not form.terms:
            return 1.0, self._build_sum_node(form)
        scale = form.terms[min(form.terms, key=self._get_sort_key)]
        return scale, self._build_sum_node(
            _Sum({term: w / scale for term, w in form.terms.items()}, form.offset / scale)
        )

    def _to_sum(self, atom: Node, scale: float = 1.0, offset: float = 0.0) -> _Sum:
        return _scale_sum(self._sums.get(atom) or _Sum({atom: 1.0}), scale, offset)

    def _build_product(self, *powers: tuple[_Sum, float]) -> _Sum:
        scale, factors = 1.0, dict[Node, float]()
        for form, power in powers:
            weight, atom = self._normalize_sum(form) if form.terms else (form.offset, None)
            scale *= weight**power
            for term, exponent in self._factors.get(atom, {atom: 1.0}).items() if atom else ():
                factors[term] = factors.get(term, 0) + exponent * power
        factors |= {term: 1.0 for term in factors if term.op in composites.PREDICATES and factors[term] > 0}
        atoms = sorted((term for term in factors if factors[term]), key=self._get_sort_key)
        if not atoms:
            return _Sum({}, scale)
        if len(atoms) == 1 and factors[atoms[0]] == 1:
            return self._to_sum(atoms[0], scale)
        if len(atoms) == 2 and sorted(factors[term] for term in atoms) == [-1, 1]:  # (a - b) / b is a / b - 1
            denominator, numerator = sorted(atoms, key=factors.__getitem__)
            if numerator in self._sums and denominator in self._sums[numerator].terms:
                remainder = _add_sums(
                    self._sums[numerator], _Sum({denominator: self._sums[numerator].terms[denominator]}), -1
                )
                ratio = self._build_product((remainder, 1), (self._to_sum(denominator), -1))
                return _scale_sum(_scale_sum(ratio, 1, self._sums[numerator].terms[denominator]), scale)
        result = composites.fold_nodes(
            "mul", (term if factors[term] == 1 else apply_op("pow", term, factors[term]) for term in atoms)
        )
        self._factors[result] = {term: factors[term] for term in atoms}
        loses_sign = {term: factors[term] % 2 == 0 and not self._is_non_negative(term) for term in atoms}
        shape = sorted((self.signatures[a].shape, factors[a] > 0, abs(factors[a]) == 1, loses_sign[a]) for a in atoms)
        return _scale_sum(_Sum({self._record_signature(result, ("product", shape), atoms): 1.0}), scale)

    def _build_logarithm(self, form: _Sum) -> _Sum:
        scale, atom = self._normalize_sum(form)
        factors = self._factors.get(atom, {atom: 1.0})
        signed = [power for term, power in factors.items() if not self._is_non_negative(term)]
        if scale <= 0 or signed not in ([], [1]):  # log(x * x) is not 2 * log(x)
            return self._to_sum(self._create_atom("log", [self._build_sum_node(form)]))
        result = _Sum({}, math.log(scale))
        for term, power in factors.items():
            result = _add_sums(result, _Sum({self._create_atom("log", [term]): power}), 1)
        return result

    def _shift_atom(self, atom: Node, periods: int) -> Node:
        """Shift `atom` by `periods`.

        Shifts merge and move inside a logarithm, so log(x).diff() is log(x / x.shift()).
        """
        if atom.op == "log":
            return self._create_atom("log", [self._shift_atom(atom.inputs[0], periods)])
        if atom.op == "shift":
            return self._create_atom("shift", [atom.inputs[0]], (periods + composites.to_int(atom.params[0]),))
        return self._create_atom("shift", [atom], (periods,))

    def _extract_affine(self, name: str, inputs: list[_Sum], params: tuple[Param, ...]) -> _Sum | None:
        """Move scale, sign and offset out of the `inputs` of operator `name`, or return None if no rule applies."""
        x, operator = inputs[0], OPERATORS[name]
        scale, atom = self._normalize_sum(_Sum(x.terms))
        if name == "shift":
            return _Sum(
                {self._shift_atom(term, composites.to_int(params[0])): w for term, w in x.terms.items()}, x.offset
            )
        if atom.op == "shift" and operator.axis is Axis.WINDOW and len(inputs) == 1 and params[1] != 0:
            unlagged = self._extract_affine(name, [self._to_sum(atom.inputs[0], scale, x.offset)], params)
            if unlagged and unlagged.terms:  # the window of a shift is the shift of the window
                return self._extract_affine("shift", [unlagged], atom.params)
        if name == "sum" and params[0] == params[1]:
            return _scale_sum(self._extract_affine("mean", inputs, params) or x, composites.to_int(params[0]))
        if name == "var":
            return self._build_product((self._extract_affine("std", inputs, params) or x, 2))
        if operator.affinity is Affinity.EQUIVARIANT or (name == "quantile" and (scale > 0 or params[2] == 0.5)):
            return self._to_sum(self._create_atom(name, [atom], params), scale, x.offset)
        if operator.mirror:
            result = self._create_atom(name if scale > 0 else operator.mirror, [atom], params)
            return (
                self._to_sum(result) if operator.scaling is Scaling.INVARIANT else self._to_sum(result, scale, x.offset)
            )
        if operator.affinity in _CENTERED:
            normalized_inputs = [self._normalize_sum(_Sum(term.terms)) for term in inputs]
            (power, odd), k = _CENTERED[operator.affinity], math.prod(weight for weight, _ in normalized_inputs)
            result = self._create_atom(name, [term for _, term in normalized_inputs], params)
            return self._to_sum(result, math.copysign(abs(k) ** power, k if odd else 1))
        if name == "rank" and scale < 0 and (params[2] != "average" or not (params[3] or params[0] == params[1])):
            return None
        if name in ("rank", "cs_rank"):
            max_rank = composites.to_int(params[0]) + 1 if name == "rank" and not params[3] else 1
            return self._to_sum(
                self._create_atom(name, [atom], params), math.copysign(1, scale), float(max_rank * (scale < 0))
            )
        scale, atom = self._normalize_sum(x)
        if operator.affinity is Affinity.ODD:
            sign = math.copysign(1, scale)
            return self._to_sum(self._create_atom(name, [self._build_sum_node(_scale_sum(x, sign))]), sign)
        if operator.affinity is Affinity.LINEAR or name in ("abs", "sign"):
            outer = abs(scale) if name == "abs" else math.copysign(1, scale) if name == "sign" else scale
            return self._to_sum(self._create_atom(name, [atom], params), outer)
        return None

    def _simplify_where(self, node: Node, test: _Sum, if_true: _Sum, if_false: _Sum) -> _Sum:
        condition, _, otherwise = node.inputs
        if node.inputs[1] is NAN and condition.op == "isinf" and condition.inputs[0] is otherwise:
            return if_false
        if otherwise is NAN and condition is composites.build_is_finite(node.inputs[1]):
            return if_true
        if condition.op == "not":
            test, if_true, if_false = self._to_sum(self._build_sum_node(test).inputs[0]), if_false, if_true
        if not if_false.terms and if_false.offset == 0:
            return self._build_product((test, 1), (if_true, 1))
        return self._to_sum(
            self._create_atom("where", [self._build_sum_node(term) for term in (test, if_true, if_false)])
        )

    def _simplify_comparison(self, name: str, left: _Sum, right: _Sum) -> _Sum:
        """Move all terms of the comparison to one side, so that a > b equals a - b > 0."""
        difference = _add_sums(right, left, -1)
        scale, atom = self._normalize_sum(_Sum(difference.terms))
        sides = [self._build_sum_node(_Sum({}, -difference.offset / scale)), atom]
        return self._to_sum(self._create_atom(name, sides if scale > 0 else sides[::-1]))

    def _compute_form(self, node: Node, inputs: list[_Sum]) -> _Sum:
        name = OPERATORS[node.op].canonical_name or node.op
        try:
            form = self._simplify_node(name, node, inputs)
        except ArithmeticError, ValueError:
            form = None
        if form is None or not all(math.isfinite(w) and 1e-100 < abs(w) < 1e100 for w in form.terms.values()):
            form = _Sum({self._create_atom(name, [self._build_sum_node(term) for term in inputs], node.params): 1.0})
        return form

    def _simplify_node(self, name: str, node: Node, inputs: list[_Sum]) -> _Sum | None:
        if name == "const":
            return _Sum({}, get_constant_value(node) or 0.0)
        if name in ("add", "sub"):
            guards = [name == "add" and not term.terms and 0 < term.offset <= _MAX_GUARD_MAGNITUDE for term in inputs]
            unguarded = [_Sum({}) if guard else term for term, guard in zip(inputs, guards, strict=True)]
            return _add_sums(unguarded[0], unguarded[1], 1 if name == "add" else -1)
        if name in ("mul", "div"):
            return self._build_product((inputs[0], 1), (inputs[1], 1 if name == "mul" else -1))
        if name == "where":
            return self._simplify_where(node, *inputs)
        if name in ("lt", "le") and all(math.isfinite(term.offset) for term in inputs):
            return self._simplify_comparison(name, *inputs)
        if name in ("maximum", "minimum") and _Sum({}) in inputs:  # max(x, 0) is (x > 0) * x
            x = inputs[inputs[0] == _Sum({})]
            sides = (_Sum({}), x) if name == "maximum" else (x, _Sum({}))
            return self._build_product((self._simplify_comparison("lt", *sides), 1), (x, 1))
        if not inputs or not inputs[0].terms:
            return None
        x = inputs[0]
        if name == "neg":
            return _scale_sum(x, -1)
        if name in ("log", "log1p"):
            return self._build_logarithm(_scale_sum(x, 1, name == "log1p"))
        if name == "sqrt" or (name == "pow" and not inputs[1].terms):
            power = 0.5 if name == "sqrt" else inputs[1].offset
            can_distribute = power.is_integer() or (
                self._normalize_sum(x)[0] > 0 and self._normalize_sum(x)[1].op != "pow"
            )
            is_std_power = self._normalize_sum(x)[1].op == "pow" and self._normalize_sum(x)[1].inputs[0].op == "std"
            if can_distribute or (is_std_power and self._normalize_sum(x)[0] > 0):
                return self._build_product((x, power))
            return self._to_sum(
                self._create_atom("pow", [self._build_sum_node(x), self._build_sum_node(_Sum({}, power))])
            )
        return self._extract_affine(name, inputs, node.params)


def _scale_sum(form: _Sum, scale: float, offset: float = 0.0) -> _Sum:
    return _Sum({term: weight * scale for term, weight in form.terms.items() if scale}, form.offset * scale + offset)


def _add_sums(a: _Sum, b: _Sum, sign: int) -> _Sum:
    def add_weights(left: float, right: float) -> float:
        return 0.0 if abs(left + sign * right) <= 1e-12 * abs(left) < math.inf else left + sign * right

    terms = {term: add_weights(a.terms.get(term, 0), b.terms.get(term, 0)) for term in a.terms | b.terms}
    return _Sum({term: weight for term, weight in terms.items() if weight}, add_weights(a.offset, b.offset))


def canonicalize(graph: Node) -> Node:
    """Return a node that is identical for graphs that differ only in spelling, sign, scale or offset."""
    return CanonicalForm(graph).root
