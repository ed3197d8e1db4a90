"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

import alphalode
from alphalode.cli.app import CampaignArgument, JsonOption, app
from alphalode.cli.output import print_line, print_result


@app.command()
def report(
    campaign: CampaignArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The output file; by default ./ID-report.html.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write a campaign's report as one HTML file."""
    print_result(alphalode.report(campaign, out), json, lambda result: print_line(result["path"]))
