"""API functions for setup: `init` writes a campaign file, and `doctor` checks what a campaign needs."""

import shutil
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

import grpc

from alphalode.api.campaigns import prepare_start_request, read_campaign_text
from alphalode.campaign_template import render_campaign_file
from alphalode.connection import Connection, call_curator
from alphalode.inputs import StrPath, expand_path
from alphalode_common.errors import BadInput, Outage, convert_to_bad_input
from alphalode_common.grpc_client import translate_rpc_error
from alphalode_common.settings import load_settings
from alphalode_common.storage.atomic_files import write_atomically
from alphalode_factors import MIN_MEMBERS
from alphalode_proto import v1 as pb
from alphalode_proto.v1.api_pb2_grpc import ServicesStub
from alphalode_research.config.campaign import check_name, list_presets, parse_campaign_table, resolve_campaign

CheckResult = dict[str, Any]
PING_TIMEOUT = 30.0
MIN_FREE_DISK_BYTES = 1 << 30
FALLBACK_HORIZONS = (5, 1)  # For data that is too short for the preset's horizon.


def init(file: StrPath = "campaign.toml", data: str = "", *, name: str = "", preset: str = "default") -> dict[str, str]:
    """Write a commented campaign file for the data set `data`, which may be omitted if only one is stored."""
    if (path := expand_path(file)).exists():
        raise BadInput(f"{file} exists; name another file")
    if preset not in list_presets():
        raise BadInput(f"unknown preset {preset!r}; expected one of {', '.join(list_presets())}")
    text = call_curator(lambda connection: _create_campaign_file(connection, data, name, preset))
    write_atomically(path, [text.encode()])
    return {"path": str(path)}


def _create_campaign_file(connection: Connection, data: str, name: str, preset: str) -> str:
    """Return a campaign file that passes every check of `run`, or raise `BadInput` with the last check that failed."""
    data_sets = connection.data.List(pb.DataQuery(name=data)).sets
    if len(data_sets) != 1:
        names = ", ".join(data_set.name for data_set in data_sets)
        raise BadInput(f"choose a data set with --data: {names}" if data_sets else "first run `alphalode data import`")
    [data_set] = data_sets
    used_names = {status.id for status in connection.campaigns.Describe(pb.CampaignId()).campaigns}
    if name in used_names:
        raise BadInput(f"the campaign {name} exists; choose another --name")
    default_names = chain([data_set.name], (f"{data_set.name[:56]}-{number}" for number in count(2)))
    name = name or next(candidate for candidate in default_names if candidate not in used_names)
    with convert_to_bad_input():
        campaign = resolve_campaign({"name": check_name(name), "data": data_set.name, "preset": preset})
    for horizon in (campaign.horizon, *FALLBACK_HORIZONS):
        text = render_campaign_file(campaign, data_set.snapshot, horizon)
        try:
            connection.campaigns.Rehearse(pb.StartRequest(campaign=text))
        except grpc.RpcError as error:
            if not isinstance(cause := translate_rpc_error(error), BadInput):
                raise
        else:
            return text
    raise BadInput(f"the preset {preset} cannot run on the data set {data_set.name}, even with horizon = 1: {cause}")


def doctor(campaign: StrPath | None = None) -> list[CheckResult]:
    """Check the curator, the bus and the data.

    With a `campaign` file, also run the checks of `run`, including the LLM's.
    """
    try:
        return call_curator(lambda connection: list(_run_checks(connection, campaign)))
    except (BadInput, Outage, OSError) as error:
        return [
            _make_check_result(
                "curator", False, str(error), "check ALPHALODE_URL and ALPHALODE_TOKEN, or ALPHALODE_HOME"
            )
        ]


def _make_check_result(check: str, ok: bool, detail: str, advice: str = "") -> CheckResult:
    return {"check": check, "ok": ok, "found": detail, "advice": "" if ok else advice}


def _run_checks(connection: Connection, campaign: StrPath | None) -> Iterator[CheckResult]:
    settings = load_settings()
    data_sets = connection.data.List(pb.DataQuery()).sets
    yield _make_check_result(
        "curator", True, settings.url or f"{'embedded' if connection.is_embedded else 'running'} in {settings.home}"
    )
    if not settings.url:
        free_bytes = shutil.disk_usage(settings.home).free
        yield _make_check_result(
            "disk",
            free_bytes > MIN_FREE_DISK_BYTES,
            f"{free_bytes / 2**30:.1f} GiB free",
            "free disk space, or move ALPHALODE_HOME",
        )

    ping_errors = ServicesStub(connection.channel).Ping(pb.PingRequest(seconds=PING_TIMEOUT)).faults
    bus_errors = "; ".join(f"{service}: {error}" for service, error in sorted(ping_errors.items()) if error)
    advice = "start them, and check their logs, ALPHALODE_NATS_URL and ALPHALODE_NATS_PASSWORD"
    yield _make_check_result("bus", not bus_errors, bus_errors or "every service answers", advice)

    if not data_sets:
        yield _make_check_result(
            "data", False, "no data set", "run `alphalode data import`, or `alphalode demo` to try it out"
        )
    data_name = None if campaign is None else _read_data_name(campaign)
    yield from (_check_data_set(data_set) for data_set in data_sets if data_name in (None, data_set.name))
    if campaign is None:
        yield _make_check_result("model", True, "not checked: give a campaign file")
    elif not bus_errors:
        yield _check_campaign(connection, campaign)


def _read_data_name(campaign: StrPath) -> str:
    """Return the file's `data` key, or "" if it cannot be read: the campaign check then reports the cause."""
    try:
        return str(parse_campaign_table(read_campaign_text(campaign)).get("data", ""))
    except ValueError, OSError:
        return ""


def _check_data_set(data_set: pb.DataImported) -> CheckResult:
    report = data_set.report
    member_count = report.members.median or report.tickers
    # Simulations stored by 0.2.0 and earlier have no daily count.
    daily_count = f", a median of {member_count} constituents a day" if report.HasField("members") else ""
    details = [f"{report.bars:,} bars, {report.tickers:,} tickers{daily_count}, {report.first} to {report.last}"]
    details += [] if data_set.snapshot.members else ["no membership data, so results have survivorship bias"]
    details += [f"{len(report.warnings)} warnings in `data list --json`"] if report.warnings else []
    advice = f"a day needs at least {MIN_MEMBERS} constituents: import more tickers"
    return _make_check_result(f"data {data_set.name}", member_count >= MIN_MEMBERS, "; ".join(details), advice)


def _check_campaign(connection: Connection, campaign: StrPath) -> CheckResult:
    try:
        status = connection.campaigns.Rehearse(prepare_start_request(campaign)(connection))
    except (grpc.RpcError, BadInput, OSError) as error:
        cause = translate_rpc_error(error) if isinstance(error, grpc.RpcError) else error
        return _make_check_result("campaign and model", False, str(cause), "correct the campaign file")
    detectable_ic_note = f"; it can detect a RankIC of about {status.detectable_ic:.3f}" if status.detectable_ic else ""
    return _make_check_result("campaign and model", True, f"ready{detectable_ic_note}")
