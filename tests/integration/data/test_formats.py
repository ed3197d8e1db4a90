"""Every supported file format imports as the same frame of bars."""

import gzip
import io
import re
import shutil
import tarfile
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from alphalode_ingest.market_data import BadDataError
from alphalode_ingest.market_data.readers import source_files

PRICES = pl.col("open", "high", "low", "close")


def make_date_writer(pattern):
    return lambda bars: bars.with_columns(pl.col("date").dt.strftime(pattern)).write_csv()


def make_number_writer(format_number, **csv_options):
    return lambda bars: bars.with_columns(pl.col(pl.Float64).map_elements(format_number, pl.String)).write_csv(
        **csv_options
    )


def make_header_writer(header, encoding="utf-8"):
    return lambda bars: (header + "\n" + bars.write_csv(include_header=False)).encode(encoding)


def to_wide_csv(bars, format_header):
    table = bars.pivot("ticker", index="date")
    labels = [name.split("_") for name in table.columns[1:]]
    return format_header(labels) + "\n" + table.write_csv(include_header=False)


def to_csv_line(first, cells):
    return ",".join([first, *cells])


CSV_WRITERS = {
    "semicolons and decimal commas": lambda bars: bars.write_csv(separator=";", decimal_comma=True),
    "tabs": lambda bars: bars.write_csv(separator="\t"),
    "pipe separators": lambda bars: bars.write_csv(separator="|"),
    "quoted, with spaces": lambda bars: bars.write_csv(quote_style="always").replace(",", ", "),
    "CR line endings": lambda bars: bars.write_csv(line_terminator="\r"),
    "CRLF line endings and a BOM": lambda bars: bars.write_csv(line_terminator="\r\n", include_bom=True),
    "UTF-16": lambda bars: bars.write_csv(separator="\t").encode("utf-16"),
    "title, gaps and footer": lambda bars: f'sep=,\nPrices, 5" wide\n\n{bars.write_csv()}\n,,,,,,\nSource: us\n',
    "concatenated files": lambda bars: bars[:5].write_csv() + bars[5:].write_csv(),
    "trailing separators": lambda bars: bars.write_csv(line_terminator=",\n"),
    "newest first, columns reversed": lambda bars: bars.reverse().select(bars.columns[::-1]).write_csv(),
    "one ticker in lower case": lambda bars: bars.write_csv().replace("AAA", " aaa ", 1),
    "upper-case headers": make_header_writer(" Trade Date ,SYMBOL,OPEN,HIGH,LOW,Close (USD),Vol."),
    "Chinese headers": make_header_writer("日期,代码,开盘价(元),最高价(元),最低价(元),收盘价(元),成交量(股)", "gbk"),
    "German headers": make_header_writer("Datum,Symbol,Eröffnung,Hoch,Tief,Schluss,Volumen", "cp1252"),
    "an unnamed index": make_header_writer(",ticker,open,high,low,close,volume"),
    "thousands commas": make_number_writer(lambda number: f"${number:,.2f}"),
    "thousands points": make_number_writer(
        lambda number: f"{number:,.2f}".translate(str.maketrans(",.", ".,")), separator=";"
    ),
    "thousands spaces": make_number_writer(
        lambda number: f"{number:,.2f} €".translate(str.maketrans(",.", "\xa0,")), separator=";"
    ),
    "millions": make_number_writer(lambda number: f"{number / 1e6}M" if number > 1e6 else str(number)),
    "serial dates": lambda bars: bars.with_columns(pl.col("date").cast(pl.Int32) + 25569).write_csv(),
    "Unix time": lambda bars: bars.with_columns(pl.col("date").dt.epoch("ms")).write_csv(),
    "fields over tickers": lambda bars: to_wide_csv(
        bars,
        lambda labels: (
            to_csv_line("Price", (field for field, _ in labels))
            + "\n"
            + to_csv_line("Ticker", (ticker for _, ticker in labels))
            + "\nDate"
        ),
    ),
    "tickers over fields": lambda bars: to_wide_csv(
        bars,
        lambda labels: (
            to_csv_line("", (ticker for _, ticker in labels))
            + "\n"
            + to_csv_line("Date", (field for field, _ in labels))
        ),
    ),
    "ticker and field in one header": lambda bars: to_wide_csv(
        bars, lambda labels: to_csv_line("Date", (f"{ticker}.{field}" for field, ticker in labels))
    ),
} | {
    pattern: make_date_writer(pattern)
    for pattern in (
        *("%Y%m%d", "%Y%m%d0000", "%Y/%-m/%-d", "%d.%m.%Y", "%-m/%-d/%y", "%d-%b-%Y", "%B %-d, %Y", "%Y年%m月%d日"),
        *("%y-%m-%d", "%y/%m/%d", "%d.%m.%y", "%d-%b-%y", "%y年%m月%d日"),
        *("%Y-%m-%dT00:00:00+08:00", "%Y-%m-%d 23:00:00-05:00", "%m/%d/%Y 4:00 PM"),
    )
}


