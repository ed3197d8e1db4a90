"""Content-addressed immutable files, named `kind/SHA-256`. The kind decides which services may read or write a blob."""

import hashlib
import os
import re
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from alphalode_common.errors import BadInput
from alphalode_common.storage.atomic_files import sync_path

# `transit` holds temporary uploads and downloads. It is the only kind that the curator deletes.
BLOB_KINDS = ("bars", "calls", "factors", "memory", "results", "transit")
CHUNK_BYTES = 1 << 20
_MAX_IDLE_SECONDS = 24 * 3600
_BLOB_NAME_PATTERN = re.compile(rf"({'|'.join(BLOB_KINDS)})/[0-9a-f]{{64}}")
# Several callers can share a transit blob, so it is reference-counted: each `put_blob` creates a `.claim` file, and the
# last `discard_blob` deletes the blob.
_reference_lock = threading.Lock()


class DamagedBlobError(BadInput):
    """A blob is missing, or its content does not match the hash in its name."""

    pass


class BlobStore(Protocol):
    def put_blob(self, kind: str, chunks: Iterable[bytes]) -> str: ...

    def get_path(self, name: str) -> Path:
        """Return a local file with the content of blob `name`, verified against the hash in `name`."""
        ...


def is_blob_name(text: str) -> bool:
    return _BLOB_NAME_PATTERN.fullmatch(text) is not None


def get_blob_kind(name: str) -> str:
    if not (match := _BLOB_NAME_PATTERN.fullmatch(name)):
        raise BadInput(f"invalid blob name {name!r}; expected KIND/SHA-256")
    return match[1]


def read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


class BlobWriter:
    """Writes a blob to a temporary file. The blob appears under its name only when it is complete."""

    def __init__(self, directory: Path, partial_path: Path, file: BinaryIO) -> None:
        self._directory = directory
        self._partial_path = partial_path
        self._file = file
        self._digest = hashlib.sha256()

    def write(self, chunk: bytes) -> int:
        self._digest.update(chunk)
        return self._file.write(chunk)

    def commit_blob(self) -> str:
        """Move the temporary file to its final path, and return the blob's name."""
        target = self._directory / self._digest.hexdigest()
        self._file.flush()
        if self._directory.name == "transit":
            with _reference_lock:
                target.with_suffix(f".{self._partial_path.stem}.claim").touch()
                self._partial_path.replace(target)
        else:  # The log will refer to it, so its content and its name must survive a power failure.
            os.fsync(self._file.fileno())
            self._partial_path.replace(target)
            sync_path(self._directory)
        return f"{self._directory.name}/{target.name}"


@dataclass(frozen=True)
class LocalBlobStore:
    root: Path

    @contextmanager
    def open_writer(self, kind: str) -> Iterator[BlobWriter]:
        if kind not in BLOB_KINDS:
            raise BadInput(f"unknown blob kind {kind!r}; expected one of {', '.join(BLOB_KINDS)}")
        for subdirectory in (kind, "transit"):
            (self.root / subdirectory).mkdir(parents=True, exist_ok=True)
        partial_path = self.root / "transit" / f"{uuid.uuid4().hex}.partial"
        try:
            with partial_path.open("wb") as file:
                yield BlobWriter(self.root / kind, partial_path, file)
        finally:
            partial_path.unlink(missing_ok=True)

    def put_blob(self, kind: str, chunks: Iterable[bytes]) -> str:
        with self.open_writer(kind) as writer:
            for chunk in chunks:
                writer.write(chunk)
            return writer.commit_blob()

    def get_path(self, name: str) -> Path:
        if not self.has_blob(name):
            raise DamagedBlobError(f"the blob {name} is missing")
        with (self.root / name).open("rb") as file:
            if not name.endswith(hashlib.file_digest(file, "sha256").hexdigest()):
                raise DamagedBlobError(f"the blob {name} was changed after it was stored")
        return self.root / name

    def has_blob(self, name: str) -> bool:
        get_blob_kind(name)
        return (self.root / name).is_file()

    def discard_blob(self, name: str) -> None:
        """Release one reference to the transit blob `name`, and delete the blob if it was the last."""
        if get_blob_kind(name) != "transit":
            raise BadInput(f"the blob {name} is permanent; only transit blobs can be discarded")
        with _reference_lock:
            reference_files = sorted(
                self.root.glob(f"{name}.*.claim"), key=lambda reference_file: reference_file.stat().st_mtime
            )
            for path in reference_files[:1] if len(reference_files) > 1 else [self.root / name, *reference_files]:
                path.unlink(missing_ok=True)

    def remove_idle_blobs(self, kinds: Iterable[str] = ("transit",)) -> None:
        """Delete the files of `kinds` that were last modified over a day ago.

        By default, these are the transit files that interrupted commands left.
        """
        with _reference_lock:
            for path in (path for kind in kinds for path in self.root.glob(f"{kind}/*")):
                with suppress(FileNotFoundError):  # A `.partial` file was committed meanwhile.
                    if time.time() - path.stat().st_mtime > _MAX_IDLE_SECONDS:
                        path.unlink()
