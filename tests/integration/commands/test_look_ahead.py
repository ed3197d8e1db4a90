"""User-supplied values and fields with an implausibly high RankIC are rejected as look-ahead."""

from datetime import date

import polars as pl
import pytest
from support.product import build_campaign_toml, run_cli_json

import alphalode

CLOSE = pl.col("close")
NEXT_RETURN = (CLOSE.shift(-1) / CLOSE - 1).over("ticker")
PAST_RETURN = (CLOSE / CLOSE.shift(5) - 1).over("ticker")
SEGMENTS = "[segments]\ntrain = [2010-03-01, 2012-06-30]\nholdout = [2012-07-01, 2012-12-31]\n"


@pytest.fixture
def bars(home, tmp_path):
    """The data set `d`. Neither `noise` nor `masked` leaks alone, but their difference is the next day's return."""
    with alphalode.connect():
        alphalode.simulate("simulated", members=40, years=3)
        alphalode.export_data("simulated", tmp_path / "bars.parquet")
        bars = pl.read_parquet(tmp_path / "bars.parquet").drop("industry").sort("ticker", "date")
        noise = pl.int_range(pl.len()).shuffle(0) + 1.0
        bars = bars.with_columns(
            next_return=NEXT_RETURN, next_close=CLOSE.shift(-1).over("ticker"), noise=noise, masked=noise + NEXT_RETURN
        )
        alphalode.import_data(bars, "d", field=["next_return", "next_close", "noise", "masked"], market="us")
        yield bars


def test_eval_rejects_leaked_values(bars):
    values = bars.select(
        "date",
        "ticker",
        honest=PAST_RETURN,
        forward=(CLOSE.shift(-10) / CLOSE).over("ticker"),
        negated=-NEXT_RETURN,
        one_month=pl.when(pl.col("date").dt.truncate("1mo") == date(2011, 3, 1))
        .then(NEXT_RETURN)
        .otherwise(PAST_RETURN),
    )
    for horizon in (10, 60):
        causal, *leaked = alphalode.evaluate(values, "d", horizon=horizon).to_dicts()
        assert causal["ok"]
        assert [(row["ok"], row["rank_ic"]) for row in leaked] == [(False, None)] * 3
        assert all(row["reason"].startswith(f"probable look-ahead in {row['name']}") for row in leaked)
    assert alphalode.evaluate(values, "d", allow_implausible_skill=True)["rank_ic"][1] > 0.8


def test_eval_rejects_code_over_a_leaking_field(bars, tmp_path):
    path = tmp_path / "factors.txt"
    path.write_text("leaked = $next_close / $close\nlagged = Ref($next_return, 1)\n")
    assert alphalode.evaluate(path, "d")["ok"].to_list() == [False, True]
    assert [row["ok"] for row in run_cli_json("eval", path, "--data", "d", "--allow-implausible-skill")] == [True, True]


def test_noise_on_a_short_range_is_not_rejected(bars):
    noise = {f"noise_{seed}": pl.col("noise").shuffle(seed) for seed in range(64)}
    scores = alphalode.evaluate(
        bars.select("date", "ticker", **noise), "d", first="2011-03-01", last="2011-03-04", horizon=1
    )
    assert scores["ok"].all()
    assert scores["rank_ic"].abs().max() > 0.2


@pytest.mark.parametrize("key", ["references", "known"])
def test_campaign_rejects_values_that_leak_after_training(bars, tmp_path, key):
    value = pl.when(pl.col("date") >= date(2012, 7, 1)).then(NEXT_RETURN).otherwise(PAST_RETURN)
    bars.select("date", "ticker", value=value).write_parquet(path := tmp_path / "vendor.parquet")
    keys = f"{key} = '{path}'\n"
    with pytest.raises(alphalode.BadInput, match=r"look-ahead in the factor vendor.*allow_implausible_skill"):
        alphalode.run(build_campaign_toml(data="d", rounds=1, slots=1, extra_toml=keys + SEGMENTS))
    keys += "allow_implausible_skill = true\n"
    assert alphalode.run(build_campaign_toml(data="d", rounds=1, slots=1, extra_toml=keys + SEGMENTS))["trials"] == 1


def test_campaign_rejects_leaking_fields(bars):
    for field, message in (("next_return", "the field next_return:"), ("next_close", "next_close divided by close")):
        with pytest.raises(alphalode.BadInput, match=message):
            alphalode.run(build_campaign_toml(data="d", extra_toml=f'fields = "{field}"'))


@pytest.mark.parametrize(
    "keys", ["", 'preset = "xalpha"\nadmission.rolling = { fit_months = 6, test_months = 1, step_months = 1 }\n']
)
def test_mined_factor_that_reconstructs_a_leak_fails(bars, monkeypatch, keys):
    from alphalode_proposer.handlers import candidates

    def propose_candidate(work, *_):
        code = "$masked - $noise" if work.direction.trial == "T1-01" else "Mean($noise, 5)"
        return candidates.pb.Candidate(name="factor", code=code, author="rules")

    monkeypatch.setattr(candidates, "propose_by_rules", propose_candidate)
    status = alphalode.run(
        build_campaign_toml(data="d", rounds=1, slots=2, extra_toml=f'fields = ["noise", "masked"]\n{keys}{SEGMENTS}')
    )
    assert (status["trials"], status["evaluated"]) == (2, 1)
    assert "probable look-ahead in a field" in alphalode.ledger("c")["reason"][0]


def test_predict_rejects_leaked_values(bars, tmp_path):
    causal, leaked = (bars.select("date", "ticker", value=value) for value in (PAST_RETURN, NEXT_RETURN.fill_null(0)))
    causal.write_parquet(path := tmp_path / "vendor.parquet")
    keys = f"references = '{path}'\nprediction.model = 'ridge'\n{SEGMENTS}"
    alphalode.run(build_campaign_toml(data="d", rounds=1, slots=1, extra_toml=keys))
    alphalode.holdout("c", baseline_only=True)
    expected_rows = alphalode.predict("c", values=causal).height
    with pytest.raises(alphalode.BadInput, match="probable look-ahead in the values of"):
        alphalode.predict("c", values=leaked)
    assert alphalode.predict("c", values=leaked, allow_implausible_skill=True).height == expected_rows > 20
