from concurrent.futures import ThreadPoolExecutor

import pytest
from support.decision_fixtures import QLIB_SETTINGS, list_accepted_trials, list_event_bodies, run_small_campaign
from support.product import build_campaign_toml
from support.qlib_process import skip_without_qlib

import alphalode
from alphalode import BadInput
from alphalode.api.campaigns import fetch_events
from alphalode_evaluator import model_inputs
from alphalode_proto import v1 as pb
from alphalode_research import holdout, selection
from alphalode_research.ledger import fold_events


def test_holdout_is_accessed_once_unless_forced(campaign_connection):
    accepted_trials = list_accepted_trials()
    alphalode.evaluate("f = $close / $open", "small", first="2018-06-01", last="2018-12-31")
    first = alphalode.holdout("c")
    assert [access.partition(": ")[2] for access in first["looks"]] == ["`eval` scored 2018-06-01 to 2018-12-31"]
    assert first["fitted"] == {"first": "2011-01-01", "last": "2017-12-31"}
    assert first.years.filter(model="baseline")["year"].to_list() == [2018, 2019]
    assert alphalode.holdout("c", accepted_trials[::-1], top=10) == alphalode.holdout("c", force=True) == first
    assert len(list_event_bodies("holdout_opened")) == len(list_event_bodies("holdout_scored")) == 1

    for options, expected_text in (
        ({"keep": accepted_trials[0]}, " ".join(accepted_trials)),
        ({"top": 20}, "top = 10"),
        ({"label": "zscore"}, "label"),
    ):
        with pytest.raises(BadInput, match=f"{expected_text}.*--force"):
            alphalode.holdout("c", **options)
    baseline_only = alphalode.holdout("c", baseline_only=True, force=True)
    assert (baseline_only["opening"], baseline_only["forced"], baseline_only["gain"]) == (2, True, None)
    assert baseline_only["ir"] == first["baseline"]["ir"]
    assert "`holdout c` scored 2018-01-01 to 2019-06-30" in baseline_only["looks"][-1]
    assert alphalode.holdout("c") == first


def test_selections_are_compared_by_resolved_settings():
    released, same, other = (
        pb.Selection(prediction=text, backtest="{}")
        for text in ("{}", '{"forests": [{"horizons": 1}]}', '{"forests": [{"horizons": 2}]}')
    )
    assert holdout.describe_differences(released, same) == holdout.describe_differences(other, other) == []
    [difference] = holdout.describe_differences(other, same)
    assert difference.startswith("forests = [{'horizons': 2.0")


def test_access_to_the_same_bars_under_another_name_is_listed(campaign_connection):
    alphalode.simulate("twin", seed=1, members=80, years=10, effects=3, rank_ic=0.08)
    alphalode.evaluate("f = $close / $open", "twin", first="2018-06-01", last="2018-12-31")
    [access] = alphalode.holdout("c", baseline_only=True)["looks"]
    assert "`eval` scored 2018-06-01" in access


def test_after_a_crash_only_the_same_selection_can_finish(campaign_home, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(model_inputs, "build_features", raise_memory_error)
        with pytest.raises(Exception, match="MemoryError"):
            alphalode.holdout("c")
    with alphalode.connect():
        assert (len(list_event_bodies("holdout_opened")), list_event_bodies("holdout_scored")) == (1, [])
        with pytest.raises(BadInput, match="cut short"):
            alphalode.holdout("c", list_accepted_trials()[0])
        with pytest.raises(BadInput, match=r"\b1\b.*`holdout`"):
            alphalode.predict("c")
        assert not alphalode.holdout("c")["forced"]
        assert len(list_event_bodies("holdout_opened")) == 1


def test_fit_with_too_few_rows_logs_no_holdout_access(campaign_connection):
    with pytest.raises(BadInput, match=r"\b100\b"):
        alphalode.holdout("c", window_days=1)
    assert not list_event_bodies("holdout_opened")


def test_concurrent_calls_log_one_holdout_access(campaign_connection):
    def try_holdout(top):
        try:
            return alphalode.holdout("c", top=top)["ir"]
        except BadInput:
            return None

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(try_holdout, (10, 20, 10, 20)))
    assert results.count(None) == 2
    assert results[:2] == results[2:]
    assert len(list_event_bodies("holdout_opened")) == len(list_event_bodies("holdout_scored")) == 1


@pytest.mark.parametrize("opener", ["c", "child"])
def test_campaigns_linked_by_from_share_one_holdout_access(campaign_connection, opener):
    accepted_trial = list_accepted_trials()[0]
    for name in ("child", "sibling"):
        alphalode.run(build_campaign_toml(name, rounds=1, slots=5, extra_toml='from = "c"'))
    first = alphalode.holdout(opener, accepted_trial)
    alphalode.run(build_campaign_toml("later", rounds=1, slots=5, extra_toml='from = "child"'))
    for name in ("c", "child", "sibling", "later"):
        with pytest.raises(BadInput, match=f"by {opener},"):
            alphalode.holdout(name)
        repeated = alphalode.holdout(name, accepted_trial)
        assert (repeated["ir"], repeated["opening"], repeated["opened_by"]) == (first["ir"], 1, opener)
    assert alphalode.holdout("sibling", force=True)["forced"]


def test_holdout_is_rejected_while_the_campaign_runs(campaign_connection):
    events = fetch_events("c")
    running_ledger = fold_events(events[:-1])
    assert events[-1].HasField("campaign_stopped")
    with pytest.raises(ValueError, match="alphalode stop"):
        holdout.request_holdout_access(running_ledger, [], selection.build_selection(running_ledger), force=True)


def test_campaign_without_a_validation_or_holdout_segment(campaign_connection):
    run_small_campaign("short", omitted_segments=["validation"], keys="")
    with pytest.raises(BadInput, match=r"\bshort\b.*validation"):
        alphalode.validate("short")
    result = alphalode.holdout("short", baseline_only=True)
    assert (result["fitted"]["last"], result["baseline"]["name"]) == ("2016-12-31", "alpha158")
    assert result["inputs"] > 150

    run_small_campaign("live", omitted_segments=["holdout"])
    with pytest.raises(BadInput, match=r"\blive\b.*segments\.holdout"):
        alphalode.holdout("live")
    with pytest.warns(UserWarning, match="`holdout`"):
        assert alphalode.predict("live").height > 70


def test_one_holdout_access_serves_both_backtest_engines(campaign_connection):
    skip_without_qlib()
    native = alphalode.holdout("c", baseline_only=True, **QLIB_SETTINGS)
    qlib = alphalode.holdout("c", baseline_only=True, engine="qlib", **QLIB_SETTINGS)
    assert len(list_event_bodies("holdout_opened")) == 1
    assert (qlib["rank_ic"], qlib["engines"]["native"]["ir"]) == (native["rank_ic"], native["ir"])
    assert qlib["ir"] == qlib["engines"]["qlib"]["ir"] != native["ir"]
    assert qlib["turnover"] == pytest.approx(native["turnover"], rel=0.2)
    assert qlib.years.filter(model="prediction", engine="qlib")["year"].to_list() == [2018, 2019]
    assert alphalode.holdout("c", baseline_only=True, **QLIB_SETTINGS) == native
