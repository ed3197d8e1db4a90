"""The command `orders`."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import alphalode
from alphalode.cli.app import CampaignArgument, JsonOption, app
from alphalode.cli.factors import AllowImplausibleSkillOption
from alphalode.cli.output import print_line, print_note, print_result, print_table
from alphalode.cli.validation import OpeningOption, OptionalDataOption, ValuesOption, parse_set_options
from alphalode_common.errors import BadInput

if TYPE_CHECKING:
    from alphalode.api.orders import OrderFrame

_ORDER_FORMATS = {
    "ticker": "",
    "side": "",
    "shares": ",.12g",
    "price": ",.3f",
    "target_weight": ".2%",
    "expected_cost": ",.2f",
}
_ACCOUNT_FORMATS = {"value": ",.2f", "cash": ",.2f", "holdings": "d", "predicted_tracking_error": ".2%"}


@app.command()
def orders(
    campaign: CampaignArgument,
    positions: Annotated[Path, typer.Option(metavar="FILE", help="A table of ticker and shares at the close.")],
    cash: Annotated[float, typer.Option(metavar="X", help="The cash at the close, with short sales' proceeds.")],
    date: Annotated[
        str, typer.Option("--date", metavar="DATE", help="The day of that close; by default the latest.")
    ] = "",
    data: OptionalDataOption = "",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A key of [backtest], such as impact=1.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Also write the orders to this file.")] = None,
    values: ValuesOption = None,
    opening: OpeningOption = 0,
    allow_partial_day: Annotated[
        bool, typer.Option("--allow-partial-day", help="Accept a day on which many constituents were suspended.")
    ] = False,
    assume_raw_prices: Annotated[
        bool, typer.Option("--assume-raw-prices", help="Without an adjustment factor, take the closes as quoted.")
    ] = False,
    allow_implausible_skill: AllowImplausibleSkillOption = False,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME=HEADER", help="The header of ticker or shares in the positions.")
    ] = None,
    decimal: Annotated[str, typer.Option(metavar="MARK", help="The decimal mark of the positions.")] = "",
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The text encoding of the positions.")] = "",
    json: JsonOption = False,
) -> None:
    """Turn positions and cash into the next open's orders, with the frozen prediction model."""
    from alphalode_reporting.applied_settings import AppliedSettings

    if "cash" in (overrides := parse_set_options(settings)):
        raise BadInput("--set cash is the backtest's initial capital: pass the account's cash with --cash")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are printed from the summary.
        result = alphalode.orders(
            campaign, positions, cash, date, data=data, out=out, values=values, opening=opening,
            allow_partial_day=allow_partial_day, assume_raw_prices=assume_raw_prices,
            allow_implausible_skill=allow_implausible_skill, column=column or (), decimal=decimal, encoding=encoding,
            **overrides,
        )  # fmt: skip
    for line in [*AppliedSettings(result.settings, result.overrides).format_summary(), *result.summary["warnings"]]:
        print_note(line)
    print_result(result, json, lambda rows: print_table(rows, _ORDER_FORMATS))
    _print_summary(result, print_note if json else print_line)


def _print_summary(result: OrderFrame, print_text: Callable[[str], None]) -> None:
    summary = result.summary
    print_text(
        f"\n{result.height} orders for the open after {summary['date']}, at an expected cost of "
        f"{summary['expected_cost']:,.2f}. Benchmark: {summary['benchmark']}.\n"
    )
    rows = [
        {"": key.replace("_", " ")} | {state: format(summary[state][key], spec) for state in ("before", "after")}
        for key, spec in _ACCOUNT_FORMATS.items()
    ]
    rows += [
        {"": f"active exposure: {factor}", "before": f"{before:+.3f}", "after": f"{after:+.3f}"}
        for factor, before, after in result.exposures.rows()
    ]
    print_table(rows, {"": "", "before": "s", "after": "s"}, print_text=print_text)