@pytest.mark.parametrize("variant", CSV_WRITERS)
def test_csv_variants_give_the_same_bars(variant, bars, load):
    market, report = load(CSV_WRITERS[variant](bars))
    assert market.bars.equals(bars)
    assert not report.dropped


def test_total_row_under_compact_dates_is_dropped(bars, load):
    market, report = load(make_date_writer("%Y%m%d")(bars) + "404002230,Total,9,9,9,9,9\n")
    assert market.bars.equals(bars)
    assert report.dropped[0].reason == "no date"


@pytest.mark.parametrize("top", [0, 1], ids=["fields", "tickers"])
def test_wide_sheet_with_merged_cells_is_read(top, bars, load, tmp_path):
    table = bars.to_pandas().pivot(index="date", columns="ticker").swaplevel(0, top, axis=1).sort_index(axis=1)
    table.to_excel(tmp_path / "wide.xlsx", engine="xlsxwriter")
    assert load([tmp_path / "wide.xlsx"])[0].bars.equals(bars)


def test_utf8_is_never_decoded_as_gbk(bars, load):
    name = "Deë Vôvâ-Geçvômö"
    assert load(bars[:1].with_columns(sector=pl.lit(name)), group=["sector"])[0].bars["sector"][0] == name


def test_encoding_option_is_applied(bars, load):
    text = bars.with_columns(sector=pl.lit("Нефть")).write_csv().encode("cp1251")
    assert load(text, group=["sector"], encoding="cp1251")[0].bars["sector"][0] == "Нефть"
    assert load(bars.write_csv(include_bom=True), encoding="utf-8-sig")[0].bars.equals(bars)
    with pytest.raises(ValueError, match="cannot be decoded as utf-8"):
        load(text, encoding="utf-8")


def test_parquet_column_types_are_converted(bars, load, save):
    timestamps = pl.col("date").cast(pl.Datetime).dt.replace_time_zone("Asia/Shanghai")
    cast_bars = bars.with_columns(timestamps, PRICES.cast(pl.Float32), pl.col("volume").cast(pl.Int64))
    assert load([save("b[1].parquet", cast_bars.cast({"ticker": pl.Categorical}))])[0].bars.equals(bars)


def test_workbook_with_one_sheet_per_ticker_is_read(bars, load, tmp_path):
    bars = bars.with_columns(PRICES / 8192)  # more decimals than a cell shows
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet("Notes").write("A1", "From our vendor")
        for (ticker,), rows in bars.partition_by("ticker", as_dict=True, include_key=False).items():
            rows.with_columns(pl.col("volume").replace(1_260_000, 0)).write_excel(workbook, ticker, position="B3")
    market, report = load([tmp_path / "book.xlsx"])
    assert market.bars.equals(bars.filter(pl.col("volume") != 1_260_000))
    assert report.dropped[0].example == "book.xlsx[AAA] row 5"
    assert load([tmp_path / "book.xlsx"], sheet="BBB")[0].bars["ticker"].unique().to_list() == ["BBB"]


