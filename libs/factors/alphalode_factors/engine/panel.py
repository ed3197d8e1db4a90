"""A data set as arrays, one entry a bar, ordered by ticker and date."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alphalode_factors.data.market import Market
from alphalode_factors.data.statements import StatementField, compute_statement_values
from alphalode_factors.engine.arrays import Floats, Indices, compute_offsets, stable_cached_property
from alphalode_factors.engine.layout import Layout
from alphalode_factors.ir.fields import BENCHMARK_CLOSE
from alphalode_factors.ir.report_fields import ReportField

PANEL_FORMAT = 2  # Raised when `save_to` writes other files, so that stale caches are not read.
_ARRAYS = ("dates", "starts", "day", "member")


@dataclass(frozen=True, eq=False)
class Panel:
    dates: NDArray[np.datetime64]  # the calendar: each day on which any ticker has a bar
    tickers: tuple[str, ...]
    starts: Indices  # ticker i has the bars from starts[i] to starts[i + 1]
    day: Indices  # For each bar, its index in `dates`.
    member: NDArray[np.bool_]  # by bar
    columns: Mapping[str, Floats]  # One value a bar; a group's column holds group numbers.
    # By group column, the names that its numbers index. The numbers differ between panels, so graphs hold names.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    benchmark: Floats | None = None  # The benchmark's close on each of `dates`; NaN without a row.
    statements: Mapping[str, StatementField] = field(default_factory=dict)  # The reports behind statement fields.

    @classmethod
    def from_market(cls, market: Market) -> Panel:
        bars = market.bars
        runs = bars["ticker"].rle().struct.unnest()
        tickers, starts = tuple(runs["value"]), compute_offsets(runs["len"].to_numpy())
        calendar = bars["date"].unique().sort()
        day = calendar.search_sorted(bars["date"]).to_numpy().astype(np.int32)
        if len(set(tickers)) < len(tickers) or not np.isin(np.flatnonzero(np.diff(day) <= 0) + 1, starts).all():
            raise ValueError("bars must be sorted by ticker and date, with one row for each")
        values = bars.drop("date", "ticker")
        groups = {
            column.name: column.drop_nulls().unique().sort().to_list() for column in values if column.dtype == pl.String
        }
        numbers = values.with_columns(pl.col(name).rank("dense") - 1 for name in groups).cast(pl.Float64)
        dates = calendar.to_numpy()
        member = _build_member_mask(market.members, dates, tickers, starts, day)
        columns = {column.name: column.to_numpy() for column in numbers}
        return cls(dates, tickers, starts, day, member, columns, groups, _align_benchmark(market.benchmark, calendar))

    @classmethod
    def from_directory(cls, directory: Path | str) -> Panel:
        """Memory-map the panel that `save_to` wrote in `directory`."""

        def map_array(name: object) -> NDArray[Any]:
            return np.asarray(np.load(Path(directory, f"{name}.npy"), mmap_mode="r"))

        names = json.loads(Path(directory, "panel.json").read_bytes())
        dates, starts, day, member = map(map_array, _ARRAYS)
        columns = {name: map_array(number) for number, name in enumerate(names["fields"])}
        benchmark = map_array("benchmark") if Path(directory, "benchmark.npy").exists() else None
        return cls(dates, tuple(names["tickers"]), starts, day, member, columns, names["groups"], benchmark)

    def save_to(self, directory: Path | str) -> None:
        Path(directory).mkdir(parents=True, exist_ok=True)
        # A field's name is the user's text, so its file goes by number.
        for name, array in [*((name, getattr(self, name)) for name in _ARRAYS), *enumerate(self.columns.values())]:
            np.save(Path(directory, f"{name}.npy"), array)
        if self.benchmark is not None:
            np.save(Path(directory, "benchmark.npy"), self.benchmark)
        names = {"tickers": self.tickers, "fields": self.fields, "groups": self.groups}
        Path(directory, "panel.json").write_text(json.dumps(names))

    def __len__(self) -> int:
        return len(self.day)

    @property
    def fields(self) -> tuple[str, ...]:
        """Every stored column, groups included."""
        return tuple(self.columns)

    @stable_cached_property
    def ticker(self) -> Indices:
        """For each bar, its index in `tickers`."""
        return np.repeat(np.arange(len(self.tickers), dtype=np.int32), np.diff(self.starts))

    @stable_cached_property
    def layout(self) -> Layout:
        return Layout(replace(self), np.diff(self.starts))  # a copy, so that no cycle delays freeing the arrays

    def get_keys(self, bars: NDArray[np.intp] | slice = slice(None)) -> pl.DataFrame:
        """Return the date and ticker of `bars`, by default of all."""
        tickers = pl.Series(self.tickers, dtype=pl.String).gather(self.ticker[bars])
        return pl.DataFrame({"date": self.dates[self.day[bars]], "ticker": tickers})

    def count_days_through(self, last: date) -> int:
        return int(np.searchsorted(self.dates, np.datetime64(last, "D"), side="right"))

    def truncate_after(self, last: date) -> Panel:
        """Return the panel without the days after `last`."""
        days = self.count_days_through(last)
        return self if days == len(self.dates) else self.select_bars(np.flatnonzero(self.day < days), days)

    def select_bars(self, bars: Indices, days: int) -> Panel:
        """Return the panel of `bars`, which must be sorted, on the first `days` of the calendar."""
        counts = np.diff(np.searchsorted(bars, self.starts))
        tickers = tuple(name for name, count in zip(self.tickers, counts, strict=True) if count)
        columns = {name: column[bars] for name, column in self.columns.items()}
        starts = compute_offsets(counts[counts > 0])
        day, member = self.day[bars], self.member[bars]
        return replace(
            self, dates=self.dates[:days], tickers=tickers, starts=starts, day=day, member=member, columns=columns
        )

    def get_column(self, name: str) -> Floats:
        if name not in self.columns:
            if name == BENCHMARK_CLOSE and self.benchmark is not None:
                return self.benchmark[self.day]
            if (report := ReportField.from_name(name)).source in self.statements:
                statement, keys = self.statements[report.source], self.get_keys()
                return compute_statement_values(statement, keys, report.lag, is_trailing=report.is_trailing).to_numpy()
            raise ValueError(f"the data has no field {name!r}; it has {', '.join(self.fields)}")
        return self.columns[name]

    def get_group_number(self, column: str, name: str) -> int:
        """Return the number that `column` holds for the group `name`, or -1 if no bar has that group."""
        if column not in self.groups:
            raise ValueError(f"the data has no group column {column!r}; it has {', '.join(self.groups) or 'none'}")
        return self.groups[column].index(name) if name in self.groups[column] else -1


def _align_benchmark(benchmark: pl.DataFrame | None, calendar: pl.Series) -> Floats | None:
    if benchmark is None:
        return None
    closes = calendar.to_frame().join(benchmark, on="date", how="left", maintain_order="left")["close"]
    return closes.cast(pl.Float64).to_numpy()


def _build_member_mask(
    members: pl.DataFrame | None, dates: NDArray[np.datetime64], tickers: tuple[str, ...], starts: Indices, day: Indices
) -> NDArray[np.bool_]:
    if members is None:
        return np.ones(len(day), np.bool_)
    member, ticker_indices = np.zeros(len(day), np.bool_), {name: index for index, name in enumerate(tickers)}
    firsts = np.searchsorted(dates, members["start"].to_numpy())
    ends = np.searchsorted(dates, members["end"].to_numpy(), side="right")
    for name, first, end in zip(members["ticker"], firsts, ends, strict=True):
        if name in ticker_indices:
            ticker_bars = slice(starts[ticker_indices[name]], starts[ticker_indices[name] + 1])
            member[ticker_bars] |= (day[ticker_bars] >= first) & (day[ticker_bars] < end)
    return member


def align_to_bars(panel: Panel, frame: pl.DataFrame) -> Floats:
    """Return the `value` column of `frame` (date, ticker, value) as one value for each bar of `panel`, NaN without a
    row.
    """
    rows = frame.select(
        pl.col("date").cast(pl.Date), pl.col("ticker").cast(pl.String), pl.col("value").cast(pl.Float64)
    )
    repeated = rows.filter(pl.struct("date", "ticker").is_duplicated())
    if repeated.height:
        raise ValueError(f"{repeated['ticker'][0]} has more than one value on {repeated['date'][0]}")
    values = panel.get_keys().join(rows, on=["date", "ticker"], how="left", maintain_order="left")["value"].to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
