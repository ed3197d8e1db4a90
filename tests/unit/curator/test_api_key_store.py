"""A damaged fingerprint file neither keeps the curator from starting nor authorizes a key."""

import pytest

from alphalode_common.settings import Settings
from alphalode_common.worker.bus_binding import get_llm_rejection_reason
from alphalode_curator.dispatch.api_keys import ApiKeyStore
from alphalode_proto import v1 as pb


def load_rejection_reason(path):
    context = pb.Context(model=pb.Model(url="https://a.example/v1", api_key_env="MY_KEY"))
    return get_llm_rejection_reason(
        ApiKeyStore(path, embedded=False).authorize_campaign(context, "c").model, Settings()
    )


@pytest.mark.parametrize("content", [b"", b'z"c": {}}', b'{"c": {"MY_KEY": "\xb1"}}', b"[]"])
def test_damaged_fingerprints_are_registered_again(tmp_path, content):
    (path := tmp_path / "key_fingerprints.json").write_bytes(content)
    assert "MY_KEY" in load_rejection_reason(path)
    ApiKeyStore(path, embedded=False).register_keys("c", {"MY_KEY": "key-of-terminal-a"})
    assert load_rejection_reason(path) == ""
