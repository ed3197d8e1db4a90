"""`faulty_worker.py FAULT serve SERVICE` runs the product's worker with the fault FAULT patched in."""

import asyncio
import os
import signal
import sys
import time
from importlib import import_module


def patch_engine_version():
    import alphalode_factors

    alphalode_factors.ENGINE_VERSION = "another"


def patch_slow_measure():
    from alphalode_evaluator.handlers import mining

    measure = mining.score_candidates
    mining.score_candidates = lambda *arguments: (time.sleep(0.3), measure(*arguments))[1]


def patch_crash_on_candidate():
    """Crash on a marked candidate, after a delay that lets other requests arrive and be lost too.

    The worker runs in a forked child, so that it restarts immediately.
    """
    from alphalode_common.worker import bus_binding

    respond = bus_binding.handle_request

    async def respond_or_crash(service, dependencies, request):
        if any(f"kills_the_{service.name}" in task.check.candidate.code + task.measure.code for task in request.tasks):
            await asyncio.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
        async for events in respond(service, dependencies, request):
            yield events

    bus_binding.handle_request = respond_or_crash
    for module in (
        "alphalode.cli",
        "alphalode_runtime.bootstrap",
        "alphalode_common.bus.jetstream",
        "alphalode_llm.probe",
    ):
        import_module(module)
    import_module(f"alphalode_{sys.argv[-1]}.app")
    while child := os.fork():
        os.waitpid(child, 0)


if __name__ == "__main__":
    {"other_engine": patch_engine_version, "slow": patch_slow_measure, "fragile": patch_crash_on_candidate}[
        sys.argv.pop(1)
    ]()
    import_module("alphalode.cli").main()
