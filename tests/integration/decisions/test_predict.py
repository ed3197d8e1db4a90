import warnings
from datetime import date

import polars as pl
import pytest
from support.decision_fixtures import list_accepted_trials, list_event_bodies, load_data_set, run_small_campaign

import alphalode
from alphalode import BadInput
from alphalode_evaluator.history_check import check_history
from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, Sample
from alphalode_factors.language import compile_factor

DAY = date(2019, 2, 28)


def sort_scores(scores):
    return scores.sort("date", "ticker")


def test_predict_matches_holdout_scores_with_refits_and_smoothing(campaign_connection):
    holdout_result = alphalode.holdout("c", model="blend", refit_days=150, window_days=200, smoothing_days=5)
    assert sort_scores(alphalode.predict("c", first="2018-01-01", last="2019-06-30")).equals(holdout_result.scores)

    bars, members = load_data_set()
    alphalode.import_data(bars.filter(pl.col("date") <= DAY), "then", members=members)
    latest_scores = alphalode.predict("c", "then")
    assert latest_scores["score"].is_sorted(descending=True)
    assert sort_scores(latest_scores).equals(holdout_result.scores.filter(date=DAY))


def test_predict_before_holdout_fits_the_same_model_and_rejects_drift(campaign_connection):
    with pytest.warns(UserWarning, match="`holdout`"):
        early_scores = alphalode.predict("c", date=DAY)
    with pytest.raises(BadInput, match=r"\bc\b.*`holdout`"):
        alphalode.predict("c", drift=True, first=DAY)
    assert sort_scores(early_scores).equals(alphalode.holdout("c").scores.filter(date=DAY))


def test_drift_is_logged_as_a_holdout_access(campaign_connection):
    holdout_result = alphalode.holdout("c")
    holdout_drift = alphalode.predict("c", drift=True, first="2018-01-01", last="2019-06-30")
    assert holdout_drift["rank_ic"][0] == holdout_result["rank_ic"]
    recent_drift = alphalode.predict("c", drift=True)
    assert recent_drift["trial"].to_list() == [None, *list_accepted_trials()]
    trial = alphalode.ledger("c").filter(trial=list_accepted_trials()[0]).row(0, named=True)
    evaluated = alphalode.evaluate(trial["code"], "small", first="2019-07-01", last="2019-12-31")
    assert recent_drift["rank_ic"][1] == pytest.approx(trial["sign"] * evaluated["rank_ic"][0])
    assert any("`predict c`" in access for access in alphalode.holdout("c", top=20, force=True)["looks"])
    assert sort_scores(alphalode.predict("c", date=DAY, opening=1)).equals(holdout_result.scores.filter(date=DAY))


def test_predict_rejects_invalid_data_and_dates(campaign_connection):
    alphalode.holdout("c")
    bars, members = load_data_set()
    alphalode.import_data(bars.filter(pl.col("date") > date(2019, 11, 1)), "short", members=members)
    expired_members = members.filter(pl.col("start") <= DAY).with_columns(pl.col("end").clip(None, DAY))
    alphalode.import_data(bars, "stale", members=expired_members)
    for arguments, message in [
        ({"data": "short"}, r"\b4\d trading days.*2019-12-31"),
        ({"data": "stale"}, "membership.*2019-02-28"),
        ({"date": "2019-03-02"}, "2019-03-02.*2019-02-28"),
        ({"date": "2020-01-02"}, "outside the data"),
        ({"date": "2016-02-29"}, "2017-12-29"),
        ({"drift": True, "first": "2019-12-20"}, "10-day label"),
        ({"opening": 2}, "--opening 2 exceeds the hold-out access count of c, 1"),
    ]:
        with pytest.raises(BadInput, match=message):
            alphalode.predict("c", **arguments)
    assert alphalode.predict("c", "stale", DAY).equals(alphalode.predict("c", date=DAY))


@pytest.mark.parametrize(
    ("body", "enough"),
    [
        ("df.ret_1.rolling(200).mean()", True),
        ("df.ret_1.rolling(300).mean()", False),
        ("df.ret_1.ewm(span=20).mean()", True),
        ("df.ret_1.ewm(span=250).mean()", False),
        ("df.ret_1.cumsum()", False),
    ],
)
def test_one_year_of_history_suffices_only_for_short_lookbacks(campaign_connection, body, enough):
    bars, members = load_data_set()
    full_panel, year_panel = (
        Panel.from_market(Market(frame, members, None))
        for frame in (bars, bars.filter(pl.col("date").dt.year() == 2019))
    )
    graphs, last = {compile_factor(f"def f(df):\n    return {body}"): "f"}, date(2019, 12, 31)
    assert check_history(graphs, Sample.from_panel(full_panel, last, last), full_panel) == []
    if enough:
        check_history(graphs, Sample.from_panel(year_panel, last, last), full_panel)
    else:
        with pytest.raises(BadInput, match="history is too short"):
            check_history(graphs, Sample.from_panel(year_panel, last, last), full_panel)


def test_references_given_as_values_must_cover_the_scored_dates(campaign_connection, tmp_path):
    values = load_data_set()[0].select("date", "ticker", own=pl.col("close").pct_change(5).over("ticker"))
    for name, last in (("early", date(2018, 6, 29)), ("covered", date(2019, 6, 30))):
        values.filter(pl.col("date") <= last).write_parquet(tmp_path / f"{name}.parquet")
        run_small_campaign(name, keys=f"references = '{tmp_path / name}.parquet'")
    with pytest.raises(BadInput, match=r"\bown\b.*2018-06-29"):
        alphalode.holdout("early")
    assert not list_event_bodies("holdout_opened", "early")

    holdout_result = alphalode.holdout("covered")
    assert (holdout_result["baseline"]["name"], holdout_result["baseline"]["inputs"]) == ("references", 1)
    with pytest.raises(BadInput, match=r"\bown\b.*2019-06-28.*--values"):
        alphalode.predict("covered")
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert alphalode.predict("covered", values=values)["date"][0] == date(2019, 12, 31)
    assert sort_scores(alphalode.predict("covered", date=DAY, values=values)).equals(
        holdout_result.scores.filter(date=DAY)
    )
    with pytest.raises(BadInput, match=r"\bown\b.*2019-12-02"):
        alphalode.predict("covered", values=values.filter(pl.col("date") >= date(2019, 12, 1)), first="2019-11-01")
