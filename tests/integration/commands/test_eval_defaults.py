"""`eval` neutralizes every metric, and its default date range is stable."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import alphalode

TICKER_COUNT = 60
FACTORS = "size = $size\ncubed = $size * $size * $size\nquality = $quality"


@pytest.fixture
def bars(home):
    """Daily returns rise by 0.1% per unit of `size` and of `quality`, which are uncorrelated."""
    rng = np.random.default_rng(0)
    dates = pl.date_range(date(2011, 1, 3), date(2016, 12, 30), eager=True)
    dates = dates.filter(dates.dt.weekday() < 6)
    size, quality = np.repeat(np.linspace(-1, 1, 10), 6), np.tile(np.linspace(-1, 1, 6), 10)
    close = 50 * np.cumprod(1 + 0.001 * (size + quality) + rng.normal(0, 0.01, (len(dates), TICKER_COUNT)), axis=0)
    opens = np.vstack([close[:1], np.sqrt(close[1:] * close[:-1])])
    tickers = pl.DataFrame({"ticker": [f"S{index}" for index in range(TICKER_COUNT)], "size": size, "quality": quality})
    frame = dates.to_frame("date").join(tickers, how="cross", maintain_order="left_right")
    prices = {"open": opens, "close": close, "high": np.maximum(opens, close), "low": np.minimum(opens, close)}
    with alphalode.connect():
        yield frame.with_columns(
            **{name: values.ravel() for name, values in prices.items()}, volume=1e6, bucket=pl.format("b{}", "size")
        )


@pytest.mark.parametrize("exposure", ["size", "bucket"])
def test_long_short_return_is_neutralized(bars, exposure):
    alphalode.import_data(bars, "d", field=["size", "quality"], group="bucket")
    raw = alphalode.evaluate(FACTORS, "d", allow_implausible_skill=True)["long_short"].to_list()
    neutral = alphalode.evaluate(FACTORS, "d", neutralise=exposure, allow_implausible_skill=True)[
        "long_short"
    ].to_list()
    assert min(raw) > 0.3
    assert neutral[:2] == pytest.approx([0, 0], abs=0.04)
    assert neutral[2] == pytest.approx(raw[2], abs=0.02)


def test_long_short_return_of_less_than_a_year_has_a_remark(bars):
    def list_remarks(last):
        [remarks] = alphalode.evaluate("gap = $open / $close", "d", first="2011-03-01", last=last)["remarks"]
        return [remark for remark in remarks if remark.startswith("long_short")]

    alphalode.import_data(bars, "d")
    # March and April have 44 weekdays, and the first order fills on the second.
    assert list_remarks("2011-04-29") == ["long_short is annualized from 43 trading days, less than a year"]
    assert list_remarks("2012-03-30") == []


def test_default_range_is_unchanged_by_appends(bars):
    def import_years(first, last, **options):
        alphalode.import_data(bars.filter(pl.col("date").dt.year().is_between(first, last)), "d", **options)
        return alphalode.evaluate("gap = $open / $close\nbroken = $absent", "d")

    expected = import_years(2011, 2014)
    assert expected.select("first", "last").rows() == [("2011-05-01", "2012-10-31")] * 2
    assert import_years(2015, 2015, append=True).equals(expected)
    assert import_years(2016, 2016, append=True).equals(expected)
    assert import_years(2011, 2016, replace=True).equals(expected)  # the same bars
    assert import_years(2012, 2016, replace=True)["first"][0] == "2012-06-01"


def test_default_range_never_overlaps_the_holdout(bars):
    alphalode.import_data(bars.filter(pl.col("date") < date(2012, 12, 1)), "d")
    alphalode.import_data(bars.filter(pl.col("date").dt.truncate("1mo") == date(2012, 12, 1)), "d", append=True)
    with pytest.raises(alphalode.BadInput, match=r"2011-01-03 to 2012-11-30.*from 2012-09-01.*--from and --to"):
        alphalode.evaluate("gap = $open / $close", "d")
    result = alphalode.evaluate("gap = $open / $close", "d", last="2012-06-29")
    assert result.select("ok", pl.col("last").cast(pl.String)).row(0) == (True, "2012-06-29")
