"""API functions that verify and recompute the event log, and export or import one campaign or a full backup."""

import zipfile
from typing import Any

from alphalode.connection import Connection, call_curator
from alphalode.inputs import StrPath, expand_path, require_existing_path
from alphalode.message_conversion import to_record
from alphalode_common.errors import BadInput
from alphalode_common.storage.atomic_files import commit_file, create_staging_directory
from alphalode_proto import v1 as pb
from alphalode_proto.v1.archive_api_pb2 import Holdings, Manifest, RecomputeRequest
from alphalode_proto.v1.archive_api_pb2_grpc import ArchivesStub


def recompute(campaign: str, until: int | None = None, tolerance: float = 1e-5) -> dict[str, Any]:
    """Rerun the gate, evaluator and admission rules on the logged candidates, without an LLM, and list the
    `differences`.
    """
    if until is not None and until < 1:
        raise BadInput(f"until must be 1 or more, got {until}")
    request = RecomputeRequest(id=campaign, until=until, tolerance=tolerance)
    return to_record(call_curator(lambda connection: ArchivesStub(connection.channel).Recompute(request)))


def verify(campaign: str | None = None) -> dict[str, Any]:
    """Check the hash of every event and blob, of `campaign` or of all campaigns, and list the `faults`."""
    contents = call_curator(lambda connection: ArchivesStub(connection.channel).Verify(pb.CampaignId(id=campaign)))
    return _summarize_contents(contents) | {"faults": list(contents.faults)}


def export_campaign(campaign: str, file: StrPath) -> dict[str, Any]:
    """Write `campaign` to the archive `file`, with the campaigns that it continues, its bars and their access log."""
    if not campaign:
        raise BadInput("campaign must not be empty")
    return _write_archive(campaign, file)


def backup(file: StrPath) -> dict[str, Any]:
    """Write the whole event log and every blob that it references to `file`. Campaigns may keep running."""
    return _write_archive("", file)


def import_campaign(file: StrPath) -> dict[str, Any]:
    """Add the contents of the archive `file`. A campaign that was running is imported as stopped."""
    path = require_existing_path(file)

    def upload_archive(connection: Connection) -> Holdings:
        return ArchivesStub(connection.channel).Unpack(pb.BlobName(name=connection.upload_file(path)))

    contents = call_curator(upload_archive)
    return _summarize_contents(contents) | {"notes": list(contents.notes)}


def restore(file: StrPath) -> dict[str, Any]:
    """Add the contents of the backup `file`, and repair damaged blobs. Nothing is deleted."""
    return import_campaign(file)


def _write_archive(campaign: str, file: StrPath) -> dict[str, Any]:
    """Write the archive of `campaign`, or of everything if it is "", to `file`.

    Only a complete archive replaces an existing `file`, which may hold the data needed to repair the damage.
    """
    if (target := expand_path(file)).is_dir():
        raise BadInput(f"{file} is a directory; expected a file path")
    if target.exists() and not target.is_file():
        raise BadInput(f"{file} is a device or a pipe; expected a regular file")
    resolved_path = target.resolve()
    with create_staging_directory(require_existing_path(resolved_path.parent), target) as staging_directory:
        staged_path = staging_directory / target.name

        def download_archive(connection: Connection) -> None:
            with staged_path.open("wb") as output_file:
                for chunk in ArchivesStub(connection.channel).Pack(pb.CampaignId(id=campaign)):
                    output_file.write(chunk.content)

        call_curator(download_archive)
        with zipfile.ZipFile(staged_path) as archive:
            errors = sorted(Manifest.FromString(archive.read("manifest")).left_out.values())
        if errors:
            commit_file(staged_path, incomplete_path := resolved_path.with_stem(f"{resolved_path.stem}.incomplete"))
            count_suffix = f" (and {len(errors) - 1} more: see `alphalode verify`)" if len(errors) > 1 else ""
            raise BadInput(f"{errors[0]}{count_suffix}. The intact data was written to {incomplete_path} instead")
        commit_file(staged_path, resolved_path)
    return {"path": str(target), "bytes": target.stat().st_size}


def _summarize_contents(contents: Holdings) -> dict[str, Any]:
    return {
        "campaigns": [to_record(chain) for chain in contents.chains if chain.campaign],
        "events": sum(chain.events for chain in contents.chains),
        "blobs": contents.blobs,
    }
