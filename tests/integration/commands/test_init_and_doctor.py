"""`init` writes a file that runs, and `doctor FILE` checks only what that file uses."""

import polars as pl
import pytest
from support.product import build_campaign_toml

import alphalode
from alphalode_research.config.campaign import list_presets, parse_campaign_table


@pytest.fixture(autouse=True)
def connection(home):
    with alphalode.connect():
        yield


@pytest.mark.parametrize("years", [1, 3, 12])
def test_every_preset_passes_the_checks_of_run(tmp_path, years):
    alphalode.simulate("d", members=50, years=years)
    for preset in list_presets():
        alphalode.init(tmp_path / preset, preset=preset)
        assert [finding for finding in alphalode.doctor(tmp_path / preset) if not finding["ok"]] == []


def test_xalpha_file_runs_and_the_next_file_has_an_unused_name(tmp_path):
    alphalode.simulate("d", members=50, years=12)
    alphalode.init(tmp_path / "first.toml", preset="xalpha")
    assert alphalode.run("rounds = 1\nslots = 2\n" + (tmp_path / "first.toml").read_text())["trials"] == 2
    alphalode.init(tmp_path / "second.toml")
    assert parse_campaign_table((tmp_path / "second.toml").read_text())["name"] == "d-2"


def test_unusable_data_set_fails_init_but_not_an_unrelated_doctor(tmp_path):
    alphalode.simulate("d", members=50, years=6)
    alphalode.export_data("d", tmp_path / "bars.parquet")
    bars = pl.read_parquet(tmp_path / "bars.parquet")
    alphalode.import_data(bars.filter(pl.col("ticker") == bars["ticker"][0]), "single")
    with pytest.raises(alphalode.BadInput, match=r"cannot run on the data set single.*at most 1 "):
        alphalode.init(tmp_path / "single.toml", "single")
    assert not (tmp_path / "single.toml").exists()

    def get_failed_checks(*arguments):
        return [finding["check"] for finding in alphalode.doctor(*arguments) if not finding["ok"]]

    assert get_failed_checks(build_campaign_toml(data="d")) == []
    assert get_failed_checks() == ["data single"]
    assert get_failed_checks(build_campaign_toml(data="single"))[0] == "data single"