def test_one_file_per_field_is_read(bars, load, save):
    paths = [save(f"{name}.csv", bars.pivot("ticker", index="date", values=name)) for name in bars.columns[2:]]
    assert load(paths)[0].bars.equals(bars)
    with pytest.raises(ValueError, match="none of volume"):
        load(paths[:-1])


@pytest.mark.parametrize("archive_format", [None, "zip", "gztar"])
def test_directory_with_one_file_per_ticker_is_read(archive_format, bars, load, save, tmp_path):
    first, second = bars.partition_by("ticker", include_key=False)
    save("prices/aaa.csv", first)
    save("prices/more/BBB.csv.gz", gzip.compress(second.write_csv().encode()))
    save("prices/members.csv", "ticker,start,end\nAAA,2020-01-08,2020-01-17\n")
    save("prices/README.md", "Our prices")
    save("prices/__MACOSX/._aaa.csv", b"\0\5")
    save("prices/splits.csv", "date,ratio\n2020-01-08,2\n")
    directory = tmp_path / "prices"
    market, report = load(
        [tmp_path / shutil.make_archive(directory, archive_format, directory) if archive_format else directory]
    )
    assert market.bars.equals(bars)
    assert market.members.height == 1
    assert re.match(r"Skipped: prices[.a-z]*/splits.csv does not contain bars", report.warnings[0])
    assert str(tmp_path) not in str(report)


def test_column_field_and_group_options_map_custom_headers(bars, load):
    vendor_bars = bars.rename({"close": "Fin"}).with_columns(Turn=pl.lit("(1.5%)"), Secteur=pl.lit(" Banks"), other=1)
    options = {"column": ["close=Fin", "industry=secteur"], "field": ["turn"], "group": ["industry"]}
    market, report = load(vendor_bars, **options)
    assert market.bars.equals(bars.with_columns(turn=-0.015, industry=pl.lit("Banks")))
    assert any(note.endswith("would import: other") for note in report.notes)
    with pytest.raises(ValueError, match=r"does not contain bars: no column is named close .* --column close="):
        load(vendor_bars)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": ["close=Lst"]}, "no file has that header"),
        ({"column": ["shut=close"]}, "write NAME=HEADER"),
        ({"field": ["amount"]}, "No file has a column 'amount'"),
        ({"field": ["close"]}, "cannot name a field"),
        ({"market": "mars"}, "--market must be 'cn' or 'us' or 'neutral'"),
        ({"timezone": "Mars/Olympus"}, "--timezone Mars/Olympus is unknown"),
        ({"calendar": "XMRS"}, "--calendar XMRS is unknown"),
        ({"volume_unit": -1}, "--volume-unit must be a positive number"),
        ({"factor_kind": "add"}, "--factor-kind must be 'multiply'"),
        ({"encoding": "klingon"}, "--encoding klingon is unknown"),
        ({"universe": "csi300"}, "needs a Qlib directory"),
        ({"benchmark_ticker": "SPY"}, "SPY is not among AAA, BBB"),
        ({"min_volume": 1e12}, "No member has a bar"),
    ],
)
def test_invalid_options_are_rejected(options, message, bars, load):
    with pytest.raises(ValueError, match=message):
        load(bars, **options)


@pytest.mark.parametrize(
    ("csv", "cause"),
    [
        ({"include_header": False}, "bars: it has no header above '2020-01-06', 'AAA'"),
        ({"separator": " "}, "bars: spaces separate its cells, as in 'date ticker open"),
        ({"separator": " ", "include_header": False}, "spaces separate its cells.* no header"),
    ],
)
def test_error_names_the_cause_of_an_unreadable_table(csv, cause, bars, load):
    with pytest.raises(ValueError, match=cause):
        load(bars.write_csv(**csv))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.arrow", "a.xlsx", "a.zip", "a.tar", "a.csv.gz"])
@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 9], ids=["empty", "noise"])
def test_error_names_a_corrupt_file(name, content, load, save, tmp_path):
    with pytest.raises(ValueError, match=r"\ba\.[a-z]+") as error:
        load([save(name, content)])
    assert str(tmp_path) not in str(error.value)


