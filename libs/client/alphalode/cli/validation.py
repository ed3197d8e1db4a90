"""The commands `validate`, `holdout`, `predict` and `export`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import alphalode
from alphalode.cli.app import CampaignArgument, JsonOption, app
from alphalode.cli.factors import AllowImplausibleSkillOption
from alphalode.cli.output import print_line, print_note, print_result, print_table
from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_research.config.toml_parser import parse_toml

KeepOption = Annotated[
    list[str] | None, typer.Option(metavar="TRIAL...", help="Only these accepted factors, by trial or by name.")
]
# Lets --keep take several values.
ExtraKeepArguments = Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)]
BaselineOnlyOption = Annotated[
    bool, typer.Option("--baseline-only", help="Evaluate the baseline without any accepted factor.")
]
EngineOption = Annotated[
    str, typer.Option(metavar="native|qlib", help="With qlib, also backtest the same scores in Qlib.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A key of [prediction] or [backtest], such as model=ridge."),
]
FramesOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the scores, holdings, trades and daily results as Parquet.")
]
ValuesOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Newer values of the references.")]
OpeningOption = Annotated[
    int, typer.Option(help="The hold-out access whose prediction model is used; by default the latest.")
]
OptionalDataOption = Annotated[
    str, typer.Option(metavar="NAME", help="An imported data set; by default the campaign's.")
]


@app.command()
def validate(
    campaign: CampaignArgument,
    more: ExtraKeepArguments = None,
    keep: KeepOption = None,
    baseline_only: BaselineOnlyOption = False,
    seeds: Annotated[int, typer.Option(help="The number of seeds, each fitted with and without the factors.")] = 3,
    engine: EngineOption = "native",
    settings: SetOption = None,
    out: FramesOption = None,
    json: JsonOption = False,
) -> None:
    """Compare the accepted factors with the baseline on the validation segment."""
    from alphalode.cli import comparison

    selected, overrides = _merge_keep_arguments(keep, more), parse_set_options(settings)
    result = alphalode.validate(
        campaign, selected, baseline_only=baseline_only, seeds=seeds, engine=engine, **overrides
    )
    print_result(result, json, comparison.print_validation)
    if out:
        result.write_parquet(out)


@app.command()
def holdout(
    campaign: CampaignArgument,
    more: ExtraKeepArguments = None,
    keep: KeepOption = None,
    baseline_only: BaselineOnlyOption = False,
    force: Annotated[
        bool, typer.Option("--force", help="Access it again with another selection. This is logged.")
    ] = False,
    engine: EngineOption = "native",
    settings: SetOption = None,
    out: FramesOption = None,
    json: JsonOption = False,
) -> None:
    """Evaluate on the hold-out, once. The same selection again shows the stored result."""
    from alphalode.cli import comparison

    selected, overrides = _merge_keep_arguments(keep, more), parse_set_options(settings)
    result = alphalode.holdout(campaign, selected, baseline_only=baseline_only, force=force, engine=engine, **overrides)
    print_result(result, json, comparison.print_holdout)
    if out:
        result.write_parquet(out)


@app.command()
def predict(
    campaign: CampaignArgument,
    data: OptionalDataOption = "",
    date: Annotated[str, typer.Option("--date", metavar="DATE", help="By default the data's last day.")] = "",
    first: Annotated[str, typer.Option("--from", metavar="DATE", help="The first day of a range to score.")] = "",
    last: Annotated[str, typer.Option("--to", metavar="DATE", help="The last day of that range.")] = "",
    drift: Annotated[bool, typer.Option("--drift", help="Show each factor's IC since the freeze instead.")] = False,
    values: ValuesOption = None,
    opening: OpeningOption = 0,
    allow_implausible_skill: AllowImplausibleSkillOption = False,
    json: JsonOption = False,
) -> None:
    """Score newer bars with the prediction model frozen at the hold-out access."""
    from alphalode.cli.comparison import print_drift
    from alphalode_reporting.applied_settings import AppliedSettings

    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", UserWarning)
        result = alphalode.predict(
            campaign,
            data,
            date,
            first=first,
            last=last,
            drift=drift,
            values=values,
            opening=opening,
            allow_implausible_skill=allow_implausible_skill,
        )
    for line in AppliedSettings(result.settings, result.overrides).format_summary():
        print_note(line)
    for warning in caught_warnings:
        print_note(str(warning.message))
    print_result(
        result,
        json,
        print_drift if drift else lambda rows: print_table(rows, {"date": "", "ticker": "", "score": "+.4f"}),
    )


@app.command()
def export(
    campaign: CampaignArgument,
    to: Annotated[str, typer.Option(metavar="pandas|qlib|kunquant|quantlab|parquet")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output directory.")],
    more: ExtraKeepArguments = None,
    keep: KeepOption = None,
    data: OptionalDataOption = "",
    json: JsonOption = False,
) -> None:
    """Write the accepted factors for another tool, each sign-adjusted so that higher is better."""
    result = alphalode.export(campaign, to, out, _merge_keep_arguments(keep, more), data=data)
    for skipped in result["skipped"]:
        print_note("{trial} {name} was skipped: {reason}".format_map(skipped))
    print_result(result, json, _print_export_result)


def _merge_keep_arguments(keep: list[str] | None, extra_arguments: list[str] | None) -> list[str] | None:
    if extra_arguments and not keep:
        raise BadInput(f"unexpected argument {extra_arguments[0]!r}; list trials after --keep")
    return [*keep, *(extra_arguments or ())] if keep else None


def parse_set_options(settings: list[str] | None) -> dict[str, Any]:
    from alphalode_research.selection import group_overrides

    pairs = [assignment.partition("=") for assignment in settings or ()]
    if keys_without_value := [key for key, separator, _ in pairs if not separator]:
        raise BadInput(f"--set {keys_without_value[0]} needs a value, as in --set model=ridge")
    with convert_to_bad_input():
        tables = group_overrides({key: _parse_set_value(value.strip().lower()) for key, _, value in pairs})
    return {key: value for table_values in tables.values() for key, value in table_values.items()}


def _parse_set_value(text: str) -> object:
    """Parse `text` as TOML if it is a list, and `none` as unset. Other values are unchanged, so they need no quotes."""
    if text == "none":
        return None
    try:
        return parse_toml(f"value = {text}")["value"] if text.startswith("[") else text
    except ValueError as error:
        example = "[{horizons=1}, {horizons=2}]"
        raise BadInput(f"--set {text[:80]} is not a TOML list, such as {example}: {error}") from None


def _print_export_result(result: dict[str, Any]) -> None:
    print_table(result["factors"], {"trial": "", "sign": "+d", "name": "", "file": ""})
    print_line(f"Written to {result['path']}")
