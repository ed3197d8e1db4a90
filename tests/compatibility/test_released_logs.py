"""Logs, archives and the schema of 0.1.0 stay compatible. The tests only replay what support/record_log.py wrote."""

import json
import lzma
import shutil
import subprocess
from pathlib import Path

import pytest

import alphalode

ROOT, RELEASE_DIRECTORY = Path(__file__).parents[2], Path(__file__).with_name("logs") / "0.1.0"
EXPECTED_LEDGERS = json.loads(lzma.decompress((RELEASE_DIRECTORY / "ledgers.json.xz").read_bytes()))
needs_buf = pytest.mark.skipif(not shutil.which("buf"), reason="buf is not on PATH")


def replay_released_columns(name):
    """Replay the campaign `name` and return the columns that 0.1.0 had. Later releases may add columns."""
    return alphalode.replay(name).select(list(EXPECTED_LEDGERS[name][0])).to_dicts()


def test_released_log_replays(home):
    home.mkdir()
    (home / "log.duckdb").write_bytes(lzma.decompress((RELEASE_DIRECTORY / "log.duckdb.xz").read_bytes()))
    with alphalode.connect():
        assert {
            status["id"]: replay_released_columns(status["id"]) for status in alphalode.status()
        } == EXPECTED_LEDGERS


def test_released_archive_is_imported_completely(home):
    with alphalode.connect():
        alphalode.import_campaign(RELEASE_DIRECTORY / "second.zip")
        assert replay_released_columns("second") == EXPECTED_LEDGERS["second"]
        assert alphalode.verify()["faults"] == []


def run_buf_breaking(directory):
    command = ["buf", "breaking", "--against", RELEASE_DIRECTORY / "schema.binpb"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60, check=False)


@needs_buf
def test_protobuf_schema_has_no_breaking_change():
    result = run_buf_breaking(ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


@needs_buf
def test_renumbered_field_is_detected(tmp_path):
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    events = shutil.copytree(ROOT / "proto", tmp_path / "proto") / "alphalode_proto" / "v1" / "events.proto"
    events.write_text(events.read_text().replace("string trial = 3;", "string trial = 1003;", 1))
    assert '"trial"' in run_buf_breaking(tmp_path).stdout
