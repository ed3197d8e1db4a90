"""The report's verdict claims only what the confidence intervals and the hold-out history support."""

import json
import math

import pytest

from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_reporting.view_models import performance, trials
from alphalode_reporting.view_models.risks import list_risks
from alphalode_reporting.view_models.verdict import build_verdict

POSITIVE, NEGATIVE = pb.Estimate(value=2, low=1, high=3), pb.Estimate(value=-0.2, low=-0.3, high=-0.1)
INSIGNIFICANT, NO_INTERVAL = pb.Estimate(value=2, low=-1, high=5), pb.Estimate(value=2, low=math.nan, high=math.nan)
HOLDOUT_PERIOD = pb.Period(first="2021-01-01", last="2021-12-31")
SELECTION = pb.Selection(factors=[pb.Factor(trial="T1-01")], prediction="{}", backtest="{}")


def create_untested_data():
    return Dossier(
        status=pb.Status(state="stopped", accepted=1, bar=4),
        imported=pb.ImportReport(),
        scope=pb.Scope(
            snapshot=pb.Snapshot(market="cn"),
            segments=pb.Segments(train=pb.Period(first="2011-01-01", last="2016-12-31"), holdout=HOLDOUT_PERIOD),
        ),
        profile=pb.SetProfiled(factors=[pb.Portrait(factor=SELECTION.factors[0])]),
    )


def create_comparison(rank_ic_gain=POSITIVE, return_gain=POSITIVE, standalone_rank_ic=INSIGNIFICANT):
    return pb.Comparison(
        period=HOLDOUT_PERIOD,
        baseline_name="alpha158",
        prediction=pb.Outcome(trading=[pb.Trading()]),
        baseline=pb.Outcome(trading=[pb.Trading()]),
        alone=pb.Outcome(skill=pb.Skill(rank_ic=standalone_rank_ic), trading=[pb.Trading()]),
        gain=pb.Gain(rank_ic=rank_ic_gain, annual_return=return_gain),
    )


def create_holdout_data(comparison, *, forced=False, own=True):
    report_data, event = (
        create_untested_data(),
        pb.Event(at=10, holdout_opened=pb.HoldoutOpened(selection=SELECTION, forced=forced)),
    )
    report_data.openings.add(event=event, scored=pb.HoldoutScored(comparison=comparison), own=own)
    report_data.looks.add(at=10, data_scored=pb.DataScored(period=HOLDOUT_PERIOD))
    return report_data


@pytest.mark.parametrize(
    ("metrics", "tone", "expected_text"),
    [
        ((POSITIVE, POSITIVE), "good", "better than Alpha158 alone, and earned more after costs"),
        ((POSITIVE, INSIGNIFICANT), "open", "The difference in return after costs is not significant"),
        ((POSITIVE, NEGATIVE), "bad", "but earned less after costs"),
        ((INSIGNIFICANT, POSITIVE), "open", "was not shown to add"),
        ((NO_INTERVAL, NO_INTERVAL), "open", "was not shown to add"),
        ((INSIGNIFICANT, INSIGNIFICANT, POSITIVE), "open", "predicted returns, but were not shown to add"),
        ((INSIGNIFICANT, NEGATIVE, POSITIVE), "bad", "earned less after costs"),
        ((NEGATIVE, POSITIVE), "bad", "worse than Alpha158"),
    ],
)
def test_verdict_follows_the_confidence_intervals(metrics, tone, expected_text):
    result = build_verdict(create_holdout_data(create_comparison(*metrics)))
    assert result.tone == tone
    assert expected_text in result.headline


def test_only_an_earlier_or_forced_access_contaminates_the_holdout():
    earlier, later, other_period = (create_holdout_data(create_comparison()) for _ in range(3))
    last_day = pb.DataScored(period=pb.Period(first="2021-12-31", last="2022-03-01"))
    earlier.looks.add(at=9, data_scored=last_day)
    later.looks.add(at=11, data_scored=last_day)
    other_period.looks.add(at=9, data_scored=pb.DataScored(period=pb.Period(first="2020-01-01", last="2020-12-31")))
    for contaminated in (earlier, create_holdout_data(create_comparison(), forced=True)):
        assert build_verdict(contaminated).headline.startswith("Not a clean test")
        assert build_verdict(contaminated).tone == "open"
    assert build_verdict(later).tone == build_verdict(other_period).tone == "good"


def test_validation_verdict_is_inconclusive():
    report_data = create_untested_data()
    report_data.validated.CopyFrom(pb.SetValidated(selection=SELECTION, comparison=create_comparison()))
    assert build_verdict(report_data).tone == "open"
    assert build_verdict(report_data).headline.startswith("In validation")


