"""Shared paths and helpers.

It imports nothing from the product, because a child's peak memory starts from its parent's.
"""

import os
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
CORPUS_PATH = Path(__file__).parents[1] / "tests" / "corpus" / "valid.py"
TRAIN_SEGMENT_TOML = "[segments]\ntrain = [2011-01-01, 2020-12-31]\n"
XALPHA_PROTOCOL = {
    "strategy": "topk", "size_at_close": False, "exchange_rules": False, "impact": 0, "max_participation": 0,
}  # fmt: skip


def get_cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
