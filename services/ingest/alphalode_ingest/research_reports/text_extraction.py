"""Extracts the text of a report file, page by page."""

import hashlib
import re
import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from alphalode_common.errors import BadInput
from alphalode_ingest.research_reports import publication_date
from alphalode_research.report_formats import find_report_error, get_report_format

MAX_PAGES = 1000
MAX_TEXT_BYTES = 1_500_000  # about 500 full pages
_MIN_PAGE_LETTERS = 20  # A page with fewer letters holds at most a watermark or a page number.

_PDFIUM_LOCK = threading.Lock()  # pdfium is not thread-safe.
_NON_CONTENT_SELECTOR = "script, style, template, noscript, nav, [hidden]"
_DATE_TAG_SELECTOR = (
    'meta[property="article:published_time"], meta[property="article:modified_time"], meta[itemprop="datePublished"], '
    'meta[name="citation_publication_date"], meta[name="citation_date"], meta[name="date"], meta[name="dc.date" i]'
)
_NON_PRINTING_CHARACTER = re.compile("[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ufffe\uffff\ud800-\udfff]")


@dataclass(frozen=True)
class ResearchReport:
    pages: tuple[str, ...]
    published: date | None

    @property
    def id(self) -> str:
        """A hash of the text, which is equal for a copy under another name or in another encoding."""
        return hashlib.sha256("\f".join(self.pages).encode()).hexdigest()[:16]

    @property
    def blank_pages(self) -> list[int]:
        return [number for number, page in enumerate(self.pages, 1) if sum(map(str.isalpha, page)) < _MIN_PAGE_LETTERS]


def open_report(name: str, path: Path) -> ResearchReport:
    if reason := find_report_error(name, path.stat().st_size):
        raise BadInput(reason)
    report_format = get_report_format(name)
    raw_pages, metadata_dates = {"pdf": _extract_pdf, "html": _extract_html, "text": _extract_plain_text}[
        report_format
    ](path.read_bytes())
    pages = tuple(map(_normalize_page, raw_pages))
    report = ResearchReport(
        pages, publication_date.find_publication_date(next(filter(None, pages), ""), metadata_dates)
    )
    if len(report.blank_pages) == len(pages):
        raise BadInput(
            "it has no text layer; if it is a scan, run OCR on it" if report_format == "pdf" else "it holds no text"
        )
    return report


def _extract_pdf(content: bytes) -> tuple[list[str], list[str]]:
    import pypdfium2 as pdfium

    with _PDFIUM_LOCK:
        try:
            with pdfium.PdfDocument(content) as document:
                pages = _collect_pages(page.get_textpage().get_text_bounded() for page in document)
                return pages, [document.get_metadata_value(key) for key in ("CreationDate", "ModDate")]
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise BadInput("it is encrypted; save a copy without the password") from None
            raise BadInput("it is damaged, or not a PDF") from None


def _extract_html(content: bytes) -> tuple[list[str], list[str]]:
    import turbohtml

    document = turbohtml.parse(content, detect_encoding=True)
    metadata_dates = [str(tag.attrs.get("content")) for tag in document.select(_DATE_TAG_SELECTOR)]
    for element in document.select(_NON_CONTENT_SELECTOR):
        element.extract()
    return _collect_pages([document.to_text()]), metadata_dates


def _extract_plain_text(content: bytes) -> tuple[list[str], list[str]]:
    from turbohtml.detect import detect

    return _collect_pages(content.decode(detect(content).codec or "utf-8", "replace").rstrip().split("\f")), []


def _collect_pages(pages: Iterable[str]) -> list[str]:
    """Return `pages` as a list. Raise `BadInput` if they exceed MAX_PAGES or MAX_TEXT_BYTES, or are not text."""
    collected_pages: list[str] = []
    total_bytes = 0
    for page in pages:
        collected_pages.append(page)
        total_bytes += len(page.encode(errors="replace"))
        if len(collected_pages) > MAX_PAGES or total_bytes > MAX_TEXT_BYTES:
            raise BadInput(f"it has more than {MAX_PAGES} pages or {MAX_TEXT_BYTES / 1e6} MB of text; split it")
    # Prose has almost no control characters, while binary data decoded as text has about 10%.
    text = "".join(collected_pages)
    if len(_NON_PRINTING_CHARACTER.findall(text)) + text.count("\ufffd") > len(text) / 20:
        raise BadInput("its text is garbled: it is damaged, or not what its name says")
    return collected_pages


def _normalize_page(page: str) -> str:
    lines = unicodedata.normalize("NFKC", _NON_PRINTING_CHARACTER.sub("", page)).splitlines()
    return "\n".join(" ".join(words) for line in lines if (words := line.split()))
