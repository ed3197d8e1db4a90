"""The commands `demo`, `run`, `resume`, `stop`, `status` and `ledger`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import CampaignArgument, JsonOption, app
from alphalode.cli.output import print_error, print_line, print_result, print_table
from alphalode.cli.progress import format_progress, show_progress

DetachOption = Annotated[bool, typer.Option("--detach", help="Submit to the running curator without waiting.")]
BudgetOption = Annotated[int | None, typer.Option(min=0, help="A new limit for this budget.")]


@app.command()
def demo(
    seed: Annotated[int, typer.Option(min=0, help="The random seed of the market and the search.")] = 0,
    json: JsonOption = False,
) -> None:
    """Mine a simulated market with planted effects, and write the report."""

    def print_text(result: dict[str, Any]) -> None:
        print_line("Planted effects, hidden from the search:")
        print_table(result["planted"], {"name": "", "rank_ic": ".4f", "found": "", "closest": "", "correlation": ".2f"})
        print_line()
        _print_campaign_summary(result)
        print_line(result["verdict"])
        print_line(f"Report: {result['report']}")

    with show_progress() as progress:
        result = alphalode.demo(seed, progress)
    print_result(result, json, print_text)


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help="The campaign file.")],
    detach: DetachOption = False,
    json: JsonOption = False,
) -> None:
    """Run a campaign, with live progress."""
    with show_progress() as progress:
        result = alphalode.run(file, progress, wait=not detach)
    _print_final_status(result, json)


@app.command()
def resume(
    campaign: CampaignArgument,
    rounds: BudgetOption = None,
    trials: BudgetOption = None,
    dry_rounds: BudgetOption = None,
    hours: Annotated[float | None, typer.Option(min=0, help="A new limit for this budget.")] = None,
    tokens: BudgetOption = None,
    detach: DetachOption = False,
    json: JsonOption = False,
) -> None:
    """Resume a stopped or interrupted campaign."""
    limits = {"rounds": rounds, "trials": trials, "dry_rounds": dry_rounds, "hours": hours, "tokens": tokens}
    with show_progress() as progress:
        new_limits = {name: limit for name, limit in limits.items() if limit is not None}
        result = alphalode.resume(campaign, progress, wait=not detach, **new_limits)
    _print_final_status(result, json)


@app.command()
def stop(campaign: CampaignArgument, json: JsonOption = False) -> None:
    """Stop a campaign. It can be resumed."""
    print_result(alphalode.stop(campaign), json, _print_status)


@app.command()
def status(campaign: Annotated[str | None, typer.Argument(metavar="[ID]")] = None, json: JsonOption = False) -> None:
    """Show the status of one campaign, or of all."""
    columns = {"id": "", "data": "", "preset": "", "state": "", "round": "d", "trials": "d", "accepted": "d"}
    print_result(
        alphalode.status(campaign), json, _print_status if campaign else lambda rows: print_table(rows, columns)
    )


@app.command()
def ledger(campaign: CampaignArgument, json: JsonOption = False) -> None:
    """List every trial, in order."""
    print_result(alphalode.ledger(campaign), json, print_ledger)


def print_ledger(rows: list[dict[str, Any]]) -> None:
    _print_trials(rows, ("trial", "status", "name"), ("author", "reason"))


def _print_trials(rows: list[dict[str, Any]], leading_keys: tuple[str, ...], trailing_keys: tuple[str, ...]) -> None:
    """Print ledger `rows` with sign-adjusted statistics, as the report does. `partial_t` is already sign-adjusted."""
    from alphalode_reporting.metrics import ADJUSTED_RANK_IC

    adjusted = (row | {"rank_ic": row["sign"] * row["rank_ic"]} if row["sign"] else row for row in rows)
    statistics = {"sign": "+d", "rank_ic": ADJUSTED_RANK_IC.spec, "partial_t": ".2f"}
    columns = dict.fromkeys(leading_keys, "") | statistics | dict.fromkeys(trailing_keys, "")
    print_table(adjusted, columns, {"rank_ic": ADJUSTED_RANK_IC.label, "partial_t": "Partial t"})


def _print_final_status(result: dict[str, Any], as_json: bool) -> None:
    """Print `result`, and exit with 1 if the campaign stopped on an error."""
    print_result(result, as_json, _print_campaign_summary)
    if result["stopped_because"] == "error":
        print_error(result["detail"])
        raise typer.Exit(1)


def _print_status(status: dict[str, Any]) -> None:
    print_line(f"{status['id']}: {status['state']}; {format_progress(status)}; {status['seconds']:.0f} s")
    if status["detail"]:
        print_line(f"  {status['detail']}")


def _print_campaign_summary(status: dict[str, Any]) -> None:
    if status["accepted"]:
        accepted = [row for row in alphalode.ledger(status["id"]).to_dicts() if row["status"] == "accepted"]
        print_line("Accepted:")
        _print_trials(accepted, ("trial", "name"), ("hypothesis",))
        print_line()
    _print_status(status)
