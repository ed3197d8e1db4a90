"""Times whole commands on csi300, and the largest jobs, with warm kernels. `benchmarks.interfaces` times the rest.

python -m benchmarks.commands [small] [xalpha] [long] [decide] [large] [import]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import CORPUS_PATH, DATA_DIRECTORY, TRAIN_SEGMENT_TOML


class ResourceUsage(NamedTuple):
    seconds: float
    cpu: float
    peak_gib: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.cpu:7.2f} s of CPU {self.peak_gib:5.2f} GiB"


def time_command(*arguments: object) -> tuple[ResourceUsage, Any]:
    """Run a command and return its usage and JSON output.

    Call it from a small process: a child inherits its parent's peak memory.
    """
    command, start = [sys.executable, "-m", "alphalode", *map(str, arguments), "--json"], time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        output = process.stdout.read()
        _, status, rusage = os.wait4(process.pid, 0)
        errors.seek(0)
        assert status == 0, (arguments, errors.read())
    usage = ResourceUsage(time.perf_counter() - start, rusage.ru_utime + rusage.ru_stime, rusage.ru_maxrss / 2**20)
    return usage, None if "--help" in arguments else json.loads(output)


def report_command(*arguments: object) -> Any:
    usage, result = time_command(*arguments)
    print(usage, "", *(getattr(argument, "name", argument) for argument in arguments), flush=True)
    return result


def run_campaign(name: str, extra_toml: str, data: str = "csi300") -> None:
    Path(f"{name}.toml").write_text(f'name = "{name}"\ndata = "{data}"\n{extra_toml}')
    status = report_command("run", f"{name}.toml")
    print(f"{'':40}{status['evaluated']} evaluated, {status['accepted']} accepted")


def time_small_campaign() -> None:
    report_command("run", "--help")
    report_command("eval", CORPUS_PATH, "--data", "csi300", "--from", "2011-01-01", "--to", "2020-12-31")
    run_campaign("small", f"rounds = 10\nslots = 20\n{TRAIN_SEGMENT_TOML}")


def time_xalpha_campaign() -> None:
    run_campaign("xalpha", f'preset = "xalpha"\n{TRAIN_SEGMENT_TOML}confirmation = [2021-01-01, 2021-12-31]\n')


def time_long_campaign() -> None:
    from alphalode_factors.language import get_builtin_factors

    Path("pool.txt").write_text(
        "".join(f"{source.name} = {source.code}\n" for source in get_builtin_factors("alpha158")[:150:3])
    )
    run_campaign("long", f'rounds = 200\nreferences = ["pool.txt"]\n{TRAIN_SEGMENT_TOML}')
    for command in ("replay", "report"):
        report_command(command, "long")


def time_import() -> None:
    import polars as pl

    report_command("data", "simulate", "--name", "large", "--members", 2700)
    report_command("data", "export", "large", "large.parquet")
    rows = pl.read_parquet("large.parquet").drop("industry").head(10_000_000).sort("date")
    rows.write_csv("large.csv", float_precision=4)
    print(f"{'':40}{report_command('data', 'import', 'large.csv', '--name', 'again')['bars']:,} bars")


def time_out_of_sample_commands() -> None:
    run_campaign("default", "")
    for arguments in (["validate"], ["holdout"], ["report"], ["predict", "--data", "csi300"]):
        report_command(arguments[0], "default", *arguments[1:])


def time_large_market() -> None:
    report_command("data", "simulate", "--name", "tenfold", "--members", 3000, "--effects", 3, "--rank-ic", 0.04)
    run_campaign("tenfold", "", "tenfold")
    report_command("validate", "tenfold")


def main() -> None:
    parts = {
        "small": time_small_campaign,
        "xalpha": time_xalpha_campaign,
        "long": time_long_campaign,
        "decide": time_out_of_sample_commands,
        "large": time_large_market,
    }
    parts["import"] = time_import  # Last, because a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory(prefix="alphalode-") as directory:
        os.chdir(directory)
        os.environ |= {"ALPHALODE_HOME": f"{directory}/home", "ALPHALODE_URL": ""}
        report_command("data", "import", DATA_DIRECTORY / "csi300", "--name", "csi300")
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
