from contextlib import closing

import duckdb
import pytest
from support.product import build_campaign_toml, run_cli
from support.report_fixtures import extract_visible_text

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_curator.storage.event_log import EventLog
from alphalode_curator.use_cases.recomputation import find_mismatches
from alphalode_proto import envelope
from alphalode_proto import v1 as pb


def rewrite_event(home, kind, change):
    """Apply `change` to the first event of type `kind` in `first`, rewrite the log with valid hashes, and return the
    event's sequence number.
    """
    with closing(EventLog(home / "log.duckdb")) as log:
        events = [event for name in ("", "first") for event in log.read_events(name)]
    (home / "log.duckdb").unlink()
    modified = next(event for event in events if envelope.get_kind(event) == kind)
    change(getattr(modified, kind))
    with closing(EventLog(home / "log.duckdb")) as log:
        log.append_events(events)
    return modified.sequence


def execute_sql(home, statement):
    with duckdb.connect(home / "log.duckdb") as database:
        database.execute(statement)


def test_replay_gives_the_ledger_at_any_event(campaign_home):
    with alphalode.connect():
        full_ledger = alphalode.ledger("second").to_dicts()
        assert alphalode.replay("second").to_dicts() == full_ledger
        round_ends = [
            sequence for sequence, event in enumerate(fetch_events("second"), 1) if event.HasField("round_closed")
        ]
        assert [alphalode.replay("second", until).to_dicts() for until in round_ends] == [
            full_ledger[:count] for count in (10, 20, 30, 40)
        ]


@pytest.mark.parametrize("name", ["second", "other"])
def test_recompute_needs_no_llm_and_changes_nothing(campaign_home, name):
    with alphalode.connect():
        before, events = alphalode.verify(), fetch_events(name)
        result = alphalode.recompute(name, tolerance=0)
        assert alphalode.verify() == before
    assert (result["differing"], result["differences"]) == (0, [])
    kinds = [envelope.get_kind(event) for event in events]
    assert result["answers"] >= kinds.count("candidate_scored") + kinds.count("candidate_passed") > 0
    assert result["decisions"] > kinds.count("trial_judged") > 0


@pytest.mark.parametrize(
    ("kind", "change", "field"),
    [
        ("candidate_scored", lambda body: setattr(body.score.ic, "mean", body.score.ic.mean + 1e-4), "score.ic.mean"),
        ("candidate_passed", lambda body: setattr(body, "digest", "another"), "digest"),
        ("trial_judged", lambda body: setattr(body, "bar", 1.0), "bar"),
    ],
)
def test_recompute_detects_a_modified_score_check_or_verdict(campaign_home, kind, change, field):
    sequence = rewrite_event(campaign_home, kind, change)
    result = alphalode.recompute("first")
    assert [(difference["event"], difference["field"]) for difference in result["differences"]] == [
        (sequence, f"{kind}.{field}")
    ]


def test_replay_command_fails_on_a_difference_beyond_the_tolerance(campaign_home):
    sequence = rewrite_event(
        campaign_home, "candidate_scored", lambda body: setattr(body.score, "turnover", body.score.turnover + 0.01)
    )
    assert alphalode.recompute("first", tolerance=0.02)["differing"] == 0
    assert alphalode.recompute("first", until=sequence - 1)["differing"] == 0
    result = run_cli("replay", "first", "--recompute", "--json", "--until", sequence)
    assert (result.returncode, result.stdout) == (1, "[]\n")
    assert f"event {sequence} T1-" in result.stderr
    assert "candidate_scored.score.turnover: logged" in result.stderr


def test_recompute_detects_replaced_factor_code(campaign_home):
    code = "def swapped(df):\n    return df['close'].shift(-1)\n"
    rewrite_event(campaign_home, "candidate_proposed", lambda body: setattr(body.candidate, "code", code))
    gate, evaluator = alphalode.recompute("first", until=60)["differences"][:2]
    assert (gate["logged"], evaluator["logged"]) == ("candidate_passed", "candidate_scored")
    assert all("look-ahead" in difference["recomputed"] for difference in (gate, evaluator))


def test_nans_compare_equal_and_different_lengths_do_not():
    nan = float("nan")
    assert not list(find_mismatches("", pb.Score(deciles=[nan, 1.0]), pb.Score(deciles=[nan, 1 + 1e-9]), 1e-6))
    assert list(find_mismatches("", pb.Score(deciles=[nan]), pb.Score(deciles=[0.0]), 1e-6))
    assert list(find_mismatches("", pb.Score(deciles=[1.0]), pb.Score(deciles=[1.0, 1.0]), 1e-6))


