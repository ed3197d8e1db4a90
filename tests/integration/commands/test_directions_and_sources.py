"""Directions are used or rejected, and a report cites only the sources that a factor's author read."""

import pytest
from support.product import build_campaign_toml

import alphalode
from alphalode.connection import call_curator
from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2_grpc import DossiersStub
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.config.campaign import list_presets, parse_campaign_table, resolve_campaign
from alphalode_research.direction_validation import check_directions

LLM = 'model = { url = "http://localhost:1/v1", name = "m" }\n'


def check_keys(preset, keys, **sizes):
    check_directions(
        resolve_campaign(parse_campaign_table(build_campaign_toml(extra_toml=f'preset = "{preset}"\n{keys}', **sizes))),
        None,
    )


@pytest.mark.parametrize("preset", list_presets())
def test_directions_are_used_or_rejected(preset):
    for archetype in ARCHETYPES.values():
        check_keys(preset, f'directions = "{archetype.name}"')
    for text in ("Earnings surprises from analyst revisions", "聪明钱 volume", "PEG"):
        check_keys(preset, f'{LLM}directions = "{text}"')
        with pytest.raises(ValueError, match="directions: without an LLM"):
            check_keys(preset, f'directions = "{text}"')
    check_keys(preset, f'{LLM}directions = ["a", "b"]', rounds=1, slots=4)
    with pytest.raises(ValueError, match=r"\b3\b.*\b2 slots"):
        check_keys(preset, f'{LLM}directions = ["a", "b", "c"]', rounds=1, slots=4)
    with pytest.raises(ValueError, match="1201 characters"):
        check_keys(preset, f'{LLM}directions = "{"a" * 1201}"')


def test_free_text_theme_without_an_llm_is_rejected():
    with pytest.raises(ValueError, match=r"search\.theme: without an LLM"):
        check_keys("xalpha", 'search.theme = "analyst revisions"')


def test_rule_based_search_rejects_free_text_and_cites_no_research_path(small):
    keys = 'preset = "xalpha"\nadmission.rolling.fit_months = 24\n'
    with alphalode.connect():
        with pytest.raises(alphalode.BadInput, match="without an LLM"):
            alphalode.run(build_campaign_toml(extra_toml=f'{keys}directions = "analyst revisions"'))
        alphalode.run(build_campaign_toml(rounds=1, slots=4, extra_toml=f'{keys}directions = "Rejected breakout"'))
        parts = call_curator(
            lambda connection: list(DossiersStub(connection.channel).OfCampaign(pb.CampaignId(id="c")))
        )
    directed, *others = (entry for part in parts for entry in part.trials)
    assert directed.idea == ARCHETYPES[directed.archetype].name == "Rejected breakout"
    assert [(list(entry.paths), entry.idea) for entry in others] == [([], "")] * 3
