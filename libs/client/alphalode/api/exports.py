"""The `export` API function: writes factors for other tools, sign-adjusted so that a higher value means a higher
return.
"""

import json
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from alphalode.api.validation import parse_keep_option
from alphalode.connection import Connection, call_curator
from alphalode.downloads import download_frame
from alphalode.inputs import StrPath, expand_path
from alphalode.output_directory import stage_outputs
from alphalode_common.errors import BadInput
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.language import FactorCompileError, FieldSchema, UnsupportedExportError, compile_factor
from alphalode_proto.v1 import decision_api_pb2 as calls
from alphalode_proto.v1.decision_api_pb2_grpc import DecisionsStub
from alphalode_reporting.exporters.targets import TARGETS, FactorExport, make_module_names

MANIFEST_FILE = "factors.json"


def export(
    campaign: str, to: str, out: StrPath, keep: Sequence[str] | None = None, *, data: str = ""
) -> dict[str, Any]:
    """Write the accepted factors, or those in `keep`, to the directory `out`.

    `to` is pandas, qlib, kunquant, quantlab or parquet. Values are computed on the campaign's bars, or on the data set
    `data`. A factor that the target cannot express is listed under `skipped`, with the reason.
    """
    if (target := TARGETS.get(to.lower())) is None:
        raise BadInput(f"unknown export target {to!r}; expected one of {', '.join(TARGETS)}")
    if target.required_module and not find_spec(target.required_module):
        extra = to.lower()
        raise BadInput(f"export --to {extra} requires the `{extra}` extra: install alphalode[{extra}]")
    output_directory = expand_path(out)
    request = calls.ExportRequest(id=campaign, keep=parse_keep_option(keep), values=target.needs_values, data=data)

    def send_request(connection: Connection) -> dict[str, Any]:
        reply = DecisionsStub(connection.channel).Export(request)
        with stage_outputs(output_directory, _list_legacy_outputs(output_directory)) as staging_directory:
            return {"path": str(output_directory), **write_factors(connection, reply, staging_directory)}

    def write_factors(connection: Connection, reply: calls.ExportReply, staging_directory: Path) -> dict[str, Any]:
        written, skipped = [], []
        for exported, name in zip(
            reply.factors, make_module_names([exported.factor.name for exported in reply.factors]), strict=True
        ):
            factor = exported.factor
            entry = {"trial": factor.trial, "name": name, "sign": factor.sign}
            try:
                graph = compile_factor(factor.code, FieldSchema.from_message(reply.snapshot))
                adjusted_graph = graph if factor.sign > 0 else apply_op("neg", graph)
                factor_export = FactorExport(
                    name,
                    adjusted_graph,
                    _build_docstring(campaign, exported),
                    partial(download_frame, connection, exported.values),
                )
                metadata = {
                    "hypothesis": exported.hypothesis,
                    "description": exported.description,
                    "author": exported.author,
                }
                written.append(entry | target.write_factor(staging_directory, factor_export) | metadata)
            except (UnsupportedExportError, FactorCompileError) as error:
                skipped.append(entry | {"reason": str(error)})
        manifest = {"campaign": campaign, "to": to.lower(), "factors": written, "skipped": skipped}
        target.write_index(staging_directory, written)
        (staging_directory / MANIFEST_FILE).write_text(
            json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
        )
        return manifest

    return call_curator(send_request)


def _list_legacy_outputs(output_directory: Path) -> set[str]:
    """Return the names that a manifest of 0.2.0, which recorded no checksums, lists in `output_directory`."""
    try:
        manifest = json.loads((output_directory / MANIFEST_FILE).read_bytes())
    except FileNotFoundError, ValueError:
        return set()
    match manifest:
        case {"campaign": str(), "to": str(), "factors": list(entries), "skipped": list()}:
            stores = {entry["store"] for entry in entries if "store" in entry}
            files = {entry["file"] for entry in entries if "file" in entry}
            return {MANIFEST_FILE, *files, *stores, *(f"{store}.range.json" for store in stores)}
    return set()


def _build_docstring(campaign: str, exported: calls.Exported) -> str:
    factor = exported.factor
    prefix = "The negative of" if factor.sign < 0 else "From"
    origin = f"{prefix} trial {factor.trial} of {campaign}, so that a higher value means a higher expected return."
    return " ".join(f"{origin} {exported.hypothesis}".split())
