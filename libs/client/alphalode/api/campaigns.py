"""API functions that run, stop, resume and inspect campaigns."""

import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alphalode.api_keys import collect_api_keys
from alphalode.connection import Connection, call_curator
from alphalode.inputs import StrPath, expand_path, read_text
from alphalode.message_conversion import to_frame, to_record
from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_common.grpc_client import CuratorUnavailableError
from alphalode_proto import v1 as pb
from alphalode_proto.v1.decision_api_pb2 import SettingsRequest
from alphalode_proto.v1.decision_api_pb2_grpc import DecisionsStub
from alphalode_research import views
from alphalode_research.config.campaign import list_factor_files, parse_campaign_table
from alphalode_research.ledger import fold_events

if TYPE_CHECKING:
    import polars as pl

ProgressCallback = Callable[[dict[str, Any]], None]
WATCH_RETRY_TIMEOUT = 600.0  # Seconds to wait for an unavailable curator while watching a campaign.


def run(campaign: StrPath, progress: ProgressCallback | None = None, *, wait: bool = True) -> dict[str, Any]:
    """Run a campaign until it stops, and return its status.

    `campaign` is a campaign file or its TOML text. `progress` is called with each new status.
    """
    build_request = prepare_start_request(campaign)
    return _start_and_watch(lambda connection: connection.campaigns.Start(build_request(connection)), progress, wait)


def _is_toml_text(campaign: StrPath) -> bool:
    return not isinstance(campaign, PathLike) and "\n" in campaign


def read_campaign_text(campaign: StrPath) -> str:
    return str(campaign) if _is_toml_text(campaign) else read_text(campaign)


def prepare_start_request(campaign: StrPath) -> Callable[[Connection], pb.StartRequest]:
    """Read `campaign` now, and return a function that builds its `StartRequest` on a connection.

    That function loads the factor files that the campaign names, since factor values must be uploaded.
    """
    text, base_directory = (
        read_campaign_text(campaign),
        Path() if _is_toml_text(campaign) else expand_path(campaign).parent,
    )
    with convert_to_bad_input():
        table = parse_campaign_table(text)
        factor_files = list_factor_files(table)

    def build_request(connection: Connection) -> pb.StartRequest:
        inherited_model_table = _fetch_model_table(connection, str(table["from"])) if "from" in table else None
        request = pb.StartRequest(campaign=text, api_keys=collect_api_keys(table.get("model"), inherited_model_table))
        for factor_file in factor_files:
            from alphalode.api.factors import load_factors

            request.files[factor_file].references.extend(
                load_factors(connection, base_directory / expand_path(factor_file), "bars")
            )
        return request

    return build_request


def resume(
    campaign: str, progress: ProgressCallback | None = None, *, wait: bool = True, **budgets: float
) -> dict[str, Any]:
    """Resume `campaign`. `budgets` sets new limits by name: `rounds`, `trials`, `dry_rounds`, `hours` or `tokens`."""
    return _start_and_watch(lambda connection: _send_resume(connection, campaign, budgets), progress, wait)


def stop(campaign: str) -> dict[str, Any]:
    """Stop `campaign` and return its status. It can be resumed."""
    return _summarize_status(call_curator(lambda connection: connection.campaigns.Stop(pb.CampaignId(id=campaign))))


def status(campaign: str | None = None) -> Any:
    """Return the status of `campaign`, or a list of the statuses of all campaigns."""
    reply = call_curator(lambda connection: connection.campaigns.Describe(pb.CampaignId(id=campaign or "")))
    return (
        _summarize_status(reply.campaigns[0])
        if campaign
        else [_summarize_status(message) for message in reply.campaigns]
    )


def ledger(campaign: str) -> pl.DataFrame:
    """Return one row for each finished trial of `campaign`, in order."""
    pages = call_curator(lambda connection: list(connection.campaigns.Ledger(pb.CampaignId(id=campaign))))
    return to_frame((row for page in pages for row in page.rows), pb.Row)


def fetch_events(campaign: str) -> list[pb.Event]:
    pages = call_curator(lambda connection: list(connection.campaigns.History(pb.CampaignId(id=campaign))))
    return [event for page in pages for event in page.events]


def replay(campaign: str, until: int | None = None) -> pl.DataFrame:
    """Rebuild the ledger of `campaign` from its event log, or from the first `until` events."""
    events = fetch_events(campaign)
    if until is not None and not 1 <= until <= len(events):
        raise BadInput(f"until must be from 1 to {len(events)} for {campaign}, got {until}")
    return to_frame(views.list_trial_rows(fold_events(events[:until])), pb.Row)


def _fetch_model_table(connection: Connection, campaign: str) -> object:
    return json.loads(DecisionsStub(connection.channel).GetSettings(SettingsRequest(id=campaign)).settings)["model"]


def _send_resume(connection: Connection, campaign: str, budgets: dict[str, float]) -> pb.Status:
    api_keys = collect_api_keys(_fetch_model_table(connection, campaign))
    return connection.campaigns.Resume(pb.ResumeRequest(id=campaign, budgets=budgets, api_keys=api_keys))


def _start_and_watch(
    start_campaign: Callable[[Connection], pb.Status], progress: ProgressCallback | None, wait: bool
) -> dict[str, Any]:
    """Call `start_campaign` and return the latest status. With `wait`, watch the campaign until it stops."""
    latest_status = pb.Status()

    def watch_campaign(connection: Connection) -> None:
        if connection.is_embedded and not wait:
            raise BadInput("--detach (wait=False) requires a running curator: use `alphalode up`, or set ALPHALODE_URL")
        if not latest_status.id:
            latest_status.CopyFrom(start_campaign(connection))
        while wait and latest_status.state != "stopped":
            if latest_status.state == "interrupted":  # Its curator was embedded in another command, which has exited.
                _send_resume(connection, latest_status.id, {})
            for update in connection.campaigns.Watch(pb.CampaignId(id=latest_status.id)):
                latest_status.CopyFrom(update)
                if progress:
                    progress(_summarize_status(latest_status))

    try:
        call_curator(watch_campaign)
    except CuratorUnavailableError:
        if not latest_status.id:
            raise
        call_curator(watch_campaign, WATCH_RETRY_TIMEOUT)
    return _summarize_status(latest_status)


def _summarize_status(status: pb.Status) -> dict[str, Any]:
    return to_record(status) | {"stopped_because": status.stopped_because or None}
