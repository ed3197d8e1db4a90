"""Output, exit codes and error messages of the command line."""

import csv
import re
import subprocess
import sys
from datetime import date

import polars as pl
import pytest
from support.product import COMMAND, build_campaign_toml, run_cli, run_cli_json, wait_until
from support.shared_data import CORPUS, SHARED

import alphalode
from alphalode.api.campaigns import fetch_events

FACTORS = """
def reversal(df):
    return -df["close"].pct_change(5)

def leaky(df):
    return df["close"].shift(-1)

def constant(df):
    return df["close"] * 0

def level(df):
    return df["close"].diff(5)
"""


def test_help_imports_no_heavy_library():
    script = "import sys, alphalode.cli; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert not loaded & {"numpy", "polars", "grpc", "duckdb", "pydantic", "numba", "google.protobuf"}


def test_campaign_from_import_to_replay(small, tmp_path):
    alphalode.export_data("small", tmp_path / "bars.parquet")
    bars = pl.read_parquet(tmp_path / "bars.parquet").drop("industry")
    bars.write_csv(tmp_path / "bars.csv")
    imported = run_cli_json("data", "import", tmp_path / "bars.csv", "--name", "mine", "--market", "us")
    assert (imported["bars"], imported["first"]) == (bars.height, str(bars["date"].min()))

    (tmp_path / "c.toml").write_text(
        build_campaign_toml(data="mine", rounds=4, slots=20, extra_toml='preset = "mechanism"')
    )
    result = run_cli("run", tmp_path / "c.toml")
    assert "can detect a RankIC" in result.stderr and "round 3/4" in result.stderr and "Accepted:" in result.stdout
    status, ledger = run_cli_json("status", "c"), run_cli_json("ledger", "c")
    assert (status["id"], status["trials"], status["stopped_because"]) == ("c", 80, "rounds")
    assert status["accepted"] == sum(row["status"] == "accepted" for row in ledger) > 0
    assert [row["trial"] for row in ledger[:2]] == ["T1-01", "T1-02"]
    assert {row["author"] for row in ledger} == {"rules"}
    assert run_cli_json("replay", "c") == ledger
    first_close = next(event.sequence for event in fetch_events("c") if event.HasField("round_closed"))
    assert run_cli_json("replay", "c", "--until", first_close) == ledger[:20]


def test_stop_from_another_process_and_resume(small, tmp_path):
    (tmp_path / "c.toml").write_text(build_campaign_toml(rounds=10_000))
    with subprocess.Popen(
        [*COMMAND, "run", tmp_path / "c.toml"], stderr=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stderr.readline()
        wait_until(lambda: alphalode.status("c")["trials"] >= 10)
        assert run_cli_json("stop", "c")["stopped_because"] == "user"
        assert b"continue with `resume`" in process.communicate(timeout=60)[0]
    assert process.returncode == 0
    rounds = alphalode.status("c")["round"] + 1
    assert run_cli_json("resume", "c", "--rounds", rounds)["trials"] == 10 * rounds
    alphalode.run(build_campaign_toml("undisturbed", rounds=rounds))
    assert alphalode.ledger("c").equals(alphalode.ledger("undisturbed"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "absent.toml"], "absent.toml"),
        (["ledger", "nobody"], "'nobody'"),
        (["eval", CORPUS / "leaky.py", "--data", "absent"], "'absent'.*small"),
        (["eval", CORPUS / "leaky.py", "--data", "small", "--from", "2030-01-01", "--to", "2031-01-01"], "outside"),
        (["data", "import", CORPUS / "leaky.py", "--name", "x"], "leaky.py"),
        (["data", "export", "small", "/no/such/directory/x.parquet"], "No such file"),
        (["serve", "oracle"], "unknown service 'oracle'"),
    ],
)
def test_bad_input_exits_with_code_2_and_names_the_cause(small, arguments, cause):
    result = run_cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(cause, result.stderr) and "Traceback" not in result.stderr


def test_check_reports_rejected_factors_as_results(tmp_path):
    (tmp_path / "new.py").write_text(FACTORS)
    (tmp_path / "zoo.txt").write_text("week = $close / Ref($close, 5) - 1\n")
    results = {row["name"]: row for row in run_cli_json("check", tmp_path / "new.py", "--zoo", tmp_path / "zoo.txt")}
    assert (results["reversal"]["ok"], results["reversal"]["similar_to"]) == (False, "week")
    assert "shift(-1)" in results["leaky"]["reason"] and not results["leaky"]["ok"]
    assert results["level"] == {"name": "level", "ok": True, "reason": None, "similar_to": None}


def test_eval_scores_valid_factors_and_accepts_its_exported_values(small, tmp_path):
    (tmp_path / "f.py").write_text(FACTORS)
    results = {
        row["name"]: row for row in run_cli_json("eval", tmp_path / "f.py", "--data", "small", "--values", tmp_path)
    }
    assert [name for name, row in results.items() if row["ok"]] == ["reversal", "level"]
    assert "no day counts" in results["constant"]["reason"]
    assert any("level of adjusted prices" in remark for remark in results["level"]["remarks"])
    assert results["reversal"]["last"] == "2014-12-31"
    assert pl.read_parquet(tmp_path / "reversal.parquet").height == alphalode.data_sets()[0]["bars"]
    [reevaluated] = run_cli_json("eval", tmp_path / "reversal.parquet", "--data", "small")
    assert reevaluated == results["reversal"]
    assert not list((small / "blobs" / "transit").iterdir())


def test_import_needs_append_or_replace_and_campaigns_keep_their_snapshot(small, tmp_path):
    alphalode.export_data("small", tmp_path / "bars.parquet")
    bars = pl.read_parquet(tmp_path / "bars.parquet")
    early, late = (
        bars.filter(condition) for condition in (pl.col("date") < date(2018, 1, 1), pl.col("date") >= date(2018, 1, 1))
    )
    alphalode.import_data(early, "growing", min_history=30)
    alphalode.run(build_campaign_toml(data="growing", rounds=1))
    with pytest.raises(alphalode.BadInput, match="--append, --replace"):
        alphalode.import_data(late, "growing")
    appended = alphalode.import_data(late, "growing", append=True)
    full_import = alphalode.import_data(bars, "whole", min_history=30)
    assert (appended["bars"], appended["members"]) == (full_import["bars"], full_import["members"])
    alphalode.resume("c", rounds=2)
    alphalode.import_data(early, "early", min_history=30)
    alphalode.run(build_campaign_toml("again", data="early", rounds=2))
    assert alphalode.ledger("c").equals(alphalode.ledger("again"))


def test_eval_matches_pandas_reference_on_csi300(csi300):
    scored = alphalode.evaluate(CORPUS / "valid.py", "csi300", first="2011-01-01", last="2020-12-31").filter("ok")
    with (SHARED / "corpus" / "golden.csv").open() as file:
        golden = {row["name"]: row for row in csv.DictReader(file)}
    assert scored.height >= 92
    mismatches = {
        row["name"]: difference
        for row in scored.to_dicts()
        if (difference := max(abs(row[key] - float(golden[row["name"]][key])) for key in ("ic", "rank_ic"))) > 0.0002
    }
    assert not mismatches
