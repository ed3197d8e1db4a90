"""alphalode's Python API. Each command has a function here, and tables are returned as polars frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alphalode.api.archives import backup as backup
    from alphalode.api.archives import export_campaign as export_campaign
    from alphalode.api.archives import import_campaign as import_campaign
    from alphalode.api.archives import recompute as recompute
    from alphalode.api.archives import restore as restore
    from alphalode.api.archives import verify as verify
    from alphalode.api.campaigns import ledger as ledger
    from alphalode.api.campaigns import replay as replay
    from alphalode.api.campaigns import resume as resume
    from alphalode.api.campaigns import run as run
    from alphalode.api.campaigns import status as status
    from alphalode.api.campaigns import stop as stop
    from alphalode.api.data import attach_data as attach_data
    from alphalode.api.data import data_sets as data_sets
    from alphalode.api.data import export_data as export_data
    from alphalode.api.data import import_data as import_data
    from alphalode.api.data import simulate as simulate
    from alphalode.api.demo import demo as demo
    from alphalode.api.diagnostics import doctor as doctor
    from alphalode.api.diagnostics import init as init
    from alphalode.api.exports import export as export
    from alphalode.api.factors import check as check
    from alphalode.api.factors import evaluate as evaluate
    from alphalode.api.orders import orders as orders
    from alphalode.api.reporting import report as report
    from alphalode.api.research_memory import memory as memory
    from alphalode.api.research_memory import read as read
    from alphalode.api.tracing import trace as trace
    from alphalode.api.validation import holdout as holdout
    from alphalode.api.validation import predict as predict
    from alphalode.api.validation import validate as validate
    from alphalode.connection import connect as connect
    from alphalode_common.errors import BadInput as BadInput
    from alphalode_common.errors import Outage as Outage

# Modules are imported on first use, so that the command line starts quickly.
_API_NAMES_BY_MODULE = {
    "alphalode.api.campaigns": ("ledger", "replay", "resume", "run", "status", "stop"),
    "alphalode.connection": ("connect",),
    "alphalode.api.data": ("attach_data", "data_sets", "export_data", "import_data", "simulate"),
    "alphalode.api.demo": ("demo",),
    "alphalode.api.factors": ("check", "evaluate"),
    "alphalode.api.research_memory": ("read", "memory"),
    "alphalode.api.validation": ("validate", "holdout", "predict"),
    "alphalode.api.orders": ("orders",),
    "alphalode.api.exports": ("export",),
    "alphalode.api.reporting": ("report",),
    "alphalode.api.archives": ("recompute", "export_campaign", "import_campaign", "backup", "restore", "verify"),
    "alphalode.api.diagnostics": ("doctor", "init"),
    "alphalode.api.tracing": ("trace",),
    "alphalode_common.errors": ("BadInput", "Outage"),
}
_MODULE_BY_API_NAME = {name: module for module, names in _API_NAMES_BY_MODULE.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_API_NAME:
        raise AttributeError(f"module 'alphalode' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_API_NAME[name]), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_API_NAME)
