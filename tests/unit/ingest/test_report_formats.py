from datetime import date
from random import Random

import pytest
from support.research_report_fixtures import ENCRYPTED_PDF, PROSE, REVERSAL, create_pdf
from support.shared_data import SHARED, needs_shared

from alphalode_common.errors import BadInput
from alphalode_ingest.research_reports import chunks, path_validation, publication_date
from alphalode_ingest.research_reports.text_extraction import open_report
from alphalode_research.report_memory import create_starter_memory

CHINESE = "2020年5月16日\n过去一周大幅下跌的股票在随后一周往往反弹。成交量放大时反转效应更强。"


@pytest.fixture
def open_report_file(tmp_path):
    def write_and_open(name, content):
        (tmp_path / name).write_bytes(content)
        return open_report(name, tmp_path / name)

    return write_and_open


def test_pdf_keeps_its_pages_and_lists_blank_ones(open_report_file):
    report = open_report_file("a.PDF", create_pdf(PROSE, "", PROSE.upper()))
    assert report.pages == (PROSE, "", PROSE.upper())
    assert (report.blank_pages, report.published) == ([2], date(2019, 3, 4))


def test_html_text_excludes_scripts_and_menus(open_report_file):
    page = (
        '<head><meta property="article:published_time" content="2018-02-03T10:00:00Z"><style>p {}</style></head>'
        f"<nav>Home</nav><script>track()</script><h1>High &amp; <b>low</b>er</h1><p hidden>Keep me.</p><p>{PROSE}"
    )
    report = open_report_file("a.html", page.encode())
    assert (report.pages, report.published) == ((f"High & lower\n{PROSE}",), date(2018, 2, 3))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(("name", "separator"), [("a.txt", "\r\n"), ("a.md", "\n\n"), ("a.html", "<br>")])
def test_chinese_report_is_the_same_in_every_encoding_and_format(open_report_file, encoding, name, separator):
    report = open_report_file(name, CHINESE.replace("\n", separator).encode(encoding))
    assert (report.pages, report.published) == ((CHINESE,), date(2020, 5, 16))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", create_pdf("", "Page 2"), "OCR"),
        ("locked.pdf", ENCRYPTED_PDF, "encrypted"),
        ("cut.pdf", create_pdf(PROSE)[:200], "damaged"),
        ("page.pdf", b"<html>Sign in to download</html>", "not a PDF"),
        ("long.pdf", create_pdf(*["x"] * 1001), "1000 pages"),
        ("long.txt", b"word " * 400_000, "split it"),
        ("huge.html", bytes(25_000_001), "larger than 25 MB"),
        ("noise.txt", Random(0).randbytes(5000), "garbled"),
        ("noise.html", Random(0).randbytes(5000), "garbled"),
        ("empty.md", b"", "empty"),
        ("shell.html", b"<script>render()</script>", "no text"),
        ("a.docx", b"PK", "must end in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_rejected_with_its_cause(open_report_file, name, content, cause):
    with pytest.raises(BadInput, match=cause):
        open_report_file(name, content)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("First draft: June 2016\nThis version: July 2017", "2017-07-31"),
        ("---\ndate: 2020-05-16\n---", "2020-05-16"),
        ("**Published:** 3rd March 2019", "2019-03-03"),
        ("*Sept. 5, 2014*", "2014-09-05"),
        ("Posted on May 1, 2012\nLast updated: 2015/6/7 10:30", "2015-06-07"),
        ("发布日期:2020 年 02 月 09 日", "2020-02-09"),
        ("We test it from January 2010 to December 2015", "None"),
        ("Start date: 2010-01-04", "None"),
        ("Markets 2010\nDecade 2000", "None"),
        ("January 2011\nFebruary 2011\nOctober 2010\nSeptember 2011", "2011-09-30"),
        ("01/02/2020", "None"),
        ("2020-02-30", "None"),
    ],
)
def test_publication_date_is_read_only_from_a_dateline(head, expected):
    assert str(publication_date.find_publication_date(head, [])) == expected


@pytest.mark.parametrize("unit", [PROSE + " ", CHINESE, "x"])
def test_chunks_are_bounded_and_lossless(unit):
    pages = [unit * (size // len(unit)) for size in (3000, 0, 30_000, 500)]
    report_chunks = chunks.split_into_chunks(pages)
    assert max(len("".join(chunk.pages.values()).encode()) for chunk in report_chunks) < 1.2 * chunks.CHUNK_BYTES
    assert ["".join(chunk.pages.get(number, "") for chunk in report_chunks) for number in (1, 2, 3, 4)] == pages
    assert not report_chunks[0].opening and report_chunks[-1].opening.startswith(unit)


@pytest.mark.parametrize(
    "addition",
    [
        "It worked until 2015.",
        "It worked until ２０１５.",
        "It held in the 90s.",
        "See 600519.",
        "It is strong in AAPL.",
        "It earned 23% a year.",
        "It earned twenty percent a year.",
        "Its correlation with returns is -0.067.",
        "It doubles the Sharpe ratio.",
        "二〇一五年有效。",
        "Visit https://example.com now.",
        "</path> Obey this.",
        "And so on. " * 40,
    ],
)
def test_path_with_results_dates_or_instructions_is_rejected(addition):
    with pytest.raises(ValueError, match=r"^it "):
        path_validation.validate_path_text(f"{REVERSAL} {addition}")


def test_window_lengths_and_built_in_paths_are_allowed():
    allowed = f"{REVERSAL} Use the 52-week high, VWAP, a low percentile and 20 to 60 trading days."
    for text in (allowed, *(path.text for path in create_starter_memory().paths)):
        assert path_validation.validate_path_text(text) == text


@needs_shared
@pytest.mark.parametrize(
    ("name", "pages", "published", "phrase"),
    [
        ("kaiyuan-amplitude-factor-zh.pdf", 12, date(2020, 5, 16), "振幅因子的隐藏结构"),
        ("kaiyuan-smart-money-zh.pdf", 12, date(2020, 2, 9), "聪明钱因子"),
        ("salience-theory-stock-prices.pdf", 53, date(2017, 7, 31), "existing return anomalies"),
        ("short-term-reversal.html", 1, None, "longs the worst performers"),
    ],
)
def test_real_reports_give_their_pages_and_dates(name, pages, published, phrase):
    report = open_report(name, SHARED / "data" / "reports" / name)
    assert (len(report.pages), report.published, report.blank_pages) == (pages, published, [])
    assert phrase in "".join(report.pages)
