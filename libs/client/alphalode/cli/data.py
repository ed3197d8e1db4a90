"""The commands `data import`, `data attach`, `data simulate`, `data list` and `data export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import JsonOption, app, create_command_group
from alphalode.cli.output import print_line, print_result, print_table

data_app = create_command_group("Import, extend, list and export data sets.")
app.add_typer(data_app, name="data")

NameOption = Annotated[str, typer.Option(help="The data set's name.")]


def _create_option(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


@data_app.command("import")
def import_data(
    context: typer.Context,
    paths: Annotated[
        list[Path],
        typer.Argument(help="Parquet, CSV or Excel files, Qlib directories, directories of files, or archives."),
    ],
    name: NameOption,
    members: Annotated[
        Path | None,
        _create_option("A file of membership intervals (ticker, start, end); by default all tickers are members."),
    ] = None,
    benchmark: Annotated[Path | None, _create_option("A file of the benchmark index (date, open, close).")] = None,
    append: Annotated[bool, _create_option("Add newer bars to the data set.", "--append")] = False,
    replace: Annotated[
        bool, _create_option("Replace the data set. Existing campaigns keep their bars.", "--replace")
    ] = False,
    market: Annotated[str, _create_option("cn, us or neutral. By default it is inferred.")] = "",
    universe: Annotated[str, _create_option("The universe of a Qlib directory, such as csi300.")] = "",
    column: Annotated[
        list[str] | None, _create_option("Read the column HEADER as the standard column NAME.", metavar="NAME=HEADER")
    ] = None,
    field: Annotated[list[str] | None, _create_option("An extra numeric column to import.")] = None,
    group: Annotated[list[str] | None, _create_option("A text column to keep as a group, such as industry.")] = None,
    ticker: Annotated[
        str, _create_option("The ticker of a file without a ticker column; by default the file's name.")
    ] = "",
    benchmark_ticker: Annotated[str, _create_option("The ticker in the files to use as the benchmark.")] = "",
    day_first: Annotated[bool, _create_option("Read 01/02/2024 as 1 February.", "--day-first")] = False,
    month_first: Annotated[bool, _create_option("Read 01/02/2024 as January 2.", "--month-first")] = False,
    year_first: Annotated[bool, _create_option("Read 24/02/01 as 1 February 2024.", "--year-first")] = False,
    encoding: Annotated[str, _create_option("The encoding of text files, such as gbk.")] = "",
    decimal: Annotated[str, _create_option("The decimal mark.")] = "",
    sheet: Annotated[str, _create_option("The Excel sheet; by default every sheet that contains bars.")] = "",
    prices: Annotated[str, _create_option("Whether prices with an adjustment factor column are raw or adjusted.")] = "",
    factor_kind: Annotated[
        str, _create_option("How the adjustment factor applies: multiply, divide, ex-date-multiply or ex-date-divide.")
    ] = "",
    allow_unadjusted: Annotated[
        bool, _create_option("Store evidently unadjusted prices.", "--allow-unadjusted")
    ] = False,
    volume_unit: Annotated[float, _create_option("Shares in one unit of volume, such as 100 for lots.")] = 0,
    timezone: Annotated[
        str, _create_option("The exchange's time zone, for timestamps in UTC, such as Asia/Tokyo.")
    ] = "",
    calendar: Annotated[str, _create_option("An exchange code such as XASX, or none to accept the files' days.")] = "",
    bar_timestamp: Annotated[str, _create_option("Whether intraday bars are stamped at their start or end.")] = "",
    source_timezone: Annotated[str, _create_option("The time zone of naive intraday timestamps, such as UTC.")] = "",
    on_conflict: Annotated[str, _create_option("Which of conflicting duplicate rows to keep: first or last.")] = "",
    min_volume: Annotated[float, _create_option("The minimum 20-bar mean volume of a member.")] = 0,
    min_traded_value: Annotated[float, _create_option("The minimum 20-bar mean close x volume of a member.")] = 0,
    min_history: Annotated[int, _create_option("The minimum history of a member, in bars.")] = 0,
    json: JsonOption = False,
) -> None:
    """Check and store bars."""
    options = {key: value for key, value in context.params.items() if key not in ("paths", "name", "json") and value}
    print_result(alphalode.import_data(paths, name, **options), json, _print_import_report)


@data_app.command("attach")
def attach_data(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The data set's name.")],
    paths: Annotated[list[Path], typer.Argument(help="Parquet, CSV or Excel files, directories, archives.")],
    role: Annotated[str, _create_option("weights, st or universe. By default the table holds fields.", "--as")] = "",
    universe: Annotated[str, _create_option("The name of the universe, or the one that the weights belong to.")] = "",
    field: Annotated[list[str] | None, _create_option("A numeric column to attach. By default every column.")] = None,
    group: Annotated[list[str] | None, _create_option("A column to attach as a group, such as industry.")] = None,
    available: Annotated[str, _create_option("The column of announcement dates.", metavar="COLUMN")] = "",
    lag_days: Annotated[int | None, _create_option("Calendar days from a row's date to its publication.")] = None,
    kind: Annotated[str, _create_option("daily, changes, intervals or statements. By default it is inferred.")] = "",
    expire_days: Annotated[int | None, _create_option("Calendar days for which a value stays valid.")] = None,
    description: Annotated[list[str] | None, _create_option("Describe a column.", metavar="NAME=TEXT")] = None,
    unit: Annotated[list[str] | None, _create_option("A column's unit.", metavar="NAME=UNIT")] = None,
    year_to_date: Annotated[list[str] | None, _create_option("A field that accumulates over the fiscal year.")] = None,
    per_period: Annotated[list[str] | None, _create_option("A field that covers its own period alone.")] = None,
    fiscal_year_end: Annotated[int, _create_option("The last month of the fiscal year. By default 12.")] = 0,
    period_months: Annotated[int, _create_option("Months between statements. By default it is inferred.")] = 0,
    share_unit: Annotated[float, _create_option("Shares in one unit of the share counts, such as 10000.")] = 0,
    append: Annotated[bool, _create_option("Add rows to the attached table with these columns.", "--append")] = False,
    replace: Annotated[bool, _create_option("Replace the attached columns of these names.", "--replace")] = False,
    column: Annotated[
        list[str] | None, _create_option("Read a column under another name.", metavar="NAME=HEADER")
    ] = None,
    ticker: Annotated[
        str, _create_option("The ticker of a file without a ticker column; by default the file's name.")
    ] = "",
    day_first: Annotated[bool, _create_option("Read 01/02/2024 as 1 February.", "--day-first")] = False,
    month_first: Annotated[bool, _create_option("Read 01/02/2024 as January 2.", "--month-first")] = False,
    year_first: Annotated[bool, _create_option("Read 24/02/01 as 1 February 2024.", "--year-first")] = False,
    encoding: Annotated[str, _create_option("The encoding of text files, such as gbk.")] = "",
    decimal: Annotated[str, _create_option("The decimal mark.")] = "",
    sheet: Annotated[str, _create_option("The Excel sheet; by default every sheet with the columns.")] = "",
    timezone: Annotated[
        str, _create_option("The exchange's time zone, for timestamps in UTC, such as Asia/Tokyo.")
    ] = "",
    on_conflict: Annotated[str, _create_option("Which of conflicting duplicate rows to keep: first or last.")] = "",
    json: JsonOption = False,
) -> None:
    """Join a dated table to the bars, point in time."""
    options = {key: value for key, value in context.params.items() if key not in ("paths", "name", "json")}
    print_result(alphalode.attach_data(name, paths, **options), json, _print_import_report)


@data_app.command()
def simulate(
    name: NameOption,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    members: Annotated[int, typer.Option(min=2)] = 300,
    years: Annotated[int, typer.Option(min=1)] = 12,
    effects: Annotated[int, typer.Option(min=0, help="The number of planted effects.")] = 0,
    rank_ic: Annotated[float, typer.Option(help="The RankIC of each effect.")] = 0.03,
    daily_deviation: Annotated[
        float, typer.Option(help="The standard deviation of each effect's daily RankIC.")
    ] = 0.08,
    json: JsonOption = False,
) -> None:
    """Store a simulated market, with planted effects or none."""
    result = alphalode.simulate(
        name, seed=seed, members=members, years=years, effects=effects, rank_ic=rank_ic, daily_deviation=daily_deviation
    )
    print_result(result, json, _print_import_report)


@data_app.command("list")
def list_data_sets(json: JsonOption = False) -> None:
    """List the data sets."""
    columns = {
        "name": "",
        "market": "",
        "bars": ",d",
        "tickers": ",d",
        "first": "",
        "last": "",
        "fields": "",
        "groups": "",
        "universes": "",
    }
    print_result(alphalode.data_sets(), json, lambda rows: print_table(rows, columns))


@data_app.command()
def export(
    name: str,
    file: Path,
    field: Annotated[list[str] | None, _create_option("A report field to add, such as eps__ttm__lag4.")] = None,
    json: JsonOption = False,
) -> None:
    """Write the stored bars as Parquet."""
    print_result(alphalode.export_data(name, file, field=field or ()), json, lambda result: print_line(result["path"]))


def _print_import_report(report: dict[str, Any]) -> None:
    print_line("{name}: {bars:,} bars of {tickers:,} tickers, {first} to {last}, market {market}".format_map(report))
    if report["members"]:
        print_line("Members a day: {least} to {most}, median {median}".format_map(report["members"]))
        print_line("Rows read: {rows:,}; kept: {added:,}".format_map(report))
    for dropped in report["dropped"]:
        print_line("Dropped {rows:,}: {reason} (first at {example})".format_map(dropped))
    for line in (*report["notes"], *(f"Warning: {warning}" for warning in report["warnings"])):
        print_line(line)
