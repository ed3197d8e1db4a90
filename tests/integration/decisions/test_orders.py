import json
from datetime import date
from itertools import pairwise

import polars as pl
import pytest
from support.decision_fixtures import load_data_set
from support.product import run_cli_in_process

import alphalode
from alphalode import BadInput
from alphalode.api.orders import format_orders_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DAY = date(2018, 2, 28)
NO_POSITIONS = pl.DataFrame(schema={"ticker": pl.String, "shares": pl.Float64})


@pytest.mark.parametrize("strategy", ["topk", "optimizer"])
def test_orders_equal_those_of_the_holdout_backtest(campaign_connection, strategy):
    # Without an adjustment factor the backtest trades fractions, which `lot = 0` selects for `orders` too.
    result = alphalode.holdout("c", strategy=strategy, size_at_close=True, lot=0)
    dates = result.balances.filter(pl.col("date") >= DAY)["date"]
    order_count = 0
    for day, next_day in pairwise(dates[:3]):
        positions = result.holdings.filter(date=day).select("ticker", "shares")
        orders = alphalode.orders("c", positions, result.balances.filter(date=day)["cash"].item(), day)
        actual, expected = orders.sort("ticker"), result.trades.filter(date=next_day).sort("ticker")
        assert actual.select("ticker", "side").rows() == expected.select("ticker", "side").rows()
        assert actual["shares"].to_list() == pytest.approx(expected["ordered_shares"].to_list(), abs=1e-5)
        before, after = orders.summary["before"], orders.summary["after"]
        assert before["value"] == pytest.approx(result.balances.filter(date=day)["value"].item())
        assert before["value"] - after["value"] == pytest.approx(orders["expected_cost"].sum(), abs=1e-3)
        order_count += orders.height
    assert order_count


def test_orders_ignore_later_bars_and_check_their_input(campaign_connection, tmp_path):
    alphalode.holdout("c", strategy="optimizer")
    bars, members = load_data_set()
    bars = bars.filter(pl.col("date") <= DAY)
    alphalode.import_data(bars, "then", members=members, market="us", group=["industry"])
    expected = alphalode.orders("c", NO_POSITIONS, 1e7, DAY)
    assert expected.height > 20
    assert (expected["shares"] % 1 == 0).all()
    assert alphalode.orders("c", NO_POSITIONS, 1e7, DAY, data="then").equals(expected)

    ticker, path = expected["ticker"][0], tmp_path / "positions.csv"
    path.write_text(f"Symbol;Quantity\n{ticker.lower()};100\nNOSUCH;7\nTotal;107\n")
    output = run_cli_in_process("orders", "c", "--positions", path, "--cash", 1e7, "--date", DAY, "--json")
    assert json.loads(output.stdout)[0].keys() >= {"ticker", "side", "shares", "price", "target_weight"}
    assert "NOSUCH (7)" in output.stderr

    is_missing = (pl.col("date") == DAY) & pl.col("ticker").is_in(expected["ticker"][:15].implode())
    alphalode.import_data(bars.filter(~is_missing), "partial", members=members, market="us")
    alphalode.import_data(bars, "other", members=members, market="neutral")
    alphalode.import_data(bars, "ungrouped", members=members, market="us")
    for arguments, message in [
        ({"data": "ungrouped"}, "campaign's industry"),
        ({"data": "other"}, "--market us"),
        ({"date": None}, "stale: it ends on 2019-12-31"),
        ({"data": "partial"}, "--allow-partial-day"),
        ({"model": "ridge"}, "model cannot be set"),
        ({"cash": 0}, "value must be above 0"),
        ({"positions": pl.DataFrame({"ticker": [ticker] * 2, "shares": [1, 2]})}, "ticker is repeated"),
        ({"positions": pl.DataFrame({"ticker": [ticker], "shares": ["many"]})}, "not a number"),
        ({"positions": pl.DataFrame({"ticker": [ticker], "shares": ["1.200"]})}, "thousands separator"),
    ]:
        with pytest.raises(BadInput, match=message):
            alphalode.orders("c", **{"positions": NO_POSITIONS, "cash": 1e7, "date": DAY} | arguments)


def test_csv_keeps_tickers_as_text():
    frame = pl.DataFrame({"ticker": ["000001", "=A1", "AAPL"], "shares": [100.0, 0.5, 10.0]})
    assert format_orders_csv(frame) == "ticker,shares\n'000001,100\n'=A1,0.5\nAAPL,10\n"
