"""The `report` API function: fetches report data from the curator and writes one self-contained HTML file."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from alphalode.connection import Connection, call_curator
from alphalode.downloads import download_frame
from alphalode.inputs import StrPath, expand_path
from alphalode_common.errors import BadInput
from alphalode_common.storage.atomic_files import write_atomically
from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_proto.v1.report_api_pb2_grpc import DossiersStub
from alphalode_reporting.renderer import render_report


def report(campaign: str, out: StrPath | None = None) -> dict[str, str]:
    """Write the report of `campaign`, running or stopped, to `out`, by default ID-report.html."""
    path = _resolve_report_path(out) if out else None

    def fetch_and_write(connection: Connection) -> Path:
        report_data = fetch_report_data(connection, campaign)
        return write_report(
            connection, report_data, path or _resolve_report_path(f"{report_data.status.id}-report.html")
        )

    return {"path": str(call_curator(fetch_and_write))}


def evaluate_and_report(connection: Connection, request: pb.EvaluateRequest, out: StrPath) -> pb.EvaluateReply:
    path = _resolve_report_path(out)
    report_data = _merge_report_data(DossiersStub(connection.channel).OfFactors(request))
    write_report(connection, report_data, path)
    return report_data.evaluated


def fetch_report_data(connection: Connection, campaign: str) -> Dossier:
    return _merge_report_data(DossiersStub(connection.channel).OfCampaign(pb.CampaignId(id=campaign)))


def write_report(connection: Connection, report_data: Dossier, path: Path) -> Path:
    html = render_report(report_data, partial(download_frame, connection), datetime.now(UTC))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, [html.encode()])
    return path


def _resolve_report_path(out: StrPath) -> Path:
    if (path := expand_path(out).absolute()).is_dir():
        raise BadInput(f"{out} is a directory; expected a file path, such as {Path(out, 'report.html')}")
    return path


def _merge_report_data(parts: Iterable[Dossier]) -> Dossier:
    merged = Dossier()
    for part in parts:
        merged.MergeFrom(part)
    return merged
