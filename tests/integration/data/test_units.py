"""Volume is stored in shares, and keeps one unit."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from alphalode_ingest.market_data import BadDataError

VOLUME = pl.col("volume")
TRADED_VALUE = VOLUME * (pl.col("high") + pl.col("low")) / 2


def test_lot_and_share_units_are_read_from_headers(load, cases):
    market, _ = load([cases / "lots-then-shares/lots.csv", cases / "lots-then-shares/shares.csv"])
    assert market.bars["volume"][9:11].to_list() == [2_160_000, 2_080_000]


@pytest.mark.parametrize(("header", "shares"), [("成交量（万股）", 1e4), ("Volume ('000)", 1e3), ("Vol (adj)", 1)])
def test_other_volume_units_are_read_from_headers(header, shares, universe, load):
    assert_frame_equal(load(universe.with_columns(VOLUME / shares).rename({"volume": header}))[0].bars, universe)


@pytest.mark.parametrize("day_count", [1, 25])
@pytest.mark.parametrize(("shares", "currency_unit"), [(100, 1), (100, 1e3), (100, 1e4), (1, 1), (1, 1e3), (1, 1e4)])
def test_volume_unit_is_inferred_from_traded_value(shares, currency_unit, day_count, universe, load):
    expected = universe.group_by("ticker", maintain_order=True).head(day_count).select(universe.columns)
    rows = expected.with_columns(VOLUME / shares, Umsatz=TRADED_VALUE / currency_unit, turnover=VOLUME / 1e7)
    assert_frame_equal(load(rows, market="cn")[0].bars, expected)


def test_prices_in_pence_are_not_detected_as_lots(universe, load):
    assert load(universe.with_columns(value=TRADED_VALUE / 100))[0].bars.equals(universe)


def test_raw_volume_with_adjusted_prices_is_adjusted(universe, load):
    bars = load(universe.with_columns(VOLUME * 3, factor=3.0, amount=TRADED_VALUE))[0].bars
    assert_frame_equal(bars.drop("factor"), universe)


def test_append_in_another_unit_is_rejected(load, cases):
    stored, _ = load([cases / "append-volume-unit/stored.csv"])
    appended = [cases / "append-volume-unit/appended.csv"]
    with pytest.raises(BadDataError, match=r"on 2024-04-01.* volume ratio .* is 0\.0(09|10).* --volume-unit"):
        load(appended, onto=stored)
    market, _ = load(appended, onto=stored, volume_unit=100)
    assert market.bars.filter(ticker="S00")["volume"][19:21].to_list() == [36_200, 44_700]


def test_files_of_one_import_in_different_units_are_rejected(universe, load, save):
    is_late = pl.col("date") >= date(2024, 3, 18)
    early_path = save("early.csv", universe.filter(~is_late))
    with pytest.raises(BadDataError, match="unit of volume changes on 2024-03-18"):
        load([early_path, save("late.csv", universe.filter(is_late).with_columns(VOLUME * 100))])
    assert (
        load([early_path, save("late.csv", universe.filter(is_late).with_columns(VOLUME * 3))])[1].bars
        == universe.height
    )
