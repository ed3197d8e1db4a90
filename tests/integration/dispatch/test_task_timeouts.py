"""Tasks that exceed the curator's timeout, and a curator that disconnects after the work is done."""

import asyncio
from contextlib import closing

import grpc

from alphalode.connection import call_curator
from alphalode_common.bus.local import LocalBus
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_curator.curator import Curator
from alphalode_curator.dispatch.answer_inbox import AnswerInbox
from alphalode_curator.dispatch.api_keys import ApiKeyStore
from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_curator.dispatch.retry_policy import MAX_UNANSWERED_CHECKS
from alphalode_curator.storage.event_log import EventLog
from alphalode_curator.storage.ledger_store import LedgerStore
from alphalode_proto import envelope
from alphalode_proto import v1 as pb


def run_with_unanswered_task(directory, patrol_count, callback):
    """Leave a task unanswered for `patrol_count` patrols, and return `callback(curator, pending_task, requests)`."""

    async def run_patrols(curator):
        dispatcher, requests = curator.dispatcher, []
        pending_task = PendingTask(envelope.wrap_task(pb.Probe(), id="task", service="planner"), "campaign", pb.Context)
        dispatcher.pending_tasks["task"] = pending_task
        for _ in range(patrol_count):
            if not pending_task.request_id:
                await dispatcher._send_batch([pending_task], pending_task.build_context)
                requests.append(pending_task.request_id)
            await dispatcher._requeue_lost_tasks()
        return callback(curator, pending_task, requests)

    with closing(EventLog(directory / "log.duckdb")) as log:
        api_keys = ApiKeyStore(directory / "key_fingerprints.json", embedded=True)
        return asyncio.run(run_patrols(Curator(LedgerStore(log), LocalBlobStore(directory), LocalBus(), 1, api_keys)))


def test_resends_of_an_unanswered_task_back_off(tmp_path):
    assert (
        run_with_unanswered_task(
            tmp_path, 48 * MAX_UNANSWERED_CHECKS, lambda curator, pending_task, requests: len(requests)
        )
        == 6
    )


def test_timeout_that_arrives_after_a_resend_pauses_the_campaign(tmp_path):
    timeout = envelope.wrap_event(pb.TaskFailed(kind=pb.TaskFailed.KIND_OUTAGE, reason="timed out"), id="task")

    def deliver_timeouts(curator, pending_task, requests):
        return [AnswerInbox(curator)._accept_answer(pending_task, timeout, request) for request in requests]

    first, second = run_with_unanswered_task(tmp_path, 2 * MAX_UNANSWERED_CHECKS, deliver_timeouts)
    assert first.campaign_paused.reason == "timed out"
    assert second is None


def test_action_is_not_retried_when_only_the_cleanup_fails(monkeypatch):
    monkeypatch.setenv("ALPHALODE_URL", "127.0.0.1:1")
    calls = []

    class UnavailableError(grpc.RpcError):
        def code(self):
            return grpc.StatusCode.UNAVAILABLE

        def details(self):
            return "gone"

    class FailingChannel:
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def unary_unary(self, *_, **__):
            def raise_unavailable(*_, **__):
                raise UnavailableError

            return raise_unavailable

        unary_stream = stream_unary = unary_unary

    def run_action(connection):
        calls.append(connection._track_blob("transit/file"))
        return "result"

    monkeypatch.setattr("alphalode_common.grpc_client.open_channel", lambda *_: FailingChannel())
    assert call_curator(run_action) == "result"
    assert len(calls) == 1
