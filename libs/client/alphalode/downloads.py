"""Downloads blobs from the curator, as frames or to files."""

from pathlib import Path
from typing import TYPE_CHECKING

from alphalode.connection import Connection
from alphalode_common.storage.atomic_files import write_atomically

if TYPE_CHECKING:
    import polars as pl


def download_frame(connection: Connection, blob: str) -> pl.DataFrame:
    import polars as pl

    return pl.read_parquet(b"".join(connection.download_blob(blob)))


def download_file(connection: Connection, blob: str, path: Path) -> None:
    """Download `blob` to `path`. A failure leaves the previous file unchanged."""
    write_atomically(path, connection.download_blob(blob))
