"""Renders prompts from the Jinja templates in a service's `prompts` directory, and anonymizes the text in them.

A template has a `system` and a `user` block. Text that many calls share comes first, for the server's prefix cache.
"""

import re
from dataclasses import dataclass
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_YEAR = r"(?:19|20)\d\d"
_DATE_PATTERN = re.compile(
    rf"""(?<![\d.])(?:
        (?:\b{_MONTH}\ (?:\d\d?,\ )?|\d\d?[/.]\d\d?[/.])?{_YEAR}(?:[-/.]\d\d?){{0,2}}(?:s\b|年(?:\d\d?月(?:\d\d?日)?)?)?
        | {_YEAR}[01]\d[0-3]\d
    )(?!\d)""",
    re.VERBOSE,
)
_TICKER_PATTERN = re.compile(
    r"""(?i:(?<![a-z])(?:sh|sz|bj)\.?\d{6}) | (?<![\d.])\d{6}(?:\.[A-Z]{2,4})?(?!\d) | \$[A-Z]{1,5}\b
    | \b(?i:nyse|nasdaq|amex):\ ?[A-Z]{1,5}(?:\.[A-Z])?\b
    | \b[A-Z]{2,5}(?:\.(?:US|OQ?|N)|\ U[NSW]\ Equity)\b(?!\.\w)""",
    re.VERBOSE,
)
# Only a legal suffix, such as Inc, distinguishes a company name from other words.
_COMPANY_PATTERN = re.compile(
    r"""\b(?:[A-Z][\w&'’-]{0,30},?\ (?:&\ )?){1,4}(?:(?:Co\.,?\ )?Ltd|Inc|Corp(?:oration)?|LLC|PLC|plc|Co(?=\.))\b\.?
    | [一-鿿]{2,8}?(?:股份有限|有限责任|有限)公司""",
    re.VERBOSE,
)
_SOURCE_TOKEN_PATTERN = re.compile(
    r"""(?P<text>\#[^\n]*|(\"{3}|'{3}).*?(?:\2|\Z)|"[^"\n]*"|'[^'\n]*')|\b[^\W\d]\w*""",
    re.DOTALL,
)


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str


def anonymize_text(text: str) -> str:
    """Mask the dates, years, ticker codes and company names from which an LLM could recall later events."""
    return _COMPANY_PATTERN.sub("[company]", _DATE_PATTERN.sub("[date]", _TICKER_PATTERN.sub("[ticker]", text)))


def format_prose(text: str, max_length: int = 400) -> str:
    """Return untrusted `text` as one anonymized line of at most `max_length` characters."""
    line = " ".join(anonymize_text(text).split())
    return line if len(line) <= max_length else line[: max_length - 1] + "…"


def format_code(text: str, max_length: int = 4000) -> str:
    """Return the first `max_length` characters of the source `text`, with comments, strings and names anonymized.

    Numeric literals are unchanged, because 2000 may be a constant.
    """
    aliases: dict[str, str] = {}

    def mask_token(match: re.Match[str]) -> str:
        if (anonymized := anonymize_text(match[0])) == match[0] or match["text"]:
            return anonymized
        # Aliases are numbered, so that names which differ only in a year stay distinct.
        return aliases.setdefault(match[0], re.sub(r"\W", "", anonymized) + str(len(aliases) + 1))

    return _SOURCE_TOKEN_PATTERN.sub(mask_token, text[:max_length]).replace("```", "'''").strip()


@cache
def _get_jinja_environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package, "prompts"), PackageLoader(__package__, "templates")])
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"prose": format_prose, "code": format_code}
    return environment


def render_prompt(package: str, name: str, /, **values: object) -> Prompt:
    """Render the template `name` of `package` with `values`."""
    template = _get_jinja_environment(package).get_template(f"{name}.j2")
    system, user = ("".join(template.blocks[block](template.new_context(values))) for block in ("system", "user"))
    return Prompt(system.strip(), user.strip())
