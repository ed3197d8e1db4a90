"""A report's metrics match a pandas reference, and use no date after those that mining read."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.product import build_campaign_toml
from support.report_fixtures import fetch_report_data
from support.synthetic_ledgers import write_ledger

import alphalode
from alphalode_proto import v1 as pb
from alphalode_reporting import plot_geometry


def load_data_set(name):
    with alphalode.connect() as connection:
        snapshot = connection.data.List(pb.DataQuery(name=name)).sets[0].snapshot
        blobs = (snapshot.bars, snapshot.members)
        return [pl.read_parquet(io.BytesIO(b"".join(connection.download_blob(blob)))) for blob in blobs]


def test_factor_profiles_match_pandas(campaign_home):
    report_data = fetch_report_data("c")
    train, (bars, intervals) = report_data.scope.segments.train, (frame.to_pandas() for frame in load_data_set("small"))
    bars = bars[bars.date <= train.last]
    opens, closes = (bars.pivot(index="date", columns="ticker", values=field) for field in ("open", "close"))
    member = pd.DataFrame(False, opens.index, opens.columns)
    for interval in intervals[intervals.ticker.isin(opens.columns)].itertuples():
        member.loc[interval.start : interval.end, interval.ticker] = True

    def compute_values(code, name, sign=1):
        alphalode.evaluate(code, "small", values=campaign_home / "values")
        wide = pd.read_parquet(campaign_home / "values" / f"{name}.parquet").astype({"date": bars.date.dtype})
        return sign * wide.pivot(index="date", columns="ticker", values="value").reindex_like(opens).where(member)

    def compute_rank_correlation(left, right):
        return (
            left.where(right.notna())
            .rank(axis=1)
            .corrwith(right.where(left.notna()).rank(axis=1), axis=1)[train.first :]
        )

    def compute_label(horizon):
        return opens.fillna(closes.ffill()).shift(-horizon - 1) / opens.shift(-1) - 1

    factor_values = [
        compute_values(profile.factor.code, profile.factor.name, profile.factor.sign)
        for profile in report_data.profile.factors
    ]
    first = report_data.profile.factors[0]
    for horizon in (1, 10, 40):
        assert first.horizons[horizon].value == pytest.approx(
            compute_rank_correlation(factor_values[0], compute_label(horizon)).mean(), abs=1e-9
        )
    daily = compute_rank_correlation(factor_values[0], compute_label(10))
    assert first.years[2012].value == pytest.approx(daily["2012"].mean(), abs=1e-9)
    assert first.years[2012].low < first.years[2012].value < first.years[2012].high
    assert report_data.profile.correlations[1] == pytest.approx(
        compute_rank_correlation(*factor_values[:2]).mean(), abs=2e-3
    )

    reversal = compute_values("def reversal(df):\n    return -df['close'].pct_change(5)\n", "reversal")
    exposure = {classic_factor.name: classic_factor.value for classic_factor in first.classic}["reversal_5d"]
    assert exposure == pytest.approx(compute_rank_correlation(factor_values[0], reversal).mean(), abs=2e-3)
    ranks = [frame.rank(axis=1, pct=True) for frame in factor_values]
    blend = sum(frame.sub(frame.mean(axis=1), axis=0).fillna(0) for frame in ranks).where(member & opens.notna())
    assert report_data.profile.blend.rank_ic.value == pytest.approx(
        compute_rank_correlation(blend, compute_label(10)).mean(), abs=2e-4
    )

    rows = {row["trial"]: row for row in alphalode.ledger("c").to_dicts()}
    for profile in report_data.profile.factors:
        assert profile.rank_ic.value == pytest.approx(abs(rows[profile.factor.trial]["rank_ic"]), abs=1e-6)


def test_later_bars_change_no_metric(small):
    with alphalode.connect():
        bars, members = load_data_set("small")
        bars = bars.filter(pl.col("date").dt.year().is_between(2014, 2017))
        is_holdout = pl.col("date") > pl.date(2016, 12, 31)
        noise = pl.Series(np.random.default_rng(0).uniform(0.9, 1.1, bars.height))
        prices = pl.col("open", "high", "low", "close")
        segments = "[segments]\ntrain = [2015-01-01, 2015-12-31]\nconfirmation = [2016-01-01, 2016-12-31]\n"
        segments += "holdout = [2017-01-01, 2017-12-31]"
        for name, frame in (
            ("a", bars),
            ("b", bars.with_columns(prices * pl.when(is_holdout).then(noise).otherwise(1))),
        ):
            alphalode.import_data(frame, name, members=members)
            alphalode.run(build_campaign_toml(name, name, rounds=1, slots=1, extra_toml=segments))
    for name in "ab":
        write_ledger(small, name, f"{name}2", trials=50, accepted=3)
    with alphalode.connect():
        original, perturbed, repeated = map(fetch_report_data, ("a2", "b2", "a2"))
    assert original.scope.snapshot.bars != perturbed.scope.snapshot.bars
    assert original.profile == perturbed.profile
    assert original.profile.book.date[-1] == "2016-12-30"
    assert len(repeated.looks) == len(original.looks) == 4  # Both campaigns ran on the same bars up to 2016.


def test_downsampled_line_keeps_its_endpoints_and_extremes():
    values = np.random.default_rng(0).normal(size=20_000)
    indices = plot_geometry.select_line_indices(values)
    assert {0, 19_999, values.argmin(), values.argmax()} <= set(indices)
    assert len(indices) <= plot_geometry.MAX_LINE_POINTS + 2
