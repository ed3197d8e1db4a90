"""The evaluator's evidence compared with pandas, and the research memory that routing may use."""

import asyncio

import numpy as np
import pandas as pd
import pytest
from support.scripted_llm import run_scripted_llm
from support.xalpha_fixtures import build_xalpha_campaign, respond_as_xalpha_researcher

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.settings import Settings
from alphalode_common.storage import report_memory
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker.handlers import TaskExecution, WorkerDependencies
from alphalode_planner.handlers import routing
from alphalode_proto import v1 as pb
from alphalode_research import scheduler
from alphalode_research.ledger import fold_events

WEEKLY_RETURN = 'def week(df):\n    return df["close"].pct_change(5)\n'
LEVEL = 'def level(df):\n    return df["close"].pct_change(5) + 0.1 * np.log(df["close"])\n'
SPARSE = 'def sparse(df):\n    return df["ret_1"].where(df["ret_1"] > 0)\n'
SEGMENTS = [("2016-01-01", "2018-12-31"), ("2019-03-01", "2019-12-31")]


@pytest.fixture(scope="module")
def scored_market(tmp_path_factory):
    """Mean-reverting prices, an index, and the events of one round in which the LLM writes predefined factors."""
    directory, rng, dates = (
        tmp_path_factory.mktemp("world"),
        np.random.default_rng(0),
        pd.bdate_range("2015-10", "2020"),
    )
    log_prices = rng.normal(0, 0.02, (len(dates), 50)) + rng.normal(0, 0.01, (len(dates), 50)).cumsum(0)
    close = pd.DataFrame(100 * np.exp(log_prices), dates, [f"S{number}" for number in range(50)])
    opens = close.shift(fill_value=100) * np.exp(rng.normal(0, 0.002, close.shape))
    index = 100 * np.exp(pd.Series(rng.normal(0.0005, 0.01, len(dates)), dates).cumsum())
    bars = pd.concat({"open": opens.stack(), "close": close.stack()}, axis=1).rename_axis(["date", "ticker"])
    bars = bars.assign(high=bars.max(axis=1), low=bars.min(axis=1), volume=rng.integers(1000, 9000, len(bars)))
    bars.to_csv(directory / "bars.csv")
    pd.DataFrame({"open": index, "close": index}).rename_axis("date").to_csv(directory / "index.csv")
    close, opens = close[:"2019-12-31"], opens[:"2019-12-31"]

    def generate_reply(request):
        if request.schema_name != "Draft":
            return respond_as_xalpha_researcher(request)
        code = [
            source
            for number, source in enumerate((WEEKLY_RETURN, LEVEL, SPARSE, WEEKLY_RETURN), 1)
            if f"task, T1-0{number}" in request.user
        ]
        return {"hypothesis": "It reverts.", "description": "A return.", "code": code[0]}

    with pytest.MonkeyPatch.context() as patch, run_scripted_llm(generate_reply) as server:
        patch.setenv("ALPHALODE_HOME", str(directory / "home"))
        alphalode.import_data(directory / "bars.csv", "world", benchmark=directory / "index.csv")
        keys, admission = f"model = {server.table}\npublished_by = 2015-12-31", "normal.warm_up_share = 1"
        alphalode.run(
            build_xalpha_campaign("c", 1, 4, keys, "", admission, "world").replace("2019-01-01", SEGMENTS[1][0])
        )
        return close, opens, index, fetch_events("c")


def compute_daily_metrics(close, opens, index, first, last):
    """Return the daily metrics of the negated five-day return from `first` to `last`."""

    def compute_label(prices):
        return (prices[:last].shift(-11) / prices[:last].shift(-1) - 1)[first:].dropna()

    returns = compute_label(opens)
    values = -close.pct_change(5).loc[returns.index]
    clipped = values.clip(values.quantile(0.01, axis=1), values.quantile(0.99, axis=1), axis=0)
    ranks = values.rank(axis=1)
    top, bottom = returns[ranks > 45].mean(axis=1), returns[ranks <= 5].mean(axis=1)
    return pd.DataFrame(
        {
            "ic": clipped.corrwith(returns, axis=1),
            "rank_ic": clipped.rank(axis=1).corrwith(returns.rank(axis=1), axis=1),
            "top_excess": top - compute_label(index),
            "long_short": top - bottom,
        }
    )


@pytest.mark.parametrize(("split", "segments", "count"), [("train", 1, 5), ("combined", 2, 9)])
def test_evidence_equals_pandas(scored_market, split, segments, count):
    *prices, events = scored_market
    trial = fold_events(events).find_trial("T1-01")
    actual, days = (
        getattr(trial.score.evidence, split),
        pd.concat(compute_daily_metrics(*prices, *segment) for segment in SEGMENTS[:segments]),
    )
    ratios = days.mean() / days.std()
    expected = {**days.mean(), "icir": ratios.ic, "rank_icir": ratios.rank_ic, "positive": (days.rank_ic > 0).mean()}
    assert trial.sign == -1
    assert {name: getattr(actual, name) for name in expected} == pytest.approx(expected, rel=1e-6)
    assert len(actual.windows) == count
    for number, window in enumerate(actual.windows):
        edges = [pd.Timestamp("2016") + pd.DateOffset(months=3 * number + months) for months in (0, 18, 24)]
        fit, test = (days.rank_ic[(days.index >= start) & (days.index < end)] for start, end in (edges[:2], edges[1:]))
        metrics = window.fit_rank_ic, window.fit_rank_icir, window.fit_positive, window.test_rank_ic
        assert metrics == pytest.approx((fit.mean(), fit.mean() / fit.std(), (fit > 0).mean(), test.mean()), rel=1e-6)


def test_price_levels_missing_values_and_duplicates_are_rejected(scored_market):
    ledger = fold_events(scored_market[-1])
    assert [trial.verdict.test for trial in ledger.iter_trials()] == ["", "soundness", "values", "redundancy"]


def test_routing_uses_only_reports_published_by_the_date_limit(scored_market, tmp_path):
    started = fold_events(scored_market[-1][:1])
    [task] = scheduler.list_pending_steps(started)
    task.route.paths = 8
    memory = pb.Memory()
    for name, published in (("early", "2015-12-31"), ("late", "2016-01-01"), ("undated", "")):
        memory.documents.add(id=name, published=published)
        memory.paths.add(id=name, archetype="C201", sources=[pb.Citation(document=name, text=f"The {name} path.")])
    dependencies = WorkerDependencies(LocalBlobStore(tmp_path), Settings())
    routed = asyncio.run(
        routing.route_cycle(
            TaskExecution(task, pb.Context(memory=report_memory.store_memory(dependencies.blobs, memory)), dependencies)
        )
    )
    assert {cue.id for cue in routed.agents[0].cues} == {"C201-1", "C201-2", "C201-3", "early"}
