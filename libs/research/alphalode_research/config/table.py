"""The base class of the campaign file's tables."""

from pydantic import BaseModel, ConfigDict


class ConfigTable(BaseModel):
    """A table of the campaign file. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
