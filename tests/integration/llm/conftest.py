import pytest

from alphalode_llm.transport import ENDPOINT_STATES


@pytest.fixture(autouse=True)
def clear_endpoint_states():
    """A later mock server may get the same port."""
    yield
    ENDPOINT_STATES.clear()
