"""Validates the text of a research path.

It goes into campaign prompts, which must reveal neither performance nor dates.
"""

import re
import unicodedata

from alphalode_llm.prompts import anonymize_text

MIN_WORDS, MAX_CHARACTERS = 6, 400

_ALLOWED_ABBREVIATIONS = "OHLCV|OHLC|VWAP|ATR|RSI|MACD|OBV|EMA|SMA|EWMA|CAPM|GARCH|OLS"
_TIME_UNIT = r"(?:trading[- ])?(?:day|week|month|year|bar|session)s?"
_WINDOW = rf"\b\d{{1,3}}(?:(?:[-–]|-? (?:to|or|and) )\d{{1,3}})?[- ]{_TIME_UNIT}\b"
_FORBIDDEN_PATTERNS = {
    "a number that is not the length of a window": r"\S*\d\S*",
    "reported performance": (
        r"(?i)%|\b(?:per ?cent|percentage points?|basis points?|sharpe|sortino|calmar|information (?:ratio|coefficient)"
        r"|t-stat\w*|back-?test\w*|win rate|annuali[sz]ed (?:excess )?returns?|statistically significant)\b"
    ),
    "a ticker or an abbreviation": rf"\b(?!(?:{_ALLOWED_ABBREVIATIONS})\b)[A-Z]{{2,}}\b|\bS&P\b",
    "a link, markup or code": r"://|www\.|[<>{}`\\]",
    "words that are not English": r"[^\x20-\x7e\xa0-\u017f\u2010-\u2027\u2212]+",
}


def validate_path_text(text: str) -> str:
    """Return `text` as one line, or raise a `ValueError` that tells the LLM what to change."""
    line = " ".join(unicodedata.normalize("NFKC", text).split())
    if len(line) > MAX_CHARACTERS:
        raise ValueError(f"it has {len(line)} characters, and may have {MAX_CHARACTERS}")
    if anonymize_text(line) != line:
        raise ValueError("it names a date or a ticker; state the mechanism without it")
    for description, pattern in _FORBIDDEN_PATTERNS.items():
        if match := re.search(pattern, re.sub(_WINDOW, "", line)):
            raise ValueError(
                f"it holds {description} ({match[0][:30]!r}); state the mechanism in plain words without it"
            )
    if len(line.split()) < MIN_WORDS:
        raise ValueError("it is too short to say what the mechanism is and how daily bars show it")
    return line
