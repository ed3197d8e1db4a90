"""Runs a small campaign that accepts factors, and reads its events and data."""

import polars as pl
from support.product import build_campaign_toml

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode.api.validation import download_frame
from alphalode.connection import call_curator
from alphalode_proto import v1 as pb

SEGMENTS = {
    "train": "[2011-01-01, 2014-12-31]",
    "confirmation": "[2015-01-01, 2016-12-31]",
    "validation": "[2017-01-01, 2017-12-31]",
    "holdout": "[2018-01-01, 2019-06-30]",
}
QLIB_SETTINGS = {
    "strategy": "topk",
    "size_at_close": False,
    "exchange_rules": False,
    "impact": 0,
    "max_participation": 0,
}
SETTINGS_TABLES = '[prediction]\nmodel = "ridge"\ntrees = 10\n[backtest]\ntop = 10\ndrop = 2\n'


def run_small_campaign(
    name, data="small", rounds=1, slots=20, omitted_segments=(), keys='references = "classic"', tables=SETTINGS_TABLES
):
    segments = "".join(f"{key} = {period}\n" for key, period in SEGMENTS.items() if key not in omitted_segments)
    return alphalode.run(build_campaign_toml(name, data, rounds, slots, f"{keys}\n[segments]\n{segments}{tables}"))


def list_accepted_trials(name="c"):
    return [event.trial for event in fetch_events(name) if event.HasField("factor_admitted")]


def list_event_bodies(kind, name="c"):
    """Return the bodies of the events of type `kind` in the campaign `name`."""
    return [getattr(event, kind) for event in fetch_events(name) if event.HasField(kind)]


def load_data_set(name="small"):
    """Return the bars and the membership intervals of the data set `name`."""

    def fetch_frames(connection):
        [data_set] = connection.data.List(pb.DataQuery(name=name)).sets
        return download_frame(connection, data_set.snapshot.bars), download_frame(connection, data_set.snapshot.members)

    return call_curator(fetch_frames)


def compute_reference_labels(bars, last, horizon=10):
    """Return open[t + horizon + 1] / open[t + 1] - 1 from the bars up to `last`, without the engine."""
    days = bars.filter(pl.col("date") <= last).select(pl.col("date").unique().sort())
    grid = days.join(bars.select(pl.col("ticker").unique()), how="cross").join(bars, on=["date", "ticker"], how="left")
    exit_price = pl.col("open").fill_null(pl.col("close").forward_fill())
    label = (exit_price.shift(-horizon - 1) / pl.col("open").shift(-1) - 1).over("ticker", order_by="date")
    return grid.select("date", "ticker", label=label).drop_nulls()
