"""The methods of a group column, such as df["industry"]. Its values are names, so it is compared only with names."""

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.pandas.values import Group, Method, Series, Value


def compare_group(relation: str, left: Value, right: Value) -> Series:
    """Apply the binary operator `relation` to two operands, of which one is a group column."""
    group, name = (left, right) if isinstance(left, Group) else (right, left)
    return Series(composites.compare_group(relation, group.require_unchanged(), name), "bool")


def _test_membership(group: Group, values: Value) -> Series:
    if not isinstance(values, list | tuple | frozenset):
        raise create_unsupported_error('isin takes a list of group names; write one, such as ["48", "49"]')
    return Series(composites.build_is_in_groups(group.require_unchanged(), values), "bool")


GROUP_METHODS: dict[str, Method] = {
    "eq": lambda group, other: compare_group("eq", group, other),
    "ne": lambda group, other: compare_group("ne", group, other),
    "isin": _test_membership,
    "isna": lambda group: Series(apply_op("isnan", group.require_unchanged()), "bool"),
    "notna": lambda group: Series(composites.build_is_present(group.require_unchanged()), "bool"),
}
GROUP_METHODS |= {"isnull": GROUP_METHODS["isna"], "notnull": GROUP_METHODS["notna"]}
