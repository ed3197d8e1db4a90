"""Settings of the prediction model and the backtest: a campaign file's `[prediction]` and `[backtest]` tables."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from alphalode_research.config.table import ConfigTable

Region = Literal["cn", "us", "neutral"]
FactorOrigin = Literal["baseline", "accepted", "runners_up"]
LabelTransform = Literal["rank", "zscore", "excess"]

_NATIVE_ENGINE_KEYS = (
    "keep_suspended", "strategy", "size_at_close", "exchange_rules", "impact", "max_participation", "restricted",
)  # fmt: skip
_OPTIMIZER_LIMIT_KEYS = (
    "max_weight", "max_active_weight", "max_tracking_error", "max_industry_exposure", "max_style_exposure",
    "max_portfolio_turnover",
)  # fmt: skip
_TOPK_KEYS = frozenset({"top", "drop", "invested", "keep_suspended"})


class BacktestConfig(ConfigTable):
    """A portfolio of the scores, traded at the next open. An unset key takes the region's default."""

    strategy: Literal["topk", "optimizer"] = Field(
        default="topk",
        description="The strategy that turns scores into holdings. If it is omitted, setting `top`, `drop`, `invested` "
        "or `keep_suspended` selects `topk`.",
    )
    top: int = Field(default=50, ge=1, description="Number of stocks to hold.")
    drop: int = Field(default=5, ge=1, description="Maximum number of stocks replaced in a day.")
    keep_suspended: bool = Field(
        default=False, description="Suspended holdings do not use up `drop`. In Qlib they do, which can halt trading."
    )
    size_at_close: bool = Field(
        default=False, description="Top-k sizes its buys in shares at the close. Qlib sizes them at the open."
    )
    cash: float = Field(default=1e8, gt=0, description="Initial capital, in the prices' currency.")
    invested: float = Field(default=0.95, gt=0, le=1, description="Share of the free cash that a day's buys spend.")
    buy_cost: float = Field(default=0.0005, ge=0, lt=0.1, description="Cost of a buy, as a share of its value.")
    sell_cost: float | None = Field(
        default=None, ge=0, lt=0.1, description="Cost of a sale, as a share of its value (cn 0.0015, us 0.0005)."
    )
    min_cost: float | None = Field(default=None, ge=0, description="Minimum cost of an order (cn 5, us 1).")
    lot: int | None = Field(
        default=None, ge=0, description="Shares in a lot, where bars have `factor`; 0 buys fractions (cn 100, us 1)."
    )
    price_limits: bool | None = Field(
        default=None, description="No buy at a limit-up open, no sale at a limit-down open (cn true, us false)."
    )
    days_per_year: int | None = Field(
        default=None, ge=1, le=366, description="Trading days in a year, for annualization. Defaults to the data set's."
    )
    delisted_after: int = Field(
        default=20, ge=1, description="Trading days after a ticker's final trade at which a holding is liquidated."
    )
    delisting_loss: float = Field(
        default=0.0, ge=0, le=1, description="Share of its last close that a delisted holding loses."
    )
    exchange_rules: bool = Field(
        default=False,
        description="Apply the A-share rules that Qlib lacks: an `isST` field, new listings, board lots, stamp duty.",
    )
    impact: float = Field(
        default=0.0, ge=0, le=100, description="Coefficient of square-root market impact, typically about 1."
    )
    max_participation: float = Field(
        default=0.0, ge=0, le=1, description="Maximum share of a day's volume that an order fills; 0 is no cap."
    )
    restricted: tuple[str, ...] = Field(default=(), description="Tickers that are neither bought nor sold.")
    borrow_cost: float = Field(default=0.03, ge=0, le=1, description="Annual cost of a short position's value.")
    industry: str | None = Field(
        default=None, description="The group column of the risk model's industries. Unset, `industry` or `sector`."
    )
    market_neutral: bool = Field(default=False, description="The optimizer holds equal long and short values.")
    risk_aversion: float = Field(default=100.0, gt=0, le=1e6, description="The optimizer's penalty on daily variance.")
    amortization_days: float = Field(
        default=2.2, ge=0.01, description="Days of expected return over which the optimizer spreads a trade's cost."
    )
    alpha_prior: float = Field(
        default=0.00038, ge=0, le=0.01, description="Prior daily return of one standard deviation of score."
    )
    alpha_prior_days: int = Field(default=250, ge=1, description="Weight of `alpha_prior`, in days of past scores.")
    alpha_horizon: int = Field(default=10, ge=1, le=250, description="Days of the returns that calibrate alpha.")
    cash_buffer: float = Field(
        default=0.005,
        ge=0,
        le=0.25,
        description="Cash stays between 1 and 2 times this share of the account. Market-neutral: maximum net weight.",
    )
    max_weight: float = Field(default=1.0, gt=0, le=1, description="Maximum weight of a stock, long or short.")
    max_active_weight: float = Field(
        default=0.02, gt=0, le=1, description="Maximum difference between a stock's weight and its benchmark weight."
    )
    max_tracking_error: float | None = Field(
        default=None, gt=0, le=1, description="Maximum predicted annual tracking error; if market-neutral, volatility."
    )
    max_industry_exposure: float | None = Field(default=None, gt=0, description="Maximum active weight of an industry.")
    max_style_exposure: float | None = Field(
        default=None, gt=0, description="Maximum active exposure to each style, in standard deviations."
    )
    max_portfolio_turnover: float | None = Field(
        default=None, gt=0, description="Maximum one-way turnover in a day, as a share of the account."
    )
    max_gross: float = Field(
        default=2.0, gt=0, le=10, description="Market-neutral: maximum of long plus short weights."
    )

    @model_validator(mode="after")
    def _check_market_neutral(self) -> Self:
        if self.market_neutral and self.strategy == "topk":
            raise ValueError("market_neutral = true needs strategy = optimizer, because topk is long-only")
        return self

    @model_validator(mode="after")
    def _check_optimizer_limits(self) -> Self:
        if self.strategy == "topk" and (keys := self._list_changed_keys(_OPTIMIZER_LIMIT_KEYS)):
            raise ValueError(
                f"strategy = topk cannot enforce {', '.join(keys)}: set strategy = optimizer, "
                f"or restore the defaults ({_format_default_options(keys)})"
            )
        return self

    def check_qlib_support(self) -> None:
        """Raise ValueError if a key sets a rule that Qlib's backtest does not have."""
        if keys := self._list_changed_keys(_NATIVE_ENGINE_KEYS + _OPTIMIZER_LIMIT_KEYS + ("market_neutral",)):
            raise ValueError(
                f"Qlib has no rule like {', '.join(keys)}: pass {_format_default_options(keys)}, "
                "or use the native engine"
            )

    def _list_changed_keys(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if getattr(self, key) != BacktestConfig.model_fields[key].default]

    @model_validator(mode="after")
    def _check_drop_limit(self) -> Self:
        if self.drop > self.top:
            raise ValueError(f"drop ({self.drop}) is more than top ({self.top}): set drop to {self.top} or less")
        return self


