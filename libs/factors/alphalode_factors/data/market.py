"""A data set as polars frames: the output of ingest and the input of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Universe:
    """An alternative to the `members` and `weights` of a `Market`, with the same columns."""

    members: pl.DataFrame
    weights: pl.DataFrame | None = None


@dataclass(frozen=True)
class Market:
    """
    bars: date (Date), ticker (String), then open, high, low, close and volume (Float64, adjusted), sorted by ticker
        and date, one row each. Further Float64 columns are fields, and further String columns are groups. `factor`,
        where present, is adjusted / raw price.
    members: ticker, start, end (inclusive), one row an interval. Without it every ticker counts on every day.
    benchmark: date, open, close.
    weights: date (Date), ticker, weight (Float64), sorted by date and ticker. The rows of one date are the whole index
        at that day's close and sum to 1. Dates are sparse and need not be trading days. A ticker may lack bars.
    st: ticker, start, end (Date, inclusive, never null): disjoint intervals under special treatment.
    universes: further universes on the same bars, by name.
    """

    bars: pl.DataFrame
    members: pl.DataFrame | None = None
    benchmark: pl.DataFrame | None = None
    weights: pl.DataFrame | None = None
    st: pl.DataFrame | None = None
    universes: Mapping[str, Universe] = field(default_factory=dict)
