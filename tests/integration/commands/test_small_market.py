"""Unusual but valid input, on a market near the minimum size."""

import re

import polars as pl
import pytest
from support.mechanism_script import generate_mechanism_reply, parse_trial_id
from support.product import build_campaign_toml
from support.scripted_llm import RawReply, run_scripted_llm

import alphalode
from alphalode.connection import Connection
from alphalode.factor_values import read_factor_values
from alphalode_research.config.campaign import list_presets, parse_campaign_table, resolve_campaign


@pytest.fixture
def bars(home, tmp_path):
    """The data set `tiny`: 40 constituents with codes such as 000007, three years, and a field `vwap`."""
    with alphalode.connect():
        alphalode.simulate("drawn", members=40, years=3)
        alphalode.export_data("drawn", tmp_path / "bars.parquet")
        bars = pl.read_parquet(tmp_path / "bars.parquet").drop("industry")
        code = pl.col("ticker").cast(pl.String).rank("dense").cast(pl.String).str.zfill(6)
        bars = bars.with_columns(ticker=code, vwap=(pl.col("high") + pl.col("low")) / 2)
        alphalode.import_data(bars, "tiny", field="vwap", market="us")
        yield bars


def test_values_with_other_date_and_ticker_formats_score_identically(bars):
    canonical = bars.select("date", "ticker", value=pl.col("close") / pl.col("open"))
    [expected] = alphalode.evaluate(canonical, "tiny").to_dicts()
    reformatted = canonical.with_columns(pl.col("date").dt.strftime("%Y/%-m/%-d"), pl.col("ticker").cast(pl.Int64))
    assert expected["ok"] and alphalode.evaluate(reformatted.rename({"date": "Date "}), "tiny").to_dicts() == [expected]

    sparse = canonical.with_columns(pl.col("value") * (pl.col("date").dt.ordinal_day() < 9))
    assert re.match(r"only \d+ days count", alphalode.evaluate(sparse, "tiny")["remarks"][0][0])
    assert not any("days count" in remark for remark in expected["remarks"])


@pytest.mark.parametrize("day", ["2011/1/12", "2011-01-12 00:00:00", "2011.01.12", 20110112, "2011-01-12T15:00"])
def test_date_formats_of_values_are_parsed(tmp_path, day):
    pl.DataFrame({"date": [day], "ticker": "A", "f": 1.0}).write_parquet(tmp_path / "f.parquet")
    assert str(read_factor_values(tmp_path / "f.parquet")["date"][0]) == "2011-01-12"


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"date": "01/02/2011"}, "2011-01-31"),
        ({"date": "01-02-11"}, "2011-01-31"),
        ({"date": "2011-01-12", "symbol": "A"}, "keep one"),
    ],
)
def test_ambiguous_values_are_rejected(tmp_path, columns, cause):
    pl.DataFrame({"ticker": ["A"], "f": 1.0} | columns).write_parquet(tmp_path / "f.parquet")
    with pytest.raises(alphalode.BadInput, match=cause):
        read_factor_values(tmp_path / "f.parquet")


def test_spreadsheet_values_are_trimmed_and_a_dropped_text_column_warns(tmp_path):
    rows = {"date": [None, "2011-01-12", None, "2011-01-12", "2011-01-12"], "ticker": [None, " A", None, "B ", "C"]}
    columns = {"f": [None, 1.0, None, 2.0, 3.0], "g": [None, "0.5", None, "#N/A", "-2"], "sector": "banks"}
    pl.DataFrame(rows | columns).write_parquet(tmp_path / "f.parquet")
    with pytest.warns(UserWarning, match="the column g is text, such as '#N/A'") as caught_warnings:
        values = read_factor_values(tmp_path / "f.parquet")
    assert (values.drop("date").rows(), len(caught_warnings)) == ([("A", 1.0), ("B", 2.0), ("C", 3.0)], 1)


def test_utc_timestamps_of_midnight_in_china_keep_their_local_date(tmp_path):
    days = pl.Series("date", [f"2011-01-{day}" for day in range(10, 15)]).str.to_date()
    timestamps = days.cast(pl.Datetime).dt.replace_time_zone("Asia/Shanghai").dt.convert_time_zone("UTC")
    pl.DataFrame({"date": timestamps, "ticker": "A", "f": 1.0}).write_parquet(tmp_path / "f.parquet")
    assert read_factor_values(tmp_path / "f.parquet")["date"].equals(days)


