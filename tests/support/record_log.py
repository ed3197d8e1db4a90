"""Writes a log, an archive, their ledgers, and the schema for `buf breaking`, as in tests/compatibility/logs/0.1.0.

Later versions must read those files, so they are never replaced. To record another version, pass a new directory:

python tests/support/record_log.py tests/compatibility/logs/VERSION
"""

import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml
from support.scripted_llm import run_scripted_llm

import alphalode

ROOT = Path(__file__).parents[2]
SEGMENTS = "[segments]\ntrain = [2010-03-01, 2010-12-31]"


def run_campaigns(directory):
    alphalode.simulate("raw", seed=1, members=25, years=1, effects=2, rank_ic=0.2)
    alphalode.export_data("raw", directory / "bars.parquet")
    bars = pl.read_parquet(directory / "bars.parquet").select(
        "date", "ticker", "open", "high", "low", "close", "volume"
    )
    # Rounded prices compress better.
    alphalode.import_data(bars.with_columns(pl.col(pl.Float32, pl.Float64).round_sig_figs(3)), "small")
    with run_scripted_llm(generate_mechanism_reply) as server:
        settings = f'preset = "mechanism"\nhorizon = 5\nmodel = {server.table}\n{SEGMENTS}'
        alphalode.run(build_campaign_toml("first", rounds=1, slots=6, extra_toml=settings))
    alphalode.run(build_campaign_toml("second", rounds=3, slots=10, extra_toml='from = "first"\nmodel = "none"'))
    rolling = "admission.rolling = { fit_months = 3, test_months = 2, step_months = 1 }"
    alphalode.run(
        build_campaign_toml(
            "evolved", rounds=3, slots=8, extra_toml=f'preset = "xalpha"\n{rolling}\nhorizon = 5\n{SEGMENTS}'
        )
    )
    alphalode.run(build_campaign_toml("default", rounds=2, slots=8, extra_toml=f"horizon = 5\n{SEGMENTS}"))


def main(output_directory):
    output_directory.mkdir()
    build_schema_command = ["buf", "build", "--exclude-source-info", "--output", output_directory / "schema.binpb"]
    subprocess.run(build_schema_command, cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        os.environ.update(ALPHALODE_HOME=f"{temp_directory}/home", ALPHALODE_URL="")
        with alphalode.connect():
            run_campaigns(Path(temp_directory))
            ledgers = {status["id"]: alphalode.ledger(status["id"]).to_dicts() for status in alphalode.status()}
            alphalode.export_campaign("second", output_directory / "second.zip")
        (output_directory / "log.duckdb.xz").write_bytes(
            lzma.compress(Path(temp_directory, "home", "log.duckdb").read_bytes())
        )
    (output_directory / "ledgers.json.xz").write_bytes(lzma.compress(json.dumps(ledgers, indent=1).encode()))
    print({name: [len(rows), sum(row["status"] == "accepted" for row in rows)] for name, rows in ledgers.items()})
    print({path.name: path.stat().st_size for path in output_directory.iterdir()})


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
