"""Incremental summaries of the closed rounds, cached so that a long campaign does not rescan earlier rounds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from weakref import WeakKeyDictionary

from alphalode_research.ledger import Ledger, Round, Trial

MAX_STRONGEST_TRIALS = 256


@dataclass(frozen=True, eq=False)
class SearchHistory:
    mechanism_counts: Counter[str] = field(default_factory=Counter)  # Trials by mechanism type.
    themes: Counter[str] = field(default_factory=Counter)  # Evaluated trials by theme.
    children: Mapping[str, tuple[Trial, ...]] = field(default_factory=dict)
    strongest: tuple[Trial, ...] = ()  # by partial t


_history_cache: WeakKeyDictionary[Round, SearchHistory] = WeakKeyDictionary()


def summarize_history(ledger: Ledger) -> SearchHistory:
    rounds = ledger.closed_rounds
    cached_count = next((index for index in range(len(rounds), 0, -1) if rounds[index - 1] in _history_cache), 0)
    summary = _history_cache[rounds[cached_count - 1]] if cached_count else SearchHistory()
    for round_ in rounds[cached_count:]:
        summary = _add_round(summary, round_)
    if cached_count < len(rounds):
        if cached_count:
            del _history_cache[rounds[cached_count - 1]]
        _history_cache[rounds[-1]] = summary
    return summary


def _add_round(history: SearchHistory, closed_round: Round) -> SearchHistory:
    children = dict(history.children)
    for trial in closed_round.trials.values():
        for parent in trial.parents:
            children[parent] = (*children.get(parent, ()), trial)
    return SearchHistory(
        history.mechanism_counts + Counter(trial.slot.mechanism for trial in closed_round.trials.values()),
        history.themes
        + Counter(trial.passed.theme for trial in closed_round.evaluated if trial.passed and trial.passed.theme),
        children,
        tuple(
            nlargest(
                MAX_STRONGEST_TRIALS, (*history.strongest, *closed_round.evaluated), key=lambda trial: trial.partial_t
            )
        ),
    )
