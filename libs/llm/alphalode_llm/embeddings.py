"""Sentence embeddings from a small ONNX model.

ALPHALODE_EMBEDDING selects the model: a hub repository, a directory, or `none`.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from alphalode_common.errors import BadInput
from alphalode_proto import v1 as pb

Embedder = Callable[[Sequence[str]], NDArray[np.float32]]

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"  # Research paths are in English, whatever the report's language.
_MODEL_FILES = ("tokenizer.json", "onnx/model.onnx")
_MAX_TOKENS = 256
# Mirrors advise huge values of HF_HUB_ETAG_TIMEOUT, and a socket timeout above 24 days raises `OverflowError`.
_MAX_HUB_TIMEOUT_SECONDS = 24 * 3600


def get_embedding_model_name(default: str = DEFAULT_EMBEDDING_MODEL) -> str:
    """Return ALPHALODE_EMBEDDING, or `default` if it is unset. The value `none` becomes ""."""
    name = os.environ.get("ALPHALODE_EMBEDDING") or default
    return "" if name == "none" else name


def load_memory_embedder(memory: pb.Memory) -> Embedder | None:
    """Return the embedder for `memory`. This call blocks.

    Return None if `memory` names no embedding model, so that the starter memory never causes a download.
    """
    return load_embedder(get_embedding_model_name(memory.embedding)) if memory.embedding else None


@cache
def load_embedder(name: str) -> Embedder | None:
    """Return a function from texts to unit vectors for the model `name`, or None if `name` is empty."""
    if not name:
        return None
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise onnxruntime sends telemetry to its vendor.
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        tokenizer_path, model_path = (_fetch_model_file(name, filename) for filename in _MODEL_FILES)
        tokenizer = Tokenizer.from_file(tokenizer_path).compile()
        session = onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # these libraries share no narrower base class
        raise BadInput(
            f"the embedding model {name} cannot be downloaded or loaded ({type(error).__name__}); set HF_ENDPOINT to "
            "a reachable hub, or ALPHALODE_EMBEDDING to a hub repository, to a directory with "
            f"{' and '.join(_MODEL_FILES)}, or to none to compare paths by their words"
        ) from error

    @lru_cache(maxsize=1 << 16)
    def embed_text(text: str) -> NDArray[np.float32]:
        """Embed one text at a time, so that its vector never depends on its batch."""
        tokens = tokenizer.encode(text, padding=None, truncation=Truncation(_MAX_TOKENS))
        available_inputs = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {
            model_input.name: np.array([available_inputs[model_input.name]], np.int64)
            for model_input in session.get_inputs()
        }
        mean: NDArray[np.float32] = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return lambda texts: np.stack([embed_text(text) for text in texts])


def _fetch_model_file(name: str, filename: str) -> str:
    """Return the local path of `filename` of the model `name`, downloading it unless it is cached."""
    if (directory := Path(name).expanduser()).is_dir():
        return str(directory / filename)
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    if isinstance(cached_path := try_to_load_from_cache(name, filename), str):
        return cached_path
    # The default model is public, so HF_TOKEN need not reach a mirror.
    token = False if name == DEFAULT_EMBEDDING_MODEL else None
    # `hf_hub_download` prefers these constants to its arguments.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)
    _check_hub(name, filename, token)
    return hf_hub_download(name, filename, token=token)


def _check_hub(name: str, filename: str, token: bool | None) -> None:
    """Raise if the hub or its download host fails once. `hf_hub_download` would retry for over five minutes."""
    from huggingface_hub import constants, get_hf_file_metadata, get_session, hf_hub_url

    metadata = get_hf_file_metadata(hf_hub_url(name, filename), token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    with get_session().stream(
        "GET", metadata.location, headers={"Range": "bytes=0-0"}, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
    ) as response:
        if response.is_server_error:  # a 401 is expected for a private repository, as this request has no token
            response.raise_for_status()