def test_baseline_only_unfinished_or_foreign_holdout_is_not_evidence():
    baseline_only, unfinished = create_holdout_data(create_comparison()), create_holdout_data(create_comparison())
    baseline_only.openings[0].scored.comparison.ClearField("gain")
    unfinished.openings[0].ClearField("scored")
    for report_data in (
        create_untested_data(),
        baseline_only,
        unfinished,
        create_holdout_data(create_comparison(), own=False),
    ):
        assert "None has been tested out of sample" in build_verdict(report_data).headline


def test_verdict_lists_included_and_omitted_factors():
    report_data = create_holdout_data(create_comparison())
    report_data.openings[0].event.holdout_opened.selection.runners_up.extend([pb.Factor()] * 5)
    comparison = report_data.openings[0].scored.comparison
    comparison.baseline.inputs, comparison.prediction.inputs = 158, 162  # Two supporting factors failed their checks.
    report_data.profile.factors.add(factor=pb.Factor(trial="T9-01"))
    report_data.status.accepted = 2
    reasons = " ".join(build_verdict(report_data).reasons)
    assert "Alpha158, 1 accepted factor and 3 supporting factors" in reasons
    assert "leaves out 1 of the 2 accepted" in reasons
    assert "are not exported" in reasons


def test_prediction_without_the_baseline_reports_both_gains():
    report_data = create_untested_data()
    report_data.validated.CopyFrom(
        pb.SetValidated(selection=SELECTION, comparison=create_comparison(INSIGNIFICANT, INSIGNIFICANT), added=POSITIVE)
    )
    report_data.validated.selection.prediction = '{"baseline": 0}'
    report_data.validated.seeds.add()
    result = build_verdict(report_data)
    assert "was not shown to beat Alpha158" in result.headline
    assert result.tiles[1].label == "RankIC gain of the prediction"
    assert "accepted factors, which adds only those to Alpha158, is +2.0000" in " ".join(result.reasons)


@pytest.mark.parametrize("trust", [0, 1])
def test_supporting_factors_can_be_tested_without_an_accepted_factor(trust):
    report_data = create_untested_data()
    report_data.status.accepted, report_data.status.evaluated = 0, 9
    report_data.settings = json.dumps({"prediction": {"runners_up": trust}})
    assert ("supporting factors, run “alphalode holdout”" in build_verdict(report_data).reasons[-1]) == bool(trust)


def test_near_misses_under_a_pooled_threshold_are_ranked_by_all_requirements():
    report_data = create_untested_data()
    report_data.settings = json.dumps({"admission": {"pooled": True, "screen": 0.7, "confirmation_t": 1.5}})
    assert not performance.get_admission_thresholds(report_data).is_pooled  # Pooling needs a confirmation segment.
    report_data.scope.segments.confirmation.CopyFrom(pb.Period(first="2017-01-01", last="2019-12-31"))
    # The shortfalls in t are 0.05 of 2.8 in training, 0.4 of 4 pooled, and 1.3 of 1.5 on confirmation.
    t_statistics = {"unconfirmed": (3.9, 0.2), "together": (3.2, 1.7), "screened": (2.75, None)}
    entries = [
        Dossier.Entry(
            row=pb.Row(code=name, status="rejected", partial_t=training_t),
            ended_at="judging",
            verdict=pb.TrialJudged(test="confirmation" if confirmation_t else "significance", bar=4),
            confirmation_t=confirmation_t,
        )
        for name, (training_t, confirmation_t) in t_statistics.items()
    ]
    misses = trials.find_near_misses(entries, performance.get_admission_thresholds(report_data))
    assert [entry.row.code for entry in misses] == ["screened", "together", "unconfirmed"]
    assert "Confirmation is in sample" in dict(list_risks(report_data))


@pytest.mark.parametrize(
    ("risk", "cause"),
    [
        ("The LLM may know these years", Dossier(usage=[Dossier.Usage(model="m")])),
        ("Source reports may know these years", Dossier(sources=pb.Memory(documents=[pb.Document()]))),
        (
            "Source reports may know these years",
            Dossier(sources=pb.Memory(documents=[pb.Document(published="2019-01-01")])),
        ),
        ("Other trials on this data set", Dossier(tallies=[Dossier.Tally(evaluated=5)])),
        ("Repeated hold-out access", Dossier(looks=[pb.Event(data_scored=pb.DataScored(period=HOLDOUT_PERIOD))])),
        ("Data quality warnings", Dossier(imported=pb.ImportReport(warnings=["prices look unadjusted"]))),
    ],
)
def test_a_risk_is_stated_only_where_it_applies(risk, cause):
    report_data = create_untested_data()
    report_data.sources.documents.add(published="2005-01-01")
    assert risk not in dict(list_risks(report_data))
    report_data.MergeFrom(cause)
    assert risk in dict(list_risks(report_data))


def test_missing_membership_file_adds_the_survivorship_risk():
    report_data = create_untested_data()
    assert "Survivorship bias" in dict(list_risks(report_data))
    report_data.scope.snapshot.members = "bars/0"
    assert "Survivorship bias" not in dict(list_risks(report_data))
