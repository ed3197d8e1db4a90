"""Campaigns on attached fields: `init`, the rule-based search, the prompts and the report reader."""

import tomllib
from datetime import date

import numpy as np
import polars as pl
import pytest
from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml
from support.research_report_fixtures import PROSE, respond_as_reader
from support.scripted_llm import RawReply, run_scripted_llm
from support.xalpha_fixtures import build_xalpha_campaign

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_research.ledger import fold_events

FIELDS = 'fields = ["inflow", "market_cap", "industry"]'
FIELD_LINE = "- inflow (unit: currency): Net purchases by funds\n"
INFLOW_PATH = "Funds buy on information and prices follow slowly. Compare their net purchases with the market value."


@pytest.fixture
def attached(home, monkeypatch):
    """Import the data set `small`, whose returns rise with `inflow / market_cap` and with nothing else."""
    monkeypatch.setenv("ALPHALODE_EMBEDDING", "none")
    rng, days = np.random.default_rng(0), pl.date_range(date(2013, 1, 1), date(2019, 12, 31), eager=True)
    days = days.filter(days.dt.weekday() <= 5).to_numpy()
    shape = (60, len(days))
    signal = rng.normal(size=(60, len(days) // 40 + 1)).repeat(40, axis=1)[:, : len(days)]
    close = 20 * np.exp((rng.normal(0, 0.02, shape) + 0.0007 * np.roll(signal, 1, axis=1)).cumsum(axis=1))
    open_, market_cap = close * np.exp(rng.normal(0, 0.004, shape)), close * rng.lognormal(20, 1, (60, 1))
    keys = pl.DataFrame({"date": np.tile(days, 60), "ticker": np.repeat([f"T{n:02}" for n in range(60)], len(days))})
    bars = keys.with_columns(
        open=open_.ravel(),
        high=(np.maximum(open_, close) * (1 + 0.01 * rng.random(shape))).ravel(),
        low=(np.minimum(open_, close) * (1 - 0.01 * rng.random(shape))).ravel(),
        close=close.ravel(),
        volume=rng.lognormal(13, 0.4, shape).round().ravel(),
    )
    table = keys.with_columns(
        inflow=(0.01 * signal * market_cap).ravel(),
        market_cap=market_cap.ravel(),
        noise_ratio=rng.random(shape).ravel(),
        is_st=(rng.random(shape) < 0.02).ravel() * 1.0,
        industry=rng.choice(["bank", "car", "oil"], 60).repeat(len(days)),
    )
    with alphalode.connect():
        alphalode.import_data(bars, name="small", market="neutral")
        alphalode.attach_data(
            "small",
            table,
            field=["inflow", "market_cap", "noise_ratio", "is_st"],
            group=["industry"],
            unit=["inflow=currency"],
            description=["inflow=Net purchases by funds"],
        )
        yield


def test_init_opens_the_attached_fields_and_the_search_finds_the_planted_effect(attached, tmp_path):
    alphalode.init(tmp_path / "campaign.toml", data="small")
    text = (tmp_path / "campaign.toml").read_text()
    assert tomllib.loads(text)["fields"] == ["inflow", "market_cap", "noise_ratio", "industry"]
    ledger = fold_events(fetch_events(alphalode.run(f"rounds = 2\nslots = 16\n{text}")["id"]))
    codes = [trial.candidate.code for trial in ledger.accepted]
    assert 'df["inflow"] / df["market_cap"]' in codes[0]
    assert all('df["inflow"]' in code for code in codes)


def test_prompts_describe_the_opened_fields_and_only_those(attached):
    with run_scripted_llm(generate_mechanism_reply) as server:
        alphalode.run(build_campaign_toml("plain", rounds=1, slots=2, extra_toml=f"model = {server.table}"))
        assert not any("Further fields" in request.text for request in server.requests_received)
        server.requests_received.clear()
        alphalode.run(build_campaign_toml(rounds=1, slots=2, extra_toml=f"model = {server.table}\n{FIELDS}"))
    with run_scripted_llm(lambda _: RawReply("No.")) as xalpha_server:
        keys = f"model = {xalpha_server.table}\n{FIELDS}"
        alphalode.run(build_xalpha_campaign("xalpha", rounds=1, slots=8, keys=keys))
    requests = [*server.requests_received, *xalpha_server.requests_received]
    described = {
        request.schema_name
        for request in requests
        if FIELD_LINE in request.text and 'cs_group_rank(x, df["industry"])' in request.text
    }
    assert described >= {"Directions", "Draft", "Review", "Targets", "Subsets", "Alignment", "Soundness"}
    assert not any("noise_ratio" in request.text for request in requests)


def test_the_reader_screens_by_the_campaign_fields_and_only_such_campaigns_get_the_path(attached, tmp_path):
    def respond(request):
        if request.schema_name == "Eligibility":
            return {"reason": "It needs fund flows.", "verdict": "keep" if FIELD_LINE in request.system else "drop"}
        if request.schema_name == "MinedPaths":
            return {"paths": [{"text": INFLOW_PATH, "family": "B2", "page": 1, "fields": ["inflow"]}]}
        return respond_as_reader(request)

    def get_cues(name, keys):
        search = "paths = 8"
        events = fetch_events(alphalode.run(build_xalpha_campaign(name, rounds=1, keys=keys, search=search))["id"])
        return {cue.text for event in events for agent in event.cycle_routed.agents for cue in agent.cues}

    (report := tmp_path / "report.txt").write_text(f"{PROSE}\n" * 10)
    with run_scripted_llm(respond) as server:
        readings = []
        for keys in ("", FIELDS, FIELDS):
            (tmp_path / "c.toml").write_text(build_campaign_toml(extra_toml=f"model = {server.table}\n{keys}"))
            readings += alphalode.read(report, campaign=tmp_path / "c.toml")
    assert [(row["kept"], row["dropped"], row["known"]) for row in readings] == [
        (0, 1, False),
        (1, 0, False),
        (1, 0, True),
    ]
    assert get_cues("opened", FIELDS) - get_cues("closed", 'fields = ["industry"]') == {INFLOW_PATH}


def test_eval_rejects_a_misspelled_group_name(attached):
    source = "\n".join(f'{name} = If($industry == "{name}", 1, -1) * $noise_ratio' for name in ("bank", "bnk"))
    reasons = alphalode.evaluate(source, "small")["reason"].to_list()
    assert reasons == [None, "industry has no group 'bnk'; its names include 'bank'"]
