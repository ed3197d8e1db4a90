import os
import subprocess
import sys
import threading

import pytest
from support.mock_provider import serve_http

# huggingface_hub reads HF_ENDPOINT at import, so each case needs a process.
LOAD_SCRIPT = "from alphalode_llm import embeddings; embeddings.load_embedder(embeddings.DEFAULT_EMBEDDING_MODEL)"
METADATA = {"X-Repo-Commit": "0" * 40, "ETag": '"abc"'}


def run_with_hub(script, hub, cache_directory, timeout):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": hub.origin, "HF_HOME": str(cache_directory), "HF_TOKEN": "hf_private"}
    environment |= dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), str(timeout))
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


def test_timeout_beyond_the_socket_limit_still_downloads(tmp_path):
    script = (
        "from alphalode_llm import embeddings; "
        "print(open(embeddings._fetch_model_file(embeddings.DEFAULT_EMBEDDING_MODEL, 'tokenizer.json')).read())"
    )
    with serve_http(lambda request: (200, {"version": 1}, METADATA)) as hub:
        result = run_with_hub(script, hub, tmp_path, timeout=1_500_000_000)
    assert result.stdout == '{"version": 1}\n', result.stderr


@pytest.mark.parametrize(
    ("failing_method", "stalls", "error_name"),
    [("HEAD", True, "ReadTimeout"), ("HEAD", False, "HfHubHTTPError"), ("GET", True, "ReadTimeout")],
)
def test_an_unavailable_hub_fails_without_retries(tmp_path, failing_method, stalls, error_name):
    finished = threading.Event()

    def respond(request):
        if request.method != failing_method or "/resolve/" not in request.path:
            return 200, {}, METADATA
        if stalls:
            finished.wait()
        return 503, {}

    with serve_http(respond) as hub:
        try:
            result = run_with_hub(LOAD_SCRIPT, hub, tmp_path, timeout=1)
        finally:
            finished.set()
    message = result.stderr.splitlines()[-1]
    assert "BadInput" in message and f"({error_name})" in message and "ALPHALODE_EMBEDDING" in message
    assert [request.method for request in hub.requests if "/resolve/" in request.path].count(failing_method) == 1
    assert not any("hf_private" in str(request.headers) for request in hub.requests)
