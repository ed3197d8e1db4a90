"""Times one round of 64 trials against an LLM server with a latency of 1 s and 32 concurrent requests."""

import sys
import threading
import time
from pathlib import Path

import alphalode
from benchmarks.campaigns import import_real_data, open_temporary_home, run_campaign

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def main() -> None:
    from support.mechanism_script import generate_mechanism_reply
    from support.scripted_llm import run_scripted_llm

    semaphore = threading.Semaphore(32)

    def reply_slowly(request):
        with semaphore:
            time.sleep(1)
        return generate_mechanism_reply(request)

    with open_temporary_home(), run_scripted_llm(reply_slowly) as server:
        import_real_data("csi300")
        start = time.perf_counter()
        extra_toml = f"slots = 64\nbudget.trials = 64\nmodel = {server.table}"
        ledger = run_campaign("csi300", "mechanism", 0, {"train": (2011, 2020)}, extra_toml)
        print(
            f"{ledger.evaluated_count} trials, {len(server.requests_received)} calls: "
            f"{alphalode.status(ledger.id)['seconds']:.1f} s"
        )
        print(f"with the checks before the start: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
