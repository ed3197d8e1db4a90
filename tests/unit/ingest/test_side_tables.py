"""Each kind of side table gives the right value on each day, and bad tables are refused."""

from datetime import date

import polars as pl
import pytest
from support.side_tables import StoredDataSet, create_bars

from alphalode_factors.language import FactorCompileError, FieldSchema, compile_factor, to_pandas, to_qlib
from alphalode_ingest.market_data.import_diagnostics import BadDataError

STATEMENTS = "ticker,period_end,announced,eps "
# The annual report and the first quarter's share a day, and 2020-06-30 is missing.
YEAR_TO_DATE = STATEMENTS + (
    "AAA,2019-03-31,2019-04-25,1 AAA,2019-06-30,2019-08-20,3 AAA,2019-09-30,2019-10-24,6 "
    "AAA,2019-12-31,2020-04-28,10 AAA,2020-03-31,2020-04-28,5 AAA,2020-09-30,2020-10-22,21 "
    "AAA,2019-12-31,2020-11-10,8 AAA,2020-12-31,2021-03-10,30 AAA,2021-03-31,2021-04-20,7 AAA,2021-06-30,2021-08-10,16"
)


@pytest.fixture
def data(tmp_path):
    return StoredDataSet(tmp_path)


def test_statement_is_visible_from_the_trading_day_after_its_announcement_until_it_expires(data):
    data.attach(STATEMENTS + "AAA,2019-12-31,2020-03-06,1 AAA,2020-03-31,2020-04-25,2")
    days = ("2020-03-06", "2020-03-09", "2020-04-24", "2020-04-27", "2021-01-21", "2021-01-22")
    assert data.get_values("eps", *days) == [None, 1, 1, 2, 2, None]
    assert data.get_values("eps", "2020-04-27", ticker="BBB") == [None]


def test_restatement_neither_rewrites_the_past_nor_displaces_a_newer_period(data):
    rows = "AAA,2019-12-31,2020-02-03,1 AAA,2019-12-31,2020-03-02,2 AAA,2020-03-31,2020-04-20,3 "
    data.attach(STATEMENTS + rows + "AAA,2019-12-31,2020-05-04,4 AAA,2020-03-31,2020-06-01,")
    assert data.get_values("eps", "2020-03-02", "2020-03-03", "2020-05-05", "2020-06-02") == [1, 2, 3, 3]
    assert data.get_values("ReportLag($eps, 1)", "2020-05-04", "2020-05-05") == [2, 4]


def test_report_lag_counts_periods_and_not_announcements(data):
    data.attach(YEAR_TO_DATE)
    assert data.get_values("ReportLag($eps, 1)", "2020-04-28", "2020-04-29", "2020-10-23") == [3, 10, None]
    assert data.get_values("ReportLag($eps, 4)", "2020-04-28", "2020-04-29", "2020-10-23") == [None, 1, 6]


def test_ttm_of_year_to_date_figures(data):
    data.attach(YEAR_TO_DATE, year_to_date=["eps"])
    days = ("2020-04-28", "2020-04-29", "2020-11-10", "2020-11-11", "2021-03-11", "2021-04-21", "2021-08-11")
    assert data.get_values("TTM($eps)", *days) == [None, 5 + 10 - 1, 21 + 10 - 6, 21 + 8 - 6, 30, 7 + 30 - 5, None]
    code = "def f(df):\n    return report_lag(ttm(df['eps']), 4)"
    assert data.get_values(code, "2021-03-11", "2021-04-21") == [8, 5 + 8 - 1]


def test_ttm_follows_the_fiscal_year(data):
    rows = "AAA,2019-09-30,2019-11-01,1 AAA,2020-03-31,2020-05-01,5 AAA,2020-06-30,2020-08-03,9 "
    data.attach(STATEMENTS + rows + "AAA,2020-09-30,2020-11-02,4", year_to_date=["eps"], fiscal_year_end=6)
    assert data.get_values("TTM($eps)", "2020-08-04", "2020-11-03") == [9, 4 + 9 - 1]


