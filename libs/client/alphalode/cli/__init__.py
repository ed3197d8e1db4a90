"""The command line's entry point."""

import os
import sys
import warnings
from importlib import import_module

from alphalode.cli.app import app
from alphalode.cli.output import print_error
from alphalode_common.errors import BadInput, Outage

for _module in (
    "campaigns",
    "diagnostics",
    "data",
    "factors",
    "research_memory",
    "validation",
    "orders",
    "reporting",
    "operations",
    "archives",
):  # The import order is the order of the commands in --help.
    import_module(f"alphalode.cli.{_module}")


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        app(prog_name="alphalode")
    except (BadInput, Outage, OSError) as error:
        print_error(
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        )
        sys.exit(1 if isinstance(error, Outage) else 2)
    except SystemExit as exit_request:
        if exit_request.code == 130:  # Interrupted: exit without waiting for a running computation.
            sys.stdout.flush()
            os._exit(130)
        raise
