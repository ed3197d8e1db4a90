"""The commands `init` and `doctor`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import DataOption, JsonOption, app
from alphalode.cli.output import print_line, print_result


@app.command()
def init(
    file: Annotated[Path, typer.Argument()] = Path("campaign.toml"),
    data: DataOption = "",
    name: Annotated[str, typer.Option(help="The campaign's name; by default the data set's name.")] = "",
    preset: Annotated[str, typer.Option(help="default, mechanism or xalpha.")] = "default",
    json: JsonOption = False,
) -> None:
    """Write a commented campaign file for a data set."""
    written = alphalode.init(file, data, name=name, preset=preset)
    print_result(
        written, json, lambda result: print_line(f"Wrote {result['path']}. Next: alphalode run {result['path']}")
    )


@app.command()
def doctor(
    file: Annotated[Path | None, typer.Argument(help="A campaign file, to validate it and to test its LLM.")] = None,
    json: JsonOption = False,
) -> None:
    """Check the bus, the data and the LLM, and suggest a fix for each failure."""
    check_results = alphalode.doctor(file)
    print_result(check_results, json, _print_check_results)
    if not all(check_result["ok"] for check_result in check_results):
        raise typer.Exit(1)


def _print_check_results(check_results: list[dict[str, Any]]) -> None:
    for check_result in check_results:
        print_line(f"{'ok  ' if check_result['ok'] else 'FAIL'}  {check_result['check']}: {check_result['found']}")
        if check_result["advice"]:
            print_line(f"      -> {check_result['advice']}")
