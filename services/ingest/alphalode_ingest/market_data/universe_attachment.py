"""Attaches index weights, ST intervals or a further universe to a stored data set."""

import tempfile
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from alphalode_common.storage import snapshots
from alphalode_common.storage.blobs import BlobStore
from alphalode_factors.data.market import Market, Universe
from alphalode_ingest.market_data import index_weights, membership, status_flags, universe_tables
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.import_options import validate_options
from alphalode_ingest.market_data.membership_files import OPEN_START_DATE, read_membership_intervals
from alphalode_ingest.market_data.readers.column_schema import build_member_schema
from alphalode_ingest.market_data.readers.source_files import SourceFile, collect_source_files
from alphalode_ingest.market_data.readers.tables import read_tables
from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import check_name


@dataclass(frozen=True)
class _Attachment:
    market: Market
    sources: Sequence[SourceFile]
    request: pb.AttachTable
    diagnostics: ImportDiagnostics

    @property
    def options(self) -> pb.ImportOptions:
        return self.request.options.reading

    def match_tickers(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return `rows` with the tickers of the bars. Raise `BadDataError` if none of them has bars."""
        rows = universe_tables.create_ticker_matcher(self.market.bars)(rows)
        bar_tickers = self.market.bars["ticker"].unique().sort()
        if not rows["ticker"].is_in(bar_tickers.implode()).any():
            raise BadDataError(
                f"No ticker of the table has bars. It has {format_examples(rows['ticker'].unique().sort())}, and the "
                f"bars have {format_examples(bar_tickers)}. Use the same tickers in both"
            )
        return rows

    def get_rows_to_extend(self, stored_rows: pl.DataFrame | None, label: str) -> pl.DataFrame | None:
        """Return `stored_rows` for an append, else None. Raise `BadDataError` if they would be lost unasked."""
        if stored_rows is not None and not (self.request.append or self.request.replace):
            raise BadDataError(f"The data set already has {label}. Pass --append to add rows, or --replace")
        return stored_rows if self.request.append else None


def attach_universe_table(blobs: BlobStore, paths: Sequence[Path], request: pb.AttachTable) -> pb.DataImported:
    """Return the snapshot `request.onto` with the table at `paths` in the role `request.options.role`."""
    _validate_request(request)
    snapshot, diagnostics = copy(request.onto), ImportDiagnostics()
    market = snapshots.load_snapshot(blobs, snapshot)
    with tempfile.TemporaryDirectory(prefix="alphalode-") as directory:
        sources = [source for path in paths for source in collect_source_files(path, Path(directory))]
        if not sources:
            raise BadDataError(f"{format_examples(path.name for path in paths)} contains no readable file")
        market = _ROLES[request.options.role](_Attachment(market, sources, request, diagnostics))
    snapshots.store_universe_tables(blobs, market, snapshot)

    report = copy(request.stored_report)
    for name in ("notes", "dropped", "universes"):
        report.ClearField(name)
    report.MergeFrom(universe_tables.describe_tables(market, diagnostics))
    report.rows = diagnostics.report.rows
    report.added = report.rows - sum(entry.rows for entry in diagnostics.report.dropped)
    report.dropped.extend(diagnostics.report.dropped)
    report.notes.extend(diagnostics.report.notes)
    stored_warnings = [text for text in report.warnings if not text.startswith(universe_tables.RECOMPUTED_PREFIXES)]
    report.warnings[:] = dict.fromkeys([*stored_warnings, *diagnostics.report.warnings])
    return pb.DataImported(snapshot=snapshot, report=report)


def _validate_request(request: pb.AttachTable) -> None:
    options = request.options
    if options.role not in _ROLES:
        raise BadDataError(f"--as must be weights, st or universe, not {options.role!r}")
    if options.role == "universe" and not options.universe:
        raise BadDataError("--as universe needs --universe NAME")
    if options.role == "st" and options.universe:
        raise BadDataError("ST intervals apply to every universe, so --as st takes no --universe")
    if request.append and request.replace:
        raise BadDataError("Pass only one of --append and --replace")
    names = [field.name for field, _ in options.ListFields() if field.name not in ("role", "universe", "reading")]
    for name in (*names, *(name for name in ("field", "group") if getattr(options.reading, name))):
        raise BadDataError(f"--{name.replace('_', '-')} does not apply to --as {options.role}")
    validate_options(options.reading)


def _attach_weights(attachment: _Attachment) -> Market:
    market, name, diagnostics = attachment.market, attachment.request.options.universe, attachment.diagnostics
    if name and name not in market.universes:
        raise BadDataError(f"The data set has no universe {name!r}. Attach it first with --as universe")
    stored_weights = market.universes[name].weights if name else market.weights
    stored_weights = attachment.get_rows_to_extend(stored_weights, "these index weights")
    rows = attachment.match_tickers(index_weights.read_weights(attachment.sources, attachment.options, diagnostics))
    weights = index_weights.normalize_weights(rows, attachment.options, diagnostics)
    if stored_weights is not None:  # A date that is attached again replaces the stored one.
        weights = pl.concat([stored_weights.join(weights, on="date", how="anti"), weights]).sort("date", "ticker")
    dates = weights["date"].unique().sort()
    diagnostics.add_note(f"Index weights on {len(dates):,} dates from {dates[0]} to {dates[-1]}")
    if not name:
        return replace(market, weights=weights)
    return replace(market, universes={**market.universes, name: replace(market.universes[name], weights=weights)})


def _attach_st(attachment: _Attachment) -> Market:
    market, diagnostics = attachment.market, attachment.diagnostics
    stored_intervals = attachment.get_rows_to_extend(market.st, "ST intervals")
    flags = status_flags.read_st_flags(attachment.sources, attachment.options, diagnostics)
    if flags is not None:
        intervals = status_flags.convert_st_flags(attachment.match_tickers(flags), stored_intervals)
    else:
        intervals = _read_intervals(attachment).drop("file", "row")
        if (intervals["start"] == OPEN_START_DATE).all():
            raise BadDataError(
                "The ST table has no dates, so it would apply to the past. Provide ticker, start and end"
            )
        if stored_intervals is not None:
            intervals = pl.concat([_clip_restated_intervals(stored_intervals, intervals, attachment), intervals])
        intervals = membership.merge_intervals(intervals)
    if intervals is None:
        raise BadDataError("No row of the table is flagged as ST")
    diagnostics.add_note(f"{intervals.height:,} ST intervals of {intervals['ticker'].n_unique():,} tickers")
    return replace(market, st=intervals)


def _clip_restated_intervals(stored: pl.DataFrame, intervals: pl.DataFrame, attachment: _Attachment) -> pl.DataFrame:
    """End the `stored` ST intervals where the new `intervals` begin.

    Rows with a start and an end restate only their own ticker, whereas a dated list restates every ticker.
    """
    schema = build_member_schema(attachment.options)
    tables = read_tables(attachment.sources[0], schema, attachment.options, ImportDiagnostics())
    first_start = pl.col("start").min()
    if "start" in tables[0].cells.columns:
        stored = stored.join(intervals.group_by("ticker").agg(first=first_start), on="ticker", how="left")
    else:
        stored = stored.with_columns(first=intervals.select(first_start).item())
    return stored.select("ticker", "start", pl.min_horizontal("end", pl.col("first") - pl.duration(days=1)))


def _attach_universe(attachment: _Attachment) -> Market:
    market, diagnostics = attachment.market, attachment.diagnostics
    name = check_name(attachment.request.options.universe)
    stored = market.universes.get(name)
    stored_intervals = attachment.get_rows_to_extend(stored.members if stored else None, f"the universe {name}")
    bar_tickers, days = market.bars["ticker"].unique().sort(), market.bars["date"].unique().sort()
    intervals = membership.match_bar_tickers(_read_intervals(attachment), bar_tickers, days, diagnostics)
    if stored_intervals is not None:
        # The bars may already be newer than the stored intervals, so their last change is the boundary.
        changes = pl.concat([stored_intervals["start"], stored_intervals["end"]])
        last_change = changes.filter(changes <= days[-1]).to_frame("date").select(pl.col("date").max()).item()
        first_start = intervals.select(pl.col("start").min() - pl.duration(days=1)).item()
        boundary = max(last_change or first_start, first_start)
        intervals = membership.append_intervals(stored_intervals, intervals, boundary, days[-1], diagnostics)
    intervals = membership.merge_intervals(intervals)
    counts = membership.count_daily_members(market.bars, intervals)
    if counts.is_empty():
        raise BadDataError(f"No member of {name} has a bar from {days[0]} to {days[-1]}. Check the members' dates")
    day = pl.col("date")
    median, first, last = counts.select(pl.col("count").median(), first=day.min(), last=day.max()).row(0)
    diagnostics.add_note(f"The universe {name} has a median of {median:.0f} members a day, from {first} to {last}")
    universe = Universe(intervals, stored.weights if stored else None)
    return replace(market, universes={**market.universes, name: universe})


def _read_intervals(attachment: _Attachment) -> pl.DataFrame:
    intervals = read_membership_intervals(attachment.sources, attachment.options, attachment.diagnostics)
    assert intervals is not None
    attachment.diagnostics.report.rows += intervals.height
    return attachment.match_tickers(intervals)


_ROLES = {"weights": _attach_weights, "st": _attach_st, "universe": _attach_universe}