def test_ttm_of_quarters_that_do_not_end_on_month_ends(data):
    rows = "AAA,2019-11-24,2019-12-20,1 AAA,2020-02-16,2020-03-11,2 AAA,2020-05-10,2020-06-03,4 "
    data.attach(STATEMENTS + rows + "AAA,2020-08-30,2020-10-07,8", per_period=["eps"])
    assert data.get_values("TTM($eps)", "2020-10-07", "2020-10-08") == [None, 15]


def test_year_to_date_figures_are_recognized(data):
    rows = [
        (ticker, period_end, period_end.replace(day=28), 1.0 * quarter, 9.0 if quarter == 4 else 2.0, 50.0 + quarter)
        for ticker in ("AAA", "BBB")
        for year in (2019, 2020, 2021)
        for quarter, period_end in enumerate(pl.date_range(date(year, 3, 31), date(year, 12, 31), "3mo", eager=True), 1)
    ]
    table = pl.DataFrame(rows, ["ticker", "period_end", "unused", "income", "seasonal", "assets"], orient="row")
    data.attach(table, lag_days=30)
    assert {column.name: column.accumulation for column in data.snapshot.columns} == {
        "income": "year-to-date",
        "seasonal": "",
        "assets": "",
    }


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("TTM($eps)", "unsupported"),
        ("ReportLag($close, 1)", "unsupported"),
        ("ReportLag($eps * 2, 1)", "unsupported"),
        ("ReportLag($eps, -1)", "leak"),
        ("def f(df):\n    return df.shift(1)['eps__lag1']", "unsupported"),
    ],
)
def test_report_operators_refuse_other_inputs(data, code, kind):
    data.attach(STATEMENTS + "AAA,2019-12-31,2020-03-06,1")
    with pytest.raises(FactorCompileError) as error:
        data.evaluate(code)
    assert error.value.kind == kind


def test_printed_report_operators_compile_to_the_same_graph(data):
    schema = FieldSchema.from_message(data.attach(YEAR_TO_DATE, year_to_date=["eps"]).snapshot)
    graph = compile_factor("TTM($eps) / ReportLag(TTM($eps), 4)", schema)
    assert compile_factor(to_qlib(graph), schema) == compile_factor(to_pandas(graph, "f"), schema) == graph


@pytest.mark.parametrize("header", ["period_end", "date", "end_date", "report_date"])
def test_periods_without_announcement_dates_need_a_lag(data, header):
    table = f"ticker,{header},sales AAA,2019-12-31,1 AAA,2020-12-31,2"
    with pytest.raises(BadDataError, match="--lag-days"):
        data.attach(table)
    data.attach(table, lag_days=120)
    assert data.get_values("sales", "2020-04-29", "2020-04-30", "2021-04-30", "2021-05-03") == [None, 1, 1, 2]
    assert data.get_values("ReportLag($sales, 1)", "2021-05-03") == [1]


def test_periods_with_a_start_and_an_end_are_statements(data):
    table = "ticker,start,end,sales AAA,2020-01-01,2020-03-31,1 AAA,2020-04-01,2020-06-30,2"
    with pytest.raises(BadDataError, match="--lag-days"):
        data.attach(table)
    assert data.attach(table, lag_days=30).get_values("sales", "2020-04-30", "2020-05-01") == [None, 1]


def test_daily_value_holds_on_its_own_day_only(data):
    table = "date,ticker,flow 2020-01-06,aaa,1 2020-01-07,aaa,2 2020-01-09,aaa,3 2020-01-10,aaa,4"
    days = ("2020-01-06", "2020-01-07", "2020-01-08", "2020-01-10", "2020-01-13", "2020-01-14")
    assert data.attach(table).get_values("flow", *days) == [1, 2, None, 4, None, None]
    assert data.attach(table, lag_days=1, replace=True).get_values("flow", *days) == [None, 1, 2, 3, 4, None]
    assert data.attach(table, expire_days=3, replace=True).get_values("flow", *days) == [1, 2, 2, 4, 4, None]


