"""Side tables are point in time, equal an independent join, and stay with their data set."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.product import build_campaign_toml, run_cli_in_process
from support.shared_data import SHARED, needs_shared
from support.side_tables import StoredDataSet, create_bars

import alphalode

TICKERS = [f"T{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
REPORT_FACTORS = ("TTM($eps)", "ReportLag($eps, 1)", "ReportLag(TTM($eps), 4)")


def create_random_tables(rng, tickers):
    """Return four tables, each with the options to attach it and the column that dates its rows.

    The statements are late, missing, restated and announced together at random.
    """

    def draw_days(count):
        return sorted(date(2018, 10, 1) + timedelta(int(offset)) for offset in rng.choice(1500, count, replace=False))

    statements, shares, intervals = [], [], []
    for ticker in tickers:
        for period_end in pl.date_range(date(2018, 3, 31), date(2022, 9, 30), "3mo", eager=True):
            for months in rng.choice([1, 2, 4, 7, 13], rng.choice([0, 1, 1, 1, 1, 2]), replace=False):
                announced = (period_end + timedelta(31 * int(months))).replace(day=15)
                statements.append((ticker, period_end, announced, rng.normal()))
        shares += [(ticker, day, rng.uniform(1e6, 1.2e6)) for day in draw_days(8)]
        days = draw_days(8)
        intervals += [(ticker, *days[index : index + 2], str(rng.choice(list("abc")))) for index in range(0, 8, 2)]
    daily = create_bars(tickers).sample(fraction=0.8, seed=int(rng.integers(99)))
    return [
        (
            pl.DataFrame(statements, ["ticker", "period_end", "announced", "eps"], orient="row"),
            {"year_to_date": ["eps"]},
            "announced",
        ),
        (pl.DataFrame(shares, ["ticker", "date", "total_shares"], orient="row"), {}, "date"),
        (pl.DataFrame(intervals, ["ticker", "start", "end", "sector"], orient="row"), {}, "start"),
        (daily.select("ticker", "date", flow=pl.Series(rng.normal(size=daily.height))), {"lag_days": 2}, "date"),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_nothing_dated_after_a_day_changes_a_value_up_to_it(tmp_path, seed):
    rng = np.random.default_rng(seed)
    bars = create_bars(TICKERS[:5], seed=seed).sample(fraction=0.9, seed=seed).sort("ticker", "date")
    tables, cutoff = create_random_tables(rng, TICKERS[:5]), date(2020, 9, 1) + timedelta(int(rng.integers(600)))
    is_past = pl.col("date") <= cutoff

    def compute_past(bars, change_table):
        data = StoredDataSet(tmp_path, bars)
        for table, options, dated_by in tables:
            data.attach(change_table(table, pl.col(dated_by) > cutoff), **options)
        factors = (data.evaluate(code)["value"].alias(code) for code in REPORT_FACTORS)
        return data.bars.with_columns(factors).filter(is_past).drop("open", "high", "low", "close", "volume", "factor")

    def remove_future(table, is_future):
        open_ends = [pl.when(pl.col("end") <= cutoff).then("end")] if "end" in table.columns else []
        return table.filter(~is_future).with_columns(open_ends)

    def perturb_future(table, is_future):
        floats = pl.col(pl.Float64)
        return table.with_columns(pl.when(is_future).then(floats * 1.1).otherwise(floats))

    expected = compute_past(bars, lambda table, _: table)
    assert all(column.count() for column in expected)
    # A later 4-for-1 split rescales every adjusted bar before it.
    split_bars = bars.with_columns(
        pl.col("open", "high", "low", "close") / 4,
        pl.col("volume") * 4,
        factor=pl.when(is_past).then(0.25).otherwise(1),
    )
    assert_frame_equal(compute_past(bars.filter(is_past), remove_future), expected, check_exact=True)
    assert_frame_equal(compute_past(split_bars, perturb_future), expected, check_exact=True)


@needs_shared
@pytest.mark.parametrize(
    ("market", "file", "announced", "lag_days", "expire_days"),
    [
        ("csi300", "ashare/statements-quarterly", "announced", None, 270),
        ("csi300", "ashare/statements-annual", "announced", 120, 540),
        ("sp500", "sp500/statements", "available", None, 270),
    ],
)
def test_real_statements_equal_a_pandas_as_of_join(tmp_path, market, file, announced, lag_days, expire_days):
    path = SHARED / "data" / f"{file}.parquet"
    bars = pl.read_parquet(SHARED / "data" / market / "bars.parquet").filter(pl.col("date") <= date(2021, 12, 31))
    data = StoredDataSet(tmp_path, bars.sort("ticker", "date")).attach(path, lag_days=lag_days)

    reports = pd.read_parquet(path).astype({"period_end": "datetime64[ns]", "ticker": str})
    fields = [name for name in reports.columns if name not in ("ticker", "period_end", announced)]
    reports["day"] = reports["period_end"] + pd.Timedelta(days=lag_days) if lag_days else reports[announced]
    reports = reports.astype({"day": "datetime64[ns]"}).sort_values(["day", "period_end"])
    reports = reports[reports["period_end"] == reports.groupby("ticker")["period_end"].cummax()]
    keys = data.bars["ticker", "date"].to_pandas().astype({"date": "datetime64[ns]", "ticker": str})
    expected = pd.merge_asof(
        keys.sort_values("date"),
        reports,
        left_on="date",
        right_on="day",
        by="ticker",
        allow_exact_matches=False,
        tolerance=pd.Timedelta(days=expire_days + 1),
    ).sort_values(["ticker", "date"])
    assert expected["net_income"].count() > 200_000
    np.testing.assert_array_equal(data.bars[fields].to_numpy(), expected[fields].to_numpy(float))


def _attach_random_tables(name):
    for table, options, _ in create_random_tables(np.random.default_rng(0), TICKERS):
        report = alphalode.attach_data(name, table, **options)
    return report


def _export_bars(name, directory, **options):
    return pl.read_parquet(alphalode.export_data(name, directory / "bars.parquet", **options)["path"])


def test_append_gives_the_columns_of_a_whole_import(home, tmp_path):
    bars, options = create_bars(TICKERS), {"market": "neutral", "prices": "adjusted"}
    is_stored = (pl.col("date") < date(2021, 6, 1)) & (pl.col("ticker") != "TB")
    alphalode.import_data(bars, "whole", **options)
    alphalode.import_data(bars.filter(is_stored), "parts", **options)
    expected_report = _attach_random_tables("whole")
    _attach_random_tables("parts")
    report = alphalode.import_data(bars.filter(~is_stored), "parts", append=True, **options)

    assert_frame_equal(*(_export_bars(name, tmp_path, field="eps__ttm") for name in ("parts", "whole")))
    assert report["columns"] == expected_report["columns"]
    assert report["fields"] == ["factor", "eps", "total_shares", "flow", "market_cap", "turnover"]
    with pytest.raises(alphalode.BadInput, match="close__ttm reads no statement field; there are eps"):
        _export_bars("whole", tmp_path, field="close__ttm")


def test_command_attaches_and_lists_described_columns(home, tmp_path):
    alphalode.import_data(create_bars(), "d", market="neutral")
    (file := tmp_path / "table.csv").write_text("code,period,seen,EPS (yuan)\nAAA,2019-12-31,2020-03-06,1.5\n")
    options = ["--field", "eps", "--available", "seen", "--unit", "eps=yuan/share", "--description", "eps=Basic EPS"]
    assert "eps (statements" in run_cli_in_process("data", "attach", "d", file, *options).output
    assert "eps" in run_cli_in_process("data", "list").output
    [column] = alphalode.data_sets()[0]["columns"]
    assert (column["name"], column["unit"], column["description"]) == ("eps", "yuan/share", "Basic EPS")
    assert _export_bars("d", tmp_path).drop_nulls("eps").select("date", "eps").row(0) == (date(2020, 3, 9), 1.5)


def test_backups_and_campaign_archives_keep_attached_tables(home, tmp_path, monkeypatch):
    alphalode.import_data(create_bars(TICKERS, first=date(2016, 1, 1)), "d", market="neutral")
    _attach_random_tables("d")
    expected = _export_bars("d", tmp_path, field="eps__lag1")
    factor, period = (
        "def f(df):\n    return report_lag(df['eps'], 1).fillna(0)",
        {"first": "2020-01-01", "last": "2020-06-30"},
    )
    campaign = alphalode.run(build_campaign_toml(data="d", rounds=1, slots=2, extra_toml='fields = ["sector"]'))
    alphalode.backup(tmp_path / "backup.zip")
    alphalode.export_campaign(campaign["id"], tmp_path / "campaign.zip")

    for archive in ("backup", "campaign"):
        monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / archive))
        alphalode.restore(tmp_path / f"{archive}.zip")
        assert_frame_equal(_export_bars("d", tmp_path, field="eps__lag1"), expected)
        assert alphalode.evaluate(factor, "d", **period)["ok", "reason", "coverage"].row(0) == (True, None, 1.0)
