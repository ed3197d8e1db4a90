"""API functions that read research reports into the research memory, and list its contents."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from alphalode.api_keys import collect_api_keys
from alphalode.connection import Connection, call_curator
from alphalode.inputs import StrPath, expand_path, list_files, read_text
from alphalode.message_conversion import to_record
from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_proto import v1 as pb
from alphalode_proto.v1.memory_api_pb2 import AbsorbRequest, RecallRequest
from alphalode_proto.v1.memory_api_pb2_grpc import MemoriesStub
from alphalode_research.archetypes import ARCHETYPES, FAMILIES
from alphalode_research.config.campaign import format_validation_error, parse_campaign_table, resolve_campaign
from alphalode_research.config.endpoint import EndpointConfig
from alphalode_research.report_formats import REPORT_FORMATS, find_report_error, get_report_format

FILES_PER_REQUEST = 128  # Reading starts before a large directory is fully uploaded.


def read(
    paths: StrPath | Sequence[StrPath],
    *,
    model_url: str = "",
    model_name: str = "",
    api_key_env: str = "",
    campaign: StrPath | None = None,
    published: date | str = "",
    concurrency: int | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> list[dict[str, Any]]:
    """Read the reports or directories in `paths` into the research memory, and return one row for each file.

    A file that fails has an `error` and does not stop the others. The LLM is given by `model_url` and `model_name`, or
    by the `model` table of the `campaign` file, whose `fields` then count as available data.
    """
    endpoint = _resolve_endpoint(
        campaign, {"url": model_url, "name": model_name, "api_key_env": api_key_env}, concurrency
    )
    data_name, field_names = _read_campaign_fields(campaign) if campaign else ("", ())
    input_paths = [expand_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    files = list(dict.fromkeys(file for path in input_paths for file in _find_report_files(path, progress)))
    rows = {
        file: _summarize_reading(pb.Reading(file=_format_path(file), error=error))
        for file in files
        if (error := _get_file_error(file))
    }

    model = endpoint.resolve_role("reader")
    api_keys = collect_api_keys({"api_key_env": model.api_key_env})

    def send_requests(connection: Connection) -> None:
        while batch := [file for file in files if file not in rows][:FILES_PER_REQUEST]:
            reports = [pb.ReportFile(name=_format_path(file), blob=connection.upload_file(file)) for file in batch]
            task = pb.Read(
                reports=reports,
                published=str(published),
                concurrency=endpoint.concurrency,
                data=data_name,
                fields=field_names,
            )
            readings = MemoriesStub(connection.channel).Absorb(AbsorbRequest(read=task, model=model, api_keys=api_keys))
            for file, reading in zip(batch, readings, strict=True):
                rows[file] = _summarize_reading(reading)
                progress(f"{len(rows)} of {len(files)}: {reading.file}")

    call_curator(send_requests)
    return [rows[file] for file in files]


def memory(archetype: str = "", *, published_by: date | str = "") -> dict[str, Any]:
    """Return the `documents`, `archetypes` and `paths` available to a new campaign. `archetype` may name a family."""
    selected_archetypes = [
        candidate for candidate in ARCHETYPES.values() if archetype.upper() in ("", candidate.id, candidate.family)
    ]
    if not selected_archetypes:
        raise BadInput(f"unknown archetype or family {archetype!r}; `alphalode memory` lists them")

    def fetch_memory(connection: Connection) -> pb.Memory:
        merged = pb.Memory()
        for part in MemoriesStub(connection.channel).Recall(RecallRequest(published_by=str(published_by))):
            merged.MergeFrom(part)
        return merged

    contents = call_curator(fetch_memory)
    documents, archetype_ids = (
        {document.id: document for document in contents.documents},
        {selected.id for selected in selected_archetypes},
    )
    path_counts = Counter((path.archetype, bool(path.sources)) for path in contents.paths)

    def summarize_citation(source: pb.Citation) -> dict[str, Any]:
        document = documents[source.document]
        return to_record(source) | {"name": document.name, "published": document.published or None}

    return {
        "documents": [
            to_record(document) | {"published": document.published or None} for document in contents.documents
        ],
        "archetypes": [
            {
                "id": selected.id,
                "name": selected.name,
                "family": FAMILIES[selected.family].name,
                "description": selected.description,
                "starter": path_counts[selected.id, False],
                "from_reports": path_counts[selected.id, True],
            }
            for selected in selected_archetypes
        ],
        "paths": [
            to_record(path) | {"sources": [summarize_citation(source) for source in path.sources]}
            for path in contents.paths
            if path.archetype in archetype_ids
        ],
        "embedding": contents.embedding or None,
    }


def _resolve_endpoint(campaign: StrPath | None, options: dict[str, str], concurrency: int | None) -> EndpointConfig:
    """Return the LLM endpoint from the `campaign` file or from `options`.

    Raise `BadInput` if both or neither are given.
    """
    table: Any = {key: value for key, value in options.items() if value}
    if campaign:
        if table:  # Merging them could send one server's key to another.
            raise BadInput("specify the LLM with --campaign or with the --model options, not both")
        with convert_to_bad_input():
            table = parse_campaign_table(read_text(campaign)).get("model")
        if not isinstance(table, dict):
            raise BadInput(f"{campaign} has no model table, and reading reports requires an LLM")
    elif not (options["url"] and options["name"]):
        raise BadInput("reading reports requires an LLM: pass --model-url and --model-name, or --campaign FILE")
    try:
        return EndpointConfig.model_validate(table if concurrency is None else table | {"concurrency": concurrency})
    except ValidationError as error:
        raise BadInput("invalid LLM settings: " + "; ".join(map(format_validation_error, error.errors()))) from None


def _read_campaign_fields(campaign: StrPath) -> tuple[str, tuple[str, ...]]:
    """Return the data set and the fields of the `campaign` file. A file without `fields` needs only a model table."""
    with convert_to_bad_input():
        table = parse_campaign_table(read_text(campaign))
        if not table.get("fields"):
            return "", ()
        config = resolve_campaign({"name": "reader", "data": table.get("data"), "fields": table["fields"]})
    return config.data, config.fields


def _find_report_files(path: Path, progress: Callable[[str], None]) -> Iterator[Path]:
    """Yield the reports under `path`. Without any, yield `path` itself, so that its error is reported."""
    files = list_files(path) if path.is_dir() else []
    if unsupported_suffixes := sorted({file.suffix.lower() or file.name for file in files} - REPORT_FORMATS.keys()):
        progress(f"{_format_path(path)}: passing over {', '.join(unsupported_suffixes[:10])}")
    yield from [file for file in files if get_report_format(file.name)] or [path]


def _get_file_error(path: Path) -> str:
    """Return why `path` cannot be read as a report, or "" if it can."""
    if path.is_dir():
        return f"the folder holds no file that ends in {', '.join(REPORT_FORMATS)}"
    if not path.is_file():
        return "there is no such file"
    return (
        find_report_error(path.name, path.stat().st_size)
        if os.access(path, os.R_OK)
        else "permission to read it is denied"
    )


def _format_path(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _summarize_reading(reading: pb.Reading) -> dict[str, Any]:
    document = reading.document
    return {
        "file": reading.file,
        "ok": not reading.error,
        "error": reading.error or None,
        "known": reading.known,
        "published": document.published or None,
        "pages": document.pages,
        "blank_pages": list(reading.blank_pages),
        "kept": document.kept,
        "dropped": document.dropped,
        "unread": len(document.unread),
        "added": reading.added,
        "merged": reading.merged,
        "chunks": [to_record(screening) for screening in reading.screenings],
    }
