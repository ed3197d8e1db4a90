"""The briefing: the campaign history that planner and proposer prompts contain. Every list has a maximum length."""

from collections import Counter
from heapq import nlargest

from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger, Trial
from alphalode_research.methods import notes
from alphalode_research.methods.mechanism.admission import compute_threshold
from alphalode_research.methods.mechanism.config import MechanismSearchConfig, TrialCountedConfig
from alphalode_research.methods.mechanism.history import summarize_history

MAX_LAST_ROUND_NOTES = 32
MAX_EARLIER_NOTES = 48
MAX_THEMES = 500  # Enough for all themes of a default campaign.
FREQUENT_THEME_COUNT = 40


def get_mechanism_config(ledger: Ledger) -> MechanismSearchConfig:
    assert isinstance(ledger.campaign.search, MechanismSearchConfig)
    return ledger.campaign.search


def build_briefing(ledger: Ledger) -> pb.Briefing:
    briefing = _build_settings_briefing(ledger)
    closed_rounds = ledger.closed_rounds
    if not (ledger.campaign.feedback and closed_rounds):
        return briefing
    earlier_trials = [
        trial
        for round_ in closed_rounds[-get_mechanism_config(ledger).history : -1]
        for trial in round_.trials.values()
    ]
    feedback_events = ledger.list_events("feedback_written")
    briefing.memory = feedback_events[-1][1].feedback_written.memory if feedback_events else ""
    briefing.accepted.extend(_create_accepted_notes(ledger))
    briefing.last_round.extend(
        map(
            notes.create_short_note,
            select_informative_trials(list(closed_rounds[-1].trials.values()), MAX_LAST_ROUND_NOTES),
        )
    )
    briefing.earlier.extend(map(notes.create_short_note, select_informative_trials(earlier_trials, MAX_EARLIER_NOTES)))
    briefing.themes.extend(list_excluded_themes(ledger) if get_mechanism_config(ledger).themes else ())
    briefing.bar = compute_threshold(
        ledger, sum(len(round_.evaluated) for round_ in closed_rounds) + ledger.campaign.slots
    )
    return briefing


def _build_settings_briefing(ledger: Ledger) -> pb.Briefing:
    """Return a briefing of the admission and prediction settings, which depend on no trial."""
    briefing, admission, prediction = (
        notes.create_base_briefing(ledger),
        ledger.campaign.admission,
        ledger.campaign.prediction,
    )
    assert isinstance(admission, TrialCountedConfig)
    briefing.confirms = ledger.started.scope.segments.HasField("confirmation")
    briefing.screen = admission.screen if admission.pooled and briefing.confirms else 0
    briefing.runners_up = prediction.most_runners_up if prediction.runners_up else 0
    briefing.baseline = prediction.baseline > 0
    return briefing


def create_lineage_note(ledger: Ledger, trial: Trial) -> pb.Note:
    note = notes.create_note(trial)
    if get_mechanism_config(ledger).lineage:
        note.lineage.CopyFrom(notes.summarize_lineage(summarize_history(ledger).children.get(trial.id, ())))
    return note


def select_informative_trials(trials: list[Trial], count: int) -> list[Trial]:
    """Return at most `count` of `trials`, in order: the strongest half, and an evenly spaced sample of the rest."""
    if len(trials) <= count:
        return trials
    strongest = set(nlargest(count // 2, trials, key=lambda trial: (trial.admitted is not None, trial.partial_t)))
    remaining, sample_size = [trial for trial in trials if trial not in strongest], count - len(strongest)
    selected = strongest | {remaining[index * len(remaining) // sample_size] for index in range(sample_size)}
    return [trial for trial in trials if trial in selected]


def list_excluded_themes(ledger: Ledger) -> list[pb.Theme]:
    """Return the themes that a draft must not repeat.

    The rule-based search has a fixed set of themes, so it excludes only the most frequent.
    """
    accepted_counts, trial_counts = (
        Counter(trial.passed.theme for trial in ledger.accepted if trial.passed),
        summarize_history(ledger).themes,
    )
    frequent = [name for name, _ in trial_counts.most_common(FREQUENT_THEME_COUNT)]
    names = (
        limit_themes(list(trial_counts), {*frequent, *accepted_counts}, MAX_THEMES)
        if ledger.campaign.has_model("proposer")
        else frequent
    )
    return [pb.Theme(name=name, tried=trial_counts[name], accepted=accepted_counts[name]) for name in names]


def limit_themes(names: list[str], prioritized: set[str], count: int) -> list[str]:
    """Return at most `count` of `names`, in order, preferring those in `prioritized` and then the newest."""
    selected = set(nlargest(count, reversed(names), key=lambda name: name in prioritized))
    return [name for name in names if name in selected]


def _create_accepted_notes(ledger: Ledger) -> list[pb.Note]:
    weight_events = ledger.list_events("set_weighed")
    weights = {weight.trial: weight for weight in weight_events[-1][1].set_weighed.weights} if weight_events else {}
    accepted_notes = [create_lineage_note(ledger, trial) for trial in ledger.accepted[-notes.MAX_ACCEPTED :]]
    for note in accepted_notes:
        note.candidate.ClearField("code")
        if note.trial in weights:
            note.weight.CopyFrom(weights[note.trial])
    return accepted_notes
