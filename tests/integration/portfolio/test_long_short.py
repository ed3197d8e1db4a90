import numpy as np
import polars as pl
import pytest
from support.decision_fixtures import load_data_set
from support.trading_markets import create_long_frame, create_market

import alphalode
from alphalode_portfolio import TradingMarket, simulate_long_short

RISING = np.tile(np.arange(20.0), (6, 1))


def run_long_short(data, values, **options):
    trading_market = TradingMarket.from_market(data, "cn")
    return simulate_long_short(
        trading_market, trading_market.to_signal(create_long_frame(value=values), "value"), **options
    )


def create_single_move_market(gains):
    """Return a market of constant prices, except for `gains` between the open and the close of day 2."""
    close = np.full((6, 20), 10.0)
    close[2:] *= 1 + gains
    return create_market(close, open=np.vstack([close[:1], close[:-1]]))


def test_return_is_the_top_quintile_minus_the_bottom_quintile():
    data = create_single_move_market(np.arange(20) / 1000)
    daily = run_long_short(data, RISING, hold=1)
    assert daily["gross"].to_list() == pytest.approx([0, 0.016, 0, 0, 0])
    assert daily["cost"][0] == pytest.approx(0.0005 + 0.0015)
    assert run_long_short(data, RISING, hold=1, direction=-1)["gross"][1] == pytest.approx(-0.016)


def test_turnover_is_the_replaced_share_and_falls_with_the_holding_period():
    flat, flipping = create_market(np.full((6, 20), 10.0)), RISING * (-1.0) ** np.arange(6)[:, None]
    assert run_long_short(flat, RISING, hold=1)["turnover"].to_list() == pytest.approx([0.5, 0, 0, 0, 0])
    result = run_long_short(flat, flipping, hold=1)
    assert result["turnover"].to_list() == pytest.approx([0.5, 1, 1, 1, 1])
    assert result["cost"].min() > result["gross"].abs().max() == 0
    assert run_long_short(flat, flipping, hold=3)["turnover"][-1] == pytest.approx(1 / 3)


def test_ticker_that_cannot_be_bought_is_not_replaced_in_its_quintile():
    close = np.full((6, 20), 10.0)
    close[1, 19], close[1:, 15] = np.nan, 10.5
    daily = run_long_short(create_market(close, open=np.full((6, 20), 10.0)), RISING, hold=1)
    assert (daily["gross"][0], daily["turnover"][0]) == pytest.approx((0, 1.75 / 4))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rare_flag_is_traded_against_the_rest(sign):
    flag = np.arange(20) == 7
    daily = run_long_short(create_single_move_market(0.05 * flag), np.tile(sign * flag, (6, 1)), hold=1)
    assert daily["gross"][1] == pytest.approx(sign * 0.05)


@pytest.mark.parametrize("values", [np.ones((6, 20)), RISING[:, :5]])
def test_factor_with_too_few_distinct_values_is_rejected(values):
    with pytest.raises(ValueError, match=r"\b20\b"):
        run_long_short(create_market(np.full((6, 20), 10.0)), values)


def test_eval_of_a_single_days_values_has_an_ic_and_no_return(small):
    bars = load_data_set()[0]
    values = bars.filter(pl.col("date") == bars["date"].unique().sort()[500]).select("date", "ticker", value="close")
    [row] = alphalode.evaluate(values, "small").to_dicts()
    assert (row["ok"], row["days"], row["long_short"]) == (True, 1, None)
