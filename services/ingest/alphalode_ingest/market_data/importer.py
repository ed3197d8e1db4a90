"""The import pipeline: reads, normalizes, merges and checks bars, constituents and a benchmark."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from alphalode_factors import BASE_FIELDS
from alphalode_factors.coverage import PARTIAL_DAY_PREFIX, describe_partial_days
from alphalode_factors.data.market import Market
from alphalode_ingest.market_data import (
    benchmarks,
    calendars,
    membership,
    security_identity,
    status_flags,
    tickers,
    universe_tables,
)
from alphalode_ingest.market_data.bar_checks import check_bars, check_calendar
from alphalode_ingest.market_data.bar_loader import (
    classify_input_files,
    create_no_bars_error,
    drop_invalid_bars,
    read_bars,
)
from alphalode_ingest.market_data.deduplication import deduplicate_rows, merge_stored_rows, sort_rows
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.import_options import add_stored_columns, remove_status_fields, validate_options
from alphalode_ingest.market_data.intraday import daily_fields
from alphalode_ingest.market_data.intraday.aggregation import aggregate_intraday_bars
from alphalode_ingest.market_data.market_inference import infer_market
from alphalode_ingest.market_data.membership_files import read_membership_intervals
from alphalode_ingest.market_data.price_adjustment.adjusted_prices import adjust_prices
from alphalode_ingest.market_data.price_adjustment.adjustment_factors import (
    derive_factors_from_previous_close,
    normalize_adjustment_factors,
)
from alphalode_ingest.market_data.price_adjustment.column_inference import infer_adjustment_columns
from alphalode_ingest.market_data.price_adjustment.continuity_checks import check_price_continuity
from alphalode_ingest.market_data.readers.column_schema import EXTRA_PREFIX, list_status_columns
from alphalode_ingest.market_data.readers.source_files import SourceFile, collect_source_files
from alphalode_ingest.market_data.volume_units import check_volume_boundaries, convert_volume
from alphalode_proto.v1.data_pb2 import ImportOptions, ImportReport

_STANDARD_COLUMNS = ("date", "ticker", *BASE_FIELDS)
# Warnings that every import derives from the whole data set. Others describe stored rows, so an append keeps them.
_RECOMPUTED_WARNING = re.compile(
    rf"{PARTIAL_DAY_PREFIX}|The benchmark lacks \d|The stored members end|No member has a bar after"
    "|Most days have fewer|The bars are not daily|No ticker has a bar between|"
    + "|".join(universe_tables.RECOMPUTED_PREFIXES)
)


def read_market(
    paths: Sequence[Path],
    options: ImportOptions,
    members_path: Path | None = None,
    benchmark_path: Path | None = None,
    stored_market: Market | None = None,
    stored_warnings: Sequence[str] = (),
) -> tuple[Market, ImportReport]:
    """Return the data set in the files, directories and archives at `paths`, and its import report.

    The bars are appended to `stored_market` if there is one, and `stored_warnings` are the warnings of its import.
    Raises `BadDataError` for invalid input.
    """
    validate_options(options)
    diagnostics = ImportDiagnostics()
    options = remove_status_fields(options, stored_market, diagnostics)
    requested_columns, options = [*options.field, *options.group], add_stored_columns(options, stored_market)
    with tempfile.TemporaryDirectory(prefix="alphalode-") as directory:
        temporary_directory = Path(directory)
        inputs = classify_input_files(
            [source for path in paths for source in collect_source_files(path, temporary_directory)], options
        )

        def resolve_sources(
            role: str, explicit_path: Path | None, discovered_sources: list[SourceFile]
        ) -> list[SourceFile]:
            if discovered_sources and not explicit_path:
                diagnostics.add_note(
                    f"The {role} came from {format_examples(str(source.name) for source in discovered_sources)}"
                )
            sources = collect_source_files(explicit_path, temporary_directory) if explicit_path else discovered_sources
            if explicit_path and not sources:
                raise BadDataError(f"--{role} {explicit_path.name} contains no readable file")
            return sources

        intervals = read_membership_intervals(
            resolve_sources("members", members_path, inputs.members), options, diagnostics
        )
        benchmark = benchmarks.read_benchmark(
            resolve_sources("benchmark", benchmark_path, inputs.benchmark), options, diagnostics
        )
        rows = read_bars(inputs, intervals, requested_columns, options, diagnostics)

    stored_bars = security_identity.restore_symbols(stored_market.bars) if stored_market else None
    stored_tickers = [] if stored_bars is None else stored_bars["ticker"].unique().sort().to_list()
    rows, id_aliases = security_identity.apply_permanent_ids(rows, stored_tickers, diagnostics)
    rows = _normalize_tickers(
        rows, stored_tickers, security_identity.find_case_sensitive_tickers(rows, stored_bars), diagnostics
    )
    symbols = rows["ticker"].unique().cast(pl.String) if id_aliases is None else id_aliases["symbol"].unique()
    market = options.market or infer_market(rows, symbols, diagnostics)
    calendar_code = calendars.get_calendar_code(options, market)
    if id_aliases is not None and options.benchmark_ticker and benchmark is None:
        series = id_aliases.filter(pl.col("symbol").str.to_uppercase() == options.benchmark_ticker.upper())["series"]
        options.benchmark_ticker = series[-1] if len(series) else options.benchmark_ticker
    rows = aggregate_intraday_bars(rows, calendar_code, options, diagnostics)
    rows, benchmark = benchmarks.split_indexes(rows, benchmark, market, options, diagnostics)
    stored_bars = None if stored_bars is None else _assign_ticker_ids(stored_bars, rows.schema["ticker"])
    rows, st_flags = status_flags.extract_status(sort_rows(rows), list_status_columns(options), diagnostics)
    rows = _normalize_bars(rows, stored_bars, market, options, diagnostics)
    rows, intraday_fields = daily_fields.publish_fields(rows)
    options.field.extend(name for name in intraday_fields if name not in options.field)
    if rows.is_empty():
        raise create_no_bars_error(inputs, diagnostics)
    if stored_bars is not None:
        if missing_columns := [name for name in stored_bars.columns if name not in rows.columns]:
            diagnostics.add_warning(
                f"The new bars lack the stored columns {', '.join(missing_columns)}, which are null in them"
            )
        rows = merge_stored_rows(rows, stored_bars, diagnostics)
    fields = [name for name in ("factor", *options.field) if name in rows.columns]
    compared_fields = [name for name in fields if name not in ("factor", *intraday_fields)]
    rows = deduplicate_rows(rows, [*BASE_FIELDS, *compared_fields], options, diagnostics)
    rows = calendars.drop_non_trading_days(rows, calendar_code, diagnostics)
    check_volume_boundaries(rows)
    intervals = security_identity.translate_intervals(intervals, id_aliases)
    # A-share codes and permanent ids are never reused, and a suspension can last for years.
    if market != "cn" and id_aliases is None:
        rows, aliases = security_identity.split_reused_symbols(rows, diagnostics)
        if aliases is not None:
            rows = sort_rows(_assign_ticker_ids(rows, pl.Enum(aliases["series"].sort())))
            intervals = security_identity.translate_intervals(intervals, aliases)
            stored_market = stored_market and replace(
                stored_market, members=security_identity.translate_intervals(stored_market.members, aliases)
            )

    bar_tickers, days = rows["ticker"].unique().sort().cast(pl.String), rows["date"].unique().sort()
    last_stored_date = stored_market.bars.select(pl.col("date").max()).item() if stored_market else None
    if last_stored_date:
        calendars.check_appended_days(days, last_stored_date, calendar_code, diagnostics)
    check_price_continuity(rows, market, options, diagnostics)
    check_bars(rows, diagnostics)
    check_calendar(days, diagnostics)
    intervals = membership.resolve_membership(intervals, rows, stored_market, options, diagnostics)
    if partial_days_warning := describe_partial_days(
        rows.select("date", "ticker"), intervals, last_stored_date or days[-1]
    ):
        diagnostics.add_warning(partial_days_warning)
    benchmark = benchmarks.resolve_benchmark(
        benchmark, stored_market.benchmark if stored_market else None, days, options, diagnostics
    )
    bars = (
        rows.select(*_STANDARD_COLUMNS, *fields, *options.group)
        .with_columns(pl.col("ticker").cast(pl.String))
        .rechunk()
    )
    result = replace(stored_market or Market(bars), bars=bars, members=intervals, benchmark=benchmark)
    result = _update_st_intervals(universe_tables.match_stored_tables(result), st_flags)
    diagnostics.report.MergeFrom(universe_tables.describe_tables(result, diagnostics))
    summary = ImportReport(
        bars=bars.height,
        added=max(bars.height - (stored_market.bars.height if stored_market else 0), 0),
        tickers=len(bar_tickers),
        first=str(days[0]),
        last=str(days[-1]),
        days=len(days),
        market=market,
        members=membership.compute_daily_member_counts(rows, intervals, days, diagnostics),
        fields=fields,
        groups=options.group,
        columns=[daily_fields.INTRADAY_COLUMNS[name] for name in intraday_fields],
        benchmark=benchmark is not None,
        days_per_year=calendars.compute_days_per_year(days, market),
        warnings=[
            warning
            for warning in stored_warnings
            if warning not in diagnostics.report.warnings and not _RECOMPUTED_WARNING.match(warning)
        ],
    )
    diagnostics.report.MergeFrom(summary)
    return result, diagnostics.report


def _update_st_intervals(market: Market, flags: pl.DataFrame | None) -> Market:
    if flags is None:
        return market
    flags = universe_tables.create_ticker_matcher(market.bars)(flags)
    return replace(market, st=status_flags.convert_st_flags(flags, market.st))


def _normalize_bars(
    rows: pl.DataFrame,
    stored_bars: pl.DataFrame | None,
    market: str,
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame:
    """Return the valid bars among the sorted `rows`, with adjusted prices and with volume in shares."""
    rows = infer_adjustment_columns(rows, options, diagnostics)
    rows, raw_files = normalize_adjustment_factors(rows, stored_bars, options, diagnostics)
    calendar_code = calendars.get_calendar_code(options, market)
    rows, chained_files = derive_factors_from_previous_close(rows, stored_bars, calendar_code, options, diagnostics)
    rows = adjust_prices(
        drop_invalid_bars(rows, diagnostics), stored_bars, raw_files + chained_files, options, diagnostics
    )
    rows = convert_volume(rows, market, options, diagnostics)
    return rows.drop(name for name in rows.columns if name.startswith(EXTRA_PREFIX))


def _normalize_tickers(
    rows: pl.DataFrame,
    stored_tickers: Sequence[str],
    case_sensitive_tickers: Sequence[str],
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame:
    """Return `rows` with one spelling for each ticker, and with `id`, the ticker's index in sorted order."""
    spellings = tickers.map_spellings(rows["ticker"], [*case_sensitive_tickers, *stored_tickers])
    dtype = pl.Enum(sorted({*spellings.values(), *stored_tickers}))
    rows = rows.with_columns(pl.col("ticker").replace_strict(spellings, default=None, return_dtype=dtype))
    has_no_ticker = pl.col("ticker").is_null()
    message = "Rows without a ticker were dropped. Fill the ticker in every row, and unmerge any merged cells"
    diagnostics.warn_about_rows(rows.filter(has_no_ticker), message, lambda row: str(row["date"]))
    return _assign_ticker_ids(diagnostics.drop_rows(rows, has_no_ticker, "no ticker"), dtype)


def _assign_ticker_ids(rows: pl.DataFrame, dtype: pl.DataType) -> pl.DataFrame:
    ticker = pl.col("ticker").cast(dtype)
    return rows.with_columns(ticker, id=ticker.to_physical().cast(pl.UInt32))
