"""`report`, `eval --report` and `demo` through their public interfaces."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml, run_cli_json, wait_until
from support.report_fixtures import MARKUP, extract_visible_text, fetch_report_data
from support.scripted_llm import run_scripted_llm

import alphalode
from alphalode.api import demo
from alphalode_curator.use_cases.report.trial_entries import build_trial_entry
from alphalode_proto import v1 as pb
from alphalode_reporting.view_models import trials
from alphalode_research.ledger import Trial


def test_report_command_marks_a_campaign_without_out_of_sample_results(campaign_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "c-report.html"
    assert run_cli_json("report", "c") == {"path": str(path)}
    status = alphalode.status("c")
    verdict = extract_visible_text(path, "verdict")
    assert f"{status['accepted']} factors accepted. None has been tested out of sample." in verdict
    assert f"30 trials, {status['evaluated']} evaluated" in verdict
    assert "The LLM scripted wrote 30." in verdict
    assert f"Tokens {status['tokens']:,}" in extract_visible_text(path, "spent")
    assert "No statistic of the hold-out's days" in extract_visible_text(path, "looks")


def test_the_funnel_accounts_for_every_trial(campaign_home):
    report_data = fetch_report_data("c")
    stages = trials.build_funnel(report_data.trials)
    assert (
        stages[-1].remaining_count == report_data.status.accepted == 30 - sum(stage.removed_count for stage in stages)
    )
    review = next(stage for stage in stages if stage.key == "review")
    assert MARKUP in review.reasons[0][1]
    assert 0 < report_data.busy["evaluator"] <= report_data.status.seconds


def test_a_trial_that_failed_after_its_score_was_not_judged():
    trial = Trial("T1-01", 1, pb.Slot(), passed=pb.CandidatePassed(), score=pb.Score(), failed=pb.CandidateFailed())
    assert trials.get_failed_stage(build_trial_entry(trial)) == "scoring"


def test_pooled_threshold_is_shown_as_applied(campaign_home, tmp_path):
    report_data, path = fetch_report_data("c"), alphalode.report("c", tmp_path / "r.html")["path"]
    assert "over training and confirmation together" in extract_visible_text(path, "verdict")
    funnel = extract_visible_text(path, "funnel")
    assert "Meets the training threshold" in funnel
    rows = re.findall(r"(\d\.\d\d) partial t \S+ is below the (\S+) that", funnel.partition("Near misses")[2])
    assert rows
    assert all(column == reason for column, reason in rows)
    for entry in (entry for entry in report_data.trials if entry.row.status == "accepted"):
        confirmation_t, pooled_t = map(
            float, re.search(r"t (\S+) on confirmation; (\S+) with", entry.row.reason).groups()
        )
        assert confirmation_t == pytest.approx(entry.confirmation_t, abs=0.005)
        assert entry.verdict.bar - 0.005 <= pooled_t < confirmation_t + entry.row.partial_t


def test_every_holdout_access_and_every_trial_is_listed(campaign_home, tmp_path):
    validated, first = alphalode.validate("c"), alphalode.holdout("c")
    path = alphalode.report("c", tmp_path / "first.html")["path"]
    assert "Hold-out, 2019" in extract_visible_text(path, "verdict")
    assert "Not a clean test" not in extract_visible_text(path)
    for section, result in (("verdict", first), ("hold-out", first), ("validation", validated)):
        assert f"{result['rank_ic']:+.4f}".replace("-", "−") in extract_visible_text(path, section)

    alphalode.simulate("twin", seed=1, members=80, years=10, effects=3, rank_ic=0.08)
    alphalode.evaluate("x = $close/$open", "twin", first="2019-06-01", last="2019-12-31")
    alphalode.holdout("c", [fetch_report_data("c").profile.factors[0].factor.trial], force=True)
    alphalode.run('name = "d"\nfrom = "c"\nmodel = "none"\nrounds = 1\nslots = 4\n')
    path = alphalode.report("d", tmp_path / "second.html")["path"]
    verdict, accesses = extract_visible_text(path, "verdict"), extract_visible_text(path, "looks")
    assert "Not a clean test" in verdict
    assert "accessed twice" in verdict
    assert "The LLM scripted wrote 30. Rule-based search wrote 4. Trials ever run on this data set: 34." in verdict
    assert accesses.count("holdout c") == 2
    assert accesses.count("Forced") == accesses.count("eval on twin") == 1


def test_baseline_only_holdout_tests_no_factor(campaign_home, tmp_path):
    alphalode.holdout("c", baseline_only=True)
    path = alphalode.report("c", tmp_path / "r.html")["path"]
    assert "None has been tested out of sample" in extract_visible_text(path, "verdict")
    assert "Baseline only" in extract_visible_text(path, "hold-out")
    assert "Prediction" not in extract_visible_text(path, "hold-out").replace("Prediction settings", "")


def test_report_of_a_running_campaign_without_accepted_factors(small, tmp_path):
    release = threading.Event()

    def generate_blocked_reply(request):
        if request.schema_name == "Draft":
            release.wait(60)
        return generate_mechanism_reply(request)

    with run_scripted_llm(generate_blocked_reply) as model, alphalode.connect(), ThreadPoolExecutor() as executor:
        text = build_campaign_toml(
            rounds=1, slots=4, extra_toml=f"model = {model.table}\n[admission]\nconfirmation_t = 99"
        )
        future = executor.submit(alphalode.run, text)
        try:
            wait_until(lambda: model.get_requests("Draft"))
            during = extract_visible_text(alphalode.report("c", tmp_path / "during.html")["path"])
        finally:
            release.set()
        future.result()
        after = extract_visible_text(alphalode.report("c", tmp_path / "after.html")["path"])
    assert "This campaign is running, in round 1 of 1, with 4 trials under way" in during
    assert "No factor was accepted so far." in during
    assert "No factor was accepted." in after
    assert "Near misses" in after


def test_the_xalpha_preset_has_no_threshold_and_cites_no_path_without_an_llm(small, tmp_path):
    with alphalode.connect():
        more = 'preset = "xalpha"\n[admission.rolling]\nfit_months = 12'
        assert alphalode.run(build_campaign_toml(rounds=2, slots=12, extra_toml=more))["accepted"]
        page = extract_visible_text(alphalode.report("c", tmp_path / "r.html")["path"])
    assert "No multiple-testing correction" in page
    assert "Sign-adjusted training RankIC of each evaluated trial" in page
    assert "The starter memory, C" not in page
    assert "It came from no research report." in page


def test_eval_report_shows_the_eval_results(campaign_home, tmp_path):
    source = "back = $close/Ref($close, 10)\nahead = Ref($close, -1)\ncalm = Std($close/$open, 20)\n"
    (file := tmp_path / "mine.txt").write_text(source)
    rows = run_cli_json(
        "eval", file, "--data", "small", "--to", "2012-12-31", "--report", path := tmp_path / "new" / "mine.html"
    )
    assert rows == alphalode.evaluate(file, "small", last="2012-12-31").to_dicts()
    factors_text = extract_visible_text(path, "factors")
    assert all(f"{abs(row['rank_ic']):+.4f}" in factors_text for row in rows if row["ok"])
    assert f"ahead Not scored: {rows[1]['reason']}" in factors_text
    assert factors_text.count("sign-flipped") == sum(row["ok"] and row["rank_ic"] < 0 for row in rows) > 0
    assert "of 2 factors met the t-statistic threshold" in extract_visible_text(path, "verdict")
    assert (
        f"Annual long-short return {rows[2]['long_short']:+.1%}".replace(" -", " −")
        in extract_visible_text(path).rpartition("calm")[2]
    )


@pytest.mark.parametrize(
    ("source", "last", "expected_text"),
    [
        ("x = $close/$open", "2012-01-31", "too few days for an interval"),
        ("x = 1+", "2012-12-31", "No factor could be"),
    ],
)
def test_eval_report_with_too_few_days_or_no_valid_factor(campaign_home, tmp_path, source, last, expected_text):
    alphalode.evaluate(source, "small", first="2012-01-01", last=last, report=tmp_path / "r.html")
    assert expected_text in extract_visible_text(tmp_path / "r.html")
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", (tmp_path / "r.html").read_text())


def test_bad_input_is_reported_and_keeps_the_previous_report(campaign_home, tmp_path):
    (previous_report := tmp_path / "r.html").write_text("kept")
    with pytest.raises(alphalode.BadInput, match="no campaign 'x'"):
        alphalode.report("x", previous_report)
    with pytest.raises(alphalode.BadInput, match="is a directory"):
        alphalode.report("c", tmp_path)
    with pytest.raises(alphalode.BadInput, match=r"\b500\b"):
        alphalode.evaluate("".join(f"x{n} = $close\n" for n in range(501)), "small", report=previous_report)
    assert previous_report.read_text() == "kept"


def test_demo_writes_a_report_and_recovers_a_planted_effect(home, monkeypatch):
    def simulate_small_market(simulate, name, **market):
        return simulate(name, **market | {"members": 80, "years": 6, "rank_ic": 0.1})

    earlier_market = alphalode.simulate("demo-market-0", members=30, years=1)  # as an earlier release's demo stored it
    monkeypatch.setattr(demo.data, "simulate", partial(simulate_small_market, demo.data.simulate))
    monkeypatch.setattr(demo, "_CAMPAIGN_TEMPLATE", 'rounds = 2\nreferences = "classic"' + demo._CAMPAIGN_TEMPLATE)
    result = alphalode.demo()
    assert [(entry["name"], entry["bars"] == earlier_market["bars"]) for entry in alphalode.data_sets()] == [
        ("demo-market-0", True),
        ("demo-market-0-2", False),
    ]
    assert result["verdict"].startswith("On the hold-out")
    assert result["verdict"] in extract_visible_text(result["report"], "verdict")
    assert "Validation Out of sample" in extract_visible_text(result["report"])
    best = max(result["planted"], key=lambda effect: effect["correlation"])
    assert best["found"] == "yes"
    assert best["closest"] in alphalode.ledger("demo").filter(status="accepted")["trial"]
    repeated = alphalode.demo()
    assert (repeated["id"], repeated["planted"]) == ("demo-2", result["planted"])
    assert alphalode.holdout("demo-2")["forced"]
