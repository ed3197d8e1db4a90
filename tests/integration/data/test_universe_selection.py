"""A campaign on an attached universe equals one on a data set that has those members, in every later command."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.product import build_campaign_toml, run_cli_in_process

import alphalode
from alphalode_ingest.simulator import simulate_market
from alphalode_proto import v1 as pb

FACTOR = "f = Mean($close, 5) / $close"
SETTINGS = 'references = ["references.txt"]\nprediction = { model = "ridge" }\nbacktest = { top = 5, drop = 1 }'


def test_commands_follow_the_universe(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "references.txt").write_text(FACTOR)
    market, _ = simulate_market(pb.Simulation(seed=1, members=60, years=4))
    tickers = market.bars["ticker"].unique().sort()
    members = market.members.filter(pl.col("ticker").is_in(tickers[::2].implode()))
    members.write_csv("half.csv")
    with alphalode.connect():
        alphalode.import_data(market.bars, "both", members=market.members)
        alphalode.import_data(market.bars, "half", members=members)
    run_cli_in_process("data", "attach", "both", "half.csv", "--as", "universe", "--universe", "u")
    with alphalode.connect():
        selected = alphalode.evaluate(FACTOR, "both", universe="u")
        assert_frame_equal(selected, alphalode.evaluate(FACTOR, "half"))
        assert selected["rank_ic"][0] != alphalode.evaluate(FACTOR, "both")["rank_ic"][0]
        with pytest.raises(alphalode.BadInput, match="has no universe 'v'; it has u"):
            alphalode.evaluate(FACTOR, "both", universe="v")

        alphalode.run(build_campaign_toml("c", "both", 1, 2, f'universe = "u"\n{SETTINGS}'))
        alphalode.run(build_campaign_toml("reference", "half", 1, 2, SETTINGS))
        alphalode.run(build_campaign_toml("default", "both", 1, 2, SETTINGS))
        validated, expected = (alphalode.validate(name, baseline_only=True) for name in ("c", "reference"))
        assert validated["baseline"] == expected["baseline"]
        with pytest.raises(alphalode.BadInput, match="keeps its universe"):
            alphalode.run('name = "next"\nfrom = "c"\nuniverse = ""\n')
        alphalode.holdout("c", baseline_only=True)
        with pytest.raises(alphalode.BadInput, match=r"opened .* by c\b"):
            alphalode.holdout("default", baseline_only=True)
        scores = alphalode.predict("c")
        assert set(scores["ticker"]) <= set(members["ticker"])
        with pytest.raises(alphalode.BadInput, match="half has no universe 'u'"):
            alphalode.predict("c", data="half")
        alphalode.report("c", "report.html")
        assert "universe u" in (tmp_path / "report.html").read_text()

        alphalode.export_campaign("c", "campaign.zip")
        weights = pl.DataFrame({"date": date(2010, 1, 4), "ticker": tickers[:2], "weight": 0.5})
        alphalode.attach_data("both", weights, role="weights")
        alphalode.backup("backup.zip")
    for archive, has_weights in (("campaign.zip", False), ("backup.zip", True)):
        monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / f"{archive}-home"))
        with alphalode.connect():
            alphalode.restore(archive)
            assert alphalode.verify()["faults"] == []
            assert_frame_equal(alphalode.predict("c"), scores)
            (report,) = (report for report in alphalode.data_sets() if report["name"] == "both")
            assert (report["universes"], report["weights"]) == (["u"], has_weights)
