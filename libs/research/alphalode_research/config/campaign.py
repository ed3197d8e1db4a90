"""The campaign file: a TOML document whose keys override those of its preset."""

import difflib
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from alphalode_factors import BUILTIN_SETS
from alphalode_research.config.endpoint import EndpointConfig
from alphalode_research.config.segments import Day, SegmentsConfig
from alphalode_research.config.table import ConfigTable
from alphalode_research.config.toml_parser import parse_toml
from alphalode_research.config.trading import BacktestConfig, PredictionConfig, TreeModelConfig, merge_backtest_tables
from alphalode_research.methods.mechanism.config import MechanismSearchConfig, TrialCountedConfig
from alphalode_research.methods.xalpha.config import (
    EvolutionConfig,
    NormalGateConfig,
    RollingWindowConfig,
    StagedConfig,
)

MAX_FILE_BYTES = 100_000
_PRESETS = files(__package__) / "presets"


def check_name(name: str) -> str:
    if not (
        0 < len(name) <= 64
        and name[0].isalnum()
        and all(character.isalnum() or character in "._- " for character in name)
    ):
        raise ValueError(f"{name!r} is not a name: use up to 64 letters, digits, spaces, dots, dashes and underscores")
    return name


Name = Annotated[str, AfterValidator(check_name)]
StringTuple = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class BudgetConfig(ConfigTable):
    """The `[budget]` table. Limits are checked when a round closes; 0 is no limit."""

    trials: int = Field(default=0, ge=0, description="Maximum number of trials.")
    dry_rounds: int = Field(default=0, ge=0, description="Maximum consecutive rounds without an accepted factor.")
    hours: float = Field(default=0, ge=0, description="Maximum running time, in hours.")
    tokens: int = Field(default=0, ge=0, description="Maximum number of LLM tokens.")


class GateConfig(ConfigTable):
    """The `[gate]` table: the checks that a candidate must pass before evaluation."""

    fixes: int = Field(default=2, ge=0, le=10, description="Maximum repair attempts for rejected code.")
    rewrites: int = Field(default=1, ge=0, le=10, description="Maximum rewrites that the reviewer may request.")
    review: Literal["none", "consistency", "alignment"] = Field(
        default="consistency",
        description="The LLM review: `consistency` checks that hypothesis, description and code agree; `alignment` "
        "runs the three checks of XAlpha.",
    )
    allow_variants: bool = Field(
        default=False, description="Reject only exact rewrites of existing factors, not variants."
    )
    max_complexity: float = Field(default=0, ge=0, description="Maximum complexity score; 0 is no limit.")
    strict_syntax: bool = Field(default=False, description="Reject ambiguous forms such as `Max(x, 0)`.")


class CampaignConfig(ConfigTable):
    """The resolved settings of a campaign."""

    name: Name = Field(description="The campaign's id.")
    data: Name = Field(description="The name of an imported data set.")
    universe: str = Field(default="", description="A universe attached to the data set; empty is its default one.")
    preset: str = Field(default="default", description="The preset that supplies the defaults.")
    continues: Name | None = Field(default=None, alias="from", description="The earlier campaign to continue.")
    model: EndpointConfig | None = Field(
        default=None,
        description='The LLM endpoint. With `model = "none"` or no such table, rule-based search takes every role.',
    )
    seed: int = Field(default=0, description="The random seed.")
    rounds: int = Field(default=10, ge=1, le=100_000, description="Number of rounds.")
    slots: int = Field(default=20, ge=1, le=1024, description="Number of trials in a round.")
    horizon: int = Field(default=10, ge=1, le=250, description="Forward-return horizon of the label, in trading days.")
    fields: StringTuple = Field(default=(), description="Extra columns and groups that factors may read.")
    neutralise: StringTuple = Field(default=(), description="Fields or groups regressed out of the label each day.")
    max_turnover: float = Field(
        default=0, ge=0, description="Maximum daily turnover of an accepted factor; 0 is no limit."
    )
    references: StringTuple = Field(
        default=(), description="Factors that a candidate must improve on: classic, alpha158, alpha360 or files."
    )
    known: StringTuple = Field(
        default=(), description="Factors that a candidate must only differ from: classic, alpha158, alpha360 or files."
    )
    allow_implausible_skill: bool = Field(default=False, description="For simulations: skip the look-ahead check.")
    show_references: bool = Field(default=False, description="Include the code of `references` in prompts.")
    directions: StringTuple = Field(default=(), max_length=200, description="Ideas for the planner to start from.")
    feedback: bool = Field(
        default=True, description="False gives a control run, in which no trial affects a later one."
    )
    published_by: Day | None = Field(default=None, description="Use only the reports published by this day.")
    segments: SegmentsConfig | None = Field(
        default=None,
        description="The date ranges, each `[first, last]` inclusive. Without this table, they are derived from the "
        "date range of the data.",
    )
    budget: BudgetConfig = Field(
        default=BudgetConfig(),
        description="Limits that stop the campaign. They are checked when a round closes, and 0 is no limit.",
    )
    gate: GateConfig = Field(
        default=GateConfig(), description="The checks that a candidate must pass before evaluation."
    )
    search: MechanismSearchConfig | EvolutionConfig = Field(
        discriminator="rule", description="The search rule, which decides what is tried."
    )
    admission: TrialCountedConfig | StagedConfig = Field(
        discriminator="rule", description="The admission rule, which decides what is accepted."
    )
    prediction: PredictionConfig = Field(
        default=PredictionConfig(), description="The prediction model, which combines factors into one score."
    )
    backtest: BacktestConfig = Field(
        default=BacktestConfig(),
        description="The portfolio and its trading costs. An unset key takes the market's default.",
    )

    @field_validator("model", mode="before")
    @classmethod
    def _parse_model_key(cls, value: object) -> object:
        if isinstance(value, str) and value.strip().lower() != "none":
            raise ValueError('write "none", or a table such as { url = "http://localhost:8000/v1", name = "NAME" }')
        return None if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_rule_pairing(self) -> Self:
        if self.admission.rule != (expected := self.search.admission_rule):
            raise ValueError(
                f'search.rule = "{self.search.rule}" requires admission.rule = "{expected}", '
                f'not "{self.admission.rule}"'
            )
        return self

    def has_model(self, role: str) -> bool:
        """Return whether an LLM is configured for `role`."""
        return self.model is not None and self.model.is_role_enabled(role)

    def to_stored_json(self) -> str:
        return self.model_dump_json(by_alias=True)


