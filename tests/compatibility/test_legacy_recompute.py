"""Campaigns that 0.1.0 ran with an LLM recompute without false differences."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml
from support.scripted_llm import run_scripted_llm

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_curator.storage.event_log import EventLog
from alphalode_proto import envelope
from alphalode_research.methods import registry
from alphalode_research.methods.mechanism import search

ARCHIVE = Path(__file__).with_name("logs") / "0.1.0" / "model-campaign-0.1.0.zip"


def test_archive_of_0_1_0_has_no_differences(home):
    with alphalode.connect():
        alphalode.import_campaign(ARCHIVE)
        result = alphalode.recompute("model-campaign")
    assert (result["differences"], result["answers"], result["decisions"]) == ([], 17, 13)


@pytest.mark.parametrize(
    ("kind", "modify_event", "expected_field"),
    [
        ("round_planned", lambda event: setattr(event, "id", "unknown-task"), "kind"),
        ("trial_judged", lambda event: setattr(event.trial_judged, "bar", 1.0), "trial_judged.bar"),
    ],
)
def test_modified_event_of_0_1_0_is_reported(home, kind, modify_event, expected_field):
    alphalode.import_campaign(ARCHIVE)
    with closing(EventLog(home / "log.duckdb")) as log:
        events = log.read_events("model-campaign")
    (home / "log.duckdb").unlink()
    modify_event(modified := next(event for event in events if envelope.get_kind(event) == kind))
    with closing(EventLog(home / "log.duckdb")) as log:
        log.append_events(events)
    [difference] = alphalode.recompute("model-campaign")["differences"]
    assert (difference["event"], difference["field"]) == (modified.sequence, expected_field)


def test_reflection_without_a_planner_llm_has_no_differences(small, monkeypatch):
    with alphalode.connect():
        with monkeypatch.context() as patch, run_scripted_llm(generate_mechanism_reply) as server:
            patch.setitem(
                registry._SEARCH_RULES,
                "mechanisms",
                replace(search.SEARCH_RULE, list_reflection_tasks=search.list_legacy_tasks),
            )
            model = server.table.replace("{", '{planner = "none", ', 1)
            settings = f'preset = "mechanism"\nmodel = {model}\nsearch.distil_every = 1'
            alphalode.run(build_campaign_toml(rounds=2, slots=4, extra_toml=settings))
        assert "feedback_written" in map(envelope.get_kind, fetch_events("c"))
        assert alphalode.recompute("c")["differences"] == []
