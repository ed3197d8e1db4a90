"""API functions that import, simulate, list and export data sets."""

from collections.abc import Mapping, Sequence
from typing import Any

from alphalode.connection import Connection, call_curator
from alphalode.downloads import download_file
from alphalode.inputs import StrPath, TableSource, expand_path, prepare_upload, to_name_tuple
from alphalode.message_conversion import to_record
from alphalode_common.errors import BadInput
from alphalode_proto import v1 as pb

# The options of `import_data` that `attach_data` shares.
_READING_OPTIONS = {
    *("field", "group", "column", "ticker", "sheet", "encoding", "decimal"),
    *("day_first", "month_first", "year_first", "timezone", "on_conflict"),
}


def import_data(
    bars: TableSource | Sequence[TableSource],
    name: str,
    *,
    members: TableSource | None = None,
    benchmark: TableSource | None = None,
    append: bool = False,
    replace: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Validate and store `bars` from files, directories, archives or frames, and return the import report.

    `options` are those of `alphalode data import`, such as `market="cn"` or `field=["vwap"]`.
    """
    import_options = build_options(pb.ImportOptions, options)

    def send_request(connection: Connection) -> pb.DataImported:
        task = pb.ImportBars(
            files=_upload_sources(connection, bars, "bars"),
            members=None if members is None else upload_source(connection, members, "members"),
            benchmark=None if benchmark is None else upload_source(connection, benchmark, "benchmark"),
            options=import_options,
        )
        return connection.data.Import(pb.ImportRequest(name=name, bars=task, append=append, replace=replace))

    return _summarize_import(call_curator(send_request))


def attach_data(
    name: str,
    table: TableSource | Sequence[TableSource],
    *,
    append: bool = False,
    replace: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Join the dated `table` to the bars of the data set `name`, point in time, and return the import report.

    `options` are those of `alphalode data attach`, such as `group=["industry"]` or `available="announced"`.
    """
    reading_keys = options.keys() & _READING_OPTIONS
    reading = build_options(pb.ImportOptions, {key: options.pop(key) for key in reading_keys})
    attach_options = build_options(pb.AttachOptions, options | {"reading": reading})

    def send_request(connection: Connection) -> pb.DataImported:
        files = _upload_sources(connection, table, "table")
        task = pb.AttachTable(files=files, options=attach_options, append=append, replace=replace)
        return connection.data.Attach(pb.AttachRequest(name=name, table=task))

    return _summarize_import(call_curator(send_request))


def simulate(name: str, **market: float) -> dict[str, Any]:
    """Store a simulated market as `name`.

    The keywords are `seed`, `members`, `years`, `effects`, `rank_ic` and `daily_deviation`.
    """
    for key in ("members", "years", *(("rank_ic", "daily_deviation") if market.get("effects") else ())):
        if market.get(key) == 0:  # In the protobuf message, 0 selects the default.
            raise BadInput(f"a simulation's {key} must be above 0")
    request = pb.ImportRequest(name=name, simulation=_build_message(pb.Simulation, market))
    return _summarize_import(call_curator(lambda connection: connection.data.Import(request)))


def data_sets() -> list[dict[str, Any]]:
    """Return the import report of each stored data set."""
    return [
        _summarize_import(data_set)
        for data_set in call_curator(lambda connection: connection.data.List(pb.DataQuery())).sets
    ]


def export_data(name: str, file: StrPath, *, field: Sequence[str] = ()) -> dict[str, Any]:
    """Write the bars of the data set `name`, with their attached columns, to `file` as Parquet.

    `field` names report fields to add, such as `eps__ttm__lag4`, which exported factors read.
    """
    if not name:
        raise BadInput("name must not be empty; `alphalode data list` shows the data sets")
    if (path := expand_path(file)).suffix.lower() in (".csv", ".tsv", ".txt", ".xls", ".xlsx"):
        raise BadInput(f"bars are written as Parquet, but {file} has the extension of another format")

    def download_bars(connection: Connection) -> None:
        [data_set] = connection.data.List(pb.DataQuery(name=name)).sets
        if field:
            from alphalode.report_fields import export_report_fields  # Polars is slow to import.

            export_report_fields(connection, data_set.snapshot, to_name_tuple(field), path)
        else:
            download_file(connection, data_set.snapshot.bars, path)

    call_curator(download_bars)
    return {"path": str(path)}


def upload_source(connection: Connection, source: TableSource, role: str) -> pb.File:
    with prepare_upload(source, role) as path:
        return pb.File(name=path.name, blob=connection.upload_file(path))


def _upload_sources(connection: Connection, sources: TableSource | Sequence[TableSource], role: str) -> list[pb.File]:
    # A frame without a ticker column uses its file name as the ticker, so the names must be unique.
    return [
        upload_source(connection, source, role if number == 1 else f"{role}{number}")
        for number, source in enumerate(sources if isinstance(sources, list | tuple) else [sources], 1)
    ]


def build_options(message_type: Any, options: dict[str, Any]) -> Any:
    """Return `options` as a message. A repeated field also takes one string, or a mapping for NAME=VALUE items."""
    repeated_fields = {field.name for field in message_type.DESCRIPTOR.fields if field.is_repeated}

    def convert_to_list(value: Any) -> Any:
        if isinstance(value, Mapping):
            return [f"{key}={item}" for key, item in value.items()]
        return [value] if isinstance(value, str) else value

    lists = {key: convert_to_list(value) for key, value in options.items() if key in repeated_fields}
    return _build_message(message_type, options | lists)


def _build_message(message_type: Any, values: dict[str, Any]) -> Any:
    try:
        return message_type(**values)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{error} The options are {', '.join(message_type.DESCRIPTOR.fields_by_name)}.") from None


def _summarize_import(imported: pb.DataImported) -> dict[str, Any]:
    planted = {"planted": [to_record(effect) for effect in imported.planted]} if imported.planted else {}
    return {"name": imported.name, **to_record(imported.report), **planted}
