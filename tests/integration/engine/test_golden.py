from contextlib import suppress
from datetime import date

import polars as pl
import pytest
from support.shared_data import CORPUS, SHARED, needs_shared

from alphalode_factors.data.market import Market
from alphalode_factors.engine import (
    SCALE_THRESHOLD,
    Panel,
    Sample,
    compute_daily_ics,
    compute_scale_correlation,
    summarize_series,
)
from alphalode_factors.language import FactorCompileError, compile_factor, read_factors

pytestmark = needs_shared


@pytest.fixture(scope="module")
def panel():
    bars = pl.read_parquet(SHARED / "data/csi300/bars.parquet").cast({"date": pl.Date, "ticker": pl.String})
    members = pl.read_csv(SHARED / "data/csi300/members.csv", try_parse_dates=True)
    return Panel.from_market(Market(bars.sort("ticker", "date"), members))


@pytest.fixture(scope="module")
def graphs():
    graphs_by_name = {}
    for source in read_factors((CORPUS / "valid.py").read_text(), ".py"):
        with suppress(FactorCompileError):
            graphs_by_name[source.name] = compile_factor(source.code)
    assert len(graphs_by_name) >= 92
    return graphs_by_name


def test_scores_equal_plain_pandas_on_csi300(panel, graphs):
    golden = pl.read_csv(SHARED / "corpus/golden.csv").rows_by_key("name", named=True, unique=True)
    scores = compute_daily_ics(Sample.from_panel(panel, date(2011, 1, 1), date(2020, 12, 31)), list(graphs.values()))
    for name, daily in zip(graphs, scores, strict=True):
        ic, rank_ic, expected = summarize_series(daily.ic), summarize_series(daily.rank_ic), golden[name]
        assert (ic.mean, rank_ic.mean) == pytest.approx((expected["ic"], expected["rank_ic"]), abs=2e-4), name
        assert (ic.ir, rank_ic.ir) == pytest.approx((expected["icir"], expected["rank_icir"]), abs=5e-3), name
        assert rank_ic.days == expected["days"], name


def test_scale_threshold_separates_the_corpus_from_level_factors(panel, graphs):
    sample = Sample.from_panel(panel, date(2015, 1, 1), date(2016, 12, 31))
    level_formulas = [
        "Log($close)",
        "$close - Ref($close, 5)",
        "EMA($close, 12) - EMA($close, 26)",
        "Mean($high - $low, 14)",
        "Sum(Sign($close - Ref($close, 1)) * $volume, 20)",
        "Mean(Abs($close / Ref($close, 1) - 1) / $volume, 20)",
    ]
    assert min(compute_scale_correlation(sample, graph) for graph in graphs.values()) > SCALE_THRESHOLD
    assert (
        max(compute_scale_correlation(sample, compile_factor(formula)) for formula in level_formulas) < SCALE_THRESHOLD
    )
