"""The HTML report in a real browser."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from support.report_fixtures import MARKUP
from support.synthetic_ledgers import write_ledger

import alphalode
from alphalode_common.storage import report_memory
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.storage.home import HomeDirectory
from alphalode_proto import v1 as pb

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


@contextmanager
def open_page(browser, path, **options):
    """Yield the page at `path`. Fail if it logs an error, requests another URL, or executes injected markup."""
    with browser.new_context(offline=True, **options) as context:
        page, errors, requested_urls, url = context.new_page(), [], set(), Path(path).as_uri()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requested_urls.add(request.url))
        page.goto(url)
        yield page
        assert (errors, requested_urls) == ([], {url})
        assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_llm_text_is_escaped(browser, campaign_home, tmp_path):
    path = Path(alphalode.report("c", tmp_path / "r.html")["path"])
    accepted = alphalode.ledger("c").filter(status="accepted").row(0, named=True)
    with open_page(browser, path, bypass_csp=True) as page:
        expect(page.locator("#funnel")).to_contain_text(MARKUP)
        page.fill("#query", "ONERROR 动量")
        expect(page.locator("#matches")).to_have_text("30 of 30")
        page.click("#more")
        expect(page.locator("tr.trial")).to_have_count(30)
        page.fill("#query", accepted["trial"])
        expect(page.locator(".details .prose")).to_contain_text(MARKUP)
        page.click("text=Its page")
        expect(page.locator("#overview")).to_be_hidden()
        expect(page.locator(".factor:visible h1")).to_have_text(accepted["name"])
        for part in (".prose >> nth=0", ".prose >> nth=1", "blockquote", "pre"):
            expect(page.locator(".factor:visible").locator(part)).to_contain_text(MARKUP)
        page.go_back()
        expect(page.locator("#overview")).to_be_visible()

    with open_page(browser, path, viewport={"width": 390, "height": 800}) as page:
        page.click("a[href='#lost=review']")
        expect(page.locator("#found")).to_contain_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    # The content security policy blocks an injected script.
    path.write_bytes(path.read_bytes().replace(b"<main>", b"<main><script>window.ran = 1</script>"))
    with browser.new_context(offline=True) as context:
        (page := context.new_page()).goto(path.as_uri())
        expect(page.locator("#matches")).to_have_text("30 of 30")
        assert page.evaluate("window.ran") is None


def test_user_column_names_are_escaped(browser, campaign_home, tmp_path):
    alphalode.export_data("small", tmp_path / "bars.parquet")
    values = pl.read_parquet(tmp_path / "bars.parquet").select("date", "ticker", pl.col("volume").alias(MARKUP), "open")
    alphalode.evaluate(values, "small", last="2011-06-30", report=tmp_path / "r.html")
    with open_page(browser, tmp_path / "r.html", bypass_csp=True) as page:
        page.click("#factors a[href='#factor-1']")
        expect(page.locator(".factor:visible h1")).to_have_text(MARKUP)


def test_report_with_ten_thousand_trials_is_searchable_and_cites_sources(browser, home, campaign_template, tmp_path):
    shutil.copytree(campaign_template, home)
    source = pb.Citation(document="d", page=7, text=f"Losers rebound. {MARKUP}")
    research_memory = pb.Memory(
        documents=[pb.Document(id="d", name=f"{MARKUP}.pdf", published="2019-03-04")],
        paths=[pb.ResearchPath(id="C201-aa", text=source.text, sources=[source])],
    )
    memory = report_memory.store_memory(LocalBlobStore(HomeDirectory(home).blob_directory), research_memory)
    write_ledger(home, "c", "large", 10_000, 110, paths=["C201-aa", "C201-1"], memory=memory)
    path = Path(alphalode.report("large", tmp_path / "r.html")["path"])
    assert path.stat().st_size < 10 << 20
    with open_page(browser, path) as page:
        expect(page.locator("#matches")).to_have_text("10,000 of 10,000")
        assert page.evaluate("document.querySelectorAll('#overview *').length") < 6000
        page.fill("#query", "factor_9876")
        expect(page.locator("tr.trial button")).to_have_text("T198-27")
        page.fill("#query", "")
        page.select_option("#outcome", "accepted")
        expect(page.locator("#matches")).to_have_text("110 of 10,000")
        page.click("#factors a[href='#factor-110']")
        factor_page = page.locator(".factor:visible")
        expect(factor_page).to_contain_text(f"Losers rebound. {MARKUP}")
        expect(factor_page).to_contain_text(f"{MARKUP}.pdf, page 7, published 2019-03-04")
        expect(factor_page).to_contain_text("The starter memory, C201-1")
        parent = factor_page.locator(".lineage a[href^='#trial=']").first
        name = parent.text_content()
        parent.click()
        expect(page.locator("tr.trial button").first).to_have_text(name)
        expect(page.locator(".details")).to_be_in_viewport()
