"""Atomic file output: a reader sees the previous file or the complete new one, also after a crash or a full disk."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, chunks: Iterable[bytes], mode: int | None = None) -> None:
    """Write `chunks` to `path`, following symbolic links. `mode` defaults to that of the replaced file."""
    if path.exists() and not path.is_file():  # A device or a pipe, such as /dev/stdout, must not be replaced.
        _write_chunks(path, chunks)
        return
    target = path.resolve()
    with create_staging_directory(target.parent, path) as staging_directory:
        _write_chunks(staged := staging_directory / target.name, chunks)
        commit_file(staged, target, mode)


@contextmanager
def create_staging_directory(parent: Path, output_path: Path) -> Iterator[Path]:
    """Yield a private temporary directory in `parent`. An `OSError` about its files names `output_path` instead."""
    try:
        with tempfile.TemporaryDirectory(dir=parent, prefix=".alphalode-") as directory_name:
            yield Path(directory_name)
    except OSError as error:
        if error.errno and (not error.filename or ".alphalode-" in str(error.filename)):
            error.filename = str(output_path)
        raise


def commit_file(staged: Path, target: Path, mode: int | None = None) -> None:
    """Flush the file or directory `staged` to disk and rename it to `target`, on the same file system."""
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
    for path in (*staged.rglob("*"), staged):
        sync_path(path)
    if mode is not None:
        staged.chmod(mode)
    elif target.exists():
        shutil.copymode(target, staged)
    if staged.is_dir() and target.exists():  # rename(2) does not replace a non-empty directory.
        target.rename(staged.with_name(f"{staged.name}.replaced"))
    staged.replace(target)
    sync_path(target.parent)


def sync_path(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