def test_changes_expire_unless_they_are_groups(data):
    data.attach("ticker,date,score,rating AAA,2020-01-06,1,buy AAA,2020-01-16,2,sell")
    assert data.get_values("score", "2020-01-15", "2020-02-14", "2020-02-17") == [1, 2, None]
    assert data.get_values("rating", "2020-01-03", "2020-01-06", "2022-12-30") == [None, "buy", "sell"]


def test_intervals_include_their_end_and_keep_codes_as_text(data):
    data.attach("ticker,start,end,l1 AAA,2019-01-01,2020-01-07,07 AAA,2020-01-09,,48")
    assert data.get_values("l1", "2020-01-07", "2020-01-08", "2020-01-09", "2022-12-30") == ["07", None, "48", "48"]
    assert (data.report.groups, data.report.fields) == (["l1"], ["factor"])


def test_appended_rows_extend_a_table_and_close_its_intervals(data):
    data.attach("ticker,start,end,sector AAA,2019-01-01,,a BBB,2019-01-01,,c")
    newer = "ticker,start,end,sector AAA,2019-01-01,2020-01-07,a AAA,2020-01-09,,b"
    with pytest.raises(BadDataError, match="already has sector"):
        data.attach(newer)
    data.attach(newer, append=True)
    assert data.get_values("sector", "2020-01-07", "2020-01-08", "2020-01-09") == ["a", None, "b"]
    assert data.get_values("sector", "2020-01-08", ticker="BBB") == ["c"]


def test_headers_in_words_become_names_and_unknown_tickers_are_reported(data):
    data.attach(pl.DataFrame({"Symbol": ["AAA", "AAA."], "Date": "2020-01-06", "Net Flow ($)": 1.5}))
    assert data.get_values("net_flow", "2020-01-06") == [1.5]
    assert "Tickers of the table that have no bars (1): AAA." in data.report.notes


def test_reused_symbol_does_not_inherit_values(tmp_path):
    bars = pl.concat([create_bars(["AAA"], first=date(2022, 6, 1)), create_bars(["AAA~2019"], last=date(2019, 6, 28))])
    data = StoredDataSet(tmp_path, bars).attach("ticker,date,sector AAA,2019-01-01,old AAA,2022-07-01,new")
    assert data.get_values("sector", "2019-06-28", ticker="AAA~2019") == ["old"]
    assert data.get_values("sector", "2022-06-30", "2022-07-01") == [None, "new"]


def _apply_split(bars, day, basis):
    """Return raw `bars` after a 2-for-1 split on `day`, adjusted so that the factor is `basis` before it."""
    prices = pl.col("open", "high", "low", "close")
    factor = pl.when(pl.col("date") >= day).then(2 * basis).otherwise(basis)
    return bars.with_columns(prices * basis, pl.col("volume") / basis, factor=factor)


@pytest.mark.parametrize("basis", [1.0, 0.5])
def test_derived_fields_use_raw_prices_and_raw_volume(tmp_path, basis):
    raw = create_bars()
    data = StoredDataSet(tmp_path, _apply_split(raw, date(2020, 6, 1), basis))
    table = "ticker,date,float_shares,total_shares AAA,2015-02-03,100,400 AAA,2020-06-01,200,800"
    bars = data.attach(table, share_unit=1e4).bars.filter(ticker="AAA")
    assert bars["market_cap"].to_list() == pytest.approx((raw.filter(ticker="AAA")["close"] * 4e6).to_list())
    assert bars["turnover"].to_list() == pytest.approx([0.01] * bars.height)


def test_market_cap_is_missing_until_the_share_count_shows_a_split(tmp_path):
    data = StoredDataSet(tmp_path, _apply_split(create_bars(), date(2020, 6, 1), 1.0))
    data.attach("ticker,date,total_shares AAA,2015-02-03,1e6 AAA,2020-06-02,2e6")
    values = data.get_values("market_cap", "2020-05-29", "2020-06-01", "2020-06-02")
    before, after = data.get_values("close", "2020-05-29", "2020-06-02")
    assert values == [pytest.approx(before * 1e6), None, pytest.approx(after * 1e6)]


