"""Reads user input: paths, text files and frames."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from alphalode_common.errors import BadInput

type StrPath = str | PathLike[str]
type TableSource = Any  # A StrPath, or a polars or pandas frame.

MAX_TEXT_BYTES = 20 << 20


def expand_path(raw_path: StrPath) -> Path:
    return Path(os.path.expanduser(raw_path))  # noqa: PTH111 - pathlib raises for a name such as ~draft.py


def require_existing_path(raw_path: StrPath) -> Path:
    """Return `raw_path` with `~` expanded. Raise `BadInput` if it does not exist."""
    if not (path := expand_path(raw_path)).exists():
        raise BadInput(f"{raw_path}: there is no such file")
    return path


def list_files(directory: Path) -> list[Path]:
    """Return the non-hidden files under `directory`, recursively and following symbolic links.

    Raise `OSError` for a directory that cannot be listed, which `rglob` would skip.
    """

    def raise_error(error: OSError) -> None:
        raise error

    def is_visible_under(root: Path, path: Path) -> bool:
        return path.is_relative_to(root) and not any(part.startswith(".") for part in path.relative_to(root).parts)

    paths, visited_roots = [], [directory.resolve()]
    for parent, directory_names, file_names in os.walk(directory, onerror=raise_error, followlinks=True):
        directory_names[:] = sorted(name for name in directory_names if not name.startswith("."))
        for link in [path for name in directory_names if (path := Path(parent, name)).is_symlink()]:
            target = link.resolve()
            # A duplicate or a cycle.
            if any(is_visible_under(root, target) for root in visited_roots) or visited_roots[0].is_relative_to(target):
                directory_names.remove(link.name)
            else:
                visited_roots.append(target)
        paths += [Path(parent, name) for name in file_names if not name.startswith(".")]
    return sorted(paths)


def to_name_tuple(names: Sequence[str]) -> tuple[str, ...]:
    """Return `names` as a tuple. A string is one name, not a sequence of characters."""
    return (names,) if isinstance(names, str) else tuple(names)


def read_text(raw_path: StrPath) -> str:
    if (path := require_existing_path(raw_path)).stat().st_size > MAX_TEXT_BYTES:
        raise BadInput(f"{raw_path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{raw_path}, line {line}: this is not UTF-8; save the file as UTF-8") from None


@contextmanager
def prepare_upload(source: TableSource, name: str) -> Iterator[Path]:
    """Yield one file for `source`: a file itself, a directory as a ZIP archive, or a frame as `name`.parquet."""
    with tempfile.TemporaryDirectory(prefix="alphalode-") as temporary_directory:
        if not isinstance(source, str | PathLike):
            yield _write_frame(source, Path(temporary_directory, f"{name}.parquet"))
        elif (path := require_existing_path(source)).is_dir():
            yield _zip_directory(path, Path(temporary_directory, f"{path.resolve().name}.zip"))
        else:
            yield path


def _write_frame(frame: Any, path: Path) -> Path:
    if hasattr(frame, "write_parquet"):
        frame.write_parquet(path, compression="lz4")
    elif hasattr(frame, "reset_index"):
        table = frame.to_frame(frame.name or "value") if frame.ndim == 1 else frame
        keeps_index = any(table.index.names) or table.index.dtype.kind == "M"  # A datetime index needs no name.
        table.reset_index(drop=not keeps_index).to_parquet(path, index=False)
    else:
        raise BadInput(f"expected a path, or a polars or pandas frame, got {type(frame).__name__}")
    return path


def _zip_directory(directory: Path, zip_path: Path) -> Path:
    with zipfile.ZipFile(zip_path, "w", strict_timestamps=False) as archive:
        for path in list_files(directory):
            if path.is_file() or not path.exists():  # A broken symbolic link raises in `write`.
                archive.write(path, path.relative_to(directory))
    return zip_path
