"""The top-k dropout strategy, as Qlib's TopkDropoutStrategy defines it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.account import Account
from alphalode_portfolio.strategies import Strategy, Target, TickerIndices
from alphalode_research.config.trading import BacktestConfig


class TopkDropout(Strategy):
    """Holds the `top` best scores, and replaces at most `drop` of them a day. Kept holdings are never rebalanced."""

    name = "topk"

    @classmethod
    def count_score_days(cls, settings: BacktestConfig) -> int:
        return 1

    def compute_target(self, day: int, account: Account) -> Target:
        market, settings = self.market, self.settings
        held = np.flatnonzero(account.shares)
        sellable = held[np.isfinite(market.open[day, held])] if settings.keep_suspended else held
        scores = np.where(market.is_restricted, np.nan, self.scores[day])
        sells, buys = select_trades(scores, held, sellable[~market.is_restricted[sellable]], settings)
        prices = market.get_raw_close(day)
        free_cash = max(account.cash + account.compute_position_values(prices)[sells].sum(), 0.0)
        buy_weight = free_cash * settings.invested / max(len(buys), 1) / account.compute_value(prices)
        return Target(
            np.concatenate([sells, buys]),
            np.repeat([0.0, buy_weight], [len(sells), len(buys)]),
            open_cash_share=None if settings.size_at_close else settings.invested,
        )

    def iter_warnings(self, days: range, balances: pl.DataFrame) -> Iterator[str]:
        settings, scores, holdings = self.settings, self.scores[days.start - 1 : days.stop - 1], balances["holdings"]
        score_counts = np.isfinite(scores).sum(axis=1)

        def format_days(mask: object) -> str:
            return f"On {count} of {len(days)} days" if (count := np.count_nonzero(np.asarray(mask))) else ""

        if prefix := format_days((score_counts > 0) & (score_counts <= settings.top)):
            yield (
                f"{prefix} no more than top = {settings.top} names had a score, "
                "so the scores could not choose what is held. Lower `top`."
            )
        yield from super().iter_warnings(days, balances)
        if prefix := format_days(
            (score_counts > 1) & (np.fmax.reduce(scores, axis=1) == np.fmin.reduce(scores, axis=1))
        ):
            yield f"{prefix} all scores were equal, so the tickers' order chose what is held."
        if prefix := format_days(holdings > settings.top):
            yield (
                f"{prefix} a blocked sale left more than top = {settings.top} holdings "
                f"(at most {holdings.to_numpy().max()})."
            )
        if prefix := format_days((holdings == settings.top + settings.drop) & (balances["traded"] == 0)):
            advice = "" if settings.keep_suspended else " Set `keep_suspended` to trade round suspended holdings."
            yield f"{prefix} nothing traded, as every holding due for sale was blocked.{advice}"
        if prefix := format_days((holdings.to_numpy() < 0.8 * settings.top) & (score_counts > settings.top)):
            yield (
                f"{prefix} under 80% of top = {settings.top} names were held: "
                "buys were blocked, or `cash` is too little for whole lots."
            )


def select_trades(
    scores: Floats, held: TickerIndices, sellable: TickerIndices, settings: BacktestConfig
) -> tuple[TickerIndices, TickerIndices]:
    """Return the `sellable` holdings to sell and the tickers to buy, best first, before tradability is known.

    A holding without a score ranks last. Among equal scores a holding ranks first, so ties cause no trade. If more than
    `drop` holdings have no score, the last tickers are sold. With `top + drop` holdings, Qlib leaves that choice to the
    order of a set, so the two backtests can diverge from there.
    """
    is_candidate = np.isfinite(scores)
    if not is_candidate.any():
        return held[:0], held[:0]
    is_candidate[held] = False
    free_slots = settings.top - len(held)
    candidates = _sort_by_score(scores, np.flatnonzero(is_candidate))[: max(settings.drop + free_slots, 0)]
    sells = np.intersect1d(_sort_by_score(scores, np.concatenate([sellable, candidates]))[-settings.drop :], held)
    return sells, candidates[: max(len(sells) + free_slots, 0)]


def _sort_by_score(scores: Floats, tickers: TickerIndices) -> TickerIndices:
    return tickers[np.argsort(-scores[tickers], kind="stable")]
