"""Selects the inputs of the prediction model: accepted, supporting and baseline factors, and the settings."""

import difflib
from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import format_validation_error
from alphalode_research.config.segments import SEGMENT_NAMES, parse_period
from alphalode_research.config.table import ConfigTable
from alphalode_research.config.trading import BacktestConfig, PredictionConfig, merge_backtest_tables
from alphalode_research.ledger import Ledger, Trial

BACKTEST_ENGINES = ("native", "qlib")
MAX_SUPPORTING_VALUES = 600_000_000  # At 2 bytes a value; a large universe gets fewer supporting factors.
MAX_SUPPORTING_CODE_BYTES = 600_000  # A selection must fit in one message.
MIN_SUPPORTING_COVERAGE = 0.7
_OVERRIDABLE_TABLES: dict[str, type[ConfigTable]] = {"prediction": PredictionConfig, "backtest": BacktestConfig}


def build_selection(
    ledger: Ledger, keep: Sequence[str] = (), settings: Mapping[str, object] | None = None, baseline_only: bool = False
) -> pb.Selection:
    """Return the selection of the accepted trials in `keep`, by default of all.

    `settings` overrides keys of the campaign's `[prediction]` and `[backtest]`.
    """
    overrides = group_overrides(settings or {})
    if baseline_only:
        if keep:
            raise ValueError("--keep and --baseline-only are mutually exclusive: omit one")
        overrides["prediction"] |= {"baseline": 1, "accepted": 0, "runners_up": 0}
    try:
        prediction = PredictionConfig.model_validate(ledger.campaign.prediction.model_dump() | overrides["prediction"])
        backtest = BacktestConfig.model_validate(
            merge_backtest_tables(ledger.campaign.backtest.model_dump(), overrides["backtest"])
        )
    except ValidationError as error:
        raise _to_value_error(error) from None
    factors = [] if baseline_only else select_accepted_trials(ledger, keep)
    supporting = select_supporting_trials(ledger, prediction.most_runners_up) if prediction.runners_up else []
    if not (factors or supporting or baseline_only):
        raise ValueError(
            f"{format_no_acceptance(ledger)}: `holdout` and `validate` take --baseline-only for the baseline"
        )
    if not (prediction.baseline or (prediction.accepted and factors) or supporting):
        raise ValueError("the prediction has no factor: set baseline, accepted or runners_up above 0")
    return pb.Selection(
        factors=[trial.to_factor() for trial in factors],
        runners_up=[trial.to_factor() for trial in supporting],
        library=ledger.started.library,
        prediction=prediction.model_dump_json(),
        backtest=backtest.model_dump_json(),
        seed=ledger.campaign.seed % 2**62,
    )


def override_order_settings(selection: pb.Selection, settings: Mapping[str, object]) -> BacktestConfig:
    """Return the `[backtest]` table of `selection` with `settings`, which must not change its prediction model."""
    overrides = group_overrides(settings)
    if keys := ", ".join(overrides["prediction"]):
        raise ValueError(f"orders use the frozen prediction model, so {keys} cannot be set: set keys of [backtest]")
    base = parse_selection_settings(selection)[1].model_dump()
    try:
        return BacktestConfig.model_validate(merge_backtest_tables(base, overrides["backtest"]))
    except ValidationError as error:
        raise _to_value_error(error) from None


def _to_value_error(error: ValidationError) -> ValueError:
    return ValueError("; ".join(format_validation_error(details).removeprefix(": ") for details in error.errors()))


def format_no_acceptance(ledger: Ledger) -> str:
    return f"{ledger.id} accepted no factor of the {ledger.evaluated_count} that it evaluated"


def select_accepted_trials(ledger: Ledger, keep: Sequence[str] = ()) -> list[Trial]:
    """Return the accepted trials whose id or name is in `keep`, or all if it is empty, in order of admission."""
    selected_ids = {_find_accepted_trial(ledger, id_or_name).id for id_or_name in keep}
    return [trial for trial in ledger.accepted if trial.id in selected_ids or not keep]


