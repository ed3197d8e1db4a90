"""Output directories whose file names alphalode chooses. Only files that alphalode wrote are replaced."""

import hashlib
import json
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from alphalode_common.errors import BadInput
from alphalode_common.storage.atomic_files import commit_file, create_staging_directory, write_atomically

CHECKSUM_FILE = ".alphalode.json"  # maps the name of each output to its SHA-256
MAX_LISTED_CONFLICTS = 5


@contextmanager
def stage_outputs(output_directory: Path, legacy_names: Container[str] = ()) -> Iterator[Path]:
    """Yield a staging directory, and move its entries into `output_directory` once all are written.

    Raise `BadInput`, with nothing replaced, if an entry would overwrite a file that alphalode did not write or that was
    modified since. `legacy_names` are the outputs of a version that recorded no checksums.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    with create_staging_directory(output_directory, output_directory) as staging_directory:
        yield staging_directory
        recorded = _read_checksums(output_directory / CHECKSUM_FILE)
        staged = {path.name: _compute_checksum(path) for path in sorted(staging_directory.iterdir())}
        conflicts = [
            name
            for name, checksum in staged.items()
            if (target := output_directory / name).exists() and (name in recorded or name not in legacy_names)
            if _compute_checksum(target) not in (checksum, recorded.get(name))
        ]
        if conflicts:
            names = ", ".join(conflicts[:MAX_LISTED_CONFLICTS]) + ", ..." * (len(conflicts) > MAX_LISTED_CONFLICTS)
            raise BadInput(
                f"{output_directory} has files that alphalode did not write, or that were modified since: {names}. "
                "Nothing was replaced. Move them, or choose another directory"
            )
        for name in staged:
            commit_file(staging_directory / name, output_directory / name)
    write_atomically(output_directory / CHECKSUM_FILE, [json.dumps(recorded | staged, indent=2).encode()])


def _read_checksums(path: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_json(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise BadInput(f"{path} is not a checksum file of alphalode: move it, or choose another directory") from None


def _compute_checksum(path: Path) -> str:
    if path.is_dir():
        entries = [(child.name, _compute_checksum(child)) for child in sorted(path.iterdir())]
        return hashlib.sha256(json.dumps(entries).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
