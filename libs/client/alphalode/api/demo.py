"""The `demo` API function: a complete campaign on a simulated market with planted effects, through to the report."""

from itertools import count
from typing import Any

from alphalode.api import campaigns, data, reporting, validation
from alphalode.api.campaigns import ProgressCallback
from alphalode.connection import Connection, call_curator
from alphalode.message_conversion import to_record
from alphalode_common.errors import BadInput
from alphalode_common.settings import load_settings
from alphalode_reporting.view_models.planted_effects import EffectMatch, match_planted_effects
from alphalode_reporting.view_models.verdict import build_verdict

_CAMPAIGN_TEMPLATE = """
name = "{name}"
data = "{data}"
seed = {seed}

# Ridge fits in a fraction of the default model's time. Without runners-up, the test is of the accepted factors.
[prediction]
model = "ridge"
runners_up = 0
"""


def demo(seed: int = 0, progress: ProgressCallback | None = None) -> dict[str, Any]:
    """Run the demo campaign and return its status, as `run` does.

    The result also has the `planted` effects and whether each was `found`, the `verdict`, and the `report` path.
    """

    def run_campaign(connection: Connection) -> dict[str, Any]:
        market = _simulate_market(seed)
        used_names = {existing["id"] for existing in campaigns.status()}
        name = next(
            candidate
            for number in count(1)
            if (candidate := f"demo-{number}" if number > 1 else "demo") not in used_names
        )
        status = campaigns.run(_CAMPAIGN_TEMPLATE.format(name=name, data=market["name"], seed=seed), progress)
        # A demo stopped from another terminal leaves its hold-out unaccessed, so that it can be resumed.
        if status["accepted"] and status["stopped_because"] == "rounds":
            validation.validate(name)
            # An earlier demo with this seed may have accessed the same hold-out.
            validation.holdout(name, force=True)
        report_data = reporting.fetch_report_data(connection, name)
        path = reporting.write_report(
            connection, report_data, load_settings().home.absolute() / "reports" / f"{name}.html"
        )
        planted = [_summarize_effect_match(effect_match) for effect_match in match_planted_effects(report_data)]
        return status | {"planted": planted, "verdict": build_verdict(report_data).headline, "report": str(path)}

    return call_curator(run_campaign)


def _simulate_market(seed: int) -> dict[str, Any]:
    """Store the demo's market, skipping each name that holds other bars, such as an earlier release's demo market."""
    used_names = {data_set["name"] for data_set in data.data_sets()}
    name, suffixes = f"demo-market-{seed}", count(2)
    while True:
        try:
            return data.simulate(name, seed=seed, effects=3, rank_ic=0.06)
        except BadInput:
            if name not in used_names:
                raise
        name = f"demo-market-{seed}-{next(suffixes)}"


def _summarize_effect_match(effect_match: EffectMatch) -> dict[str, Any]:
    closest_trial = effect_match.closest_factor.trial if effect_match.closest_factor else None
    return to_record(effect_match.effect) | {
        "found": effect_match.recovery_status,
        "closest": closest_trial,
        "correlation": effect_match.correlation,
    }
