import asyncio
import json
import runpy
from datetime import date
from pathlib import Path

import pytest

import alphalode

EXAMPLE = Path(__file__).parents[3] / "examples" / "research.py"


def list_exported_trials(directory):
    [manifest_path] = directory.glob("**/factors/factors.json")
    return [entry["trial"] for entry in json.loads(manifest_path.read_bytes())["factors"]]


def test_example_runs_as_a_script(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    ranking = alphalode.predict("example")
    assert capsys.readouterr().out.endswith(f"{ranking.head(10)}\n")
    assert ranking["date"].unique().to_list() == [date(2019, 12, 31)]
    assert alphalode.holdout("example", list_exported_trials(tmp_path))["rank_ic"] > 0.03


def test_example_accepts_pandas_inside_an_event_loop(home, tmp_path):
    pytest.importorskip("pandas")
    example = runpy.run_path(str(EXAMPLE))
    example["run_research"].__globals__["CAMPAIGN"] = example["CAMPAIGN"].replace("rounds = 3", "rounds = 1")

    async def run_notebook_cell():
        bars = example["simulate_bars"](tmp_path).to_pandas().set_index(["date", "ticker"])
        return example["run_research"](bars, tmp_path)

    ranking = asyncio.run(run_notebook_cell())
    assert ranking["date"].unique().to_list() == [date(2019, 12, 31)]
    assert ranking["score"].n_unique() == ranking.height >= 80
    assert len(list((tmp_path / "factors").glob("*.py"))) >= len(list_exported_trials(tmp_path)) > 0
