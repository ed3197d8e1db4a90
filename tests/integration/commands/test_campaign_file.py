"""Invalid campaign files are rejected before any LLM call, and encoding or spelling variants parse identically."""

import re

import pytest
from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml, run_cli, run_cli_json
from support.scripted_llm import RawReply, run_scripted_llm

import alphalode
from alphalode.inputs import read_text
from alphalode_research.config.campaign import parse_campaign_table, resolve_campaign
from alphalode_runtime.supervisor import find_free_ports

CANONICAL_TOML = (
    'name = "c"\ndata = "d"\npreset = "mechanism"\nmodel = "none"\n[segments]\ntrain = [2011-01-01, 2016-12-31]\n'
)


@pytest.mark.parametrize(
    "saved",
    [
        CANONICAL_TOML.encode("utf-8-sig"),
        CANONICAL_TOML.encode("utf-16"),
        CANONICAL_TOML.replace("\n", "\r\n\r\n").encode(),
        CANONICAL_TOML.replace("name", "Name")
        .replace("segments", "SEGMENTS")
        .replace("mech", "Mech")
        .replace("none", "None")
        .encode(),
        CANONICAL_TOML.replace("2011-01-01, 2016-12-31", '"2011/1/1", "2016.12.31"').encode(),
        CANONICAL_TOML.replace("2011-01-01, 2016-12-31", "20110101, 2016-12-31T00:00:00").encode(),
    ],
    ids=["bom", "utf-16", "windows", "case", "quoted dates", "other dates"],
)
def test_encoding_case_and_date_variants_parse_identically(tmp_path, saved):
    (tmp_path / "c.toml").write_bytes(saved)
    assert resolve_campaign(parse_campaign_table(read_text(tmp_path / "c.toml"))) == resolve_campaign(
        parse_campaign_table(CANONICAL_TOML)
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("round = 3", r"unknown key round \(did you mean rounds"),
        ("[admission]\nsigma = 2", r"unknown key admission.sigma \(did you mean sigmas"),
        ("[budget]\nseed = 1", "unknown key budget.seed .*another table"),
        ('preset = "best"', "no preset 'best'"),
        ("horizon = 0", "horizon: .*greater than"),
        ('model = "gpt"', "model: .*or a table"),
        ('model = { url = "localhost", name = "m" }', "model.url: write a URL"),
        ('model = { url = "http://localhost:8ooo/v1", name = "m" }', "model.url: write a URL"),
        ('references = ["~draft.py"]', "no such file"),
        ('fields = ["vwap"]', "no field 'vwap'"),
        ('neutralise = "sector"', "no field 'sector'"),
        ('references = ["absent.py"]', "no such file"),
        ('references = ["alpha158"]', "members, and a partial IC needs"),
        ("[segments]\ntrain = [2011-01-01, 2015-12-31]\nholdout = [2015-12-31, 2017-01-01]", "must begin after train"),
        ("[segments]\ntrain = [2015-01-01, 2011-12-31]", "after it ends"),
        ("[segments]\ntrain = [2005-01-01, 2015-12-31]", "segments.train .* outside the data"),
        ("[segments]\ntrain = [2011-01-01, 2015-12-31]\nholdout = [2019-01-01, 2022-01-01]", "holdout .* outside"),
        ("[segments]\ntrain = [2011-01-01, 2011-02-01]", "days with a valid IC"),
        ('[segments]\ntrain = ["01/02/2011", "01/02/2015"]', "year first"),
        ("[segments]\ntrain = [2011-01-01]", "segments.train"),
        ("[segments]\ntrain = { from = 2011-01-01 }", "segments.train"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_invalid_setting_is_reported_and_starts_no_campaign(small, mistake, message):
    with pytest.raises(alphalode.BadInput, match=message):
        alphalode.run(build_campaign_toml(extra_toml=mistake))
    assert alphalode.status() == []


def test_too_few_constituents_are_rejected(home):
    alphalode.simulate("thin", members=12, years=5)
    with pytest.raises(alphalode.BadInput, match="a daily IC needs 20"):
        alphalode.run(build_campaign_toml(data="thin"))


@pytest.mark.parametrize("written", ['api_key_env = "sk-live-123456"', 'api_key = "sk-live-123456"'])
def test_inline_api_key_is_rejected_without_being_echoed(written):
    with pytest.raises(ValueError, match="api_key") as raised:
        resolve_campaign(
            parse_campaign_table(
                build_campaign_toml(extra_toml=f'model = {{ url = "http://localhost/v1", name = "m", {written} }}')
            )
        )
    assert "123456" not in str(raised.value)


def test_reviewer_on_another_server_does_not_inherit_the_api_key():
    settings = 'model = { url = "http://a/v1", name = "m", api_key_env = "KEY", reviewer = { url = "http://b/v1" } }'
    model = resolve_campaign(parse_campaign_table(build_campaign_toml(extra_toml=settings))).model
    assert (model.resolve_role("proposer").api_key_env, model.resolve_role("reviewer").api_key_env) == ("KEY", "")


def test_wrong_model_name_key_or_url_is_rejected(small, monkeypatch):
    def assert_rejected(table, message):
        with pytest.raises(alphalode.BadInput, match=message):
            alphalode.run(build_campaign_toml(extra_toml=f"model = {table}"))

    monkeypatch.setenv("WRONG_KEY", "not-the-right-one")
    with run_scripted_llm(generate_mechanism_reply, key="the-right-one") as server:
        assert_rejected(
            server.table.replace(" }", ', api_key_env = "WRONG_KEY" }'), "rejected the API key; check WRONG_KEY"
        )
        assert_rejected(server.table.replace(" }", ', api_key_env = "UNSET_KEY" }'), "UNSET_KEY.* is not set")
        assert not server.requests_received
    with run_scripted_llm(lambda _: RawReply()) as server:
        assert_rejected(server.table.replace('"scripted"', '"other"'), "no model named 'other'.*it serves: scripted")
        assert not server.requests_received
    assert_rejected(
        f'{{ url = "http://127.0.0.1:{find_free_ports(1)[0]}/v1", name = "m" }}', "cannot connect to the LLM server"
    )
    assert alphalode.status() == []


def test_init_writes_a_campaign_that_passes_doctor_and_runs(small, tmp_path):
    path = tmp_path / "first.toml"
    assert run_cli_json("init", path) == {"path": str(path)}
    assert "exists" in run_cli("init", path).stderr
    assert [finding["check"] for finding in alphalode.doctor(path) if finding["ok"]][-3:] == [
        "bus",
        "data small",
        "campaign and model",
    ]
    assert alphalode.status() == []
    path.write_text(re.sub(r"# rounds = \d+", "rounds = 1", re.sub(r"\n# (ne|fi)", r"\n\1", path.read_text())))
    assert alphalode.run(path)["stopped_because"] == "rounds"


def test_doctor_prints_a_remedy_for_a_failed_check(home, tmp_path):
    (tmp_path / "c.toml").write_text(build_campaign_toml())
    result = run_cli("doctor", tmp_path / "c.toml")
    assert result.returncode == 1
    assert "FAIL  data: no data set\n      -> run `alphalode data import`" in result.stdout
    assert "there is no data set 'small'" in result.stdout
