"""The `model` table of the campaign file."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from alphalode_proto import v1 as pb
from alphalode_research.config.table import ConfigTable

# The service that makes the LLM calls of each role.
SERVICE_BY_ROLE = {"planner": "planner", "proposer": "proposer", "reviewer": "gate", "distiller": "planner"}


def _validate_url(url: str) -> str:
    parts = urlsplit(url)
    try:
        has_valid_host = parts.hostname and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:  # The port is invalid.
        has_valid_host = False
    if parts.scheme not in ("http", "https") or not has_valid_host:
        raise ValueError("write a URL such as http://localhost:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("the URL is logged, so it may hold no credentials and no query; use api_key_env")
    return url


def _validate_variable_name(name: str) -> str:
    # The message must not repeat `name`, which is often the API key itself.
    if name and not (name.isidentifier() and name.isupper() and len(name) <= 64):
        raise ValueError("give the NAME of the environment variable that holds the key, in capitals, not the key")
    return name


Url = Annotated[str, AfterValidator(_validate_url)]
VariableName = Annotated[str, AfterValidator(_validate_variable_name)]


class RoleOverrides(ConfigTable):
    """The keys of the `model` table that one role overrides."""

    url: Url | None = Field(default=None, description="Overrides `model.url`.")
    name: str | None = Field(default=None, description="Overrides `model.name`.")
    api_key_env: VariableName | None = Field(default=None, description="Overrides `model.api_key_env`.")
    temperature: float | None = Field(default=None, ge=0, le=2, description="Overrides `model.temperature`.")
    max_tokens: int | None = Field(default=None, ge=16, le=1_000_000, description="Overrides `model.max_tokens`.")
    timeout: float | None = Field(default=None, gt=0, description="Overrides `model.timeout`.")
    retries: int | None = Field(default=None, ge=0, le=10, description="Overrides `model.retries`.")
    reasoning_effort: str | None = Field(default=None, description="Overrides `model.reasoning_effort`.")


class EndpointConfig(ConfigTable):
    """The LLM endpoint, with overrides for each role. A role set to "none" uses rule-based logic."""

    url: Url = Field(description="Base URL of an OpenAI-compatible server.")
    name: str = Field(min_length=1, description="Name of the LLM on that server.")
    api_key_env: VariableName = Field(
        default="", description="Name of the environment variable that holds the API key."
    )
    temperature: float = Field(default=0.8, ge=0, le=2, description="Sampling temperature.")
    max_tokens: int = Field(
        default=8192, ge=16, le=1_000_000, description="Maximum tokens in one reply, reasoning included."
    )
    timeout: float = Field(default=300, gt=0, description="Timeout of one reply, in seconds.")
    retries: int = Field(
        default=2, ge=0, le=10, description="Maximum retries of a failed call, and of an invalid reply."
    )
    reasoning_effort: str = Field(default="", description="Reasoning effort, sent to the server unchanged.")
    concurrency: int = Field(default=32, ge=1, le=1024, description="Maximum concurrent LLM calls.")
    planner: RoleOverrides | Literal["none"] = Field(
        default=RoleOverrides(),
        description='Overrides for the role that writes directions. `"none"` makes the role rule-based.',
    )
    proposer: RoleOverrides | Literal["none"] = Field(
        default=RoleOverrides(),
        description='Overrides for the role that writes hypotheses and code. `"none"` makes the role rule-based.',
    )
    reviewer: RoleOverrides | Literal["none"] = Field(
        default=RoleOverrides(),
        description='Overrides for the role that reviews candidates. `"none"` makes the role rule-based.',
    )
    distiller: RoleOverrides | Literal["none"] = Field(
        default=RoleOverrides(),
        description='Overrides for the role that writes the memory and lessons. `"none"` makes the role rule-based.',
    )
    reader: RoleOverrides = Field(
        default=RoleOverrides(), description="Overrides for the role that reads research reports."
    )

    def is_role_enabled(self, role: str) -> bool:
        return isinstance(getattr(self, role, None), RoleOverrides)

    def resolve_role(self, role: str) -> pb.Model:
        """Return the endpoint settings with the overrides of `role` applied."""
        overrides: RoleOverrides = getattr(self, role)
        values = self.model_dump(include=set(RoleOverrides.model_fields))
        if overrides.url not in (None, self.url):
            values["api_key_env"] = ""  # Never send one server's API key to another.
        return pb.Model(**values | overrides.model_dump(exclude_none=True))
