"""Small markets for side tables, and a harness that attaches tables without a curator."""

import dataclasses
from datetime import date

import numpy as np
import polars as pl

from alphalode_common.storage import snapshots
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.storage.statements import load_statement_fields
from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, evaluate_graphs
from alphalode_factors.language import FieldSchema, compile_factor
from alphalode_ingest.side_tables.attachment import attach_table
from alphalode_proto import v1 as pb

_READING_OPTIONS = ("field", "group", "column", "on_conflict", "day_first")


def create_bars(tickers=("AAA", "BBB"), first=date(2019, 1, 1), last=date(2022, 12, 30), seed=0):
    """Return a bar for each ticker and weekday. Prices are raw, and 10,000 shares trade each day."""
    days = pl.date_range(first, last, eager=True).alias("date")
    days = days.filter(days.dt.weekday() < 6)
    steps = np.random.default_rng(seed).normal(0, 0.01, (len(tickers), len(days)))
    keys = pl.DataFrame({"ticker": sorted(tickers)}).join(days.to_frame(), how="cross", maintain_order="left_right")
    close = pl.Series(20 * np.exp(steps.cumsum(axis=1)).ravel())
    return keys.select(
        "date", "ticker", open=close, high=close * 1.01, low=close * 0.99, close=close, volume=1e4, factor=1.0
    )


class StoredDataSet:
    def __init__(self, directory, bars=None, members=None):
        self.directory, self.blobs, self.report = directory, LocalBlobStore(directory / "blobs"), pb.ImportReport()
        market = Market(create_bars() if bars is None else bars, members)
        self.snapshot = snapshots.store_snapshot(self.blobs, market, "us")

    def attach(self, table, *, append=False, replace=False, **options):
        """Attach `table`, which is CSV text, a frame or a path."""
        path = table
        if isinstance(table, str):
            (path := self.directory / "table.csv").write_text(table.replace(" ", "\n"))
        elif isinstance(table, pl.DataFrame):
            table.write_parquet(path := self.directory / "table.parquet")
        reading = pb.ImportOptions(**{key: options.pop(key) for key in _READING_OPTIONS if key in options})
        request = pb.AttachTable(
            options=pb.AttachOptions(reading=reading, **options),
            append=append,
            replace=replace,
            onto=self.snapshot,
            stored_report=self.report,
        )
        result = attach_table(self.blobs, [path], request)
        self.snapshot, self.report = result.snapshot, result.report
        return self

    @property
    def bars(self):
        return snapshots.get_frame(self.blobs, self.snapshot.bars)

    def evaluate(self, code):
        """Return the bars with the engine's result for `code` as `value`."""
        statements = load_statement_fields(lambda name: snapshots.get_frame(self.blobs, name), self.snapshot)
        panel = dataclasses.replace(Panel.from_market(Market(self.bars)), statements=statements)
        [values] = evaluate_graphs(panel, [compile_factor(code, FieldSchema.from_message(self.snapshot))])
        return self.bars.with_columns(value=pl.Series(values, nan_to_null=True))

    def get_values(self, column_or_code, *days, ticker="AAA"):
        is_column = column_or_code in self.bars.columns
        bars = self.bars.with_columns(value=column_or_code) if is_column else self.evaluate(column_or_code)
        values = dict(bars.filter(ticker=ticker).select(pl.col("date").cast(pl.String), "value").iter_rows())
        return [values[day] for day in days]
