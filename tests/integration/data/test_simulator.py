"""The simulator's documented properties, measured with pandas on its output bars."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from alphalode_ingest.market_data import read_market
from alphalode_ingest.simulator import simulate_market
from alphalode_ingest.simulator.mechanisms import MECHANISMS
from alphalode_proto.v1.data_pb2 import ImportOptions, Simulation


def load_factor_function(source):
    namespace = {}
    exec(source, {"np": np}, namespace)
    return namespace.popitem()[1]


def select_member_bars(market):
    bars_with_intervals = market.bars.join(market.members, on="ticker")
    return bars_with_intervals.filter(pl.col("date").is_between("start", "end"))


def compute_daily_rank_ics(market, sources):
    bars = market.bars.drop("industry").with_columns(pl.col("ticker").cast(pl.Categorical).to_physical())
    frames = [rows.drop("date").to_pandas() for rows in bars.partition_by("ticker")]
    values = {
        str(index): np.concatenate([load_factor_function(code)(df) for df in frames])
        for index, code in enumerate(sources)
    }
    rows = market.bars.select("date", "ticker", "open", "close", day=pl.col("date").rank("dense").cast(pl.Int64))
    rows = rows.with_columns(pl.Series(name, column, nan_to_null=True) for name, column in values.items())
    prices = rows.select("ticker", then="day", price="open", last="close")
    rows = (
        rows.filter(pl.col("day").shift(-1).over("ticker") == pl.col("day") + 1, pl.col("day") + 11 <= pl.max("day"))
        .join(prices.select("ticker", day=pl.col("then") - 1, entry="price"), on=["ticker", "day"])
        .with_columns(exit=pl.col("day") + 11)
        .sort("ticker", "day")
        .join_asof(prices, left_on="exit", right_on="then", by="ticker", check_sortedness=False)
        .with_columns(label=pl.when(pl.col("then") == pl.col("exit")).then("price").otherwise("last") / pl.col("entry"))
        .join(market.members, on="ticker")
        .filter(pl.col("date").is_between("start", "end"))
    )
    ics = (rows.drop_nulls(name).group_by("day").agg(pl.corr(name, "label", method="spearman")) for name in values)
    return [ic.sort("day")[:, 1].drop_nans().to_numpy() for ic in ics]


@pytest.mark.parametrize("mechanism", MECHANISMS, ids=lambda mechanism: mechanism.name)
def test_published_source_equals_the_planted_signal(mechanism):
    bars = simulate_market(Simulation(members=2, years=1))[0].bars.partition_by("ticker")[0].drop("date")
    for window in mechanism.windows:
        published = load_factor_function(mechanism.render_source(window))(bars.to_pandas())
        planted_signal = bars.select(mechanism.signal(window)).to_series().to_pandas()
        after_warm_up = slice(window + mechanism.extra_bars, None)
        assert published[after_warm_up].notna().all()
        # pandas corrects skew for the sample's size, by a constant that changes no rank.
        assert pd.Series.corr(published[after_warm_up], planted_signal[after_warm_up]) == pytest.approx(1, abs=1e-9)


def test_effects_add_the_requested_rank_ic():
    # This `daily_deviation` adds no variation, and the same seed without effects gives the IC due to noise.
    market, planted = simulate_market(
        Simulation(seed=1, members=100, years=5, effects=3, rank_ic=0.04, daily_deviation=0.001)
    )
    sources = [effect.code for effect in planted]
    ics = compute_daily_rank_ics(market, sources)
    null_ics = compute_daily_rank_ics(simulate_market(Simulation(seed=1, members=100, years=5))[0], sources)
    added_ics = [ic.mean() - null_ic.mean() for ic, null_ic in zip(ics, null_ics, strict=True)]
    assert added_ics == pytest.approx([0.04] * 3, abs=0.001)


def test_effects_have_the_requested_daily_standard_deviation():
    market, planted = simulate_market(Simulation(seed=1, years=6, effects=3))
    ics = compute_daily_rank_ics(market, [effect.code for effect in planted])
    assert [ic.std() for ic in ics] == pytest.approx([0.08] * 3, abs=0.008)


def test_without_effects_no_mechanism_predicts_the_rank():
    market, planted = simulate_market(Simulation(seed=2, members=100, years=16))
    ics = compute_daily_rank_ics(market, [mechanism.render_source(mechanism.windows[1]) for mechanism in MECHANISMS])
    blocks = [ic[: len(ic) // 60 * 60].reshape(-1, 60).mean(axis=1) for ic in ics]
    assert planted == ()
    assert max(abs(block.mean()) / block.std() * len(block) ** 0.5 for block in blocks) < 3


def test_simulated_market_has_realistic_statistics():
    market, _ = simulate_market(Simulation(seed=3, members=100, years=6))
    log_return = pl.col("close").log().diff().over("ticker")
    bars = market.bars.with_columns(move=log_return, size=log_return.abs(), activity=pl.col("volume").log())
    statistics = bars.join(
        market.benchmark.select("date", index=pl.col("close").log().diff()), on="date", maintain_order="left"
    )
    statistics = statistics.select(
        tails=pl.col("move").kurtosis(),
        skew=pl.col("move").skew(),
        clustering=pl.corr("size", pl.col("size").shift()),
        volume_clustering=pl.corr("activity", pl.col("activity").shift()),
        common=pl.corr("move", "index"),
    ).row(0, named=True)
    assert statistics["tails"] > 2
    assert abs(statistics["skew"]) < 0.3
    assert statistics["clustering"] > 0.05
    assert statistics["volume_clustering"] > 0.5
    assert 0.3 < statistics["common"] < 0.7
    spans = bars.group_by("ticker").agg(first=pl.min("date"), last=pl.max("date"))
    assert (spans["first"] > bars["date"].min()).sum() > 5
    assert (spans["last"] < bars["date"].max()).sum() > 5
    assert market.members["ticker"].is_duplicated().any()
    daily_member_counts = select_member_bars(market)["date"].value_counts()["count"]
    assert daily_member_counts.max() == 100
    assert 90 <= daily_member_counts.min() < 100  # suspensions


def test_simulation_is_deterministic_and_depends_on_the_seed():
    spec = Simulation(seed=4, members=30, years=2, effects=2)
    (first, planted), (second, second_planted) = simulate_market(spec), simulate_market(spec)
    assert first.bars.equals(second.bars)
    assert planted == second_planted
    effect_names = {
        simulate_market(Simulation(seed=seed, members=30, years=2, effects=1))[1][0].name for seed in range(12)
    }
    assert len(effect_names) >= 8


def test_simulated_market_round_trips_through_an_import(tmp_path):
    market, _ = simulate_market(Simulation(seed=5, members=40, years=3, effects=1))
    for name in ("bars", "members", "benchmark"):
        getattr(market, name).write_csv(tmp_path / f"{name}.csv")
    imported, report = read_market([tmp_path], ImportOptions(group=["industry"]))
    assert imported.bars.equals(market.bars)
    assert imported.members.equals(market.members)
    assert imported.benchmark.equals(market.benchmark)
    assert (list(report.dropped), report.members.most) == ([], 40)


@pytest.mark.parametrize("spec", [{"members": 10**6}, {"effects": 9}, {"rank_ic": -0.1}, {"rank_ic": float("nan")}])
def test_out_of_range_spec_is_rejected(spec):
    with pytest.raises(ValueError, match=next(iter(spec))):
        simulate_market(Simulation(**spec))
