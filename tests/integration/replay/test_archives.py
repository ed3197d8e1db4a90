import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.mechanism_script import create_draft, generate_mechanism_reply, parse_trial_id
from support.product import build_campaign_toml, run_cli_json, wait_until
from support.scripted_llm import run_scripted_llm

import alphalode
from alphalode_curator.storage.event_log import EventLog


@pytest.fixture
def switch_home(tmp_path, monkeypatch):
    """A function that switches ALPHALODE_HOME to a second home."""
    return lambda: monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / "elsewhere"))


def list_data_accesses(home):
    with closing(EventLog(home / "log.duckdb")) as log:
        return [event.data_scored for event in log.read_events("") if event.HasField("data_scored")]


def test_exported_campaign_replays_and_resumes_in_another_home(campaign_home, tmp_path, switch_home):
    with alphalode.connect():
        alphalode.holdout("other", baseline_only=True)
        with pytest.raises(alphalode.BadInput, match="--force"):
            alphalode.holdout("second")
        alphalode.holdout("second", force=True)
        alphalode.export_campaign("first", tmp_path / "first.zip")
        ledger, chains = alphalode.ledger("second").to_dicts(), alphalode.verify("second")["campaigns"]
        alphalode.resume("second", rounds=3)
        resumed_ledger = alphalode.ledger("second").to_dicts()
    switch_home()
    # The archive includes `second`, which accessed the hold-out that both campaigns share.
    assert run_cli_json("campaign", "import", tmp_path / "first.zip")["campaigns"] == chains[::-1]
    with alphalode.connect():
        assert alphalode.replay("second").to_dicts() == ledger
        assert alphalode.recompute("second")["differences"] == []
        with pytest.raises(alphalode.BadInput, match=r"by (second|other)\b.*--force"):
            alphalode.holdout("first", baseline_only=True)
        assert alphalode.import_campaign(tmp_path / "first.zip")["notes"] == [
            "first is already up to date",
            "second is already up to date",
        ]
        alphalode.resume("second", rounds=3)
        assert alphalode.ledger("second").to_dicts() == resumed_ledger
    imported, original = list_data_accesses(tmp_path / "elsewhere"), list_data_accesses(campaign_home)
    assert [(access.campaign, access.period) for access in imported] == [
        (access.campaign, access.period) for access in original
    ]


def test_holdout_access_locks_related_campaigns_in_any_import_order(campaign_home, tmp_path, switch_home):
    with alphalode.connect():
        alphalode.holdout("second")
        for name in ("other", "second"):
            alphalode.export_campaign(name, tmp_path / f"{name}.zip")
    switch_home()
    with alphalode.connect():
        for name in ("other", "second", "second"):
            alphalode.import_campaign(tmp_path / f"{name}.zip")
        with pytest.raises(alphalode.BadInput, match=r"by (second|other)\b.*--force"):
            alphalode.holdout("first", baseline_only=True)


def test_accesses_to_the_same_bars_under_another_name_are_exported(campaign_home, tmp_path, switch_home):
    (factor := tmp_path / "factor.txt").write_text("f = Mean($close, 5) / $close\n")
    with alphalode.connect():
        alphalode.simulate("twin", seed=1, members=80, years=10, effects=3, rank_ic=0.08)
        alphalode.evaluate(factor, "twin", first="2019-01-01", last="2019-12-31")
        alphalode.export_campaign("second", tmp_path / "second.zip")
    switch_home()
    with alphalode.connect():
        alphalode.import_campaign(tmp_path / "second.zip")
        assert any("`eval` scored 2019" in access for access in alphalode.holdout("second")["looks"])


def test_import_overwrites_no_campaign_or_data_set(campaign_home, tmp_path, switch_home):
    with alphalode.connect():
        for name in ("second", "other"):
            alphalode.export_campaign(name, tmp_path / f"{name}.zip")
    switch_home()
    with alphalode.connect():
        alphalode.simulate("small", seed=2, members=40, years=5)
        alphalode.run(build_campaign_toml("second", rounds=1, slots=2, extra_toml='preset = "mechanism"'))
        data, before = alphalode.data_sets(), alphalode.verify()
        with pytest.raises(alphalode.BadInput, match=r"\bsecond\b"):
            alphalode.import_campaign(tmp_path / "second.zip")
        assert alphalode.verify() == before
        assert "local data set small was not replaced" in alphalode.import_campaign(tmp_path / "other.zip")["notes"][0]
        assert alphalode.data_sets() == data
        assert alphalode.recompute("other")["differences"] == []


def test_damaged_archive_is_rejected_without_a_partial_import(campaign_home, tmp_path, switch_home):
    alphalode.export_campaign("first", intact := tmp_path / "whole.zip")
    with zipfile.ZipFile(intact) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    call_blob = next(name for name in members if name.startswith("calls/"))
    corruptions = {
        "events of first were changed": {"events/1": members["events/1"].replace(b"Investors", b"Inventors")},
        "events of the catalog were changed or are missing": {"events/0": b""},
        f"the blob {call_blob} was changed": {call_blob: b"another reply"},
        f"lacks {call_blob}": {call_blob: None},
        "lacks manifest": {"manifest": None},
        "has format 2": {"manifest": members["manifest"] + b"\x08\x02"},
    }
    switch_home()
    with alphalode.connect():
        for message, changes in corruptions.items():
            with zipfile.ZipFile(damaged := tmp_path / "damaged.zip", "w") as archive:
                for name, content in (members | changes).items():
                    if content is not None:
                        archive.writestr(name, content)
            with pytest.raises(alphalode.BadInput, match=message):
                alphalode.import_campaign(damaged)
        damaged.write_bytes(intact.read_bytes()[:-100])
        with pytest.raises(alphalode.BadInput, match="not an archive"):
            alphalode.import_campaign(damaged)
        assert (alphalode.status(), alphalode.data_sets()) == ([], [])


def test_mid_round_backup_is_restored_into_a_running_curator(small, tmp_path, switch_home):
    backup_written, fake_blob_name = threading.Event(), f"bars/{'0' * 64}"

    def generate_reply(request):
        if request.schema_name == "Draft" and parse_trial_id(request) == "T1-01":
            return create_draft("df['close'].pct_change(9)", description=fake_blob_name)
        if request.schema_name == "Draft" and parse_trial_id(request) == "T2-05":
            backup_written.wait(60)
        return generate_mechanism_reply(request)

    with run_scripted_llm(generate_reply) as server, ThreadPoolExecutor() as executor:
        with alphalode.connect():
            future = executor.submit(
                alphalode.run, build_campaign_toml(extra_toml=f'preset = "mechanism"\nmodel = {server.table}')
            )
            wait_until(lambda: any(status["round"] == 2 for status in alphalode.status()))
            alphalode.backup(tmp_path / "backup.zip")
            backup_written.set()
            future.result()
            ledger = alphalode.ledger("c").to_dicts()
        switch_home()
        with alphalode.connect():
            assert "c was running" in alphalode.restore(tmp_path / "backup.zip")["notes"][0]
            status = alphalode.status("c")
            assert (status["state"], status["round"], status["open"] > 0) == ("stopped", 2, True)
            alphalode.resume("c")
            assert alphalode.ledger("c").to_dicts() == ledger
            assert alphalode.recompute("c")["differences"] == []
