"""A home that a release wrote opens, recomputes, resumes and predicts with that release's results."""

import json
import lzma
import tarfile
from pathlib import Path

import polars as pl
import pytest
from support.product import build_campaign_toml

import alphalode

HOMES = sorted(Path(__file__).with_name("homes").iterdir())
PRESETS = ("default", "mechanism", "xalpha")
METRICS = ("factors", "runners_up", "ic", "rank_ic", "ar_gross", "ar_net", "ir", "ir_members", "turnover")


@pytest.fixture(params=HOMES, ids=lambda path: path.name)
def expected(request, home, monkeypatch):
    """Unpack the release's home, and return the results that the release computed in it."""
    monkeypatch.setenv("ALPHALODE_EMBEDDING", "none")
    with tarfile.open(request.param / "home.tar.xz") as archive:
        archive.extractall(home)
    with alphalode.connect():
        yield json.loads(lzma.decompress((request.param / "expected.json.xz").read_bytes()))


def assert_contains(actual, expected, path=""):
    """A later release may add keys, and another kind of CPU may round the last digits differently."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*pair, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-9, nan_ok=True), path
    else:
        assert actual == expected, path


def select_metrics(result):
    return {key: result[key] for key in METRICS}


def test_ledgers_and_memory_are_unchanged(expected):
    assert_contains({name: alphalode.replay(name).to_dicts() for name in expected["ledgers"]}, expected["ledgers"])
    assert_contains(json.loads(json.dumps(alphalode.memory(), default=str)), expected["memory"])
    assert alphalode.verify()["faults"] == []


def test_every_campaign_recomputes_without_a_difference(expected):
    for name in (*PRESETS, "llm"):
        result = alphalode.recompute(name)
        assert result["differences"] == []
        assert result["answers"] >= len(expected["ledgers"][name])


def test_unfinished_campaigns_resume_to_the_ledgers_of_their_release(expected):
    for preset in PRESETS:
        alphalode.resume(f"{preset}-unfinished", rounds=3)
        assert_contains(alphalode.ledger(f"{preset}-unfinished").to_dicts(), expected["resumed_ledgers"][preset])


def test_validation_holdout_and_frozen_models_give_the_same_metrics(expected):
    for preset in PRESETS:
        assert_contains(alphalode.validate(preset, seeds=1), select_metrics(expected["validations"][preset]))
        assert_contains(alphalode.holdout(preset), select_metrics(expected["holdouts"][preset]))
        assert_contains(alphalode.predict(preset).to_dicts(), expected["scores"][preset])


def test_stored_holdout_accesses_lock_the_same_bars(expected, tmp_path):
    alphalode.export_data("small", tmp_path / "bars.parquet")
    bars = pl.read_parquet(tmp_path / "bars.parquet")
    alphalode.import_data(bars.filter(pl.col("ticker") > pl.col("ticker").min()), "subset")
    segments = "[segments]\ntrain = [2010-03-01, 2011-06-30]\nholdout = [2012-10-01, 2012-12-31]"
    alphalode.run(build_campaign_toml("new", "subset", 1, 1, f'preset = "mechanism"\nhorizon = 5\n{segments}'))
    for name in ("llm", "new"):
        with pytest.raises(alphalode.BadInput, match=r"by xalpha\b.*2012-07-01 to 2012-11-30.*small.*--force"):
            alphalode.holdout(name, baseline_only=True)
