"""Writes a small home, and the results expected of it, with the release that is installed.

Run it once for each release, from that release's checkout, and never replace the files of an earlier release:

python tests/support/record_home.py tests/compatibility/homes/VERSION
"""

import json
import lzma
import os
import sys
import tarfile
import tempfile
from pathlib import Path

import polars as pl

sys.path.insert(0, str(Path("tests").absolute()))

from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml
from support.research_report_fixtures import REVERSAL, respond_as_reader
from support.scripted_llm import MODEL, run_scripted_llm

import alphalode

SETTINGS = """
horizon = 5
prediction = { trees = 8, most_runners_up = 10 }
backtest = { top = 8, drop = 2 }
[segments]
train = [2010-03-01, 2011-06-30]
confirmation = [2011-07-01, 2011-12-31]
validation = [2012-01-01, 2012-06-30]
holdout = [2012-07-01, 2012-11-30]
"""
XALPHA = """preset = "xalpha"
search.generations = 2
admission.rolling = { fit_months = 3, test_months = 2, step_months = 2 }
"""
MODEL_FREE_CAMPAIGNS = {"default": "", "mechanism": 'preset = "mechanism"', "xalpha": XALPHA}


def import_small_market(temp_directory):
    alphalode.simulate("raw", seed=1, members=40, years=3, effects=2, rank_ic=0.15)
    alphalode.export_data("raw", temp_directory / "bars.parquet")
    bars = pl.read_parquet(temp_directory / "bars.parquet").select(
        "date", "ticker", "open", "high", "low", "close", "volume"
    )
    os.environ["ALPHALODE_HOME"] = str(temp_directory / "home")
    # Three significant figures compress to a third of the size.
    alphalode.import_data(bars.with_columns(pl.col(pl.Float32, pl.Float64).round_sig_figs(3)), "small")


def run_campaigns(temp_directory):
    (temp_directory / "report.txt").write_text(f"{REVERSAL}\n" * 5)
    with run_scripted_llm(respond_as_reader) as server:
        alphalode.read(temp_directory / "report.txt", model_url=server.url, model_name=MODEL)
    for name, keys in MODEL_FREE_CAMPAIGNS.items():
        alphalode.run(build_campaign_toml(name, rounds=3, slots=12, extra_toml=keys + SETTINGS))
    with run_scripted_llm(generate_mechanism_reply) as server:
        alphalode.run(build_campaign_toml("llm", rounds=2, slots=6, extra_toml=f"model = {server.table}{SETTINGS}"))


def record_results():
    names = [status["id"] for status in alphalode.status()]
    return {
        "memory": alphalode.memory(),
        "ledgers": {name: alphalode.ledger(name).to_dicts() for name in names},
        "validations": {name: alphalode.validate(name, seeds=1) for name in MODEL_FREE_CAMPAIGNS},
        "holdouts": {name: alphalode.holdout(name, force=True) for name in MODEL_FREE_CAMPAIGNS},
        "scores": {name: alphalode.predict(name).drop("date").to_dicts() for name in MODEL_FREE_CAMPAIGNS},
    }


def record_resumed_ledgers():
    for name in MODEL_FREE_CAMPAIGNS:
        alphalode.resume(f"{name}-unfinished", rounds=3)
    return {name: alphalode.ledger(f"{name}-unfinished").to_dicts() for name in MODEL_FREE_CAMPAIGNS}


def main(output_directory):
    output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        temp_directory = Path(name)
        os.environ.update(ALPHALODE_HOME=str(temp_directory / "source"), ALPHALODE_URL="", ALPHALODE_EMBEDDING="none")
        import_small_market(temp_directory)
        with alphalode.connect():
            run_campaigns(temp_directory)
            for preset, keys in MODEL_FREE_CAMPAIGNS.items():
                alphalode.run(
                    build_campaign_toml(f"{preset}-unfinished", rounds=1, slots=12, extra_toml=keys + SETTINGS)
                )
            expected = record_results()
        with tarfile.open(output_directory / "home.tar.xz", "w:xz") as archive:
            for part in ("log.duckdb", "blobs"):
                archive.add(temp_directory / "home" / part, part)
        expected["resumed_ledgers"] = record_resumed_ledgers()
    (output_directory / "expected.json.xz").write_bytes(lzma.compress(json.dumps(expected, default=str).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
