"""The handler of `orders`: the backtest's strategy, applied to a user's account at one close."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.context import EvaluationContext
from alphalode_evaluator.handlers import prediction
from alphalode_portfolio import Account, Orders, TradingMarket, create_strategy, generate_orders
from alphalode_portfolio.backtest import iter_restricted_warnings
from alphalode_portfolio.order_summary import apply_orders, forecast_account_risk, get_benchmark_name
from alphalode_portfolio.strategies import get_strategy_type
from alphalode_portfolio.trading_market import DEFAULT_INDUSTRY_COLUMNS
from alphalode_proto import v1 as pb
from alphalode_research.selection import parse_selection_settings

MAX_LISTED_TICKERS = 10


def handle_generate_orders(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.OrdersGenerated:
    payload, campaign_evaluation = task.generate_orders, EvaluationContext(context, dependencies)
    evaluation = prediction.with_snapshot(campaign_evaluation, payload.predict.snapshot)
    with convert_to_bad_input():
        panel = prediction.get_full_panel(evaluation)
        close_date, _ = prediction.resolve_trading_days(panel, payload.predict.period)
        partial_day = prediction.describe_partial_period(evaluation, panel, close_date, close_date)
        if partial_day and not payload.allow_partial_day:
            raise BadInput(f"{partial_day} If they were suspended, pass --allow-partial-day.")
        _check_trading_inputs(campaign_evaluation.scope.snapshot, payload.predict.snapshot)
        # The market ends at `close_date`, where a long suspension looks like a delisting. A position that the user
        # still holds is suspended, and the backtest values such a position without a loss.
        settings = parse_selection_settings(payload.predict.selection)[1].model_copy(update={"delisting_loss": 0.0})
        market = evaluation.get_trading_market(close_date, settings)
        market, price_warnings = _require_raw_prices(market, payload.assume_raw_prices)
        account, unknown_positions = _build_account(market, payload.positions, payload.cash)
        scores, score_warnings = prediction.compute_prediction(campaign_evaluation, _select_score_days(market, payload))
        strategy = create_strategy(market, market.to_signal(scores.to_frame(), "score"))
        orders = generate_orders(strategy, len(market.dates) - 1, account)
        _check_adjustment_factors(market, [*np.flatnonzero(account.shares), *orders.tickers])
    result = _build_result(market, account, orders)
    result.unknown_positions.extend(unknown_positions)
    result.warnings.extend([*_iter_warnings(market, account, orders, result), *price_warnings, *score_warnings])
    return result


def _list_trading_inputs(snapshot: pb.Snapshot) -> set[str]:
    """Return the optional inputs of the benchmark, the risk model and the trading rules that `snapshot` has."""
    columns = {*snapshot.groups, *snapshot.fields} & {*DEFAULT_INDUSTRY_COLUMNS, "market_cap"}
    tables = {"index weights": snapshot.weights, "ST intervals": snapshot.st}
    return columns | {name for name, blob in tables.items() if blob}


def _check_trading_inputs(campaign_snapshot: pb.Snapshot, snapshot: pb.Snapshot) -> None:
    if missing := sorted(_list_trading_inputs(campaign_snapshot) - _list_trading_inputs(snapshot)):
        raise BadInput(
            f"the data set lacks the campaign's {', '.join(missing)}, so its orders would differ from the "
            "backtest's: add them with `data attach`"
        )


def _require_raw_prices(market: TradingMarket, assume_raw_prices: bool) -> tuple[TradingMarket, list[str]]:
    """Return `market` with an adjustment factor of 1 if it has none, so that orders are in whole lots, and warnings."""
    if "factor" in market.history.panel.fields:
        return market, []
    # A-share vendors often adjust from the listing onwards. Elsewhere the latest adjusted close is the quoted one.
    if market.region == "cn" and not assume_raw_prices:
        raise BadInput(
            "the data set has no adjustment factor, so its raw prices are unknown. Import raw prices with a factor or "
            f"an adjusted close, or pass --assume-raw-prices if the closes of {market.dates[-1]} are the quoted prices"
        )
    warning = (
        f"The data set has no adjustment factor, so the closes of {market.dates[-1]} are assumed to be the quoted "
        "prices. Share counts are wrong for any ticker whose `price` differs from its quote."
    )
    return replace(market, adjustment_factor=np.broadcast_to(1.0, market.close.shape)), [warning]


def _check_adjustment_factors(market: TradingMarket, tickers: Sequence[int]) -> None:
    if missing := sorted({int(ticker) for ticker in tickers if not market.adjustment_factor[-1, ticker] > 0}):
        raise BadInput(
            f"the raw prices of {_format_names(market.tickers.gather(missing))} are unknown, because their last bars "
            "have no adjustment factor. Import them with one"
        )


def _build_account(
    market: TradingMarket, positions: Sequence[pb.Position], cash: float
) -> tuple[Account, list[pb.Position]]:
    """Return the account at the last close of `market`, and those of `positions` that have no price."""
    prices, shares = market.get_raw_close(-1), np.zeros(len(market.tickers))
    indices = {ticker: index for index, ticker in enumerate(market.tickers) if prices[index] > 0}
    unknown_positions = [position for position in positions if position.ticker not in indices]
    if positions and len(unknown_positions) == len(positions):
        raise BadInput(
            f"no position has a price up to {market.dates[-1]}: the positions have "
            f"{_format_names(position.ticker for position in positions)}, and the bars have {_format_names(indices)}"
        )
    for position in positions:
        if position.ticker in indices:
            shares[indices[position.ticker]] += position.shares
    account = Account(shares, cash)
    if not 0 < (value := account.compute_value(prices)) < np.inf:
        raise BadInput(f"the account's value must be above 0, got {value:,.2f} with cash = {cash:,.2f}")
    return account, unknown_positions


def _select_score_days(market: TradingMarket, payload: pb.GenerateOrders) -> pb.Predict:
    """Return `payload.predict` for the days whose scores the strategy reads, none before `calibration_start`."""
    day_count = get_strategy_type(market.settings.strategy).count_score_days(market.settings)
    first = max(market.dates[-day_count:][0].item(), date.fromisoformat(payload.calibration_start))
    request, last = copy(payload.predict), market.dates[-1].item()
    request.period.first, request.period.last = str(min(first, last)), str(last)
    return request


def _build_result(market: TradingMarket, account: Account, orders: Orders) -> pb.OrdersGenerated:
    day, accounts = orders.day, (account, apply_orders(market, account, orders))
    risks = [forecast_account_risk(market, day, state) for state in accounts]
    before, after = (
        pb.AccountSummary(
            value=state.compute_value(market.get_raw_close(day)),
            cash=state.cash,
            holdings=int(np.count_nonzero(state.shares)),
            predicted_tracking_error=risk.predicted_tracking_error,
        )
        for state, risk in zip(accounts, risks, strict=True)
    )
    return pb.OrdersGenerated(
        date=str(market.dates[day]),
        orders=orders.to_frame(market).sort(pl.col("side") == "buy", maintain_order=True).to_dicts(),
        before=before,
        after=after,
        exposures=[
            pb.ActiveExposure(factor=name, before=risks[0].exposures.get(name), after=risks[1].exposures.get(name))
            for name in risks[0].exposures | risks[1].exposures
        ],
        benchmark=get_benchmark_name(market, day),
        failure=orders.failure,
    )


def _iter_warnings(
    market: TradingMarket, account: Account, orders: Orders, result: pb.OrdersGenerated
) -> Iterator[str]:
    settings, day = market.settings, orders.day
    if result.unknown_positions:
        names = _format_names(f"{position.ticker} ({position.shares:,.12g})" for position in result.unknown_positions)
        yield f"Unknown positions, without a price in the data, are neither valued nor traded: {names}."
    if orders.failure:
        yield f"There are no orders, because {orders.failure}."
    if len(suspended := market.tickers.filter((account.shares != 0) & np.isnan(market.open[day]))):
        yield f"Positions without a trade on {result.date} are valued at their last close: {_format_names(suspended)}."
    yield from iter_restricted_warnings(market)
    max_values = settings.max_participation * market.history.average_traded_value[day, orders.tickers]
    is_capped = np.abs(orders.shares) * market.get_raw_close(day)[orders.tickers] > max_values
    if settings.max_participation and is_capped.any():
        yield (
            f"Orders above max_participation = {settings.max_participation:g} of the average volume may fill partly: "
            f"{_format_names(market.tickers.gather(orders.tickers[is_capped]))}."
        )
    if result.after.cash < 0 and orders.is_buy.any():
        yield f"At the close, buys exceed the cash by {-result.after.cash:,.2f}. The backtest cuts the last ones."
    if orders.open_cash_share is not None and orders.is_buy.any():
        yield "These buys are sized at the close. The backtest sizes them at the open, unless size_at_close = true."


def _format_names(names: Iterable[str]) -> str:
    names = list(names)
    omitted_count = len(names) - MAX_LISTED_TICKERS
    return ", ".join(names[:MAX_LISTED_TICKERS]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
