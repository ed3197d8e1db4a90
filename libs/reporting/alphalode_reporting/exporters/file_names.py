"""Safe file names for titles that users or LLMs wrote."""

import re
from collections.abc import Sequence


def make_file_stems(titles: Sequence[str]) -> list[str]:
    """Return a file stem for each of `titles`. Stems contain no path separator and are unique, ignoring case."""
    stems: dict[str, str] = {}
    for title in titles:
        stem = base = re.sub(r"[^\w-]", "_", title)[:80]
        for number in range(2, len(titles) + 2):
            if stem.lower() not in stems:
                break
            stem = f"{base}_{number}"
        stems[stem.lower()] = stem
    return list(stems.values())
