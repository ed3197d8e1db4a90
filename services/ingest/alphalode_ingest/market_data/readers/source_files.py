"""Expands paths, directories and archives into a flat list of named files."""

import bz2
import gzip
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from alphalode_ingest.market_data.import_diagnostics import BadDataError

MAX_FILE_COUNT = 500_000
MAX_ARCHIVE_DEPTH = 3
MAX_UNPACKED_BYTES = 32 << 30
MAX_COMPRESSION_RATIO = 200  # Market data compresses by a ratio of 10 at best.
_BASE_UNPACKED_BYTES = 64 << 20  # allowed for an archive of any size

_Stream = IO[bytes] | BufferedIOBase
_DECOMPRESSORS: dict[str, Callable[[Path], _Stream]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class SourceFile:
    name: PurePosixPath  # the user's name for the file
    path: Path
    is_explicit: bool  # passed by the user, not discovered in a directory or archive

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()


def compute_max_unpacked_bytes(packed_bytes: int) -> int:
    """Return the maximum size to which an archive of `packed_bytes` may unpack."""
    return min(MAX_UNPACKED_BYTES, _BASE_UNPACKED_BYTES + MAX_COMPRESSION_RATIO * packed_bytes)


def collect_source_files(path: Path, temporary_directory: Path) -> list[SourceFile]:
    """Return the files at `path`, sorted by name.

    Archives are unpacked into `temporary_directory` under generated names.
    """
    if not path.exists():
        raise BadDataError(f"{path.name}: no such file or directory")
    if path.is_dir():
        root_name = PurePosixPath(path.resolve().name)
        entries = ((file.relative_to(path).as_posix(), file) for file in path.rglob("*") if file.is_file())
        sources = [
            SourceFile(root_name / name, file, is_explicit=False) for name, file in entries if not _is_hidden(name)
        ]
    else:
        sources = [SourceFile(PurePosixPath(path.name), path, is_explicit=True)]
    unpacker = _Unpacker(
        temporary_directory, compute_max_unpacked_bytes(sum(source.path.stat().st_size for source in sources))
    )
    return sorted(
        (file for source in sources for file in unpacker.expand_source(source, 0)), key=lambda file: str(file.name)
    )


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(name).parts)


def _iterate_archive_entries(archive: SourceFile) -> Iterator[tuple[str, _Stream]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive.path) as zip_file:
            for entry in zip_file.infolist():
                if not entry.is_dir():
                    yield entry.filename.replace("\\", "/"), zip_file.open(entry)
    else:
        with tarfile.open(archive.path) as tar:
            for member in tar:
                if member.issym() or member.islnk():
                    raise BadDataError(f"{archive.name}: {member.name} is a link. Archive its target instead")
                if stream := tar.extractfile(member):
                    yield member.name, stream


class _Unpacker:
    def __init__(self, temporary_directory: Path, max_bytes: int) -> None:
        self._directory = Path(tempfile.mkdtemp(dir=temporary_directory))
        self._remaining_bytes = max_bytes
        self._file_count = 0

    def expand_source(self, source: SourceFile, depth: int) -> list[SourceFile]:
        is_archive = source.suffix == ".zip" or source.name.name.lower().endswith(_TAR_SUFFIXES)
        if not is_archive and source.suffix not in _DECOMPRESSORS:
            return [source]
        if depth == MAX_ARCHIVE_DEPTH:
            raise BadDataError(f"{source.name}: archives are nested over {MAX_ARCHIVE_DEPTH} deep. Unpack it first")
        try:
            if is_archive:
                entries = list(self._extract_entries(source))
            else:
                extracted_path = self._extract_stream(source, _DECOMPRESSORS[source.suffix](source.path))
                entries = [SourceFile(source.name.with_suffix(""), extracted_path, source.is_explicit)]
        except _ARCHIVE_ERRORS as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
            raise BadDataError(
                f"{source.name} cannot be unpacked ({cause}). If it is corrupt or encrypted, create it again"
            ) from error
        return [file for entry in entries for file in self.expand_source(entry, depth + 1)]

    def _extract_entries(self, archive: SourceFile) -> Iterator[SourceFile]:
        for name, stream in _iterate_archive_entries(archive):
            if name.startswith("/") or ".." in name.split("/"):
                raise BadDataError(f"{archive.name}: the path {name!r} leads outside the archive. Use relative paths")
            extracted_path = self._extract_stream(archive, stream)
            if not _is_hidden(name):
                yield SourceFile(archive.name / name, extracted_path, is_explicit=False)

    def _extract_stream(self, archive: SourceFile, stream: _Stream) -> Path:
        self._file_count += 1
        if self._file_count > MAX_FILE_COUNT:
            raise BadDataError(f"{archive.name} contains over {MAX_FILE_COUNT:,} files. Import it in parts")
        path = self._directory / str(self._file_count)
        with stream, path.open("wb") as output_file:
            while chunk := stream.read(1 << 20):
                self._remaining_bytes -= len(chunk)
                if self._remaining_bytes < 0:
                    raise BadDataError(
                        f"{archive.name} unpacks to over {MAX_COMPRESSION_RATIO} times its size or over "
                        f"{MAX_UNPACKED_BYTES >> 30} GiB. Import its files in parts"
                    )
                output_file.write(chunk)
        return path
