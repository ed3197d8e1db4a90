"""Reads research reports into the report memory."""

from alphalode_ingest.research_reports.memory_update import read_reports

__all__ = ["read_reports"]
