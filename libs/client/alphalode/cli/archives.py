"""The commands `replay`, `verify`, `backup`, `restore`, `campaign export` and `campaign import`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import CampaignArgument, JsonOption, app, create_command_group
from alphalode.cli.campaigns import print_ledger
from alphalode.cli.output import print_error, print_line, print_note, print_result, print_table

ArchiveArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The archive, a ZIP file.")]
campaign_app = create_command_group("Transfer one campaign to another installation.")
app.add_typer(campaign_app, name="campaign")


@app.command()
def replay(
    campaign: CampaignArgument,
    until: Annotated[int | None, typer.Option(metavar="EVENT", help="Stop after this many events.")] = None,
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Also recompute the results; exit 1 if any differs.")
    ] = False,
    tolerance: Annotated[
        float, typer.Option(help="For --recompute: absolute for values up to 1, else relative.")
    ] = 1e-5,
    json: JsonOption = False,
) -> None:
    """Rebuild the ledger from the log alone."""
    rows = alphalode.replay(campaign, until)
    result = alphalode.recompute(campaign, until, tolerance) if recompute else None
    print_result(rows, json, print_ledger)
    if result:
        for difference in result["differences"]:
            location = " ".join(
                filter(None, (f"event {difference['event']}", difference["trial"], difference["field"]))
            )
            print_note(f"{location}: logged {difference['logged']}, recomputed {difference['recomputed']}")
        counts = f"{result['answers']} answers and {result['decisions']} decisions"
        print_note(f"Recomputed {counts}; events that differ: {result['differing']}.")
        if result["differing"]:
            raise typer.Exit(1)


@app.command()
def verify(campaign: Annotated[str | None, typer.Argument(metavar="[ID]")] = None, json: JsonOption = False) -> None:
    """Check that no event or blob was changed or lost; exit 1 if one was."""
    result = alphalode.verify(campaign)
    print_result(result, json, _print_archive_contents)
    for error in result["faults"]:
        print_error(error)
    if result["faults"]:
        raise typer.Exit(1)


@app.command()
def backup(file: ArchiveArgument, json: JsonOption = False) -> None:
    """Write the whole log and its blobs to one file. Campaigns may be running."""
    print_result(alphalode.backup(file), json, _print_written_archive)


@app.command()
def restore(file: ArchiveArgument, json: JsonOption = False) -> None:
    """Add the contents of a backup to this installation."""
    print_result(alphalode.restore(file), json, _print_archive_contents)


@campaign_app.command("export")
def export_campaign(campaign: CampaignArgument, file: ArchiveArgument, json: JsonOption = False) -> None:
    """Write a campaign to one file, with its bars and its prompts."""
    print_result(alphalode.export_campaign(campaign, file), json, _print_written_archive)


@campaign_app.command("import")
def import_campaign(file: ArchiveArgument, json: JsonOption = False) -> None:
    """Add an exported campaign to this installation."""
    print_result(alphalode.import_campaign(file), json, _print_archive_contents)


def _print_written_archive(result: dict[str, Any]) -> None:
    print_line(f"Wrote {result['path']} ({result['bytes']:,} bytes).")


def _print_archive_contents(result: dict[str, Any]) -> None:
    print_table(result["campaigns"], {"campaign": "", "events": "d", "seal": ""})
    print_line(f"Checked {result['events']:,} events and {result['blobs']:,} blobs.")
    for line in result.get("notes", ()):
        print_line(line)
