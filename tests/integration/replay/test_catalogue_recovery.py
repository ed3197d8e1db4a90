"""A damaged catalog event loses only its own data, and every archive that is written can be restored."""

import zipfile
from contextlib import closing

import duckdb
import pytest

import alphalode
from alphalode import BadInput
from alphalode_curator.archive import limits
from alphalode_curator.curator import create_external_event
from alphalode_curator.storage.event_log import EventLog, LostEvent
from alphalode_proto import v1 as pb


def flip_bit(home, sequence, column="payload", table="events"):
    condition = f"campaign = '' AND sequence = {sequence}"
    with duckdb.connect(home / "log.duckdb") as database:
        [(value,)] = database.execute(f"SELECT {column} FROM {table} WHERE {condition}").fetchall()
        database.execute(f"UPDATE {table} SET {column} = ? WHERE {condition}", [bytes([value[0] ^ 1]) + value[1:]])


def delete_event(home, sequence):
    with duckdb.connect(home / "log.duckdb") as database:
        database.execute(f"DELETE FROM events WHERE campaign = '' AND sequence = {sequence}")


def append_access(log):
    log.append_events([create_external_event(pb.DataScored(by="eval"))])


@pytest.mark.parametrize("sequence", [1, 2, 3])
@pytest.mark.parametrize(
    ("damage", "expected_kind"),
    [
        (flip_bit, "data_scored"),
        (lambda home, sequence: flip_bit(home, sequence, "seal"), None),
        (lambda home, sequence: flip_bit(home, sequence, "seal", "heads"), "data_scored"),
        (delete_event, "missing"),
    ],
    ids=["payload", "seal", "head", "row"],
)
def test_damage_loses_at_most_one_event(tmp_path, damage, expected_kind, sequence):
    with closing(EventLog(tmp_path / "log.duckdb")) as log:
        for _ in range(3):
            append_access(log)
    damage(tmp_path, sequence)
    with closing(EventLog(tmp_path / "log.duckdb")) as log:
        for length in (3, 4):
            entries = list(log.recover_events(""))
            assert [entry.sequence for entry in entries] == list(range(1, length + 1))
            lost = [entry for entry in entries if isinstance(entry, LostEvent)]
            assert lost == ([LostEvent(sequence, expected_kind)] if expected_kind else [])
            append_access(log)


def test_campaigns_stay_readable_after_a_damaged_import_event(campaign_home, tmp_path, monkeypatch):
    expected = alphalode.ledger("second").to_dicts()
    flip_bit(campaign_home, 1)
    with alphalode.connect():
        assert [status["state"] for status in alphalode.status()] == ["stopped"] * 3
        assert alphalode.verify()["faults"] == ["event 1 of the catalog was changed or is missing"]
        assert alphalode.ledger("second").to_dicts() == expected
        alphalode.report("second", tmp_path / "report.html")
        alphalode.export_campaign("second", tmp_path / "second.zip")
        with pytest.raises(BadInput, match=r"event 1 of the catalog \(data_imported\).*all\.incomplete\.zip"):
            alphalode.backup(tmp_path / "all.zip")
    for archive in ("second.zip", "all.incomplete.zip"):
        monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / f"{archive}-home"))
        with alphalode.connect():
            alphalode.restore(tmp_path / archive)
            assert alphalode.ledger("second").to_dicts() == expected
            assert alphalode.verify()["faults"] == []


def test_damaged_access_event_still_locks_the_holdout(campaign_home, tmp_path, monkeypatch):
    alphalode.holdout("other", baseline_only=True)
    with closing(EventLog(campaign_home / "log.duckdb")) as log:
        sequence = log.count_events("")
    flip_bit(campaign_home, sequence)
    with alphalode.connect():
        with pytest.raises(BadInput, match=r"by other\b.*--force"):
            alphalode.holdout("second", baseline_only=True)
        with pytest.raises(BadInput, match="incomplete"):
            alphalode.backup(tmp_path / "all.zip")
    monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / "restored"))
    with alphalode.connect():
        alphalode.restore(tmp_path / "all.incomplete.zip")
        result = alphalode.holdout("second", baseline_only=True, force=True)
    assert result["forced"]
    assert [access.split("`")[1] for access in result["looks"]] == ["unreadable event", "holdout other"]


def test_data_set_is_not_rolled_back_silently(home, tmp_path):
    with alphalode.connect():
        alphalode.simulate("market", seed=1, members=25, years=2)
        alphalode.export_data("market", bars := tmp_path / "bars.parquet")
        alphalode.import_data(bars, "market", replace=True)
    flip_bit(home, 2)
    with alphalode.connect():
        with pytest.raises(BadInput, match="market may lack its latest import"):
            alphalode.evaluate("f = $close / $open", "market")
        alphalode.import_data(bars, "market", replace=True)
        assert alphalode.evaluate("f = $close / $open", "market")["ok"].to_list() == [True]


def test_backup_omits_a_campaign_that_cannot_be_replayed(campaign_home, tmp_path, monkeypatch):
    with closing(EventLog(campaign_home / "log.duckdb")) as log:
        log.append_events([create_external_event(pb.CampaignStarted(settings="{}"), "broken")])
    with pytest.raises(BadInput, match=r"cannot replay broken[\s\S]*all\.incomplete\.zip"):
        alphalode.backup(tmp_path / "all.zip")
    monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / "restored"))
    restored = alphalode.restore(tmp_path / "all.incomplete.zip")["campaigns"]
    assert [chain["campaign"] for chain in restored] == ["first", "second", "other"]


@pytest.mark.parametrize("limit", ["MAX_BLOB_BYTES", "MAX_UNPACKED_BYTES", "MAX_EVENT_BYTES"])
def test_backup_beyond_a_restore_limit_is_rejected(campaign_home, tmp_path, monkeypatch, limit):
    with alphalode.connect():
        alphalode.backup(path := tmp_path / "all.zip")
        previous = path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        actual = {
            "MAX_BLOB_BYTES": len(previous),
            "MAX_UNPACKED_BYTES": sum(sizes.values()),
            "MAX_EVENT_BYTES": sum(size for name, size in sizes.items() if name.startswith(("events/", "manifest"))),
        }
        monkeypatch.setattr(limits, limit, actual[limit] - 1)
        with pytest.raises(BadInput, match="cannot be restored"):
            alphalode.backup(path)
        assert path.read_bytes() == previous
        monkeypatch.setattr(limits, limit, actual[limit])
        alphalode.backup(path)
        assert len(alphalode.restore(path)["campaigns"]) == 3


def test_backup_stays_within_the_expansion_limit(campaign_home, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANSION", 1)
    with alphalode.connect():
        alphalode.backup(tmp_path / "all.zip")
        assert len(alphalode.restore(tmp_path / "all.zip")["campaigns"]) == 3
