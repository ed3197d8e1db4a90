"""The size limits of an archive. The writer enforces them too, so that every archive can be restored."""

from alphalode_common.errors import BadInput

MAX_BLOB_BYTES = 32 << 30  # of any upload, and so of an archive file
MAX_EVENT_BYTES = (2 << 30) - 1
MAX_UNPACKED_BYTES = 256 << 30
MAX_EXPANSION = 200  # Events and prompts compress about tenfold.


def check_archive_size(file_bytes: int = 0, unpacked_bytes: int = 0, event_bytes: int = 0) -> None:
    """Raise `BadInput` if a size exceeds its limit. `event_bytes` covers all members that are not blobs."""
    size_checks = (
        ("file size", file_bytes, MAX_BLOB_BYTES),
        ("unpacked size", unpacked_bytes, MAX_UNPACKED_BYTES),
        ("event data", event_bytes, MAX_EVENT_BYTES),
    )
    for description, byte_count, limit in size_checks:
        if byte_count > limit:
            raise BadInput(
                f"the archive's {description} exceeds the limit of {limit / (1 << 30):.3g} GiB, so it cannot "
                "be restored. Export campaigns one by one, or copy ALPHALODE_HOME while nothing runs"
            )
