"""Anonymization removes names that would let an LLM recall history, and keeps words that only resemble them."""

import pytest

from alphalode_llm.prompts import anonymize_text, format_code


@pytest.mark.parametrize("name", ["NASDAQ: AAPL", "NYSE:BRK.B", "AAPL.O", "IBM.N", "TSLA.US", "MSFT US Equity"])
def test_a_symbol_with_its_market_is_removed(name):
    assert anonymize_text(f"as {name} did") == "as [ticker] did"


@pytest.mark.parametrize(
    "name",
    ["Apple Inc.", "Tesla, Inc.", "Kweichow Moutai Co., Ltd.", "Merck & Co.", "BP plc", "贵州茅台酒股份有限公司"],
)
def test_a_company_with_its_legal_form_is_removed(name):
    assert anonymize_text(f"as {name} did") == "as [company] did"


@pytest.mark.parametrize(
    "text",
    ["ATR and RSI in US stocks", "Low Income Corporate bonds", "Volume Co-movement", "NASDAQ stocks", "at the U.N."],
)
def test_ordinary_words_are_unchanged(text):
    assert anonymize_text(text) == text


def test_anonymized_identifiers_and_strings_stay_distinct():
    source = "def like_sh600519(df):\n    y2015, y2008 = df['close'], '2015-06-12'\n    return y2015 / y2008 * 2000"
    assert format_code(source) == (
        "def like_ticker1(df):\n    ydate2, ydate3 = df['close'], '[date]'\n    return ydate2 / ydate3 * 2000"
    )
