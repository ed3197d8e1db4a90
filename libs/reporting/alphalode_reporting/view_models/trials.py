"""View models of the search: the rejection funnel, near misses, trial groups and lineage."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_reporting.formatting import format_author, format_number
from alphalode_reporting.metrics import IC_FORMAT
from alphalode_reporting.view_models.performance import AdmissionThresholds
from alphalode_research.archetypes import ARCHETYPES, FAMILIES

TrialEntry = Dossier.Entry

MAX_NEAR_MISSES = 10
MAX_ANCESTORS = 12
MAX_GRID_COLUMNS = 20
_MAX_REASONS_PER_STAGE = 3
# In the order in which trials are tested. Unlisted tests follow the listed ones.
_STAGE_LABELS = {
    "writing": "Code generated",
    "code": "Valid and new",
    "review": "Passed the review",
    "scoring": "Evaluated",
    "values": "Usable values",
    "coverage": "Sufficient coverage",
    "direction": "Nonzero RankIC",
    "correlation": "Within the correlation cap",
    "redundancy": "Not redundant",
    "significance": "Meets the t-statistic threshold",
    "strength": "Meets the IC threshold",
    "stability": "Stable enough",
    "consistency": "Consistent in sign",
    "rolling": "Holds in rolling windows",
    "deciles": "Monotonic decile returns",
    "turnover": "Within the factor turnover cap",
    "soundness": "No look-ahead",
    "confirmation": "Passed confirmation",
    "pool": "Within the pool size limit",
}
_POOLED_STAGE_LABELS = {"significance": "Meets the training threshold", "confirmation": "Meets the pooled threshold"}
_FINAL_STAGE = "admission"
_DISQUALIFYING_TESTS = ("values", "coverage", "direction", "correlation", "redundancy", "soundness")
_REASON_DETAIL_PATTERN = re.compile(r", at `.*`$|T\d+-\d+|\w*[\d_][\w.]*|[-+](?=\d)")


@dataclass(frozen=True)
class FunnelStage:
    key: str
    name: str
    remaining_count: int
    removed_count: int
    reasons: list[tuple[int, str]]  # Trial count and an example of each common reason.


@dataclass(frozen=True)
class TrialGroup:
    name: str
    trial_count: int
    accepted_count: int
    best_rank_ic: float | None  # Sign-adjusted training RankIC.


@dataclass(frozen=True)
class MechanismGrid:
    """Trial counts by mechanism (rows) and round (columns)."""

    columns: list[str]  # Labels of the ranges of rounds.
    rows: list[tuple[TrialGroup, list[TrialGroup]]]
    max_trial_count: int


def get_failed_stage(entry: TrialEntry) -> str:
    """Return the stage at which `entry` failed or was rejected, or "" if it was accepted."""
    if entry.row.status == "accepted":
        return ""
    return entry.ended_at if entry.ended_at != "judging" else entry.verdict.test or _FINAL_STAGE


def get_adjusted_rank_ic(entry: TrialEntry) -> float | None:
    return entry.row.sign * entry.row.rank_ic if entry.row.HasField("rank_ic") else None


def get_partial_t(entry: TrialEntry) -> float | None:
    return entry.row.partial_t if entry.row.HasField("partial_t") else None


def build_funnel(entries: Sequence[TrialEntry], is_pooled: bool = False) -> list[FunnelStage]:
    removed_by_stage = _group_entries(entries, get_failed_stage)
    unlisted_stages = sorted(removed_by_stage.keys() - _STAGE_LABELS.keys() - {"", _FINAL_STAGE})
    listed_labels = _STAGE_LABELS | _POOLED_STAGE_LABELS if is_pooled else _STAGE_LABELS
    labels = (
        listed_labels
        | {key: f"Passed the test of {key}" for key in unlisted_stages}
        | {_FINAL_STAGE: "Chosen for the library"}
    )
    remaining_count, stages = len(entries), []
    for key in (key for key in labels if key in removed_by_stage):
        reason_groups = _group_entries(
            removed_by_stage[key], lambda entry: _REASON_DETAIL_PATTERN.sub("", entry.row.reason)
        ).values()
        largest_groups = sorted(reason_groups, key=len, reverse=True)[:_MAX_REASONS_PER_STAGE]
        remaining_count -= len(removed_by_stage[key])
        stages.append(
            FunnelStage(
                key,
                labels[key],
                remaining_count,
                len(removed_by_stage[key]),
                [(len(group), group[0].row.reason) for group in largest_groups],
            )
        )
    return stages


def find_near_misses(entries: Iterable[TrialEntry], thresholds: AdmissionThresholds) -> list[TrialEntry]:
    """Return the rejected trials closest to their thresholds, or with the highest RankIC if there are no thresholds.

    Trials that failed one of _DISQUALIFYING_TESTS are excluded, and identical code is listed once.
    """

    def compute_margin(entry: TrialEntry) -> tuple[float, float]:
        training_t, confirmation_t, threshold = entry.row.partial_t, entry.confirmation_t, entry.verdict.bar
        margins = [training_t - thresholds.training_threshold_share * threshold if threshold else -math.inf]
        if entry.HasField("confirmation_t"):
            # Assumes equal daily variance in both segments, which is accurate enough for sorting.
            pooled_t = (
                thresholds.training_day_share**0.5 * training_t
                + (1 - thresholds.training_day_share) ** 0.5 * confirmation_t
            )
            margins += [confirmation_t - thresholds.confirmation_t, pooled_t - threshold]
        return min(margins), get_adjusted_rank_ic(entry) or 0.0

    rejected = (entry for entry in entries if entry.row.status == "rejected" and entry.ended_at == "judging")
    eligible = sorted(
        (entry for entry in rejected if entry.verdict.test not in _DISQUALIFYING_TESTS),
        key=compute_margin,
        reverse=True,
    )
    return [first for first, *_ in _group_entries(eligible, lambda entry: entry.row.code).values()][:MAX_NEAR_MISSES]


def build_mechanism_grid(entries: Sequence[TrialEntry]) -> MechanismGrid:
    round_count = max((entry.round for entry in entries), default=0)
    step = max(1, math.ceil(round_count / MAX_GRID_COLUMNS))
    starts = range(1, round_count + 1, step)
    rows = []
    for name, group in sorted(_group_entries(entries, lambda entry: entry.row.mechanism or "none given").items()):
        cells = _group_entries(group, lambda entry: str((entry.round - 1) // step))
        rows.append(
            (
                _summarize_group(name, group),
                [_summarize_group("", cells.get(str(index), [])) for index in range(len(starts))],
            )
        )
    columns = [str(start) if step == 1 else f"{start}+" for start in starts]
    return MechanismGrid(columns, rows, max((cell.trial_count for _, cells in rows for cell in cells), default=0))


def summarize_families(entries: Iterable[TrialEntry]) -> list[TrialGroup]:
    with_archetype = (entry for entry in entries if entry.archetype in ARCHETYPES)
    return _summarize_groups(with_archetype, lambda entry: FAMILIES[ARCHETYPES[entry.archetype].family].name)


def summarize_actions(entries: Iterable[TrialEntry]) -> list[TrialGroup]:
    return _summarize_groups(entries, lambda entry: entry.row.action or "none given")


def count_authors(entries: Iterable[TrialEntry]) -> list[tuple[str, int]]:
    return Counter(format_author(entry.row.author) for entry in entries if entry.row.author).most_common()


def find_ancestors(
    entry: TrialEntry, entries_by_id: Mapping[str, TrialEntry], max_count: int = MAX_ANCESTORS
) -> list[TrialEntry]:
    """Return the `max_count` nearest ancestors of `entry`, oldest first."""
    ancestors: dict[str, TrialEntry] = {}
    queue = list(entry.row.parents)
    for trial in queue:
        if trial in entries_by_id and trial not in ancestors and len(ancestors) < max_count:
            ancestors[trial] = entries_by_id[trial]
            queue += entries_by_id[trial].row.parents
    return sorted(
        ancestors.values(), key=lambda ancestor: (ancestor.round, len(ancestor.row.trial), ancestor.row.trial)
    )


def get_archetype_name(entry: TrialEntry) -> str:
    return ARCHETYPES[entry.archetype].name if entry.archetype in ARCHETYPES else entry.archetype


def build_search_rows(entries: Iterable[TrialEntry]) -> Iterator[list[str]]:
    """Yield one row of text for each of `entries`, in the order of COLUMNS in page.js."""
    for entry in entries:
        row = entry.row
        yield [
            row.trial,
            row.name,
            row.status,
            get_failed_stage(entry),
            format_author(row.author),
            format_number(get_adjusted_rank_ic(entry), IC_FORMAT),
            format_number(get_partial_t(entry), ".2f"),
            row.reason,
            row.hypothesis,
            row.code,
            " · ".join(filter(None, [row.action, row.mechanism, get_archetype_name(entry)])),
            " ".join(row.parents),
        ]


def _group_entries(entries: Iterable[TrialEntry], key: Callable[[TrialEntry], str]) -> dict[str, list[TrialEntry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return dict(groups)


def _summarize_group(name: str, entries: Sequence[TrialEntry]) -> TrialGroup:
    best_rank_ic = max(
        (rank_ic for entry in entries if (rank_ic := get_adjusted_rank_ic(entry)) is not None), default=None
    )
    return TrialGroup(name, len(entries), sum(entry.row.status == "accepted" for entry in entries), best_rank_ic)


def _summarize_groups(entries: Iterable[TrialEntry], key: Callable[[TrialEntry], str]) -> list[TrialGroup]:
    summaries = (_summarize_group(name, group) for name, group in _group_entries(entries, key).items())
    return sorted(summaries, key=lambda summary: (-summary.accepted_count, -summary.trial_count, summary.name))
