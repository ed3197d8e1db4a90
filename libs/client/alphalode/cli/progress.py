"""A campaign's live progress on standard error: a progress bar on a terminal, and otherwise one line a round."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from alphalode.cli.output import print_note

Status = dict[str, Any]


def format_progress(status: Status) -> str:
    parts = [
        f"round {status['round']}/{status['rounds']}",
        f"{status['trials']} trials",
        f"{status['accepted']} accepted",
    ]
    parts += [f"t-statistic threshold {status['bar']:.2f}"] if status["bar"] else []
    parts += [f"{status['tokens']:,} tokens"] if status["tokens"] else []
    return ", ".join(parts)


def _format_header(status: Status) -> str:
    segments = ", ".join(
        f"{name} {period['first']} to {period['last']}" for name, period in status["segments"].items() if period
    )
    header = f"{status['id']} on {status['data']}: {segments}."
    if detectable_ic := status["detectable_ic"]:
        header += (
            f"\nThis data can detect a RankIC of about {detectable_ic:.3f} (80% power at the last round's threshold)."
        )
    return header


@contextmanager
def show_progress() -> Iterator[Callable[[Status], None]]:
    """Yield a callback that displays each new campaign status."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    is_terminal = sys.stderr.isatty()
    previous_status: Status = {}
    with Progress(*columns, console=Console(stderr=True), disable=not is_terminal, transient=True) as progress_bar:
        task = progress_bar.add_task("starting (the first run compiles the kernels)", total=None)

        def update_progress(status: Status) -> None:
            if not previous_status:
                print_note(_format_header(status))
            if status["state"] == "paused" and previous_status.get("state") != "paused":
                print_note(f"Paused; it will resume automatically: {status['detail']}")
            elif status["state"] == "running" and previous_status.get("state") == "paused":
                print_note("Running again.")
            if not is_terminal and status["round"] != previous_status.get("round"):
                print_note(format_progress(status))
            progress_bar.update(
                task, description=format_progress(status), total=status["rounds"], completed=status["round"] - 1
            )
            previous_status.update(status)

        try:
            yield update_progress
        except KeyboardInterrupt:
            if previous_status:
                print_note(
                    f"Interrupted {previous_status['id']}: `alphalode resume {previous_status['id']}` continues it."
                )
            raise
