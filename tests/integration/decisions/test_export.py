"""Each export runs in its real target, on factors whose names and hypotheses are unsafe as code or paths."""

import ast
import json
import os
import runpy
import shutil
import subprocess
from datetime import date
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import zarr
from support.decision_fixtures import load_data_set
from support.export_fixtures import evaluate_in_qlib, write_qlib
from support.pandas_reference import find_mismatches
from support.product import run_cli

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.storage.home import HomeDirectory
from alphalode_curator.curator import create_external_event
from alphalode_curator.storage.event_log import EventLog
from alphalode_proto import v1 as pb
from alphalode_reporting.exporters.targets import make_module_names

UNSAFE_TEXT = "ends \"\"\" '''\nraise SystemExit  # $name ${x} {name} \\ \x00 涨停"
FACTORS = [  # name, sign, body
    ("../../numpy", -1, "df.close.pct_change(5) / df.ret_1.rolling(10).std()"),
    ("numpy", 1, "df.ret_1.ewm(span=8).mean()"),
    ("twin", -1, "cs_rank(df.close / df.open).rolling(3).mean()"),
    ("TWIN", 1, "np.sin(df.ret_1 * 20)"),
]
EXPORTED_NAMES = ["factor_______numpy", "factor_numpy", "twin", "TWIN_2"]
LAST_DATE = date(2010, 9, 30)


def format_source(body):
    return f"def f(df):\n    return {body}\n"


