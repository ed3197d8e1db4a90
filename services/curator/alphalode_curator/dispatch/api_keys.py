"""Binds each campaign to the API keys of the terminal that started or resumed it.

Embedded workers get the key itself, in memory. NATS writes requests to disk, so a worker on NATS gets only the key's
fingerprint, and uses its own key if that matches. Fingerprints are stored in the home directory, never in the log.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from alphalode_common.storage.home import write_private_file
from alphalode_llm.credentials import compute_fingerprint
from alphalode_proto import v1 as pb

type ApiKeys = Mapping[str, str]  # by environment variable


class ApiKeyStore:
    def __init__(self, path: Path, *, embedded: bool) -> None:
        self._path = path
        self._embedded = embedded
        self._keys: dict[str, ApiKeys] = {}
        self._fingerprints = _read_fingerprints(path)

    def register_keys(self, campaign_id: str, keys: ApiKeys) -> None:
        """Replace the keys of `campaign_id`. A variable that `keys` lacks retains its fingerprint."""
        self._keys[campaign_id] = dict(keys)
        if keys:
            self._fingerprints[campaign_id] = self._fingerprints.get(campaign_id, {}) | _compute_fingerprints(keys)
            write_private_file(self._path, json.dumps(self._fingerprints))

    def authorize_campaign(self, context: pb.Context, campaign_id: str) -> pb.Context:
        return self._attach_credentials(
            context, self._keys.get(campaign_id, {}), self._fingerprints.get(campaign_id, {})
        )

    def authorize_job(self, context: pb.Context, keys: ApiKeys) -> pb.Context:
        return self._attach_credentials(context, keys, _compute_fingerprints(keys))

    def _attach_credentials(self, context: pb.Context, keys: ApiKeys, fingerprints: Mapping[str, str]) -> pb.Context:
        if variable := context.model.api_key_env:
            context.model.ClearField("api_key")
            context.model.api_key_fingerprint = fingerprints.get(variable, "")
            if self._embedded:  # set even if empty: this process's environment may be another terminal's
                context.model.api_key = keys.get(variable, "")
        return context


def _read_fingerprints(path: Path) -> dict[str, dict[str, str]]:
    """A damaged file counts as empty: `up` sends no key without a fingerprint, and `resume` registers it again."""
    try:
        return TypeAdapter(dict[str, dict[str, str]]).validate_json(path.read_bytes())
    except FileNotFoundError, ValidationError:
        return {}


def _compute_fingerprints(keys: ApiKeys) -> dict[str, str]:
    return {variable: compute_fingerprint(key) for variable, key in keys.items()}
