"""A term's description, theme and name. All are derived from the term, so they cannot disagree with the code."""

import re

from alphalode_factors.ir.graph import create_field
from alphalode_factors.language import describe_step
from alphalode_proposer.search.grammar import INHERITED_GROUP, Term
from alphalode_proposer.search.patterns import OPERAND_NAMES, PLACEHOLDERS, instantiate_pattern

_MAX_NAME_LENGTH = 60
_MAX_FORMULA_LENGTH = 200


def describe_term(term: Term) -> str:
    """Describe `term` in English, with a compound operand in parentheses wherever its end would be ambiguous."""
    if term.group.name == INHERITED_GROUP:
        return _describe_formula(term)
    operand_phrases = {
        operand_name: describe_term(operand)
        if not operand.operands or (_is_phrase_suffix(term, operand_name) and _is_phrase_suffix(operand, "x"))
        else f"({describe_term(operand)})"
        for operand_name, operand in zip(OPERAND_NAMES, term.operands, strict=False)
    }
    return term.rule.phrase.format(**operand_phrases, **term.windows_by_name)


def _describe_formula(term: Term) -> str:
    names = "ABC"[: len(term.operands)]
    formula = describe_step(
        instantiate_pattern(
            term.rule.pattern, dict(zip(PLACEHOLDERS, map(create_field, names), strict=False)), term.windows_by_name
        ),
        _MAX_FORMULA_LENGTH,
    )
    definitions = " and ".join(
        f"{name} is {describe_term(operand)}" for name, operand in zip(names, term.operands, strict=True)
    )
    return f"the formula `{formula}`" + (f", in which {definitions}" if definitions else "")


def _is_phrase_suffix(term: Term, operand_name: str) -> bool:
    return term.rule.phrase.endswith(f"{{{operand_name}}}")


def get_theme(term: Term) -> str:
    """Return the quantity that `term` measures, regardless of its estimator, normalization and horizon."""
    operand_themes = [get_theme(operand) for operand in term.operands]
    return term.group.topic.format(
        **dict(zip(OPERAND_NAMES, sorted(operand_themes) if term.group.symmetric else operand_themes, strict=False))
    )


def build_factor_name(term: Term) -> str:
    subterms = [subterm for _, subterm in term.iter_subterms()]
    words = [subterm.rule.name for subterm in subterms] + [
        str(length) for subterm in subterms for length in subterm.windows
    ]
    full_name = re.sub(r"[^a-z0-9]+", "_", "_".join(words).lower())
    if len(full_name) <= _MAX_NAME_LENGTH and "formula" not in words:
        return full_name
    return f"{full_name[: _MAX_NAME_LENGTH - 7].rstrip('_')}_{term.graph.digest[:6]}"
