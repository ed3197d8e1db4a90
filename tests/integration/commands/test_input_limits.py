"""Oversized input is rejected with an error that names the cause."""

import tomllib

import pytest
from support.product import run_cli

import alphalode
from alphalode_research.config.campaign import parse_campaign_table
from alphalode_research.config.toml_parser import MAX_KEY_PARTS, parse_toml


@pytest.mark.parametrize("part", ["a", " a ", '"a"', "'#'", r'"\""'])
@pytest.mark.parametrize("template", ["{} = 1", "[{}]", "[[{}]]", "x = [{{ {} = 1 }}]", 'x = """\'""""\n{} = 1'])
def test_long_dotted_key_is_rejected(template, part):
    assert parse_campaign_table(template.format(".".join([part] * MAX_KEY_PARTS)))
    for part_count in (MAX_KEY_PARTS + 1, 15_000):
        with pytest.raises(ValueError, match=r"dotted key.*\b16\b"):
            parse_campaign_table(template.format(".".join([part] * part_count)))


def test_dots_in_strings_comments_and_numbers_are_not_key_parts():
    dots = ".".join("a" * 40)
    text = f"""# {dots}\na = "\\"{dots}"\nb = '{dots}'\nc = '''\n{dots}'''\nd = \"""\n"{dots}\"""\ne = {[0.5] * 40}"""
    assert parse_toml(text) == tomllib.loads(text)


def test_set_option_rejects_long_dotted_key(home):
    result = run_cli("validate", "c", "--set", f"forests=[{{{'.'.join('a' * 500)}=1}}]")
    assert result.returncode == 2
    assert "more than 16 parts" in " ".join(result.stderr.split())


@pytest.mark.parametrize("character", ["因", "📈", "%"])
def test_long_error_reaches_the_client(home, character):
    with pytest.raises(alphalode.BadInput, match=f"there is no data set '{character}.*data import"):
        alphalode.evaluate("gap = $open / $close", character * 8000)
