from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from support.engine_markets import (
    CLOSE,
    VOLUME,
    build_pct_change,
    create_full_sample,
    create_random_market,
    get_date,
    to_sample_frame,
)

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, Sample, align_to_bars, compute_daily_ics, evaluate_graphs
from alphalode_factors.ir.graph import create_node

pytestmark = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")

MARKET = create_random_market(40, 70)
PANEL = Panel.from_market(MARKET)


def get_contents(panel):
    arrays = [panel.dates, panel.starts, panel.day, panel.member, *panel.columns.values()]
    return panel.tickers, panel.fields, panel.groups, [array.tolist() for array in arrays]


def test_member_days_are_sorted_by_day_and_ticker():
    sample = Sample.from_panel(PANEL, get_date(5), get_date(60))
    member_bars = MARKET.bars.join(MARKET.members, on="ticker").filter(pl.col("date").is_between("start", "end"))
    expected = member_bars.filter(pl.col("date").is_between(get_date(5), get_date(60))).sort("date", "ticker")
    assert sample.dates[sample.day].tolist() == expected["date"].to_list()
    assert [PANEL.tickers[ticker_index] for ticker_index in sample.ticker] == expected["ticker"].to_list()
    assert np.diff(sample.offsets).tolist() == expected["date"].rle().struct.field("len").to_list()


@pytest.mark.parametrize("horizon", [1, 10])
def test_the_label_follows_the_calendar_and_stops_at_the_segments_end(horizon):
    sample = Sample.from_panel(PANEL, get_date(0), get_date(60), horizon)
    bars = MARKET.bars.filter(pl.col("date") <= get_date(60)).to_pandas()
    opens, closes = (bars.pivot(index="date", columns="ticker", values=name) for name in ("open", "close"))
    label = opens.fillna(closes.ffill()).shift(-horizon - 1) / opens.shift(-1) - 1
    np.testing.assert_array_equal(
        sample.label, label.reindex(columns=PANEL.tickers).to_numpy()[sample.day, sample.ticker]
    )


def test_neutralized_label_is_the_daily_regression_residual():
    size = np.where(np.arange(len(PANEL)) % 17 == 0, np.nan, np.log(PANEL.columns["volume"]))
    board = pl.Series(np.array(["main", "growth", None], object)[PANEL.ticker % 3].tolist())
    panel = Panel.from_market(replace(MARKET, bars=MARKET.bars.with_columns(board=board, size=size, one=1.0)))
    neutral = create_full_sample(panel, neutralise=["board", "close", "one", "sector", create_node("log", VOLUME)])
    frame = to_sample_frame(create_full_sample(panel), **panel.columns).dropna(subset="label")
    for _, rows in frame.groupby("day"):
        dummies = [pd.get_dummies(rows[name], dummy_na=True) for name in ("board", "sector")]
        design = np.column_stack([*dummies, rows.close, np.log(rows.volume)]).astype(float)
        np.testing.assert_allclose(
            neutral.label[rows.index], rows.label - sm.OLS(rows.label, design).fit().fittedvalues, atol=1e-10
        )
    assert (
        np.isfinite(neutral.label).sum()
        == np.isfinite(create_full_sample(panel, neutralise=["size"]).label).sum()
        == len(frame)
    )


def test_panel_round_trips_through_save_and_open(tmp_path):
    panel = Panel.from_market(Market(MARKET.bars.with_columns(pl.col("close").alias("../day")), MARKET.members))
    panel.save_to(tmp_path / "panel")
    opened = Panel.from_directory(tmp_path / "panel")
    assert get_contents(opened) == get_contents(panel)
    assert [path.name for path in tmp_path.iterdir()] == ["panel"]
    np.testing.assert_array_equal(
        *(
            compute_daily_ics(create_full_sample(source_panel), [build_pct_change(3)])[0].ic
            for source_panel in (opened, panel)
        )
    )


def test_truncated_panel_equals_the_panel_of_truncated_bars():
    expected = Panel.from_market(replace(MARKET, bars=MARKET.bars.filter(pl.col("date") <= get_date(9))))
    assert len(expected.tickers) < len(PANEL.tickers)
    assert get_contents(PANEL.truncate_after(get_date(9))) == get_contents(expected)
    assert evaluate_graphs(PANEL.truncate_after(get_date(-1)), [CLOSE])[0].size == 0


def test_values_are_aligned_by_date_and_ticker():
    rows = MARKET.bars.select("date", "ticker", value="close")
    unknown_ticker_row = pl.DataFrame({"date": [get_date(3)], "ticker": ["nobody"], "value": [1.0]})
    aligned = align_to_bars(PANEL, pl.concat([rows[1:].reverse(), unknown_ticker_row]))
    np.testing.assert_array_equal(aligned, [np.nan, *PANEL.columns["close"][1:]])
    with pytest.raises(ValueError, match=r"T0000.*2015-\d\d-\d\d"):
        align_to_bars(PANEL, pl.concat([rows, rows[:1]]))


def test_errors_name_the_invalid_input():
    with pytest.raises(ValueError, match="sorted by ticker and date"):
        Panel.from_market(Market(MARKET.bars.sort("date")))
    with pytest.raises(ValueError, match=f"{get_date(500)}.*{get_date(600)}"):
        Sample.from_panel(PANEL, get_date(500), get_date(600))
    with pytest.raises(ValueError, match=r"horizon.*\b0\b"):
        create_full_sample(PANEL, horizon=0)
    with pytest.raises(ValueError, match="'size'"):
        create_full_sample(PANEL, neutralise=["size"])
    with pytest.raises(ValueError, match="32,000"):
        create_full_sample(Panel.from_market(create_random_market(32_001, 1, ragged=False)))


def test_days_without_members_have_no_ic():
    members = pl.DataFrame({"ticker": PANEL.tickers, "start": get_date(30), "end": get_date(40)})
    [daily] = compute_daily_ics(
        create_full_sample(Panel.from_market(Market(MARKET.bars, members))), [build_pct_change(1)]
    )
    assert np.flatnonzero(np.isfinite(daily.rank_ic)).tolist() == list(range(30, 41))
