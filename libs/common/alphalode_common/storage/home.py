"""The home directory, which holds an event log and its blobs.

One curator locks it at a time, and publishes its address in it.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from alphalode_common.storage.atomic_files import write_atomically


@dataclass(frozen=True)
class CuratorAddress:
    url: str
    token: str


@dataclass(frozen=True)
class HomeDirectory:
    root: Path

    @property
    def log_path(self) -> Path:
        return self.root / "log.duckdb"

    @property
    def blob_directory(self) -> Path:
        return self.root / "blobs"

    @property
    def _address_path(self) -> Path:
        return self.root / "curator.json"

    def acquire_curator_lock(self) -> BaseFileLock | None:
        """Return the acquired lock, or None if another curator holds it. The OS releases it when its process dies."""
        if lock := self._try_lock("curator.lock"):
            self.remove_address()
        return lock

    def acquire_supervisor_lock(self) -> BaseFileLock | None:
        """Return the acquired lock, or None.

        `up` holds it, so that no command opens the log while `up` restarts its curator.
        """
        return self._try_lock("up.lock", timeout=1)

    def is_supervised(self) -> bool:
        if lock := self._try_lock("up.lock"):
            lock.release()
        return lock is None

    def _try_lock(self, filename: str, timeout: float = 0) -> BaseFileLock | None:
        self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = FileLock(self.root / filename, thread_local=False)
        try:
            lock.acquire(timeout)
        except Timeout:
            return None
        return lock

    def publish_address(self, address: CuratorAddress) -> None:
        write_private_file(self._address_path, json.dumps(vars(address)))

    def remove_address(self) -> None:
        self._address_path.unlink(missing_ok=True)

    def read_address(self) -> CuratorAddress | None:
        try:
            return CuratorAddress(**json.loads(self._address_path.read_text()))
        except FileNotFoundError:
            return None


def write_private_file(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, readable only by the current user."""
    write_atomically(path, [text.encode()], mode=0o600)
