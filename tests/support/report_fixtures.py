"""Reads a report's data and visible text."""

import html
import re
from pathlib import Path

import alphalode
from alphalode.api import reporting

MARKUP = "</script><script>window.ran = 1</script><!--<img src=x onerror='window.ran = 1'>\"'&amp; {{ 7*7 }} 动量"


def fetch_report_data(campaign):
    with alphalode.connect() as connection:
        return reporting.fetch_report_data(connection, campaign)


def extract_visible_text(path, section=""):
    page = Path(path).read_text(encoding="utf-8")
    if section:
        page = re.search(rf'<(section|article)[^>]* (?:id|class)="{section}[ "].*?</\1>', page, re.DOTALL)[0]
    visible = re.sub(r"<(style|script)\b.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(visible).split())