def list_presets() -> list[str]:
    return sorted(path.name.removesuffix(".toml") for path in _PRESETS.iterdir() if path.name.endswith(".toml"))


def parse_campaign_table(text: str) -> dict[str, Any]:
    """Parse the campaign file `text` into a table with lower-case keys, without applying a preset."""
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"a campaign file may have {MAX_FILE_BYTES:,} characters at most")
    try:
        return _lower_keys(parse_toml(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the campaign file is not valid TOML: {error}") from None


def list_factor_files(table: Mapping[str, Any]) -> list[str]:
    """Return the factor files in `references` and `known`, which must be uploaded with the campaign file."""
    entry_lists = (
        value if isinstance(value, list) else [value] for key in ("references", "known") if (value := table.get(key))
    )
    return [
        entry
        for entries in entry_lists
        for entry in entries
        if isinstance(entry, str) and entry.lower() not in BUILTIN_SETS
    ]


def resolve_campaign(table: Mapping[str, Any], previous: CampaignConfig | None = None) -> CampaignConfig:
    """Merge `table` over its preset, or over the settings of the `previous` campaign that it continues."""
    preset = str(table.get("preset", previous.preset if previous else "default")).strip().lower()
    if preset not in list_presets():
        raise ValueError(f"there is no preset {preset!r}; there are {', '.join(list_presets())}")
    base = _load_preset(preset)
    if previous:
        preset_keys = set() if preset == previous.preset else {*base, *_load_preset(previous.preset)}
        base |= previous.model_dump(mode="json", exclude={"name", "continues", "budget", *preset_keys})
        if "backtest" in preset_keys:
            base = _merge_tables(base, {"backtest": _get_backtest_overrides(previous)})
    return validate_campaign(_merge_tables(base, {**table, "preset": preset}))


def _get_backtest_overrides(campaign: CampaignConfig) -> dict[str, Any]:
    """Return the `[backtest]` values of `campaign`, such as its fees, that are neither defaults nor its preset's."""
    preset_values = _load_preset(campaign.preset).get("backtest", {})
    values = campaign.backtest.model_dump(mode="json", exclude_defaults=True)
    return {key: value for key, value in values.items() if (key, value) not in preset_values.items()}


def _load_preset(name: str) -> dict[str, Any]:
    return tomllib.loads((_PRESETS / f"{name}.toml").read_text(encoding="utf-8"))


def validate_campaign(table: Mapping[str, Any]) -> CampaignConfig:
    try:
        return CampaignConfig.model_validate(table)
    except ValidationError as error:
        raise ValueError("; ".join(dict.fromkeys(map(format_validation_error, error.errors())))) from None


def format_validation_error(details: ErrorDetails) -> str:
    """Format a pydantic error without its input value, which may be an API key."""
    path = [str(part) for part in details["loc"]]
    if path and path[0] in ("search", "admission"):
        del path[1:2]  # Drop the union's discriminator value.
    key = ".".join(part for part in path if part.isidentifier() and part.islower())
    if details["type"] == "extra_forbidden":
        name = str(details["loc"][-1])
        close_matches = difflib.get_close_matches(name, _VALID_KEYS - {name}, n=1)
        hint = (
            " (it belongs in another table)"
            if name in _VALID_KEYS
            else f" (did you mean {close_matches[0]}?)"
            if close_matches
            else ""
        )
        return f"unknown key {key if key.endswith(name) else name}{hint}"
    if details["type"] == "missing" and isinstance(details["loc"][-1], str):
        return f"the key {key} is missing"
    return f"{key}: {details['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def _lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): _lower_keys(value) if isinstance(value, dict) else value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError(f"a key is given twice, in different letter case, among {', '.join(table)}")
    return lowered


def _merge_tables(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    def merge_value(key: str, value: object) -> object:
        base_value = base.get(key)
        if not (isinstance(value, dict) and isinstance(base_value, dict)):
            return value
        if key == "backtest":
            return merge_backtest_tables(base_value, value)
        # A different `rule` has different parameters and a different `url` needs a different API key: inherit nothing.
        replaces_table = any(value.get(tag, base_value.get(tag)) != base_value.get(tag) for tag in ("rule", "url"))
        return value if replaces_table else _merge_tables(base_value, value)

    return {**base, **{key: merge_value(key, value) for key, value in overrides.items()}}


_CONFIG_TABLES = (
    CampaignConfig,
    BudgetConfig,
    GateConfig,
    EndpointConfig,
    SegmentsConfig,
    PredictionConfig,
    TreeModelConfig,
    BacktestConfig,
)
_METHOD_TABLES = (
    MechanismSearchConfig,
    TrialCountedConfig,
    EvolutionConfig,
    StagedConfig,
    RollingWindowConfig,
    NormalGateConfig,
)
_VALID_KEYS = {
    field.alias or name for table in (*_CONFIG_TABLES, *_METHOD_TABLES) for name, field in table.model_fields.items()
}