def test_directory_import_follows_symlinks_and_reports_a_broken_one(bars, tmp_path):
    directory, linked_directory = tmp_path / "directory", tmp_path / "elsewhere"
    for path, rows in ((directory, bars[:20]), (linked_directory, bars[20:50])):
        path.mkdir()
        rows.write_csv(path / "bars.csv")
    (directory / "later").symlink_to(linked_directory)
    (linked_directory / "back").symlink_to(directory)
    imported = alphalode.import_data(directory, "linked")
    assert (imported["bars"], imported["dropped"]) == (50, [])
    (directory / ".versions").mkdir()
    bars[50:60].write_csv(directory / ".versions" / "bars.csv")
    (directory / "current").symlink_to(".versions")
    assert alphalode.import_data(directory, "versioned")["bars"] == 60
    (directory / "gone.csv").symlink_to(tmp_path / "absent.csv")
    with pytest.raises(FileNotFoundError, match=r"gone\.csv"):
        alphalode.import_data(directory, "broken")


def test_tilde_expands_and_a_failed_download_keeps_the_previous_file(bars, tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path)
    alphalode.export_data("tiny", "~/bars.parquet")
    alphalode.init("~/c.toml", "tiny")
    alphalode.evaluate("gap = $open / $close", "tiny", values="~")
    written_names = {path.name for path in (tmp_path / "user").iterdir()}
    assert written_names == {"bars.parquet", "c.toml", "gap.parquet", ".alphalode.json"}

    def fail_download(*_):
        yield b"PAR1"
        raise alphalode.Outage("the curator is away")

    monkeypatch.setattr(Connection, "download_blob", fail_download)
    with pytest.raises(alphalode.Outage):
        alphalode.export_data("tiny", "~/bars.parquet")
    assert pl.read_parquet(tmp_path / "user" / "bars.parquet").height == bars.height


def test_expressions_on_a_custom_field_can_be_parents_and_an_open_round_keeps_its_settings(bars):
    quota_restored = []

    def generate_reply(request):
        if request.schema_name != "Draft":
            return generate_mechanism_reply(request)
        if parse_trial_id(request).startswith("T2") and not quota_restored:
            return RawReply("pay", status=402)
        return {"hypothesis": "h", "description": "d", "code": f"Mean($vwap / $close, {parse_trial_id(request)[-1]}0)"}

    with run_scripted_llm(generate_reply) as server:
        settings = f'preset = "mechanism"\nfields = "vwap"\nmodel = {server.table}\nsearch = {{ picked = 1 }}'
        status = alphalode.run(build_campaign_toml(data="tiny", rounds=5, slots=2, extra_toml=settings))
        assert (status["stopped_because"], status["evaluated"], status["open"]) == ("quota", 2, 2)
        child_campaign = 'name = "d"\nfrom = "c"\nrounds = 1\nmodel = "none"\nreferences = "classic"\n'
        with pytest.raises(alphalode.BadInput, match="resume c --rounds 2"):
            alphalode.run(child_campaign)
        quota_restored.append(True)
        alphalode.resume("c", rounds=2)
    assert alphalode.run(child_campaign)["trials"] == 6


def test_init_shows_preset_defaults_and_invalid_paths_or_names_are_reported(bars, tmp_path):
    for preset in list_presets():
        alphalode.init(tmp_path / preset, "tiny", preset=preset)
        text = (tmp_path / preset).read_text()
        uncommented = re.sub(r"# (rounds|slots|horizon) ", r"\1 ", text)
        assert text != uncommented and resolve_campaign(parse_campaign_table(uncommented)) == resolve_campaign(
            parse_campaign_table(text)
        )
    assert alphalode.doctor(tmp_path)[-1]["check"] == "campaign and model"
    with pytest.raises(alphalode.BadInput, match="name must not be empty"):
        alphalode.export_data("", tmp_path / "out.parquet")


def test_argument_variants_are_coerced_or_rejected(bars, tmp_path):
    source = "gap = $open / Ref($close, 1)"
    assert alphalode.evaluate(source, "tiny", neutralise="vwap").equals(
        alphalode.evaluate(source, "tiny", neutralise=["vwap"])
    )
    assert alphalode.evaluate(source, "tiny", first="2011-01-01", last="2011-02-01")["t"][0] is None
    with pytest.raises(alphalode.BadInput, match="horizon"):
        alphalode.evaluate(source, "tiny", horizon=2.5)
    with pytest.raises(alphalode.BadInput, match=r"bars\.csv"):
        alphalode.export_data("tiny", tmp_path / "bars.csv")
    single_ticker = bars.filter(pl.col("ticker") == bars["ticker"][0]).drop("ticker")
    assert alphalode.import_data([single_ticker[:20], single_ticker[20:]], "unnamed")["tickers"] == 2
    assert (
        alphalode.import_data(single_ticker.to_pandas().set_index("date").rename_axis(None), "indexed")["bars"]
        == single_ticker.height
    )
    with pytest.raises(alphalode.BadInput, match="rank_ic"):
        alphalode.simulate("flat", effects=1, rank_ic=0)
    assert "planted" not in alphalode.simulate("flat", effects=0, rank_ic=0, members=30, years=1)