def _format_default_options(keys: list[str]) -> str:
    defaults = BacktestConfig().model_dump(mode="json")
    return " ".join(f"--set {key}={str(defaults[key]).lower()}" for key in keys)


def merge_backtest_tables(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `overrides`. A key that only top-k reads selects it, unless `overrides` has `strategy`."""
    return {**base, **({"strategy": "topk"} if _TOPK_KEYS & overrides.keys() else {}), **overrides}


class TreeModelConfig(ConfigTable):
    """The label and features of one LightGBM model."""

    horizons: float = Field(
        default=1.0, gt=0, le=10, description="Label horizon, as a multiple of the campaign's `horizon`."
    )
    label: LabelTransform | None = Field(default=None, description="Label transform. Defaults to `prediction.label`.")
    baseline_only: bool = Field(
        default=False, description="Use only the baseline factors, if the prediction model has any."
    )


class PredictionConfig(ConfigTable):
    """The prediction model, which combines factors into one score for each ticker and day."""

    model: Literal["ridge", "lightgbm", "blend"] = Field(default="blend", description="The model that is fitted.")
    normalise: Literal["rank", "zscore"] = Field(
        default="rank", description="Daily factor transform: ranks, or z-scores clipped at 3."
    )
    label: LabelTransform = Field(
        default="rank", description="Daily label transform: ranks, clipped z-scores, or excess over the mean."
    )
    refit_days: int = Field(default=0, ge=0, description="Trading days between fits; 0 fits once.")
    window_days: int = Field(default=0, ge=0, description="Latest labelled days that a fit uses; 0 uses all.")
    smoothing_days: int = Field(
        default=1, ge=1, le=250, description="Days of scores averaged to reduce turnover; recent days weigh more."
    )
    baseline: float = Field(
        default=1.0,
        ge=0,
        le=1,
        description="Shrinkage weight of the baseline factors: 1 is no shrinkage, 0 excludes them.",
    )
    accepted: float = Field(default=1.0, ge=0, le=1, description="Shrinkage weight of the accepted factors.")
    runners_up: float = Field(default=1.0, ge=0, le=1, description="Shrinkage weight of the supporting factors.")
    most_runners_up: int = Field(default=400, ge=0, le=5000, description="Maximum number of supporting factors.")
    ridge_penalty: float = Field(default=1.0, ge=1e-9, description="Ridge's penalty, for each training row.")
    ridge_share: float = Field(default=0.3, ge=0, le=1, description="Ridge's weight in the blend.")
    forests: tuple[TreeModelConfig, ...] = Field(
        default=(TreeModelConfig(),),
        min_length=1,
        max_length=32,
        description="LightGBM models whose scores are averaged.",
    )
    trees: int = Field(default=250, ge=1, le=10_000, description="Number of trees in each LightGBM model.")
    learning_rate: float = Field(default=0.06, gt=0, le=1, description="LightGBM's learning rate.")
    random_splits: bool = Field(default=True, description="Each split tries one random threshold a factor.")
    leaves: int = Field(default=31, ge=2, le=4096, description="Maximum number of leaves in a tree.")
    leaf_share: float = Field(default=0.005, gt=0, le=0.5, description="Minimum share of a tree's rows in one leaf.")
    tree_factors: int = Field(default=40, ge=1, description="Number of factors sampled for each tree.")
    row_share: float = Field(default=0.5, gt=0, le=1, description="Share of the training rows sampled for each tree.")
    day_step: int | None = Field(
        default=None, ge=1, description="LightGBM trains on every Nth day; unset, up to a third of the horizon."
    )
