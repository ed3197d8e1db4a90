"""The gate rejects ambiguous syntax only if the campaign sets `gate.strict_syntax`."""

import asyncio

import pytest

from alphalode_common.settings import Settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker.handlers import TaskExecution, WorkerDependencies
from alphalode_gate.handlers.candidates import check_candidate
from alphalode_proto import v1 as pb

AMBIGUOUS_CODE = "Max($close / $open - 1, 0)"


@pytest.fixture
def run_gate(tmp_path):
    def run(code, **options):
        dependencies = WorkerDependencies(LocalBlobStore(tmp_path), Settings())
        context = pb.Context(library=dependencies.blobs.put_blob("factors", [pb.Library().SerializeToString()]))
        task = pb.Task(check=pb.Check(candidate=pb.Candidate(code=code), review="none", **options))
        return asyncio.run(check_candidate(TaskExecution(task, context, dependencies)))

    return run


@pytest.mark.parametrize(("may_fix", "expected_type"), [(True, pb.CandidateReturned), (False, pb.CandidateRefused)])
def test_ambiguous_form_is_rejected_with_its_fix(run_gate, may_fix, expected_type):
    result = run_gate(AMBIGUOUS_CODE, strict_syntax=True, may_fix=may_fix)
    assert (type(result), result.by) == (expected_type, "code")
    assert "Greater" in result.reason


def test_without_strict_syntax_the_form_is_a_running_maximum(run_gate):
    running_maximum = run_gate("Max($close / $open - 1, N=0)", strict_syntax=True)
    lower_bound = run_gate("Greater($close / $open - 1, 0)", strict_syntax=True)
    assert run_gate(AMBIGUOUS_CODE).digest == running_maximum.digest != lower_bound.digest