LAST_EVENT_CONDITION = "campaign = 'first' AND sequence = (SELECT max(sequence) FROM events WHERE campaign = 'first')"
FORGED_HASH_SQL = "unhex(sha256((SELECT seal FROM events e WHERE e.position = events.position - 1) || 'x'::BLOB))"


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET payload = payload || 'x'::BLOB WHERE campaign = 'first' AND sequence = 9",
        "DELETE FROM events WHERE campaign = 'first' AND sequence = 9",
        f"UPDATE events SET payload = 'x'::BLOB, seal = {FORGED_HASH_SQL} WHERE {LAST_EVENT_CONDITION}",
        f"DELETE FROM events WHERE {LAST_EVENT_CONDITION}",
        "DELETE FROM events WHERE campaign = 'first'",
    ],
    ids=["changed", "missing", "last changed", "last missing", "all missing"],
)
def test_modified_or_missing_event_is_detected(campaign_home, tmp_path, statement):
    execute_sql(campaign_home, statement)
    with alphalode.connect():
        for name in ("first", "second", None):
            [error] = alphalode.verify(name)["faults"]
            assert "of first" in error
        assert alphalode.verify("other")["faults"] == []
        for call in (alphalode.ledger, alphalode.replay, alphalode.resume):
            with pytest.raises(alphalode.BadInput, match="of first"):
                call("second")
        (backup_path := tmp_path / "backup.zip").write_text("an earlier backup")
        with pytest.raises(alphalode.BadInput, match="of first"):
            alphalode.backup(backup_path)
        assert backup_path.read_text() == "an earlier backup"
        statuses = {status["id"]: status for status in alphalode.status()}
    assert [statuses[name]["state"] for name in ("first", "second", "other")] == ["damaged", "damaged", "stopped"]
    assert "of first" in statuses["second"]["detail"]


def test_intact_campaigns_are_backed_up_and_restored(campaign_home, tmp_path, monkeypatch):
    execute_sql(campaign_home, f"DELETE FROM events WHERE {LAST_EVENT_CONDITION}")
    with alphalode.connect():
        ledger, bars = (
            alphalode.ledger("other").to_dicts(),
            campaign_home / "blobs" / fetch_events("other")[0].campaign_started.scope.snapshot.bars,
        )
        content = bars.read_bytes()
        bars.write_bytes(b"changed")
        with pytest.raises(alphalode.BadInput, match=r"of first is missing \(and 2 more.*all\.incomplete\.zip instead"):
            alphalode.backup(tmp_path / "all.zip")
    assert not (tmp_path / "all.zip").exists()
    monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / "new"))
    with alphalode.connect():
        notes = alphalode.restore(tmp_path / "all.incomplete.zip")["notes"]
        assert [note.startswith("left out of the archive") for note in notes] == [True] * 3
        assert [status["id"] for status in alphalode.status()] == ["other"]
        assert alphalode.ledger("other").to_dicts() == ledger
        assert alphalode.verify()["faults"] == [f"the blob bars/{bars.name} is missing"]
        (tmp_path / "new" / "blobs" / "bars" / bars.name).write_bytes(content)
        assert alphalode.verify()["faults"] == []


def test_damaged_campaign_blocks_only_reports_that_count_its_trials(campaign_home, tmp_path):
    execute_sql(campaign_home, f"DELETE FROM events WHERE {LAST_EVENT_CONDITION}")
    with alphalode.connect():
        alphalode.simulate("apart", seed=2, members=40, years=5)
        alphalode.run(build_campaign_toml("apart", "apart", rounds=1, slots=2))
        alphalode.report("apart", tmp_path / "apart.html")
        with pytest.raises(alphalode.BadInput, match="of first"):
            alphalode.report("other", tmp_path / "other.html")
    assert "2 trials" in extract_visible_text(tmp_path / "apart.html", "verdict")
    assert not (tmp_path / "other.html").exists()


def test_campaign_that_cannot_be_replayed_is_listed_as_damaged(campaign_home):
    rewrite_event(campaign_home, "campaign_started", lambda body: setattr(body, "settings", "{}"))
    [status] = alphalode.status()
    assert (status["state"], "cannot replay first" in status["detail"]) == ("damaged", True)


def test_missing_data_access_event_is_detected(campaign_home):
    execute_sql(
        campaign_home, "DELETE FROM events WHERE position = (SELECT max(position) FROM events WHERE campaign = '')"
    )
    [error] = alphalode.verify()["faults"]
    assert error.endswith("of the catalog is missing")


def test_every_modified_or_missing_blob_is_detected_and_repaired_by_restore(campaign_home, tmp_path):
    with alphalode.connect():
        alphalode.backup(tmp_path / "backup.zip")
        blob_paths = sorted((campaign_home / "blobs").glob("*/*"))
        assert {path.parent.name for path in blob_paths} >= {"bars", "calls", "factors"}
        libraries = [path for path in blob_paths if path.parent.name == "factors"]
        for damaged in (libraries, [path for path in blob_paths if path not in libraries]):
            for path in damaged[::2]:
                path.write_bytes(b"changed")
            for path in damaged[1::2]:
                path.unlink()
            errors = alphalode.verify()["faults"]
            assert sorted(error.split()[2] for error in errors) == [
                f"{path.parent.name}/{path.name}" for path in damaged
            ]
            with pytest.raises(alphalode.BadInput, match="the blob"):
                alphalode.recompute("first")
            alphalode.restore(tmp_path / "backup.zip")
            assert alphalode.verify()["faults"] == []


def test_log_of_a_newer_format_is_rejected(campaign_home):
    execute_sql(campaign_home, "UPDATE about SET format = format + 1")
    with pytest.raises(alphalode.BadInput, match="upgrade"):
        alphalode.status()
