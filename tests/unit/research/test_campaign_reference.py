"""docs/campaign-file.md is generated from the settings classes."""

import runpy
from pathlib import Path

import pytest

from alphalode_research.config.table import ConfigTable

GENERATOR = runpy.run_path(str(Path(__file__).parents[3] / "docs" / "generate_campaign_reference.py"))


def test_page_is_current():
    assert GENERATOR["PAGE_PATH"].read_text(encoding="utf-8") == GENERATOR["render_page"](), "run `make docs`"


def test_page_has_each_presets_default():
    assert (
        "| `slots` | Number of trials in a round. | ≥ 1, ≤ 1,024 | `50` | `20` | `64` |" in GENERATOR["render_page"]()
    )


def test_key_without_a_description_is_an_error():
    class UndocumentedConfig(ConfigTable):
        size: int = 1

    with pytest.raises(ValueError, match=r"table\.size has no description"):
        list(GENERATOR["iter_sections"]("table.", UndocumentedConfig, {}))
