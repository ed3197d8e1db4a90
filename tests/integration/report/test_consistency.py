"""Each metric has one definition and one label in the terminal, JSON, Python and the report."""

import json
import re
import shutil

import polars as pl
import pytest
from support.decision_fixtures import load_data_set
from support.product import build_campaign_toml, run_cli_in_process
from support.report_fixtures import extract_visible_text

import alphalode

SETTINGS = """references = "classic"
[segments]
train = [2011-01-01, 2015-12-31]
confirmation = [2016-01-01, 2017-09-30]
validation = [2017-10-01, 2017-12-31]
holdout = [2018-01-01, 2019-03-31]
[prediction]
model = "ridge"
[backtest]
strategy = "topk"
impact = 0
max_participation = 0
top = 10
drop = 2
"""
ZERO_COSTS = ("--set", "buy_cost=0", "--set", "sell_cost=0", "--set", "min_cost=0", "--set", "impact=0")


@pytest.fixture(scope="module")
def benchmark_template(small_template, tmp_path_factory):
    """A home with the campaign `c`, on a data set whose benchmark differs from the equal-weighted universe."""
    home = shutil.copytree(small_template, tmp_path_factory.mktemp("benchmark") / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALPHALODE_HOME", str(home))
        with alphalode.connect():
            bars, members = load_data_set("small")
            benchmark = bars.group_by("date").agg(pl.col("close").median()).sort("date")
            alphalode.import_data(bars, "indexed", members=members, benchmark=benchmark, market="us")
            assert alphalode.run(build_campaign_toml(data="indexed", rounds=3, slots=20, extra_toml=SETTINGS))[
                "accepted"
            ]
    return home


@pytest.fixture(autouse=True)
def connection(home, benchmark_template):
    shutil.copytree(benchmark_template, home)
    with alphalode.connect():
        yield


def get_terminal_text(*arguments):
    return " ".join(run_cli_in_process(*arguments).stdout.split())


def get_report_text(tmp_path, section=""):
    return extract_visible_text(alphalode.report("c", tmp_path / "report.html")["path"], section).replace("−", "-")


def test_overridden_costs_are_marked_in_every_output(tmp_path):
    result = json.loads(run_cli_in_process("validate", "c", *ZERO_COSTS, "--set", "top=10", "--json").stdout)
    assert result["overrides"] == {
        "buy_cost": {"value": 0, "campaign": 0.0005},
        "sell_cost": {"value": 0, "campaign": 0.0005},
        "min_cost": {"value": 0, "campaign": 1},
    }
    terminal = get_terminal_text("validate", "c", *ZERO_COSTS)
    for text in (terminal, get_report_text(tmp_path, "verdict"), get_report_text(tmp_path, "validation")):
        assert "differ from the campaign's: buy_cost = 0 (campaign: 0.0005), sell_cost = 0 (campaign: 0.0005)" in text
        assert "without trading costs" in text
        assert "after costs" not in text


def test_settings_include_region_defaults_and_an_explicit_default_is_no_override(tmp_path):
    result = alphalode.validate("c", sell_cost=0.0005)
    assert result["overrides"] == {}
    assert (result["settings"]["backtest"]["min_cost"], result["settings"]["backtest"]["days_per_year"]) == (1, 252)
    report = get_report_text(tmp_path, "validation")
    assert "buy_cost = 0.0005, sell_cost = 0.0005, min_cost = 1" in report
    assert "campaign:" not in report


def test_predict_states_the_settings_of_the_frozen_prediction_model():
    assert alphalode.holdout("c", smoothing_days=3, top=12)["overrides"].keys() == {"smoothing_days", "top"}
    assert alphalode.predict("c").overrides == {"smoothing_days": {"value": 3, "campaign": 1}}
    assert alphalode.predict("c", drift=True).settings["prediction"]["smoothing_days"] == 3
    assert "smoothing_days = 3 (campaign: 1)" in run_cli_in_process("predict", "c", "--json").stderr


def test_each_label_has_the_same_value_in_every_output(tmp_path):
    result = alphalode.holdout("c")
    assert abs(result["ir"] - result["ir_members"]) > 0.05
    for text in (get_terminal_text("holdout", "c"), get_report_text(tmp_path, "hold-out")):
        assert f"IR vs universe {result['ir_members']:+.2f}" in text
        assert f"IR vs benchmark {result['ir']:+.2f}" in text
        assert f"Annual excess return vs universe {result['aer_members']:+.1%}" in text
        assert f"Annual excess return vs benchmark {result['aer']:+.1%}" in text
        assert f"Portfolio turnover {result['turnover']:.0%}" in text
    for text in (get_terminal_text("holdout", "c"), get_report_text(tmp_path)):
        assert not re.findall(r"(?<!has no )\b(?:IR|ir)\b(?! vs )", text)
        assert not re.findall(r"\bTurnover\b", text)


def test_a_partial_year_is_not_annualized(tmp_path):
    result = alphalode.holdout("c")
    full_year, quarter = (row for row in result["years"] if row["model"] == "prediction")
    assert (full_year["partial_year"], quarter["partial_year"]) == (False, True)
    assert full_year["ar_net"] == pytest.approx(
        (1 + full_year["cumulative_net"]) ** (252 / full_year["trading_days"]) - 1
    )
    assert [quarter[key] for key in ("ar_gross", "ar_net", "aer", "ir", "aer_members", "ir_members")] == [None] * 6
    account = result.daily.drop_nulls("value")
    year_end_value = account.filter(pl.col("date").dt.year() == 2018)["value"][-1]
    assert quarter["cumulative_net"] == pytest.approx(account["value"][-1] / year_end_value - 1)
    assert result.years.filter(year=2019)["ar_net"].is_null().all()
    for text in (get_terminal_text("holdout", "c"), get_report_text(tmp_path, "hold-out")):
        assert (
            f"{quarter['cumulative_net']:+.1%}" in text.partition(f"2019 (partial) {quarter['trading_days']}")[2][:50]
        )


def test_a_short_segment_shows_cumulative_returns_and_labels_both_gains(tmp_path):
    result = alphalode.validate("c")
    assert result["cumulative_net"] == pytest.approx(result.daily["value"].drop_nulls()[-1] / 1e8 - 1)
    for text in (get_terminal_text("validate", "c").replace(":", ""), get_report_text(tmp_path, "validation")):
        assert f"Cumulative net return {result['cumulative_net']:+.1%}" in text
        assert "Annual" not in text
        assert "IR vs" not in text
        assert f"RankIC gain of the prediction {result['gain']['rank_ic']:+.4f}" in text
        assert f"RankIC gain of the accepted factors {result['added']:+.4f}" in text
        assert "can differ in sign" in text
    assert "Annual" not in get_report_text(tmp_path, "verdict")


def test_the_terminal_and_the_report_show_the_sign_adjusted_rank_ic(tmp_path):
    ledger, terminal = alphalode.ledger("c"), get_terminal_text("ledger", "c")
    flipped = ledger.filter(sign=-1).row(0, named=True)
    assert flipped["rank_ic"] < 0
    assert f"{flipped['name']} -1 {-flipped['rank_ic']:+.4f}" in terminal
    summary, report = get_terminal_text("resume", "c", "--rounds", 4), get_report_text(tmp_path, "factors")
    for text in (terminal, summary, report):
        assert "Sign-adjusted RankIC" in text
        assert all(f"{abs(rank_ic):+.4f}" in text for rank_ic in ledger.filter(status="accepted")["rank_ic"])


def test_the_report_of_eval_omits_a_t_statistic_that_eval_omits(tmp_path):
    path = tmp_path / "report.html"
    rows = alphalode.evaluate("x = $close/$open", "small", first="2012-01-01", last="2012-02-29", report=path)
    assert rows["t"].fill_nan(None)[0] is None
    assert "t-statistic n/a" in extract_visible_text(path)


def test_doctor_distinguishes_tickers_from_constituents():
    simulated, imported = (
        next(finding["found"] for finding in findings if finding["check"] == f"data {name}")
        for findings in [alphalode.doctor()]
        for name in ("small", "indexed")
    )
    ticker_count, member_count = map(
        int, re.search(r"(\d+) tickers, a median of (\d+) constituents", simulated).groups()
    )
    assert ticker_count == load_data_set("small")[0]["ticker"].n_unique() > 80 >= member_count > 75
    assert f"a median of {member_count} constituents a day" in imported


@pytest.mark.parametrize("strategy", ["topk", "optimizer"])
def test_the_risk_section_shows_the_values_of_the_result(tmp_path, strategy):
    result = alphalode.holdout("c", strategy=strategy, impact=1, max_participation=0.1, cash=1e6)
    text, daily = get_report_text(tmp_path, "risk-hold-out"), result.daily.drop_nulls("value")
    net_returns = (daily["gross"] - daily["cost"]).to_list()
    assert result.attribution.drop("date").sum_horizontal().to_list() == pytest.approx(net_returns, abs=1e-10)
    assert sum(row["annual"] for row in result["attribution"]) == pytest.approx(result["aer_tracked"])
    assert [point["cash"] for point in result["capacity"]] == [1e5, 1e6, 1e7, 1e8]
    assert result["capacity"][1]["ir_members"] == result["ir_members"]
    assert 0.6 < result["tracking_error"] / result["predicted_tracking_error"] < 1.6
    assert f"Tracking error {result['tracking_error']:.1%}" in text
    assert f"Predicted tracking error {result['predicted_tracking_error']:.1%}" in text
    assert f"Share of RankIC from volatility {result['volatility']['rank_ic_share']:z.0%}" in text
    assert f"100 million {result['capacity'][-1]['aer_tracked']:+.1%}" in text
    assert ("holds the top" in get_report_text(tmp_path, "hold-out")) == (strategy == "topk")


def test_a_market_neutral_result_is_labeled_against_cash_and_shows_no_holdout_risk(tmp_path):
    terminal = get_terminal_text("validate", "c", "--set", "strategy=optimizer", "--set", "market_neutral=true")
    for text in (terminal, *(get_report_text(tmp_path, name) for name in ("validation", "risk-validation"))):
        assert "Cumulative excess return vs cash" in text
        assert "universe" not in text
    assert "Hold-out risk" not in get_report_text(tmp_path)
    assert "Within-group RankIC by size tercile" in get_report_text(tmp_path, "factor")
