"""XAlpha's Table 2 for the presets: mined on csi300 up to 2021, and scored on 2022 to 2025.

This accesses the hold-out, so base no choice on it. The accesses are stored in `--home`, and a second run only reads
them. All arms share the hold-out's bars, so every access after the first is forced.
"""

import argparse
import os
from pathlib import Path

import alphalode
from alphalode.api.validation import OutOfSampleResult
from benchmarks.common import DATA_DIRECTORY, XALPHA_PROTOCOL

HOLDOUT_TOML = "holdout = [2022-01-01, 2025-12-31]"
DEFAULT_SEGMENTS_TOML = (
    f"[segments]\ntrain = [2011-01-01, 2018-12-31]\nconfirmation = [2019-01-01, 2021-12-31]\n{HOLDOUT_TOML}"
)
XALPHA_SEGMENTS_TOML = (
    f"[segments]\ntrain = [2011-01-01, 2020-12-31]\nconfirmation = [2021-01-01, 2021-12-31]\n{HOLDOUT_TOML}"
)
NO_MINING_TOML = f"rounds = 1\nslots = 1\n{DEFAULT_SEGMENTS_TOML}"
ARMS = {  # The campaign file, and the arguments of `holdout`.
    "default": (DEFAULT_SEGMENTS_TOML, {}),
    "xalpha": (f'preset = "xalpha"\n{XALPHA_SEGMENTS_TOML}', {}),
    "alpha158-ridge": (NO_MINING_TOML, {"baseline_only": True, "model": "ridge"}),
    "alpha158-lightgbm": (NO_MINING_TOML, {"baseline_only": True, "model": "lightgbm"}),
    "alpha158-one-forest": (NO_MINING_TOML, {"baseline_only": True, "model": "lightgbm", "forests": [{}]}),
}
SKILL_METRICS = ("ic", "rank_ic", "icir", "rank_icir")
RETURN_METRICS = ("ar_net", "aer", "ir")


def import_data_with_holdout() -> None:
    mining_directory = DATA_DIRECTORY / "csi300"
    bars = [mining_directory / "bars.parquet", DATA_DIRECTORY / "csi300-holdout" / "bars.parquet"]
    alphalode.import_data(
        bars, "csi300", members=mining_directory / "members.csv", benchmark=mining_directory / "benchmark.csv"
    )


def _format_metric(metrics: dict, key: str) -> str:
    low, high = metrics["intervals"].get(key, (1, 0))
    return f"{metrics[key]:.4f}" + (f" ({low:.3f} to {high:.3f})" if low <= high else "")


def print_result(name: str, result: OutOfSampleResult) -> None:
    print(f"\n{name}: {len(result['factors'])} accepted, {result['runners_up']} runners-up, looks {result['looks']}")
    for arm, metrics in (("prediction", result), ("baseline", result["baseline"]), ("set alone", result["alone"])):
        if metrics:
            print(arm, *(f"{key} {_format_metric(metrics, key)}" for key in SKILL_METRICS), sep=" | ")
            for engine, returns in metrics["engines"].items():
                print(
                    f"  {engine}",
                    *(f"{key} {_format_metric(returns, key)}" for key in (*RETURN_METRICS, "ir_members")),
                    sep=" | ",
                )
    if gain := result["gain"]:
        print("gain", *(f"{key} {_format_metric(gain, key)}" for key in gain["intervals"]), sep=" | ")
    for row in (year for year in result["years"] if year["model"] == "prediction"):
        print(
            row["engine"],
            row["year"],
            *(f"{key} {row[key]:.4f}" for key in ("rank_ic", *RETURN_METRICS) if row[key] is not None),
            sep=" | ",
        )
    print(*result["warnings"], sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--arms", nargs="*", default=list(ARMS))
    parser.add_argument("--campaign", type=Path, help="NAME.toml of a further campaign NAME, such as with a model")
    options = parser.parse_args()
    os.environ |= {"ALPHALODE_HOME": str(options.home), "ALPHALODE_URL": ""}
    with alphalode.connect():
        if not (campaign_ids := {status["id"] for status in alphalode.status()}):
            import_data_with_holdout()
        for name in options.arms:
            text, arguments = ARMS[name]
            if name not in campaign_ids:
                alphalode.run(f'name = "{name}"\ndata = "csi300"\n{text}')
            print_result(name, alphalode.holdout(name, engine="qlib", force=True, **XALPHA_PROTOCOL, **arguments))
        if options.campaign:
            if (name := options.campaign.stem) not in campaign_ids:
                alphalode.run(options.campaign)
            print_result(name, alphalode.holdout(name, engine="qlib", force=True, **XALPHA_PROTOCOL))


if __name__ == "__main__":
    main()
