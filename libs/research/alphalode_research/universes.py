"""Selects one of a snapshot's universes. The evaluator reads only `members` and `weights`, so it needs no name."""

from copy import copy

from alphalode_proto import v1 as pb


def select_universe(snapshot: pb.Snapshot, name: str, data_name: str) -> pb.Snapshot:
    """Return `snapshot` with the members and weights of its universe `name`, or unchanged if `name` is empty.

    Raise `ValueError` if it has no such universe. `data_name` is the name of its data set.
    """
    if selected := _apply_universe(snapshot, name):
        return selected
    names = ", ".join(universe.name for universe in snapshot.universes) or "only its default one"
    raise ValueError(
        f"the data set {data_name} has no universe {name!r}; it has {names}. "
        f"`alphalode data attach {data_name} FILE --as universe --universe {name}` adds it"
    )


def is_selected_from(selected: pb.Snapshot, imported: pb.Snapshot) -> bool:
    """Return whether `selected` is the result of `select_universe` on `imported`."""
    return _apply_universe(imported, selected.universe) == selected


def _apply_universe(snapshot: pb.Snapshot, name: str) -> pb.Snapshot | None:
    if not name:
        return snapshot
    for universe in snapshot.universes:
        if universe.name == name:
            selected = copy(snapshot)
            selected.universe, selected.members, selected.weights = name, universe.members, universe.weights
            return selected
    return None
