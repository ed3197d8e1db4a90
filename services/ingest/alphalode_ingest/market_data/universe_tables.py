"""Keeps the index weights, the ST intervals and the further universes of a data set consistent with its bars."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from alphalode_factors.data.market import Market, Universe
from alphalode_ingest.market_data import security_identity, tickers
from alphalode_ingest.market_data.import_diagnostics import ImportDiagnostics, format_examples
from alphalode_ingest.market_data.membership import merge_intervals
from alphalode_proto.v1.data_pb2 import ImportReport

# Warnings with these prefixes describe the stored tables, so every attachment and append recomputes them.
RECOMPUTED_PREFIXES = ("The universe ", "The index weights ")

_MAX_WEIGHT_AGE_DAYS = 200  # longer than the half year between index reviews
_MAX_FOREIGN_WEIGHT = 0.1


def create_ticker_matcher(bars: pl.DataFrame) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """Return a function that renames the tickers of intervals or dated rows to the series of `bars`."""
    first_dates = bars.group_by("ticker").agg(start=pl.col("date").min())
    aliases = security_identity.create_series_aliases(first_dates)

    def match_tickers(rows: pl.DataFrame) -> pl.DataFrame:
        spellings = tickers.map_spellings(rows["ticker"], [*aliases["symbol"], *aliases["series"]])
        intervals = rows.with_columns(pl.col("ticker").replace(spellings))
        if "date" in rows.columns:
            intervals = intervals.with_columns(start="date", end="date")
        translated = security_identity.translate_intervals(intervals, aliases)
        assert translated is not None
        return translated.select(rows.columns)

    return match_tickers


def match_stored_tables(market: Market) -> Market:
    """Return `market` with its tables matched to its bars, which an append may have given new or renamed series."""
    if market.weights is None and market.st is None and not market.universes:
        return market
    match_tickers = create_ticker_matcher(market.bars)

    def match_weights(weights: pl.DataFrame | None) -> pl.DataFrame | None:
        return None if weights is None else match_tickers(weights).sort("date", "ticker")

    return replace(
        market,
        weights=match_weights(market.weights),
        st=None if market.st is None else merge_intervals(match_tickers(market.st)),
        universes={
            name: Universe(merge_intervals(match_tickers(universe.members)), match_weights(universe.weights))
            for name, universe in market.universes.items()
        },
    )


def describe_tables(market: Market, diagnostics: ImportDiagnostics) -> ImportReport:
    """Return the report fields for the tables of `market`, and warn about those that do not match its bars."""
    last_date = market.bars.select(pl.col("date").max()).item()
    for name, universe in market.universes.items():
        if (last_end := universe.members.select(pl.col("end").max()).item()) < last_date:
            diagnostics.add_warning(
                f"The universe {name} ends on {last_end}, so later bars are not in it. Attach its newer members with "
                f"--as universe --universe {name} --append"
            )
        _check_weights(market.bars, universe.members, universe.weights, f"of {name} ", diagnostics)
    _check_weights(market.bars, market.members, market.weights, "", diagnostics)
    return ImportReport(
        universes=sorted(market.universes), weights=market.weights is not None, st=market.st is not None
    )


def _check_weights(
    bars: pl.DataFrame,
    members: pl.DataFrame | None,
    weights: pl.DataFrame | None,
    owner: str,
    diagnostics: ImportDiagnostics,
) -> None:
    if weights is None:
        return
    first_date, last_date = bars.select(pl.col("date").min(), last=pl.col("date").max()).row(0)
    if (last_date - (last_weight_date := weights["date"][-1])).days > _MAX_WEIGHT_AGE_DAYS:
        diagnostics.add_warning(
            f"The index weights {owner}end on {last_weight_date}, and the bars run to {last_date}. Attach newer ones "
            "with --as weights --append"
        )
    weights = weights.filter(pl.col("date").is_between(first_date, last_date))
    matched = weights.filter(pl.col("ticker").is_in(bars["ticker"].unique().implode()))
    if members is not None:
        matched = matched.join(members, on="ticker").filter(pl.col("date").is_between("start", "end"))
    foreign = weights.join(matched, on=["date", "ticker"], how="anti")
    if (share := foreign["weight"].sum() / max(weights["date"].n_unique(), 1)) > _MAX_FOREIGN_WEIGHT:
        diagnostics.add_warning(
            f"The index weights {owner}put {share:.0%} on tickers that have no bars or are not members: "
            f"{format_examples(foreign['ticker'].unique().sort())}. Check that they belong to this universe"
        )
