"""Paths of the real data next to the checkout. It cannot be redistributed, so tests that need it skip without it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
CORPUS = ROOT / "tests" / "corpus"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is absent")
