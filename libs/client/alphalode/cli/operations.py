"""The commands `trace`, `up`, `serve` and `install-qlib`."""

from typing import Annotated, Any

import typer

from alphalode.cli.app import CampaignArgument, JsonOption, app
from alphalode.cli.output import print_line, print_result, print_table

TIMELINE_WIDTH = 40


@app.command()
def trace(
    campaign: CampaignArgument,
    trial: Annotated[str, typer.Argument(help="A trial id such as T3-07, or a 1-based position in the ledger.")],
    json: JsonOption = False,
) -> None:
    """Show the spans of one trial across the services."""
    from alphalode.api import tracing

    print_result(tracing.trace(campaign, trial), json, _print_trace)


def _print_trace(result: dict[str, Any]) -> None:
    spans = result["spans"]
    scale = TIMELINE_WIDTH / (max(span["start_ms"] + span["ms"] for span in spans) or 1)

    def format_span(span: dict[str, Any]) -> dict[str, Any]:
        offset = min(TIMELINE_WIDTH - 1, max(0, int(span["start_ms"] * scale)))
        length = min(TIMELINE_WIDTH - offset, round(span["ms"] * scale))
        timeline = ("." * offset + ("#" * length or "|")).ljust(TIMELINE_WIDTH, ".")
        return span | {"name": "- " * (span["depth"] > 1) + span["name"], "timeline": timeline}

    print_line(f"Trial {result['trial']}, trace {result['trace_id']}")
    print_table(map(format_span, spans), {"service": "", "name": "", "start_ms": ",.1f", "ms": ",.1f", "timeline": ""})


@app.command()
def up(
    evaluators: Annotated[int, typer.Option(min=1, max=256, help="The number of evaluator processes.")] = 1,
    json: JsonOption = False,
) -> None:
    """Run NATS and each service as a process, until interrupted."""
    from alphalode_common.settings import load_settings
    from alphalode_runtime import supervisor

    def print_text(result: dict[str, Any]) -> None:
        print_table(result["processes"], {"service": "", "pid": "d"})
        print_line("Ready. Commands in other terminals now use this stack; Ctrl-C stops it.")

    supervisor.run_stack(
        load_settings(), evaluators, lambda processes: print_result({"processes": processes}, json, print_text)
    )


@app.command()
def serve(
    service: Annotated[str, typer.Argument(help="ingest, planner, proposer, gate, evaluator or curator.")],
) -> None:
    """Run one service on NATS."""
    from alphalode_common.settings import load_settings
    from alphalode_runtime import bootstrap

    bootstrap.run_service(service, load_settings())


@app.command("install-qlib")
def install_qlib(json: JsonOption = False) -> None:
    """Install Qlib in a Python 3.12 environment of its own, for `--engine qlib`."""
    from alphalode_portfolio.qlib_adapter import environment

    print_result(
        {"python": str(environment.install_qlib())}, json, lambda result: print_line(f"Qlib runs in {result['python']}")
    )
