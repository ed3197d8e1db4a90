"""The commands `check` and `eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import DataOption, JsonOption, app
from alphalode.cli.output import print_line, print_note, print_result, print_table

AllowImplausibleSkillOption = Annotated[
    bool, typer.Option("--allow-implausible-skill", help="For simulations: skip the look-ahead check.")
]


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="A .py of functions, or a .txt of `name = expression` lines.")],
    zoo: Annotated[Path | None, typer.Option(help="Reject factors similar to one in this file.")] = None,
    field: Annotated[list[str] | None, typer.Option(help="An extra numeric column that factors may read.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="A group column that factors may neutralize by.")] = None,
    json: JsonOption = False,
) -> None:
    """Run the gate's code checks on each factor of a file."""
    results = alphalode.check(file, zoo, fields=field or (), groups=group or ())
    print_result(results, json, lambda rows: print_table(rows, {"name": "", "ok": "", "reason": ""}))


@app.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(help="A factor file, or a Parquet file of date, ticker and values.")],
    data: DataOption,
    first: Annotated[
        str, typer.Option("--from", metavar="DATE", help="The first day; by default that of training.")
    ] = "",
    last: Annotated[str, typer.Option("--to", metavar="DATE", help="The last day; by default that of training.")] = "",
    horizon: Annotated[int, typer.Option(help="The forward return's horizon, in trading days.")] = 10,
    universe: Annotated[str, typer.Option(help="An attached universe. By default the data set's own members.")] = "",
    neutralise: Annotated[list[str] | None, typer.Option(help="A field or group to neutralize returns by.")] = None,
    values: Annotated[Path | None, typer.Option(metavar="DIR", help="Write NAME.parquet for each factor here.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write their HTML report to this file.")] = None,
    allow_implausible_skill: AllowImplausibleSkillOption = False,
    json: JsonOption = False,
) -> None:
    """Score each factor of a file."""
    evaluations = alphalode.evaluate(
        file,
        data,
        first=first,
        last=last,
        horizon=horizon,
        universe=universe,
        neutralise=neutralise or (),
        values=values,
        report=report,
        allow_implausible_skill=allow_implausible_skill,
    )
    print_result(evaluations, json, _print_evaluations)
    if report:
        print_note(f"The report is in {report}.")


def _print_evaluations(rows: list[dict[str, Any]]) -> None:
    from alphalode_reporting import metrics

    if rows:
        print_line(
            "From {first} to {last}. IC, RankIC and the t-statistic are of each formula as written.".format_map(rows[0])
        )
        print_line("The long-short return is sign-adjusted, annualized and after costs.")
    display_rows = (row | {"remarks": row["remarks"] or row["reason"]} for row in rows)
    specs = {metric.key: metric.spec for metric in metrics.EVALUATION_METRICS}
    labels = {metric.key: metric.label for metric in metrics.EVALUATION_METRICS}
    print_table(display_rows, {"name": "", **specs, "days": "d", "remarks": ""}, labels)
