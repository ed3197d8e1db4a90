"""The results of an import propagate to evaluation, the backtest, `predict` and later appends."""

import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest

import alphalode


@pytest.fixture(autouse=True)
def connection(home):
    with alphalode.connect():
        yield


def test_holiday_bar_changes_no_label(cases):
    alphalode.import_data([cases / "stray-day/bars.csv", cases / "stray-day/holiday-bar.csv"], "d")
    result = alphalode.evaluate(cases / "stray-day/factors.txt", "d", first="2024-06-03", last="2024-08-05", horizon=1)
    assert result["rank_ic", "days"].row(0) == (pytest.approx(0.0138, abs=5e-5), 42)


def test_warnings_about_stored_rows_persist_across_appends(cases):
    report = alphalode.import_data(cases / "append-erases-warnings/stored.csv", "d")
    (jump_warning,) = (text for text in report["warnings"] if "S00 opens -50% on 2024-03-18" in text)
    for _ in range(2):
        alphalode.import_data(cases / "append-erases-warnings/appended.csv", "d", append=True)
    assert alphalode.data_sets()[0]["warnings"] == [jump_warning]


def test_append_keeps_the_factor_kind(universe, tmp_path):
    ratio = pl.when(pl.col("date") == date(2024, 3, 11)).then(2.0).otherwise(1.0)
    factor = ratio.cum_prod().over("ticker")
    raw = universe.with_columns(pl.col("open", "high", "low", "close") / factor, factor=ratio)
    is_stored = pl.col("date") <= date(2024, 3, 20)
    assert alphalode.import_data(raw.filter(is_stored), "d")["factor_kind"] == "ex-date-divide"
    alphalode.import_data(raw.filter(~is_stored), "d", append=True)
    alphalode.export_data("d", tmp_path / "stored.parquet")
    assert pl.read_parquet(tmp_path / "stored.parquet")["close"].equals(universe["close"])


def test_partial_day_is_reported_until_it_is_completed(cases, tmp_path):
    directory = shutil.copytree(cases / "append-partial-day", tmp_path / "case")
    alphalode.import_data(directory / "stored.csv", "d")
    alphalode.run(directory / "campaign.toml")
    alphalode.holdout("c", baseline_only=True)
    expected = "14 of 35 tickers have no bar on 2024-05-06"
    (warning,) = alphalode.import_data(directory / "appended.csv", "d", append=True)["warnings"]
    assert expected in warning
    with pytest.warns(UserWarning, match=expected):
        assert alphalode.predict("c").height == 21

    rows = pl.read_csv(directory / "appended.csv").filter(pl.len().over("ticker") == 1)
    remainder = rows.with_columns(pl.col("volume") + 1, date=pl.lit("2024-05-06"))
    assert alphalode.import_data(remainder, "d", append=True)["warnings"] == []
    assert alphalode.predict("c").height == 35


def test_backtest_annualizes_daily_trading_at_365_days(cases, tmp_path):
    directory = shutil.copytree(cases / "append-partial-day", tmp_path / "case")
    bars = pl.read_csv(directory / "stored.csv", try_parse_dates=True)
    calendar = pl.date_range(date(2024, 3, 4), date(2024, 5, 3), eager=True).to_frame("date")
    every_day = calendar.join(bars.select("ticker").unique(), how="cross").sort("ticker", "date")
    close = 50 * np.exp(np.random.default_rng(0).normal(0, 0.01, every_day.height))
    every_day = every_day.with_columns(open=50.0, high=55.0, low=45.0, close=close, volume=1e6)
    report = alphalode.import_data(every_day, "d")
    assert (report["market"], report["days_per_year"], report["warnings"]) == ("neutral", 365, [])
    alphalode.run(directory / "campaign.toml")
    result = alphalode.holdout("c", baseline_only=True, top=10, drop=2)
    assert result["settings"]["backtest"]["days_per_year"] == 365
    assert "days_per_year" not in result["overrides"]
    gross = result.daily["gross"].drop_nulls().to_numpy()
    assert result["ar_gross"] == pytest.approx(np.prod(1 + gross) ** (365 / len(gross)) - 1)
