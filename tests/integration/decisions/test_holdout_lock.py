"""The hold-out lock depends on overlapping bars, not on the name of the data set or the campaign."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from support.decision_fixtures import SETTINGS_TABLES, list_event_bodies, load_data_set
from support.product import build_campaign_toml

import alphalode
from alphalode import BadInput
from alphalode_curator.storage.bar_overlap import has_overlap

PRICES = pl.col("open", "high", "low", "close")
FIRST, LAST = date(2020, 7, 1), date(2020, 12, 31)
DAY, TICKER, CLOSE = pl.col("date"), pl.col("ticker"), pl.col("close")


def create_bars(seed):
    """Return a year of closes for 60 tickers. The market's return is the same for every `seed`."""
    days = pl.date_range(date(2020, 1, 1), LAST, eager=True).alias("date")
    market = np.random.default_rng(0).normal(0, 0.01, len(days))
    returns = market + np.random.default_rng(seed).normal(0, 0.015, (60, len(days)))
    keys = pl.DataFrame({"ticker": [f"S{index:02d}" for index in range(60)]}).join(days.to_frame(), how="cross")
    return keys.sort("ticker", "date").with_columns(close=10 * np.exp(returns.cumsum(axis=1)).ravel())


def run_campaign(name, data, holdout="[2018-01-01, 2019-06-30]"):
    segments = (
        f"[segments]\ntrain = [2013-01-01, 2014-12-31]\nconfirmation = [2015-01-01, 2016-12-31]\nholdout = {holdout}"
    )
    alphalode.run(build_campaign_toml(name, data, 1, 1, f'references = "classic"\n{segments}\n{SETTINGS_TABLES}'))


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda bars: bars.with_columns((CLOSE * 0.37).round(2)), True),
        (lambda bars: bars.with_columns(CLOSE * pl.when(DAY.dt.month() > 8).then(0.5).otherwise(1)), True),
        (lambda bars: bars.with_columns(CLOSE - 2), True),
        (lambda bars: bars.with_columns(TICKER.str.reverse()), True),
        (lambda bars: bars.filter(TICKER < "S03"), True),
        (lambda bars: pl.concat([bars, create_bars(2).with_columns(TICKER + "X")]), True),
        (lambda bars: pl.concat([bars.filter(TICKER < "S08"), create_bars(2).filter(TICKER >= "S08")]), True),
        (lambda bars: bars.sample(fraction=0.8, seed=1), True),
        (lambda bars: bars.filter(date(2020, 7, 2) >= DAY), True),
        (lambda bars: bars.filter(date(2020, 12, 20) <= DAY), True),
        (lambda bars: pl.concat([bars.filter(DAY >= FIRST), create_bars(2).filter(DAY < FIRST)]), True),
        (lambda bars: pl.concat([bars.filter(DAY < FIRST), create_bars(2).filter(DAY >= FIRST)]), False),
        (lambda bars: bars.filter(DAY < FIRST), False),
        (lambda bars: create_bars(2), False),
        (lambda bars: create_bars(2).filter(date(2020, 12, 24) <= DAY), False),
        (lambda bars: pl.concat([bars.filter(ticker="S00"), create_bars(2).filter(TICKER != "S00")]), False),
    ],
    ids=[
        *("rescaled and rounded", "unadjusted split", "additive adjustment", "renamed tickers", "ticker subset"),
        *("ticker superset", "most tickers replaced"),
        *("missing bars", "two days in the period", "twelve days", "other history", "other period"),
        *("earlier days", "other returns", "eight days of other returns", "one shared ticker"),
    ],
)
def test_overlap_of_bars(tmp_path, transform, expected):
    bars = create_bars(1)
    bars.write_parquet(left := tmp_path / "left.parquet")
    transform(bars).write_parquet(right := tmp_path / "right.parquet")
    assert has_overlap(left, right, FIRST, LAST) is has_overlap(right, left, FIRST, LAST) is expected


def test_second_campaign_needs_force_only_for_the_same_days(campaign_connection):
    alphalode.holdout("c", baseline_only=True)
    run_campaign("later", "small", "[2019-07-01, 2019-12-31]")
    assert not alphalode.holdout("later", baseline_only=True)["forced"]
    run_campaign("second", "small", "[2017-01-01, 2018-12-31]")
    with pytest.raises(BadInput, match=r"by c\b.*2018-01-01.*2019-06-30.*--force"):
        alphalode.holdout("second", baseline_only=True)
    assert not list_event_bodies("holdout_opened", "second")
    forced = alphalode.holdout("second", baseline_only=True, force=True)
    assert forced["forced"]
    assert alphalode.holdout("second", baseline_only=True) == forced


def test_lock_depends_on_the_bars_and_not_the_name(campaign_connection):
    bars, _ = load_data_set()
    alphalode.evaluate("f = $close / $open", "small", first="2018-06-01", last="2018-12-31")
    alphalode.holdout("c", baseline_only=True)
    alphalode.import_data(create_variant(bars), "variant")
    alphalode.simulate("unrelated", seed=2, members=80, years=10)
    alphalode.import_data(load_data_set("unrelated")[0], "small", replace=True)
    run_campaign("same-bars", "variant")
    with pytest.raises(BadInput, match=r"by c\b.*\bsmall\b.*--force"):
        alphalode.holdout("same-bars", baseline_only=True)
    accesses = alphalode.holdout("same-bars", baseline_only=True, force=True)["looks"]
    assert [access.split("`")[1] for access in accesses] == ["eval", "holdout c"]
    run_campaign("same-name", "small")
    result = alphalode.holdout("same-name", baseline_only=True)
    assert (result["forced"], result["looks"]) == (False, [])


def test_imported_holdout_access_locks_its_bars_despite_a_name_conflict(campaign_connection, tmp_path, monkeypatch):
    bars, _ = load_data_set()
    alphalode.holdout("c", baseline_only=True)
    run_campaign("exported", "small")
    alphalode.export_campaign("exported", tmp_path / "exported.zip")
    monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / "elsewhere"))
    with alphalode.connect():
        alphalode.simulate("small", seed=2, members=80, years=10)
        alphalode.import_campaign(tmp_path / "exported.zip")
        alphalode.import_data(create_variant(bars), "variant")
        for name in ("variant", "small"):
            run_campaign(name, name)
        for name in ("variant", "exported"):
            with pytest.raises(BadInput, match=r"by c\b.*--force"):
                alphalode.holdout(name, baseline_only=True)
        assert alphalode.holdout("small", baseline_only=True)["looks"] == []


def create_variant(bars):
    """Return `bars` rescaled, with other tickers, and without the last weeks."""
    return bars.filter(date(2019, 12, 1) > DAY).with_columns(PRICES * 1.7, TICKER + "X")
