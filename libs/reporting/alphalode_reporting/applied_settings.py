"""The settings that produced a result, compared with those of its campaign."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self, cast

from alphalode_research.config.regions import apply_days_per_year, resolve_region_rules
from alphalode_research.config.trading import BacktestConfig, PredictionConfig, Region

COST_KEYS = ("buy_cost", "sell_cost", "min_cost")
_FURTHER_COST_KEYS = ("impact", "max_participation", "borrow_cost")
_SUMMARY_KEYS = {
    "model",
    "baseline",
    "accepted",
    "runners_up",
    "refit_days",
    "top",
    "drop",
    "days_per_year",
    *COST_KEYS,
}

SettingsTables = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class AppliedSettings:
    """`tables` holds the values in force. `overrides` maps each differing key to its `value` and `campaign` value."""

    tables: SettingsTables
    overrides: SettingsTables

    @classmethod
    def from_json(cls, campaign: str, market: str, days_per_year: int, **tables: str) -> Self:
        """Compare the JSON `tables` (`prediction`, `backtest`) of a result with the stored `campaign` settings."""
        campaign_tables = json.loads(campaign or "{}")
        applied = {name: _resolve_table(name, json.loads(text), market, days_per_year) for name, text in tables.items()}
        overrides = {
            key: {"value": values[key], "campaign": campaign_value}
            for name, values in applied.items()
            for key, campaign_value in _resolve_table(
                name, campaign_tables.get(name, {}), market, days_per_year
            ).items()
            if values[key] != campaign_value
        }
        return cls(applied, overrides)

    @property
    def days_per_year(self) -> int:
        return int(self.tables["backtest"]["days_per_year"])

    @property
    def is_market_neutral(self) -> bool:
        return bool(self.tables["backtest"]["market_neutral"])

    def describe_strategy(self) -> str:
        backtest = self.tables["backtest"]
        if backtest["strategy"] == "topk":
            return (
                f"The portfolio holds the top {backtest['top']} stocks and replaces up to {backtest['drop']} a day, "
                "at the next open."
            )
        return (
            f"An optimizer weighs the scores against risk and costs, and trades a "
            f"{'market-neutral' if self.is_market_neutral else 'long-only'} portfolio at the next open."
        )

    @property
    def has_cost_override(self) -> bool:
        return any(key in self.overrides for key in (*COST_KEYS, *_FURTHER_COST_KEYS))

    @property
    def cost_basis(self) -> str:
        """The phrase that qualifies every net and excess return."""
        buy_cost, sell_cost, min_cost = (self.tables["backtest"][key] for key in COST_KEYS)
        if not (buy_cost or sell_cost or self.tables["backtest"]["impact"]):
            return "with minimum fees only" if min_cost else "without trading costs"
        return "after overridden costs" if self.has_cost_override else "after costs"

    def format_keys(self, table: str, keys: Iterable[str]) -> str:
        return ", ".join(
            f"{key} = {_format_value(self.tables[table][key])}{self._format_campaign_value(key)}" for key in keys
        )

    def format_summary(self) -> list[str]:
        """Return one sentence for each table, and one that lists the overrides if there are any."""
        lines = [
            f"{name.capitalize()} settings: {self.format_keys(name, _select_summary_keys(values))}."
            for name, values in self.tables.items()
        ]
        return [*lines, self.format_overrides()] if self.overrides else lines

    def format_overrides(self) -> str:
        """Return a sentence that lists the overridden keys, or an empty string if there are none."""
        changes = ", ".join(
            f"{key} = {_format_value(override['value'])}{self._format_campaign_value(key)}"
            for key, override in self.overrides.items()
        )
        return f"Settings that differ from the campaign's: {changes}." if changes else ""

    def _format_campaign_value(self, key: str) -> str:
        return f" (campaign: {_format_value(self.overrides[key]['campaign'])})" if key in self.overrides else ""


def _select_summary_keys(values: dict[str, Any]) -> list[str]:
    keys = _SUMMARY_KEYS | {key for key in ("impact", "max_participation", "market_neutral") if values.get(key)}
    if values.get("strategy", "topk") != "topk":
        keys = keys - {"top", "drop"} | {"strategy", "risk_aversion"}
    return [key for key in values if key in keys]


def _resolve_table(name: str, values: dict[str, Any], market: str, days_per_year: int) -> dict[str, Any]:
    """Fill in model and region defaults, so that an explicit default value is not an override."""
    if name == "prediction":
        return PredictionConfig.model_validate(values).model_dump(mode="json")
    backtest = apply_days_per_year(BacktestConfig.model_validate(values), days_per_year)
    return backtest.model_dump(mode="json") | asdict(resolve_region_rules(cast(Region, market), backtest))


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "unset" if value is None else value if isinstance(value, str) else json.dumps(value)