def select_supporting_trials(ledger: Ledger, max_count: int) -> list[Trial]:
    """Return up to `max_count` judged but unaccepted trials with distinct formulas, by absolute training RankIC t.

    There is no minimum t: a prediction model gains from weak factors too, and filtering them on training statistics
    only overfits.
    """
    max_turnover = ledger.campaign.max_turnover
    seen_digests = {trial.passed.digest for trial in ledger.accepted if trial.passed}
    judged = [
        (abs(trial.score.rank_ic.t), trial)
        for trial in ledger.iter_trials()
        if trial.score and trial.verdict and not (trial.audit and trial.audit.fault)
        if trial.score.coverage >= MIN_SUPPORTING_COVERAGE and not 0 < max_turnover < trial.score.turnover
    ]
    selected, bytes_left = [], MAX_SUPPORTING_CODE_BYTES
    for _, trial in sorted(judged, key=lambda pair: -pair[0]):
        if (
            trial.passed
            and trial.passed.digest not in seen_digests
            and (bytes_left := bytes_left - len(trial.code.encode())) >= 0
        ):
            seen_digests.add(trial.passed.digest)
            selected.append(trial)
    first, last = parse_period(get_full_period(ledger.started.scope.segments))
    member_days = max(1, ledger.started.survey.members * (last - first).days * 5 // 7)
    return selected[: min(max_count, MAX_SUPPORTING_VALUES // member_days)]


def parse_selection_settings(selection: pb.Selection) -> tuple[PredictionConfig, BacktestConfig]:
    return PredictionConfig.model_validate_json(selection.prediction), BacktestConfig.model_validate_json(
        selection.backtest
    )


def get_fit_period(segments: pb.Segments, segment_name: str) -> pb.Period:
    """Return the period of all segments before `segment_name`, on which a model scored on that segment is fitted."""
    earlier_periods = [getattr(segments, name) for name in SEGMENT_NAMES[: SEGMENT_NAMES.index(segment_name)]]
    return pb.Period(first=segments.train.first, last=max(period.last for period in earlier_periods))


def get_full_period(segments: pb.Segments) -> pb.Period:
    return pb.Period(first=segments.train.first, last=max(getattr(segments, name).last for name in SEGMENT_NAMES))


def check_engine(engine: str, selection: pb.Selection) -> None:
    if engine not in BACKTEST_ENGINES:
        raise ValueError(f"unknown backtest engine {engine!r}: use one of {', '.join(BACKTEST_ENGINES)}")
    if engine == "qlib":
        parse_selection_settings(selection)[1].check_qlib_support()


def _find_accepted_trial(ledger: Ledger, id_or_name: str) -> Trial:
    matches = [trial for trial in ledger.accepted if trial.id == id_or_name.upper()]
    matches = matches or [trial for trial in ledger.accepted if trial.name == id_or_name]
    if len(matches) > 1:
        raise ValueError(
            f"{' and '.join(trial.id for trial in matches)} are each named {id_or_name}: give the trial's id"
        )
    if not matches:
        trial = ledger.find_trial(id_or_name.upper())
        cause = f"{trial.id} was not accepted ({trial.reason})" if trial else f"no accepted trial is {id_or_name!r}"
        raise ValueError(
            f"{cause}; {ledger.id} accepted {', '.join(other.id for other in ledger.accepted) or 'nothing'}"
        )
    return matches[0]


def group_overrides(settings: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """Group `settings` by table. The table prefix of a key is optional, because no two tables share a key."""
    table_by_key = {key: name for name, table in _OVERRIDABLE_TABLES.items() for key in table.model_fields}
    overrides: dict[str, dict[str, object]] = {name: {} for name in _OVERRIDABLE_TABLES}
    for raw_key, value in settings.items():
        table, _, key = raw_key.strip().lower().rpartition(".")
        if key not in table_by_key or table not in ("", table_by_key[key]):
            hint = "".join(f" (did you mean {match}?)" for match in difflib.get_close_matches(key, table_by_key, n=1))
            raise ValueError(f"{raw_key} is not a key of [prediction] or [backtest]{hint}")
        overrides[table_by_key[key]][key] = value
    return overrides
