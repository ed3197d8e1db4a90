"""Imports users' files as a validated data set, with a report of every change and warning."""

from alphalode_ingest.market_data.import_diagnostics import BadDataError
from alphalode_ingest.market_data.importer import read_market

__all__ = ["BadDataError", "read_market"]