def create_zip(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def test_unsafe_and_oversized_archives_are_rejected(load, save, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"a\.zip.*\.\./a\.csv"):
        load([save("a.zip", create_zip("../a.csv", "x"))])
    with pytest.raises(ValueError, match="nested over 3 deep"):
        load([save("a.zip", create_zip("b.zip", create_zip("c.zip", create_zip("d.zip", create_zip("e.csv", "x")))))])
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("a.csv")
        link.type, link.linkname = tarfile.SYMTYPE, str(save("other.csv", "x"))
        tar.addfile(link)
    with pytest.raises(ValueError, match=r"a\.tar.*a\.csv.*link"):
        load([tmp_path / "a.tar"])
    monkeypatch.setattr(source_files, "_BASE_UNPACKED_BYTES", 1000)
    for name in ("a.zip", "a.xlsx"):
        with pytest.raises(ValueError, match=r"unpacks to|exceeds the maximum compression ratio"):
            load([save(name, create_zip("a.csv", bytes(5_000_000)))])


@pytest.fixture
def qlib(bars, save, tmp_path):
    """SH600000 lists on the third day and is suspended on the fifth."""
    save("cn/calendars/day.txt", "".join(f"{day}\n" for day in bars["date"][:10]))
    save("cn/instruments/csi300.txt", "SH600000\t2020-01-09\t2020-01-17\r\n")
    for ticker_directory, start in (("sh600000", 2), ("sz000001", 0), ("sh000300", 0)):
        for field in bars.columns[2:]:
            values = bars[field].to_numpy()[:10].copy()
            values[4] = np.nan if start else values[4]
            save(f"cn/features/{ticker_directory}/{field}.day.bin", np.array([start, *values[start:]], "<f4").tobytes())
    return tmp_path / "cn"


def test_qlib_directory_is_read(qlib, bars, load, tmp_path):
    market, report = load([tmp_path / shutil.make_archive(qlib, "zip", qlib)], universe="CSI300")
    assert market.bars.equals(bars[[2, 3, 5, 6, 7, 8, 9]].with_columns(ticker=pl.lit("SH600000")))
    assert market.members.rows() == [("SH600000", bars["date"][3], bars["date"][9])]
    assert market.benchmark.equals(bars[:10].select("date", "open", "close"))
    assert (report.market, report.dropped[1].example) == ("cn", "cn.zip/features/sh600000 row 5")
    full_market, _ = load([qlib])
    assert (set(full_market.bars["ticker"]), full_market.members) == ({"SH600000", "SZ000001"}, None)


def test_invalid_qlib_directory_is_rejected(qlib, load, save):
    with pytest.raises(ValueError, match="one of: csi300"):
        load([qlib], universe="csi500")
    save("cn/features/sz000001/low.day.bin", np.arange(5, 20, dtype="<f4").tobytes())
    with pytest.raises(ValueError, match=r"sz000001/low\.day\.bin is truncated or does not match"):
        load([qlib])


def test_qlib_directory_with_a_name_reserved_on_windows(qlib, load, save):
    (qlib / "features/sz000001").rename(qlib / "features/_qlib_con")
    save("cn/instruments/sp500.txt", "CON\t2020-01-06\t2020-01-17\n")
    assert load([qlib], universe="sp500")[0].bars["ticker"].to_list() == ["CON"] * 10


def test_error_names_a_distant_spreadsheet_cell(load, cases):
    with pytest.raises(BadDataError, match="extends to XFD1048576"):
        load([cases / "stray-cell/stray-cell.xlsx"])
    assert load([cases / "stray-cell/control.xlsx"])[1].bars == 10


def test_distant_cell_with_only_a_format_is_ignored(bars, load, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        bars.write_excel(workbook, sheet)
        sheet.write_blank("XFD2000", None, workbook.add_format({"bold": True}))
    assert load([tmp_path / "book.xlsx"])[0].bars.equals(bars)
