"""Reads this process's LLM API keys for a local curator, which may have been started with a different environment."""

from collections.abc import Iterator

from alphalode_common.settings import load_settings
from alphalode_llm.credentials import read_key


def collect_api_keys(*model_tables: object) -> dict[str, str]:
    """Return the keys that `model_tables` name in `api_key_env`, by variable. A remote curator gets none."""
    if load_settings().url:
        return {}
    return {
        variable: key
        for table in model_tables
        for variable in _find_key_variables(table)
        if (key := read_key(variable))
    }


def _find_key_variables(table: object) -> Iterator[str]:
    """Yield the `api_key_env` of `table` and its subtables.

    Malformed entries are skipped: the curator validates them.
    """
    for entry in (table, *table.values()) if isinstance(table, dict) else ():
        if isinstance(entry, dict) and isinstance(variable := entry.get("api_key_env"), str):
            yield variable
