"""One fault at a time, on real NATS. The tests share a stack, and each restores its state."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from unittest.mock import patch

import pytest
from support.mechanism_script import create_draft, generate_mechanism_reply, parse_trial_id
from support.process_stack import HANG_TIMEOUT, build_faulty_worker_command, call_with_retries, run_process_stack
from support.product import COMMAND, build_campaign_toml, run_local_stack, wait_until
from support.scripted_llm import run_scripted_llm

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_proto import envelope
from alphalode_runtime.supervisor import find_free_ports

ROUNDS, SLOTS = 4, 16


def build_rule_based_campaign(name):
    return build_campaign_toml(name, rounds=ROUNDS, slots=SLOTS, extra_toml='preset = "mechanism"')


def build_llm_campaign(name, server, slots):
    return build_campaign_toml(name, rounds=1, slots=slots, extra_toml=f'preset = "mechanism"\nmodel = {server.table}')


def wait_for_ledger(name):
    wait_until(lambda: call_with_retries(alphalode.status, name)["state"] == "stopped", HANG_TIMEOUT)
    return alphalode.ledger(name).to_dicts()


def list_events(name, kind):
    return [event for event in fetch_events(name) if envelope.get_kind(event) == kind]


@pytest.fixture(scope="module")
def fault_free_ledger(small_template, tmp_path_factory):
    """The ledger of a fault-free embedded run."""
    home = shutil.copytree(small_template, tmp_path_factory.mktemp("calm") / "home")
    with patch.dict(os.environ, ALPHALODE_HOME=str(home), ALPHALODE_URL=""), alphalode.connect():
        assert alphalode.run(build_rule_based_campaign("calm"))["accepted"]
        return alphalode.ledger("calm").to_dicts()


@pytest.fixture(scope="class")
def stack(small_template, tmp_path_factory):
    home = shutil.copytree(small_template, tmp_path_factory.mktemp("stack") / "home")
    with (
        run_process_stack(home, ["curator", "planner", "proposer", "gate", "evaluator"]) as stack,
        stack.tap.record_messages(),
    ):
        yield stack


@pytest.mark.parametrize("evaluators", [1, 2])
def test_up_gives_the_embedded_ledger(fault_free_ledger, small, evaluators):
    with run_local_stack(evaluators):
        alphalode.run(build_rule_based_campaign("c"))
        assert alphalode.ledger("c").to_dicts() == alphalode.replay("c").to_dicts() == fault_free_ledger


def test_embedded_run_killed_mid_round_resumes_to_the_same_ledger(fault_free_ledger, small, tmp_path):
    (tmp_path / "c.toml").write_text(build_rule_based_campaign("c"))
    crashing_script = (
        "import alphalode, os, pathlib, sys\n"
        "def progress(now): now['round'] > 1 and now['open'] and os.kill(os.getpid(), 9)\n"
        "alphalode.run(pathlib.Path(sys.argv[1]), progress)"
    )
    assert (
        subprocess.run([sys.executable, "-c", crashing_script, tmp_path / "c.toml"], timeout=120).returncode
        == -signal.SIGKILL
    )
    with alphalode.connect():
        status = alphalode.status("c")
        assert (status["state"], status["open"] > 0) == ("interrupted", True)
        alphalode.resume("c")
        assert alphalode.ledger("c").to_dicts() == fault_free_ledger


class TestSharedStack:
    def test_first_of_two_different_answers_is_logged(self, stack):
        windows, second_request_seen = itertools.count(5), threading.Event()
        drafts = []

        def generate_varying_reply(request):
            if request.schema_name != "Draft":
                return generate_mechanism_reply(request)
            drafts.append(reply := create_draft(f"df['close'].pct_change({next(windows)})"))
            if len(drafts) == 1:
                stack.tap.publish(
                    [message for message in stack.tap.get_recent_messages() if ".proposer." in message[0]][-1:]
                )
                wait_until(lambda: alphalode.status("fickle")["trials"] or list_events("fickle", "candidate_proposed"))
                second_request_seen.set()
            return reply

        with run_scripted_llm(generate_varying_reply) as server:
            alphalode.run(build_llm_campaign("fickle", server, slots=1))
            assert second_request_seen.wait(30)
            wait_until(lambda: sum(b"pct_change(5)" in payload for _, payload in stack.tap.get_recent_messages()))
        first, second = server.get_requests("Draft")
        assert first.text == second.text
        assert [row["code"] for row in wait_for_ledger("fickle")] == [drafts[1]["code"]] != [drafts[0]["code"]]
        assert len(list_events("fickle", "candidate_proposed")) == 1
        assert alphalode.recompute("fickle")["differences"] == []

    def test_full_disk_pauses_the_campaign_without_data_loss(self, stack, fault_free_ledger):
        pid, (soft, hard) = stack.processes["curator"].pid, resource.getrlimit(resource.RLIMIT_FSIZE)
        alphalode.run(build_rule_based_campaign("full"), wait=False)
        # With this file size limit, one write is truncated and later writes fail completely.
        resource.prlimit(pid, resource.RLIMIT_FSIZE, ((stack.home / "log.duckdb.wal").stat().st_size + 999, hard))
        wait_until(lambda: alphalode.status("full")["state"] == "paused")
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, hard))
        try:
            time.sleep(1.5)
            status = alphalode.status("full")
            assert (status["state"], "File too large" in status["detail"]) == ("paused", True)
            with pytest.raises(alphalode.Outage, match="File too large"):
                alphalode.stop("full")
            with pytest.raises(alphalode.Outage, match="File too large"):
                alphalode.resume("full", wait=False, rounds=ROUNDS + 1)
            alphalode.backup(stack.home / "while-full.zip")
        finally:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (soft, hard))
        assert wait_for_ledger("full") == fault_free_ledger
        stack.restart("curator")
        assert call_with_retries(alphalode.replay, "full").to_dicts() == fault_free_ledger
        assert alphalode.verify()["faults"] == []

    def test_curator_started_on_a_full_disk_serves_reads_and_resumes_later(self, stack, fault_free_ledger):
        alphalode.run(build_rule_based_campaign("cramped"), wait=False)
        stack.restart("curator", ["prlimit", "--fsize=0:", *COMMAND])
        try:
            status = call_with_retries(alphalode.status, "cramped")
            assert (status["state"], "File too large" in status["detail"]) == ("paused", True)
            alphalode.backup(stack.home / "while-cramped.zip")
        finally:
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.prlimit(stack.processes["curator"].pid, resource.RLIMIT_FSIZE, limits)
        assert wait_for_ledger("cramped") == fault_free_ledger
        wait_until((stack.home / "curator.json").exists)
        stack.restart("curator", COMMAND)
        wait_until(stack.is_serving)

    def test_service_without_a_replica_is_reported(self, stack, fault_free_ledger):
        stack.restart("curator", JOB_WAIT=0.5)
        try:
            wait_until(stack.is_serving)
            with pytest.raises(alphalode.Outage, match="alphalode serve ingest"):
                alphalode.simulate("nowhere")
        finally:
            stack.restart("curator")
        wait_until(stack.is_serving)
        stack.tap.wait_for_new_request(
            "evaluator", lambda: alphalode.run(build_rule_based_campaign("short"), wait=False)
        )
        stack.kill("evaluator")  # It may hold a request, which then looks like work in progress.
        try:
            wait_until(lambda: "alphalode serve evaluator" in alphalode.status("short")["detail"])
            assert alphalode.status("short")["state"] == "paused"
        finally:
            stack.start("evaluator")
        assert wait_for_ledger("short") == fault_free_ledger

    def test_second_curator_is_rejected_without_side_effects(self, stack, fault_free_ledger, tmp_path):
        duplicates = [
            subprocess.Popen(
                [*COMMAND, "serve", "curator"],
                env=stack.build_environment("curator", HOME=home, LISTEN=f"127.0.0.1:{port}"),
                stderr=subprocess.PIPE,
                text=True,
            )
            for home, port in zip((stack.home, tmp_path), find_free_ports(2), strict=True)
        ]
        stack.send_signal("gate", signal.SIGSTOP)  # Leaves requests queued, which a new curator would drop.
        try:
            alphalode.run(build_rule_based_campaign("contested"), wait=False)
            same_home_error, same_bus_error = (duplicate.communicate(timeout=60)[1] for duplicate in duplicates)
        finally:
            stack.send_signal("gate", signal.SIGCONT)
            for duplicate in duplicates:
                duplicate.kill()
        assert [duplicate.returncode for duplicate in duplicates] == [2, 2]
        assert "allows only one writer" in same_home_error
        assert "another curator is using this bus" in same_bus_error
        assert wait_for_ledger("contested") == fault_free_ledger

    def test_worker_with_another_engine_version_contributes_no_result(self, stack, fault_free_ledger):
        alphalode.run(build_rule_based_campaign("mixed"), wait=False)
        stack.restart("evaluator", build_faulty_worker_command("other_engine"))
        try:
            wait_until(lambda: "runs engine another" in alphalode.status("mixed")["detail"])
            before = len(list_events("mixed", "candidate_scored"))
            time.sleep(1)
            assert alphalode.status("mixed")["state"] == "paused"
            assert len(list_events("mixed", "candidate_scored")) == before
        finally:
            stack.restart("evaluator", COMMAND)
        assert wait_for_ledger("mixed") == fault_free_ledger

    def test_evaluators_join_and_leave_mid_round(self, stack, fault_free_ledger):
        stack.restart("evaluator", build_faulty_worker_command("slow"))
        stack.tap.wait_for_new_request(
            "evaluator", lambda: alphalode.run(build_rule_based_campaign("shifts"), wait=False)
        )
        wait_until(lambda: list_events("shifts", "candidate_scored"))
        stack.send_signal("evaluator", signal.SIGSTOP)
        assert alphalode.status("shifts")["open"]
        stack.start("evaluator 2", build_faulty_worker_command("slow"))
        current_round = alphalode.status("shifts")["round"]
        wait_until(lambda: alphalode.status("shifts")["round"] > current_round)
        stack.send_signal("evaluator", signal.SIGCONT)
        stack.send_signal("evaluator 2", signal.SIGTERM)
        assert wait_for_ledger("shifts") == fault_free_ledger
        stack.kill("evaluator 2")

    def test_candidate_that_crashes_workers_fails_only_its_own_trial(self, stack):
        crashing_trials = {"T1-03": "kills_the_gate", "T1-11": "kills_the_evaluator"}

        def generate_reply(request):
            if request.schema_name == "Review":
                time.sleep(0.3)  # The gate then crashes with other requests in progress.
            if request.schema_name == "Draft" and parse_trial_id(request) in crashing_trials:
                return create_draft("df['close'].pct_change(7)", crashing_trials[parse_trial_id(request)])
            return generate_mechanism_reply(request)

        for service in ("gate", "evaluator"):
            stack.restart(service, build_faulty_worker_command("fragile"))
        with run_scripted_llm(generate_reply) as server:
            alphalode.run(build_llm_campaign("poison", server, slots=20))
        rows = wait_for_ledger("poison")
        assert {row["trial"]: row["name"] for row in rows if row["status"] == "failed"} == crashing_trials
        assert Counter(row["rank_ic"] is None for row in rows) == {True: 2, False: 18}
