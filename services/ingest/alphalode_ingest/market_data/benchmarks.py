"""Reads the benchmark's date, open and close, from a separate file or from an index among the bars."""

from collections.abc import Sequence

import polars as pl

from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.deduplication import deduplicate_rows, merge_stored_rows, sort_rows
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.intraday.timestamps import split_intraday_files
from alphalode_ingest.market_data.parsing.rows import group_by_layout, parse_rows
from alphalode_ingest.market_data.readers.column_schema import build_benchmark_schema
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.tables import read_tables
from alphalode_proto.v1.data_pb2 import ImportOptions

_OPEN, _CLOSE = pl.col("open"), pl.col("close")
_BENCHMARK_LABEL = "the benchmark"
# The benchmark index of each Qlib universe.
_INDEX_BY_UNIVERSE = {
    "csi100": "SH000903",
    "csi300": "SH000300",
    "csi500": "SH000905",
    "csi800": "SH000906",
    "csi1000": "SH000852",
    "nasdaq100": "^NDX",
    "sp500": "^GSPC",
}


def read_benchmark(
    sources: Sequence[SourceFile], options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame | None:
    if not sources:
        return None
    schema, source_names = build_benchmark_schema(options), format_examples(str(source.name) for source in sources)
    tables = [table for source in sources for table in read_tables(source, schema, options, diagnostics)]
    with diagnostics.use_separate_report(_BENCHMARK_LABEL):
        layouts = group_by_layout(tables, ImportOptions(ticker=_BENCHMARK_LABEL), diagnostics)
        if any(split_intraday_files(cells, schema, None)[1] is not None for cells in layouts):
            raise BadDataError(
                f"{source_names} has intraday rows. Pass a daily benchmark, or import it among the bars and name it "
                "with --benchmark-ticker"
            )
        rows = pl.concat((parse_rows(cells, schema, options, diagnostics) for cells in layouts), how="diagonal")
    keys = {ticker: tickers.get_ticker_key(ticker) for ticker in rows["ticker"].drop_nulls().unique().sort()}
    if len(set(keys.values())) > 1:
        selected_tickers = [
            ticker for ticker, key in keys.items() if key == tickers.get_ticker_key(options.benchmark_ticker)
        ]
        if not selected_tickers:
            raise BadDataError(
                f"{source_names} contains several tickers: {format_examples(keys)}. Choose one with --benchmark-ticker"
            )
        rows = rows.filter(pl.col("ticker").is_in(selected_tickers))
    if not (rows["close"] > 0).any():
        raise BadDataError(
            ". ".join([f"{source_names} has no row with a date and a close", *diagnostics.report.warnings])
        )
    return rows


def split_indexes(
    rows: pl.DataFrame,
    benchmark: pl.DataFrame | None,
    market: str,
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return `rows` without those of stock indexes, and the benchmark: `benchmark` if it is not None, else one of
    the indexes.
    """
    ticker_by_key = {tickers.get_ticker_key(ticker): ticker for ticker in rows["ticker"].unique().sort()}
    requested_key = tickers.get_ticker_key(options.benchmark_ticker)
    if requested_key and requested_key not in ticker_by_key and benchmark is None:
        raise BadDataError(
            f"--benchmark-ticker {options.benchmark_ticker} is not among {format_examples(ticker_by_key.values())}"
        )
    indexes = {
        key: ticker for key, ticker in ticker_by_key.items() if key == requested_key or tickers.is_index(ticker, market)
    }
    if len(indexes) in (0, len(ticker_by_key)):
        return rows, benchmark
    default_keys = [
        _INDEX_BY_UNIVERSE[name] for name in [options.universe.lower(), "csi300", "sp500"] if name in _INDEX_BY_UNIVERSE
    ]
    candidate_keys = default_keys[:1] if options.universe.lower() in _INDEX_BY_UNIVERSE else default_keys
    benchmark_ticker = next((indexes[key] for key in (requested_key, *candidate_keys) if key in indexes), None)
    if benchmark is None and benchmark_ticker:
        diagnostics.add_note(f"The benchmark is {benchmark_ticker}")
        benchmark = rows.filter(pl.col("ticker") == benchmark_ticker)
    return diagnostics.drop_rows(
        rows, pl.col("ticker").is_in(list(indexes.values())), "an index, not a stock"
    ), benchmark


def resolve_benchmark(
    rows: pl.DataFrame | None,
    stored_benchmark: pl.DataFrame | None,
    days: pl.Series,
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame | None:
    """Return the benchmark with one row a day, from `rows` and `stored_benchmark`. Warn if it lacks any of `days`."""
    with diagnostics.use_separate_report(_BENCHMARK_LABEL):
        benchmark = stored_benchmark if rows is None else _build_benchmark(rows, stored_benchmark, options, diagnostics)
    if benchmark is not None and len(missing_days := days.filter(~days.is_in(benchmark["date"].implode()))):
        diagnostics.add_warning(
            f"The benchmark lacks {len(missing_days):,} of the {len(days):,} days: "
            f"{format_examples(map(str, missing_days))}. Pass --benchmark with a file that covers them"
        )
    return benchmark


def _build_benchmark(
    rows: pl.DataFrame, stored_benchmark: pl.DataFrame | None, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    if "open" not in rows.columns:
        rows = rows.with_columns(open=pl.lit(None, pl.Float64))
    if "adj_close" in rows.columns and rows["adj_close"].count():
        rows = rows.with_columns(_OPEN * (pl.col("adj_close") / _CLOSE), close="adj_close")
    rows = diagnostics.drop_rows(rows, (_CLOSE <= 0).fill_null(True), "no positive close")
    key_columns = {"id": pl.lit(0, pl.UInt32), "ticker": pl.lit(_BENCHMARK_LABEL)}
    rows = sort_rows(rows.select("file", "row", "date", pl.when(_OPEN > 0).then(_OPEN), "close", **key_columns))
    if stored_benchmark is not None:
        rows = merge_stored_rows(rows, stored_benchmark.with_columns(**key_columns), diagnostics)
    rows = deduplicate_rows(rows, ("open", "close"), options, diagnostics)
    diagnostics.warn_about_rows(
        rows.filter(_OPEN.is_null()),
        "The benchmark lacks an open, so the previous close is used",
        lambda row: str(row["date"]),
    )
    return rows.select("date", pl.coalesce(_OPEN, _CLOSE.shift(), _CLOSE), "close")
