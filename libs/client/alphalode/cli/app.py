"""The root command and shared options. Each module of this package registers its commands and imports lazily."""

from typing import Annotated

import typer


def create_command_group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


app = create_command_group("An AI quant researcher: it mines alpha factors, and keeps those that are new and real.")

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
CampaignArgument = Annotated[str, typer.Argument(metavar="ID", help="The campaign's name.")]
DataOption = Annotated[str, typer.Option("--data", metavar="NAME", help="The name of an imported data set.")]
