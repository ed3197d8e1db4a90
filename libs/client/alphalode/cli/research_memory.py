"""The commands `read` and `memory`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import JsonOption, app
from alphalode.cli.output import print_error, print_line, print_note, print_result, print_table


@app.command()
def read(
    paths: Annotated[
        list[Path], typer.Argument(help="PDF, HTML, Markdown or text files, or directories.", readable=False)
    ],
    model_url: Annotated[str, typer.Option(metavar="URL", help="The base URL of an OpenAI-compatible server.")] = "",
    model_name: Annotated[str, typer.Option(metavar="NAME", help="The name of the LLM on that server.")] = "",
    api_key_env: Annotated[
        str, typer.Option(metavar="VARIABLE", help="The environment variable with the API key.")
    ] = "",
    campaign: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this campaign's LLM and fields.")] = None,
    published: Annotated[str, typer.Option(metavar="DATE", help="Overrides the reports' publication dates.")] = "",
    concurrency: Annotated[int | None, typer.Option(min=1, help="The maximum number of concurrent LLM calls.")] = None,
    json: JsonOption = False,
) -> None:
    """Read research reports into the research memory, with an LLM."""
    rows = alphalode.read(
        paths,
        model_url=model_url,
        model_name=model_name,
        api_key_env=api_key_env,
        campaign=campaign,
        published=published,
        concurrency=concurrency,
        progress=print_note,
    )
    print_result(rows, json, _print_readings)
    if failed := [row for row in rows if not row["ok"]]:
        for row in failed:
            print_error("{file}: {error}".format_map(row))
        raise typer.Exit(2)


@app.command()
def memory(
    archetype: Annotated[str, typer.Argument(help="Show the paths of an archetype (C201) or a family (B2).")] = "",
    published_by: Annotated[str, typer.Option(metavar="DATE", help="Include only reports published by DATE.")] = "",
    json: JsonOption = False,
) -> None:
    """Show the research memory."""
    print_result(
        alphalode.memory(archetype, published_by=published_by),
        json,
        _print_research_paths if archetype else _print_memory_overview,
    )


def _print_readings(rows: list[dict[str, Any]]) -> None:
    for row in (row for row in rows if row["kept"] or row["dropped"]):
        path_summary = "already in memory" if row["known"] else "paths: {added} new, {merged} merged".format_map(row)
        date_summary = f"published {row['published']}" if row["published"] else "undated (see --published)"
        print_line(
            f"{row['file']}: {date_summary}; chunks: {row['kept']} kept, {row['dropped']} dropped; {path_summary}"
        )
        for chunk in row["chunks"]:
            print_line("  page {page}: {verdict}: {reason}".format_map(chunk))
        if row["blank_pages"]:
            print_line(f"  pages without text, perhaps scanned: {', '.join(map(str, row['blank_pages']))}")


def _print_memory_overview(contents: dict[str, Any]) -> None:
    print_table(contents["archetypes"], {"id": "", "family": "", "name": "", "starter": "d", "from_reports": "d"})
    print_line()
    if contents["documents"]:
        print_table(
            contents["documents"],
            {"published": "", "pages": "d", "kept": "d", "dropped": "d", "unread": "", "name": ""},
        )
    else:
        print_line("The research memory contains no reports; add some with `alphalode read`.")


def _print_research_paths(contents: dict[str, Any]) -> None:
    for archetype in contents["archetypes"]:
        print_line("{id} {name}: {description}\n".format_map(archetype))
        for path in (path for path in contents["paths"] if path["archetype"] == archetype["id"]):
            print_line("  {id}  {text}".format_map(path))
            for source in path["sources"]:
                print_line(f"    {source['name']}, page {source['page']}, {source['published'] or 'undated'}")
            print_line()
