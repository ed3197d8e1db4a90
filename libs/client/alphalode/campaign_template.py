"""Render the campaign file that `init` writes."""

import json
from importlib.resources import files
from string import Template

from alphalode_factors.analysis.field_units import UnitClass, classify_field
from alphalode_factors.ir.fields import FieldSchema
from alphalode_proto import v1 as pb
from alphalode_research.config import segments
from alphalode_research.config.campaign import CampaignConfig, list_presets
from alphalode_research.methods.registry import get_method


def render_campaign_file(campaign: CampaignConfig, snapshot: pb.Snapshot, horizon: int) -> str:
    """Return the campaign file's text.

    Values that equal those of `campaign`, the resolved preset, are commented out.
    """
    values = {
        "name": campaign.name,
        "data": campaign.data,
        "preset": campaign.preset,
        "groups": list(snapshot.groups),
    }
    default_segments = segments.split_period(snapshot.span)
    horizon_line = f"# horizon = {horizon}"
    if horizon != campaign.horizon:
        horizon_line = f"# The data is too short for the preset's horizon of {campaign.horizon}.\nhorizon = {horizon}"
    return Template((files(__package__) / "campaign.toml.txt").read_text(encoding="utf-8")).substitute(
        {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()},
        presets=", ".join(list_presets()),
        fields=_render_fields_line(snapshot),
        rounds=campaign.rounds,
        slots=campaign.slots,
        horizon=horizon_line,
        segments="\n".join(f"{key} = [{first}, {last}]" for key, (first, last) in default_segments.list_ranges()),
        rolling_table=get_method(campaign).admission.render_segment_overrides(
            campaign, segments.resolve_segments(default_segments, snapshot.span)
        ),
    )


def _render_fields_line(snapshot: pb.Snapshot) -> str:
    """Open the attached and derived columns, except status flags and those whose presence predicts membership."""
    unbiased_names = {column.name for column in snapshot.columns if not column.predicts_membership}
    opened_names = [
        field.name
        for field in FieldSchema.from_message(snapshot).fields
        if field.name in unbiased_names and classify_field(field) is not UnitClass.STATUS
    ]
    names = json.dumps(opened_names or [*snapshot.fields, *snapshot.groups], ensure_ascii=False)
    return f"fields = {names}" if opened_names else f"# fields = {names}"
