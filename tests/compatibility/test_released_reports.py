"""A report renders the results that a release stored."""

import tarfile
from pathlib import Path

from support.report_fixtures import extract_visible_text

import alphalode


def test_stored_results_have_no_risk_section(home, tmp_path):
    with tarfile.open(Path(__file__).with_name("homes") / "0.2.0/home.tar.xz") as archive:
        archive.extractall(home)
    with alphalode.connect():
        result = alphalode.holdout("xalpha")
        text = extract_visible_text(alphalode.report("xalpha", tmp_path / "report.html")["path"])
    assert (result["attribution"], result["capacity"], result["volatility"], result["ir_tracked"]) == (
        [],
        [],
        None,
        None,
    )
    assert f"RankIC {result['rank_ic']:+.4f}" in text.replace("−", "-")
    assert "Hold-out risk" not in text