def test_share_counts_in_another_unit_are_refused(data):
    with pytest.raises(BadDataError, match=r"turnover of 100, .* --share-unit"):
        data.attach("ticker,date,total_shares AAA,2015-02-03,100")


def test_no_market_cap_without_raw_prices(tmp_path):
    table = "ticker,date,total_shares AAA,2015-02-03,1e6 AAA,2019-06-03,2e6 AAA,2020-06-03,4e6 AAA,2021-06-03,8e6"
    for bars, cause in ((create_bars().drop("factor"), "no adjustment factor"), (create_bars(), "shows 3 splits")):
        data = StoredDataSet(tmp_path, bars).attach(table)
        assert "market_cap" not in data.snapshot.fields
        assert cause in data.report.warnings[0]


def test_field_that_covers_only_survivors_is_flagged(tmp_path):
    tickers = [f"T{number:02}" for number in range(60)]
    ends = [date(2021, 6, 30), date(2099, 1, 1)] * 30
    members = pl.DataFrame({"ticker": tickers, "start": date(2019, 1, 1), "end": ends})
    table = members.select("ticker", date="start").with_columns(
        biased=pl.Series([None, "x"] * 30), partial=pl.Series([None, None, "x", "x"] * 15)
    )
    data = StoredDataSet(tmp_path, create_bars(tickers), members).attach(table)
    assert {column.name: column.predicts_membership for column in data.snapshot.columns} == {
        "biased": True,
        "partial": False,
    }
    assert "100% of the tickers with a value" in data.report.warnings[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("ticker,sector AAA,x", {}, "no date, start or period_end"),
        ("ticker,date,x ZZZ,2020-01-06,1", {}, "No row of the table reaches a bar. It has ZZZ"),
        ("ticker,date,x AAA,2020-01-06,1 AAA,2020-01-06,2", {}, "row 3 .* differs from table.csv row 2"),
        ("ticker,date,x AAA,2020-01-06,1", {"field": ["y"]}, "no column is named y"),
        ("ticker,date,x AAA,2020-01-06,1", {"available": "seen"}, "no column is named available"),
        ("ticker,date,x AAA,2020-01-06,a", {"field": ["x"]}, "--group"),
        ("ticker,date,close AAA,2020-01-06,1", {"field": ["close"]}, "reserved"),
        ("ticker,date,x AAA,2020-01-06,1", {"unit": ["y=ratio"]}, "--unit y=ratio"),
        ("ticker,date,x", {}, "no rows"),
        ("ticker,date,x", {"field": ["x"]}, "no row"),
        ("ticker,start,end,x AAA,2020-01-06,soon,a", {}, "'soon' is not a date"),
        ("ticker,start,end,x AAA,2020-01-06,2019-01-07,a", {}, "end before they start"),
        ("ticker,start,end,x AAA,2019-01-01,2021-01-01,a AAA,2020-01-01,2020-02-01,b", {}, "inside earlier ones"),
        (STATEMENTS + "AAA,2020-03-31,2020-01-06,1", {}, "announced before period end"),
        (STATEMENTS + "AAA,2020-03-31,,1", {}, "no announcement date"),
    ],
)
def test_bad_table_is_refused(data, table, options, message):
    with pytest.raises(BadDataError, match=message):
        data.attach(table, **options)


def test_lagged_daily_field_has_no_gap_after_a_weekend(data):
    table = data.bars.select("ticker", "date", flow=pl.col("date").dt.day())
    data.attach(table.filter(pl.col("date") != date(2020, 3, 10)), field=["flow"], lag_days=2)
    days = ("2020-03-06", "2020-03-09", "2020-03-10", "2020-03-11", "2020-03-12", "2020-03-13")
    assert data.get_values("flow", *days) == [4, 6, 6, 9, None, 11]


def test_fiscal_periods_of_whole_weeks_need_announcement_dates(data):
    with pytest.raises(BadDataError, match="no announcement dates"):
        data.attach("ticker,date,eps AAA,2019-12-28,1.5 AAA,2020-03-28,2.5 AAA,2020-06-27,3.5 AAA,2020-09-26,4.5")
