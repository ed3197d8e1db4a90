"""Runs the backtest in Qlib. It uses a child process, because Qlib takes over logging, hooks and directories."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.history import shift_one_day
from alphalode_portfolio.qlib_adapter.environment import QlibError, require_qlib
from alphalode_portfolio.trading_market import TradingMarket

XALPHA_PRICE_LIMIT = 0.095
WORKER_SCRIPT = Path(__file__).with_name("worker.py")


def simulate_in_qlib(
    market: TradingMarket, scores: Floats, days: range, *, use_native_limits: bool = False
) -> pl.DataFrame:
    """Return the numeric columns of the top-k strategy's `Simulation.balances`, except `cash`, computed by Qlib.

    Qlib never releases a delisted holding, and it blocks buys and sales of a ticker that *closes* 9.5% or more from the
    previous close. With `use_native_limits`, it uses `market.can_buy` and `market.can_sell` instead.
    """
    interpreter = require_qlib()
    settings, rules = market.settings, market.rules
    settings.check_qlib_support()
    span = slice(days.start - 1, days.stop)
    is_scored = np.isfinite(scores[span]).any(axis=0)
    close = np.where(np.isnan(market.open), np.nan, market.close)
    fields = {
        "open": market.open,
        "close": close,
        "volume": np.isfinite(close),  # Qlib reads it, but no rule depends on its size.
        "factor": market.adjustment_factor,
        "change": close / shift_one_day(market.close) - 1,
        "no_buy": ~market.can_buy,
        "no_sell": ~market.can_sell,
    }
    close_limit = XALPHA_PRICE_LIMIT if rules.price_limits else None
    job = {
        "account": settings.cash,
        "strategy": {
            "topk": settings.top,
            "n_drop": settings.drop,
            "risk_degree": settings.invested,
            "forbid_all_trade_at_limit": not use_native_limits,
        },
        "exchange": {
            "deal_price": "open",
            "open_cost": settings.buy_cost,
            "close_cost": rules.sell_cost,
            "min_cost": rules.min_cost,
            "trade_unit": rules.lot or None,
            "limit_threshold": ["$no_buy", "$no_sell"] if use_native_limits else close_limit,
        },
    }
    with tempfile.TemporaryDirectory(prefix="alphalode-qlib-") as name:
        directory = Path(name)
        _write_qlib_data(
            directory, market.dates[span], {field: values[span, is_scored] for field, values in fields.items()}
        )
        np.save(directory / "scores.npy", scores[span, is_scored])
        (directory / "job.json").write_text(json.dumps(job))
        # Qlib iterates over its holdings as a set, so the hash seed decides the order of its sums.
        process = subprocess.run(
            [interpreter, "-P", str(WORKER_SCRIPT)],
            cwd=directory,
            env=os.environ | {"PYTHONHASHSEED": "0"},
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode:
            raise QlibError(f"Qlib failed with exit status {process.returncode}: {process.stderr.strip()[-500:]}")
        return pl.read_csv(directory / "account.csv").with_columns(delisted=pl.lit(0, pl.Int64))


def _write_qlib_data(directory: Path, dates: NDArray[np.datetime64], fields: Mapping[str, ArrayLike]) -> None:
    """Write Qlib's data `directory`. Tickers are numbered in order, because their names might not be safe as paths."""
    grids = np.array(list(fields.values()), dtype="<f4")
    symbols = [f"s{column:07}" for column in range(grids.shape[2])]
    for subdirectory in ("calendars", "instruments"):
        (directory / subdirectory).mkdir()
    # Qlib reads one day past the last that it trades.
    (directory / "calendars/day.txt").write_text(
        "".join(f"{day}\n" for day in (*dates, dates[-1] + np.timedelta64(1, "D")))
    )
    (directory / "instruments/all.txt").write_text(
        "".join(f"{symbol}\t{dates[0]}\t{dates[-1]}\n" for symbol in symbols)
    )
    for column, symbol in enumerate(symbols):
        (directory / "features" / symbol).mkdir(parents=True)
        for field, grid in zip(fields, grids, strict=True):
            np.insert(grid[:, column], 0, 0).tofile(directory / "features" / symbol / f"{field}.day.bin")
