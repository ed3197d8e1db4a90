"""Times the import of ten million simulated bars in each file layout, attaching ten million rows, and the simulator.

python benchmarks/importing.py [LAYOUT... | attach]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.storage.snapshots import store_snapshot
from alphalode_factors.data.market import Market
from alphalode_ingest.market_data import read_market
from alphalode_ingest.side_tables.attachment import attach_table
from alphalode_ingest.simulator import simulate_market
from alphalode_proto.v1.data_pb2 import ImportOptions, Simulation
from alphalode_proto.v1.requests_pb2 import AttachTable


def write_file_per_ticker(bars: pl.DataFrame, directory: Path) -> None:
    for (ticker,), rows in bars.partition_by("ticker", as_dict=True, include_key=False).items():
        rows.write_csv(directory / f"{ticker}.csv")


# Rows by date are the slow case, as they must be sorted.
WRITERS_BY_LAYOUT: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    "parquet": lambda bars, directory: bars.sort("date").write_parquet(directory / "bars.parquet"),
    "csv": lambda bars, directory: bars.sort("date").write_csv(directory / "bars.csv"),
    "csv-a-ticker": write_file_per_ticker,
    "csv-decimal-comma": lambda bars, directory: bars.sort("date").write_csv(
        directory / "bars.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    ),
}


def report_time(name: str, row_count: int, wall_start: float, cpu_start: float) -> None:
    print(
        f"{name:20} {row_count:12,} bars {time.perf_counter() - wall_start:6.2f} s "
        f"{time.process_time() - cpu_start:6.2f} s of CPU"
    )


def time_attachment(bars: pl.DataFrame) -> None:
    """Attach a daily field with a row for each of `bars`, including the reading and writing of the snapshot."""
    table = bars.select("date", "ticker", flow=pl.col("close") - pl.col("open")).sort("date")
    with tempfile.TemporaryDirectory() as directory:
        blobs = LocalBlobStore(Path(directory, "blobs"))
        request = AttachTable(onto=store_snapshot(blobs, Market(bars), "us"))
        request.options.reading.field.append("flow")
        for suffix, write_table in (("parquet", table.write_parquet), ("csv", table.write_csv)):
            write_table(path := Path(directory, f"table.{suffix}"))
            start = time.perf_counter(), time.process_time()
            report_time(f"attach, {suffix}", attach_table(blobs, [path], request).report.added, *start)


def main(layouts: list[str]) -> None:
    for effects in (0, 3):
        start = time.perf_counter(), time.process_time()
        report_time(f"simulate, {effects} effects", simulate_market(Simulation(effects=effects))[0].bars.height, *start)
    market, _ = simulate_market(Simulation(members=2700, years=12))
    bars = market.bars.drop("industry").with_columns(pl.col(pl.Float64).round(4)).head(10_000_000)
    for layout in layouts:
        if layout == "attach":
            time_attachment(bars)
            continue
        with tempfile.TemporaryDirectory() as directory:
            WRITERS_BY_LAYOUT[layout](bars, Path(directory))
            start = time.perf_counter(), time.process_time()
            report_time(layout, read_market([Path(directory)], ImportOptions())[1].bars, *start)


if __name__ == "__main__":
    main(sys.argv[1:] or [*WRITERS_BY_LAYOUT, "attach"])
