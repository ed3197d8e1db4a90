"""Which rows an import adjusts, drops, warns about or rejects."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from alphalode_ingest.market_data import BadDataError

PRICES = pl.col("open", "high", "low", "close")
# A two-for-one split on the sixth day.
FACTOR = pl.when(pl.col("date") >= date(2020, 1, 13)).then(2.0).otherwise(1.0)


def undo_split(bars):
    return bars.with_columns(PRICES / FACTOR, pl.col("volume") * FACTOR)


def replace_cells(bars, index, **cells):
    is_target_row = pl.int_range(pl.len()) == index
    return bars.with_columns(
        pl.when(is_target_row).then(pl.lit(cell)).otherwise(name).alias(name) for name, cell in cells.items()
    )


def get_warning(report, substring):
    (warning,) = (text for text in report.warnings if substring in text)
    return warning


@pytest.mark.parametrize("header", ["Adj Close", "adj_factor", "factor", "复权因子"])
def test_raw_prices_are_adjusted_and_traded_value_is_kept(header, bars, load):
    adjustment_column = bars["close"] if header == "Adj Close" else FACTOR
    assert load(undo_split(bars).with_columns(adjustment_column.alias(header)))[0].bars.equals(
        bars.with_columns(factor=FACTOR)
    )


@pytest.mark.parametrize("header", ["adj_factor", "factor"])
def test_adjusted_prices_are_not_adjusted_again(header, bars, load):
    assert load(bars.with_columns(FACTOR.alias(header)))[0].bars.equals(bars.with_columns(factor=FACTOR))


def test_constant_factor_is_interpreted_by_its_header_or_the_option(bars, load):
    assert load(bars.with_columns(factor=2))[0].bars["close"][0] == 1200.75
    assert load(bars.with_columns(adj_factor=2))[0].bars["close"][0] == 2401.5
    assert load(bars.with_columns(factor=2), prices="raw")[0].bars["close"][0] == 2401.5
    assert load(bars.with_columns(factor=-1), column=["factor="])[0].bars.equals(bars)


@pytest.mark.parametrize("header", ["adj_factor", "factor"])
def test_factor_with_inconclusive_changes_is_rejected(header, bars, load):
    bars_with_factor = bars.with_columns((1 + (FACTOR - 1) / 100).alias(header))
    with pytest.raises(ValueError, match=r"bars.csv changes too little .* --prices raw or --prices adjusted"):
        load(bars_with_factor)
    assert load(bars_with_factor, prices="raw")[0].bars["close"][9] == 1209.75 * 1.01
    assert load(bars_with_factor, prices="adjusted")[0].bars["close"][9] == 1209.75


def test_an_adjusted_close_is_never_mixed_with_a_factor_on_another_basis(bars, load):
    bars_with_both_columns = undo_split(bars).with_columns(adj_close=bars["close"], adj_factor=7 * FACTOR)
    market, _ = load(replace_cells(bars_with_both_columns, 7, adj_close=None))
    assert market.bars["close"].equals(bars["close"].filter(pl.int_range(20, eager=True) != 7))


def test_a_raw_price_without_its_factor_is_dropped(bars, load):
    _, report = load(replace_cells(undo_split(bars).with_columns(adj_factor=FACTOR), 7, adj_factor=None))
    assert [(entry.reason, entry.example) for entry in report.dropped] == [
        ("no adjusted close or factor", "bars.csv row 9")
    ]


def test_invalid_rows_are_counted_by_reason(bars, load):
    rows = pl.concat([bars, bars[19:]]).cast(pl.String)
    invalid_cells = [
        {"volume": "0"},
        {"volume": "N/A"},
        {"low": "-1"},
        {"open": "inf"},
        {"close": "ca. 5"},
        {"ticker": " "},
    ]
    for index, cells in enumerate([*invalid_cells, {"date": "2020-02-30"}, {"open": "1,207.0"}]):
        rows = replace_cells(rows, index, **cells)
    market, report = load("Prices\n\n" + rows.write_csv(quote_style="never"))
    assert market.bars.equals(bars[8:])
    assert {entry.reason: (entry.rows, entry.example) for entry in report.dropped} == {
        "no volume (suspended)": (2, "bars.csv row 4"),
        "price not positive": (1, "bars.csv row 6"),
        "missing price": (2, "bars.csv row 7"),
        "no ticker": (1, "bars.csv row 9"),
        "no date": (1, "bars.csv row 10"),
        "more cells than the header": (1, "bars.csv row 11"),
        "repeated row": (1, "bars.csv row 24"),
    }
    assert "bars.csv row 8 (close is 'ca. 5')" in get_warning(report, "not numbers")
    assert "bars.csv row 6" in get_warning(report, "dividends were probably subtracted")
    assert (report.bars, report.tickers, report.first, report.last) == (12, 2, "2020-01-06", "2020-01-17")
    assert (report.members.least, report.members.median, report.members.most) == (1, 1, 2)


def test_conflicting_rows_need_on_conflict(bars, load, save):
    paths = [save("a.csv", bars), save("b.parquet", replace_cells(bars, 3, close=1203.8)[2:5])]
    with pytest.raises(ValueError, match=r"b.parquet row 2 \(AAA on 2020-01-09: its close differs from a.csv row 5\)"):
        load(paths)
    assert load(paths, on_conflict="first")[0].bars.equals(bars)
    assert load(paths, on_conflict="last")[0].bars.equals(replace_cells(bars, 3, close=1203.8))


def test_ambiguous_comma_needs_the_decimal_option(load):
    text = "date;open;high;low;close;volume\n2020-01-06;1,200;1,300;1,100;1,250;900\n"
    with pytest.raises(ValueError, match=r"bars.csv row 2: the comma in '1,200' .* --decimal"):
        load(text)
    assert load(text, decimal=",", ticker="X")[0].bars["ticker", "close"].row(0) == ("X", 1.25)
    assert load(text, decimal=".")[0].bars["close"][0] == 1250


def test_suspicious_bars_are_stored_with_a_warning(bars, load):
    assert len(load(bars)[1].warnings) == 1  # too few members
    assert "bars.csv row 7 (AAA opens -50% on 2020-01-13)" in get_warning(
        load(undo_split(bars))[1], "unadjusted splits"
    )
    assert "row 4 (AAA" in get_warning(load(replace_cells(bars, 2, high=1201.0))[1], "outside their low and high")
    assert "row 6 (AAA" in get_warning(load(replace_cells(bars, 4, date=date(2020, 1, 11)))[1], "weekend")
    assert "row 3 (AAA" in get_warning(
        load(replace_cells(bars, 1, **bars.drop("date").row(0, named=True)))[1], "identical"
    )
    day_missing = bars.with_columns(pre_close=pl.col("close").shift().over("ticker"))[[0, 1, 2, 4, 5, *range(10, 20)]]
    assert get_warning(load(day_missing)[1], "look unadjusted").endswith("row 5 (AAA on 2020-01-10, by +0.1%)")


@pytest.mark.parametrize(
    "text",
    [
        "ticker,start,end\n600000,2020-01-06,2020-01-14\n1,2020-01-15,\n",
        "SH600000\t2020-01-06\t2020-01-09\nSH600000\t2020-01-08\t2020-01-14\nSZ000001\t2020-01-15\t9999-12-31\n",
        "Name;Our index\n\nOut Date;In Date;Symbol\n14.01.2020;06.01.2020;sh.600000\n\npresent;15.01.2020;sz.000001\n",
        "ticker,start,end\n600000,2020-01-06,2020-01-14\nTicker,Start,End\n1,2020-01-15,\nSource:,Wind\nAs of today\n",
        "index_code,con_code,trade_date\nX,600000.SH,20200106\nX,000001.XSHE,20200115\n",
        'date,tickers\n2020-01-06,"600000.SS"\n2020-01-15,"000001.SZ,000001"\n',
    ],
)
def test_membership_formats_give_the_same_intervals(text, bars, load):
    market, _ = load(bars.with_columns(pl.col("ticker").replace({"AAA": "600000.SH", "BBB": "000001.SZ"})), text)
    assert market.members.rows() == [
        ("000001.SZ", date(2020, 1, 15), date(2099, 12, 31)),
        ("600000.SH", date(2020, 1, 6), date(2020, 1, 14)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,start,end\nAAA,2020-01-06,2020-13-45\n", "members.csv row 2: '2020-13-45' is not a date"),
        ("ticker,start,end\nAAA,2020-01-06,2019-01-01\n", "end before they start: members.csv row 2"),
        ("ticker,start,end\n,2020-01-06,\n", "members.csv row 2 has dates but no ticker"),
        ("ticker,start,finish\nAAA,2020-01-06,2020-01-09\n", "--column end=HEADER"),
        ("ticker,start,end\nZZZ,2020-01-06,\n", r"No member has bars: members.csv row 2 \('ZZZ'\)"),
        ("ticker,start,end\nAAA,2010-01-06,2011-01-06\n", "No member has a bar from 2020-01-06"),
        ("ticker,start,end\n", "lists no members"),
        ("ticker,start,end\nAAA,2020-01-06,\nBBB,unknown,\n", "members.csv row 3: 'unknown' is not a date"),
        ("ticker,start,end\nAAA,14.01.20,\n", "could be 2020-01-14 or 2014-01-20.* Pass --day-first or --year-first"),
        ("ticker,date\nAAA,2020-01-06\nBBB,2020-01-07\nCCC,2020-01-08\n", "may be its inclusion date"),
        ("date,ticker,action\n2020-01-06,AAA,\n2020-01-09,BBB,Removed\n", "row 3: 'Removed' is a membership change"),
        ("date,ticker,event\n2020-01-06,AAA,1\n2020-01-09,AAA,0\n", "row 2: '1' is a membership change"),
        ("date,ticker,member\n2020-01-06,AAA,1\n2020-01-09,AAA,-1\n", "row 3: '-1' is a membership change"),
    ],
)
def test_invalid_membership_files_are_rejected(text, message, bars, load):
    with pytest.raises(ValueError, match=message):
        load(bars, text)


def test_survivorship_bias_in_membership_is_reported(bars, load):
    _, report = load(bars, "ticker\nAAA\nGONE\nB\x1bB\n")
    assert "members.csv row 3 (GONE); members.csv row 4" in get_warning(report, "Members without bars")
    assert "survivorship" in get_warning(report, "no start and end")


def test_filters_have_no_look_ahead_and_remove_no_bar(bars, load):
    # Over its bars so far, BBB's volume averages 1.27 million on the fifth day, and falls below that on the eighth.
    low_volume_bars = replace_cells(bars, 17, volume=1.0)
    options = {"min_volume": 1_270_000, "min_history": 2}
    market, _ = load(low_volume_bars, **options)
    assert market.bars.equals(low_volume_bars)
    assert market.members.filter(ticker="BBB").row(0) == ("BBB", date(2020, 1, 10), date(2020, 1, 14))

    def truncate_intervals(intervals, day):
        return intervals.filter(pl.col("start") <= day).with_columns(pl.col("end").clip(None, day))

    for day in bars["date"][4:10]:
        truncated_market, _ = load(low_volume_bars.filter(pl.col("date") <= day), **options)
        assert truncate_intervals(truncated_market.members, day).equals(truncate_intervals(market.members, day))
    liquid_market, _ = load(bars, min_traded_value=1e9, min_history=3)
    assert truncate_intervals(liquid_market.members, date(2020, 1, 17)).rows() == [
        ("AAA", date(2020, 1, 8), date(2020, 1, 17))
    ]


def test_benchmark_is_read_from_a_file_or_a_ticker(bars, load):
    index = bars[:10].select("date", "open", "close")
    assert load(bars, benchmark=index.reverse())[0].benchmark.equals(index)
    assert load(bars, benchmark=bars, benchmark_ticker="aaa")[0].benchmark.equals(index)
    market, _ = load(bars, benchmark_ticker="AAA")
    assert market.benchmark.equals(index)
    assert market.bars.equals(bars[10:])
    market, report = load(bars, benchmark=index[1:].drop("open"))
    assert market.benchmark["open"][1] == index["close"][1]
    assert "lacks 1 of the 10 days: 2020-01-06" in get_warning(report, "of the 10 days")
    with pytest.raises(ValueError, match="--benchmark-ticker"):
        load(bars, benchmark=bars)


IS_EARLY = pl.col("date") <= date(2020, 1, 14)
IS_LATE = pl.col("date") >= date(2020, 1, 13)


@pytest.mark.parametrize("options", [{}, {"min_volume": 1_260_000}])
def test_append_equals_a_single_import(options, bars, load):
    new_listing = bars[7:10].with_columns(ticker=pl.lit("AAB"))
    bars = pl.concat([bars, new_listing]).with_columns(turn=0.5, sector=pl.lit("Banks"))
    index = bars[:10].select("date", "open", "close")
    extra_columns = {"field": ["turn"], "group": ["sector"]}
    expected, _ = load(bars, benchmark=index, **extra_columns, **options)
    stored, _ = load(bars.filter(IS_EARLY), benchmark=index.filter(IS_EARLY), **extra_columns, **options)
    appended_bars = bars.filter(IS_LATE).with_columns(pl.col("ticker").replace("BBB", "bbb"))
    market, report = load(appended_bars, benchmark=index.filter(IS_LATE), onto=stored, **options)
    assert_frame_equal(market.bars, expected.bars)
    assert_frame_equal(market.benchmark, expected.benchmark)
    assert market.members.equals(expected.members) if options else market.members is None
    assert (report.added, [(entry.reason, entry.rows) for entry in report.dropped]) == (9, [("already stored", 4)])


@pytest.mark.parametrize("header", ["adj_factor", "factor"])
@pytest.mark.parametrize("scale", [1, 1.125], ids=["adjusted", "raw"])
def test_raw_appended_prices_are_detected_from_the_stored_bars(header, scale, bars, load):
    stored, _ = load(bars.filter(IS_EARLY).with_columns(factor=1.125))
    appended_bars = bars.filter(~IS_EARLY).with_columns(
        PRICES / scale, pl.col("volume") * scale, pl.lit(1.125).alias(header)
    )
    assert_frame_equal(load(appended_bars, onto=stored)[0].bars, bars.with_columns(factor=1.125))


@pytest.mark.parametrize("extra_columns", [{}, {"factor": 1.0}], ids=["no factor", "factor"])
def test_raw_prices_on_another_basis_are_not_appended_as_adjusted(extra_columns, bars, load):
    stored, _ = load(bars.filter(IS_EARLY).with_columns(**extra_columns))
    split = pl.when(pl.col("date") >= date(2020, 1, 16), pl.col("ticker") == "AAA").then(2.0).otherwise(1.0)
    with pytest.raises(ValueError, match="another adjustment basis"):
        load(bars.with_columns(PRICES / split, adj_factor=5 * split), onto=stored)


def test_appending_keeps_the_members_of_stored_days(bars, load):
    stored, _ = load(bars.filter(IS_EARLY), "ticker,start,end\nAAA,2020-01-06,2020-01-14\n")
    market, _ = load(bars.filter(IS_LATE), "ticker,start,end\nBBB,2020-01-06,2020-01-17\n", onto=stored)
    assert market.members.cast(pl.String).rows() == [
        ("AAA", "2020-01-06", "2020-01-14"),
        ("BBB", "2020-01-15", "2020-01-17"),
    ]
    market, report = load(bars.filter(IS_LATE), onto=stored)
    assert market.members.equals(stored.members)
    assert get_warning(report, "later bars have none")
    corrected_market, _ = load(bars.filter(IS_LATE), "ticker,start,end\nAAA,2020-01-06,2020-01-17\n", onto=market)
    assert corrected_market.members.cast(pl.String).rows() == [("AAA", "2020-01-06", "2020-01-17")]


def test_append_on_another_adjustment_basis_is_rejected(bars, load):
    stored, _ = load(bars.filter(IS_EARLY))
    with pytest.raises(ValueError, match=r"another adjustment basis: bars.csv row 2 \(AAA: close is 0.998 times"):
        load(bars.filter(IS_LATE).with_columns(PRICES * 0.998), onto=stored, on_conflict="last")
    with pytest.raises(ValueError, match=r"volume is 0\.01 times"):
        load(bars.filter(IS_LATE).with_columns(pl.col("volume") / 100), onto=stored)
    with pytest.raises(ValueError, match="its open differs from the stored data set"):
        load(replace_cells(bars, 6, open=1205.0).filter(IS_LATE), onto=stored)


def test_append_without_an_overlap_checks_the_price_jump(bars, load):
    bars = pl.concat([bars, bars[:10].with_columns(ticker=pl.lit("CCC"))]).with_columns(factor=1.0)
    stored, _ = load(bars.filter(IS_EARLY))
    assert load(bars.filter(~IS_EARLY), onto=stored)[0].bars.equals(bars)
    with pytest.raises(ValueError, match="another adjustment basis"):
        load(bars.filter(~IS_EARLY).with_columns(PRICES * 7), onto=stored)
    _, report = load(bars.filter(~IS_EARLY).with_columns(PRICES * 0.98, factor=0.98), onto=stored)
    assert "row 2 (AAA: by 2.0%)" in get_warning(report, "factor falls")


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("1e+00", "0.0e+00"), ("True", "False"), ("Y", "N")]
)
def test_rows_flagged_as_non_members_are_excluded(yes, no, bars, load):
    flags = [(6, "AAA", yes), (6, "BBB", no), (9, "AAA", no), (9, "BBB", no), (14, "BBB", yes)]
    members = "date,ticker,Is Member\n" + "".join(f"2020-01-{day:02},{name},{flag}\n" for day, name, flag in flags)
    assert load(bars, members)[0].members.rows() == [
        ("AAA", date(2020, 1, 6), date(2020, 1, 8)),
        ("BBB", date(2020, 1, 14), date(2099, 12, 31)),
    ]
    assert load(bars, members, column=["in_index="])[1].members.most == 2
    assert load(bars, f"ticker,member\nAAA,{no}\nBBB,{yes}\n")[0].members["ticker"].to_list() == ["BBB"]


def test_column_of_names_is_not_read_as_membership_flags(bars, load):
    assert load(bars, "date,ticker,constituent\n2020-01-06,AAA,Dropbox\n")[1].members.most == 1


def test_membership_snapshot_ends_at_the_next_snapshot_in_any_file(bars, load, save):
    first = save("a/members.csv", "date,ticker\n2020-01-06,AAA\n")
    second = save("b/members.csv", "date,ticker,weight\n2020-01-13,BBB,1\n")
    market, _ = load([save("bars.csv", bars), first, second])
    assert market.members.row(0) == ("AAA", date(2020, 1, 6), date(2020, 1, 12))


def test_two_digit_start_year_57_is_1957(bars, load):
    market, _ = load(bars, "ticker,start,end\nAAA,3/14/57,\nBBB,3/14/97,12/31/49\n")
    assert market.members.rows() == [
        ("AAA", date(1957, 3, 14), date(2099, 12, 31)),
        ("BBB", date(1997, 3, 14), date(2049, 12, 31)),
    ]


def test_company_names_as_tickers_cause_a_warning(bars, load, save):
    def has_rename_warning(source, **options):
        return any("renamed company" in text for text in load(source, **options)[1].warnings)

    bars_with_names = bars[:10].with_columns(Name=pl.Series(["Old Co"] * 5 + ["New Co"] * 5))
    path = save("AAA.csv", bars_with_names.drop("ticker"))
    assert has_rename_warning([path])
    assert load([path], column=["ticker="])[0].bars.equals(bars[:10])
    assert not has_rename_warning(bars_with_names)
    assert not has_rename_warning(bars.rename({"ticker": "Name"}))


def test_period_and_duration_columns_are_rejected_by_name(bars, load, tmp_path):
    frame, path = bars.to_pandas(), tmp_path / "bars.parquet"
    for name, cells in {"date": frame["date"].dt.to_period("D"), "volume": frame["date"].diff()}.items():
        frame.assign(**{name: cells}).to_parquet(path)
        with pytest.raises(BadDataError, match=f"{name} has the unsupported type"):
            load([path])