@pytest.fixture(scope="module")
def export_template(tmp_path_factory, campaign_template):
    """A home in which the campaign `w` has accepted FACTORS, and the data set `few` holds a few months."""
    directory = shutil.copytree(campaign_template, tmp_path_factory.mktemp("written") / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALPHALODE_HOME", str(directory))
        with alphalode.connect():
            bars, members = load_data_set()
            alphalode.import_data(bars.filter(pl.col("date") <= LAST_DATE), "few", members=members)
            started = fetch_events("c")[0].campaign_started
    slots = [pb.Slot(trial=f"T1-0{number}") for number in range(1, len(FACTORS) + 1)]
    events = [create_external_event(started, "w"), create_external_event(pb.RoundOpened(round=1, slots=slots), "w")]
    for slot, (name, sign, body) in zip(slots, FACTORS, strict=True):
        candidate = pb.Candidate(name=name, hypothesis=UNSAFE_TEXT, code=format_source(body))
        for event in (
            create_external_event(pb.CandidateProposed(candidate=candidate), "w"),
            create_external_event(pb.FactorAdmitted(sign=sign), "w"),
        ):
            event.trial = slot.trial
            events.append(event)
    log = EventLog(HomeDirectory(directory).log_path)
    log.append_events([*events, create_external_event(pb.CampaignStopped(reason="user"), "w")])
    log.close()
    return directory


@pytest.fixture
def bars(home, export_template, tmp_path):
    """The bars of `few`, with a `member` column and a column of sign-adjusted `eval` values for each exported name."""
    shutil.copytree(export_template, home)
    with alphalode.connect():
        bars, members = load_data_set("few")
        member_days = (
            bars.select("date", "ticker").join(members, on="ticker").filter(pl.col("date").is_between("start", "end"))
        )
        bars = bars.join(member_days.select("date", "ticker", member=1.0), on=["date", "ticker"], how="left")
        text = "\n".join(
            format_source(body).replace("def f", f"def f{index}") for index, (*_, body) in enumerate(FACTORS)
        )
        alphalode.evaluate(text, "few", values=tmp_path / "values")
        for index, (name, (_, sign, _)) in enumerate(zip(EXPORTED_NAMES, FACTORS, strict=True)):
            values = pl.read_parquet(tmp_path / "values" / f"f{index}.parquet")
            bars = bars.join(
                values.select("date", "ticker", (sign * pl.col("value")).alias(name)), on=["date", "ticker"]
            )
        yield bars.with_columns(pl.col("member").fill_null(0)).sort("ticker", "date")


def export_factors(target, tmp_path):
    result = alphalode.export("w", target, tmp_path / "out", data="few")
    assert json.loads((tmp_path / "out" / "factors.json").read_bytes())["factors"][0]["hypothesis"] == UNSAFE_TEXT
    return Path(result["path"]), result


def select_complete_tickers(bars, ticker_count):
    """Return the bars of the first `ticker_count` tickers that are constituents with a bar on every day."""
    complete = bars.filter((pl.col("member").sum() == bars["date"].n_unique()).over("ticker"))
    return complete.filter(pl.col("ticker").rank("dense") <= ticker_count)


def test_module_names_are_safe_and_unique():
    names = make_module_names(["a", "A", "a_2", "class", "json", "Rank", "涨停", "", "x" * 300, "x" * 301, "cs_rank"])
    assert len({name.lower() for name in names}) == 11
    assert all(name.isidentifier() and name.isascii() and len(name) < 80 for name in names)
    assert names[3:6] == ["factor_class", "factor_json", "factor_Rank"]


def test_module_names_avoid_identifiers_of_the_quantlab_wrapper():
    text = files("alphalode_reporting.exporters").joinpath("quantlab.txt").read_text(encoding="utf-8")
    nodes = list(ast.walk(ast.parse(text.replace("$", ""))))
    [method] = (node for node in nodes if getattr(node, "name", "") == "_compute_panel")
    bound_names = {
        node.id for node in ast.walk(method) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    bound_names |= {node.arg for node in method.args.args}
    bound_names |= {node.name for node in nodes if isinstance(node, ast.alias | ast.ClassDef)}
    assert {"values", "Path"} < bound_names
    assert not bound_names & set(make_module_names(sorted(bound_names)))


def test_parquet_export_matches_eval(bars, tmp_path):
    directory, result = export_factors("parquet", tmp_path)
    assert [entry["name"] for entry in result["factors"]] == EXPORTED_NAMES
    for name in EXPORTED_NAMES:
        assert pl.read_parquet(directory / f"{name}.parquet").equals(bars.select("date", "ticker", value=name))


def test_pandas_export_matches_eval(bars, tmp_path):
    directory, result = export_factors("pandas", tmp_path)
    table = bars.with_columns(pl.col("member") == 1).to_pandas().set_index(["date", "ticker"])
    for entry in result["factors"]:
        function = runpy.run_path(str(directory / entry["file"]))[name := entry["name"]]
        assert function.__doc__.endswith(" ".join(UNSAFE_TEXT.split()))
        parts = [table] if entry["cross_sectional"] else [frame for _, frame in table.groupby(level="ticker")]
        assert not find_mismatches(table[name].to_numpy(), np.concatenate([function(frame) for frame in parts])).any()
    assert [factor["cross_sectional"] for factor in result["factors"]] == [False, False, True, False]


def test_qlib_export_matches_eval(bars, tmp_path):
    directory, result = export_factors("qlib", tmp_path)
    assert [entry["name"] for entry in result["skipped"]] == EXPORTED_NAMES[2:]
    assert "cs_rank" in result["skipped"][0]["reason"]
    assert alphalode.check(directory / "factors.txt")["name"].to_list() == EXPORTED_NAMES[:2]
    single_ticker = select_complete_tickers(bars, 1)
    data = write_qlib(tmp_path / "qlib", single_ticker.drop(EXPORTED_NAMES).to_pandas().set_index("date"))
    for name, actual in zip(
        EXPORTED_NAMES, evaluate_in_qlib(data, [entry["expression"] for entry in result["factors"]]), strict=False
    ):
        assert not find_mismatches(single_ticker[name].to_numpy(), actual, 1e-3).any()


def test_kunquant_export_matches_eval(bars, tmp_path):
    pytest.importorskip("KunQuant")
    from KunQuant.Driver import KunCompilerConfig
    from KunQuant.jit import cfake
    from KunQuant.runner import KunRunner

    directory, result = export_factors("kunquant", tmp_path)
    assert [entry["name"] for entry in result["skipped"]] == EXPORTED_NAMES[3:]
    assert isinstance(ast.parse((directory / "twin.py").read_text()).body[1], ast.ImportFrom)
    name = EXPORTED_NAMES[0]
    config = KunCompilerConfig(dtype="double", input_layout="TS", output_layout="TS")
    function = runpy.run_path(str(directory / f"{name}.py"))[name]()
    library = cfake.compileit([("f", function, config)], "f", cfake.CppCompilerConfig(opt_level=0))
    subset = select_complete_tickers(bars, 8)
    grids = {field: subset[field].to_numpy().reshape(8, -1).T.copy() for field in result["factors"][0]["inputs"]}
    executor = KunRunner.createSingleThreadExecutor()
    actual = KunRunner.runGraph(executor, library.getModule("f"), grids, 0, subset.height // 8)[name]
    assert not find_mismatches(subset[name].to_numpy(), actual.T.ravel(), 1e-6).any()


def test_quantlab_store_matches_eval(bars, tmp_path):
    directory, _ = export_factors("quantlab", tmp_path)
    store = zarr.open_group(directory / "twin.zarr", mode="r")
    wide = bars.pivot("ticker", index="date", values="twin").sort("date")
    assert store["symbol"][:].tolist() == wide.columns[1:]
    np.testing.assert_array_equal(store["timestamp"][:].astype("datetime64[D]"), wide["date"])
    np.testing.assert_array_equal(store["twin"][:], wide.drop("date"))


@pytest.mark.skipif("QUANTLAB_PYTHON" not in os.environ, reason="QUANTLAB_PYTHON names no interpreter with quantlab-py")
def test_quantlab_export_computes_its_stored_values(bars, tmp_path):
    directory, _ = export_factors("quantlab", tmp_path)
    next_day = bars.filter(date=LAST_DATE).with_columns(date=date(2010, 10, 1))
    pl.concat([bars, next_day]).drop(EXPORTED_NAMES).write_parquet(tmp_path / "bars.parquet")
    script = Path(__file__).parents[2] / "support" / "quantlab_export_check.py"
    command = [
        os.environ["QUANTLAB_PYTHON"],
        script,
        tmp_path / "bars.parquet",
        "2010-03-01",
        str(LAST_DATE),
        "2010-10-01",
    ]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=240, check=False)
    assert process.stdout.count("equal:") == len(FACTORS), process.stderr


def test_export_command_reports_skipped_factors(bars, tmp_path):
    process = run_cli("export", "w", "--to", "qlib", "--out", tmp_path / "out", "--keep", "T1-02", "twin", "--json")
    assert [entry["trial"] for entry in json.loads(process.stdout)["factors"]] == ["T1-02"]
    assert "T1-03 twin was skipped: " in process.stderr
    with pytest.raises(alphalode.BadInput, match=r"excel.*pandas, qlib"):
        alphalode.export("w", "excel", tmp_path)
