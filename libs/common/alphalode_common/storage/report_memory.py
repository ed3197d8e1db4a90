"""Stores the research report memory as a blob."""

import zlib

from alphalode_common.storage.blobs import BlobStore
from alphalode_proto import v1 as pb


def load_memory(blobs: BlobStore, name: str) -> pb.Memory:
    """Return the memory in blob `name`, or an empty memory if `name` is empty, as it is before any report is read."""
    return pb.Memory.FromString(zlib.decompress(blobs.get_path(name).read_bytes())) if name else pb.Memory()


def store_memory(blobs: BlobStore, memory: pb.Memory) -> str:
    # Compressed, because each report adds a version that is never deleted.
    return blobs.put_blob("memory", [zlib.compress(memory.SerializeToString(deterministic=True))])
