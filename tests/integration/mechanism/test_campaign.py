"""Whole campaigns of the mechanism method, against a scripted LLM server."""

import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import polars as pl
import pytest
from support.mechanism_script import create_draft, generate_mechanism_reply, parse_slots, parse_trial_id
from support.product import build_campaign_toml, wait_until
from support.scripted_llm import RawReply, run_scripted_llm
from support.shared_data import SHARED

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_research.ledger import fold_events
from alphalode_research.methods.mechanism.admission import compute_bonferroni_threshold

RANGE = "(df['high'] / df['low'] - 1).rolling(20, min_periods=5).mean()"
GAP = "df['gap_1'].rolling(20, min_periods=5).mean()"
LEAK = "df['close'].shift(-1) / df['close']"
CSI300_SEGMENTS = "[segments]\ntrain = [2011-01-01, 2016-12-31]\nconfirmation = [2017-01-01, 2019-12-31]"


def run_campaign(server, name="c", extra_settings="", model_keys="", **sizes):
    table = server.table.replace(" }", f"{model_keys} }}")
    return alphalode.run(
        build_campaign_toml(name, extra_toml=f'preset = "mechanism"\nmodel = {table}\n{extra_settings}', **sizes)
    )


def load_trials(name="c"):
    return {trial.id: trial for trial in fold_events(fetch_events(name)).iter_trials()}


def make_draft_script(drafts, review=generate_mechanism_reply):
    """Return a script that replies with each trial's `drafts` in order, repeating the last, and uses `review` for
    reviews.

    Other requests get the default replies.
    """
    remaining_drafts = {trial: list(trial_drafts) for trial, trial_drafts in drafts.items()}

    def generate_reply(request):
        if request.schema_name == "Draft" and (trial_drafts := remaining_drafts.get(parse_trial_id(request))):
            return trial_drafts.pop(0) if len(trial_drafts) > 1 else trial_drafts[0]
        return review(request) if request.schema_name == "Review" else generate_mechanism_reply(request)

    return generate_reply


def reject_misleading_drafts(request):
    return (
        {"reason": "It is no gap.", "consistent": False, "theme": "x"}
        if "MISLEADS" in request.user
        else generate_mechanism_reply(request)
    )


def test_all_pipeline_steps_run_on_csi300_and_later_prompts_include_feedback(csi300):
    sparse = "df['ret_1'].where(df['ret_1'] > 0.05)"
    first_round = {
        "T1-01": [create_draft(LEAK), create_draft("df['nope']"), create_draft(GAP, "gap")],
        "T1-02": [create_draft(LEAK)],
        "T1-03": [create_draft(RANGE, description="MISLEADS"), create_draft(RANGE, "ranges")],
        "T1-04": [create_draft(RANGE, description="MISLEADS")],
        "T1-05": [create_draft(f"({RANGE}) + 0.01 * df['gap_1'].abs()", "near_copy")],
        "T1-06": [create_draft(sparse, "sparse")],
        "T1-07": [RawReply("I cannot.")],
        "T1-08": [create_draft("df['close'].rolling(10).corr(df['log_volume'])", "link")],
        "T2-01": [create_draft("-2 * df['log_volume'].rolling(10).corr(df['close'])")],
    }
    extra_settings = (
        f'directions = ["Lottery demand, as in Bali et al. (2011)"]\nsearch = {{ distil_every = 2 }}\n{CSI300_SEGMENTS}'
    )
    with run_scripted_llm(make_draft_script(first_round, reject_misleading_drafts)) as server:
        status = run_campaign(server, data="csi300", rounds=4, slots=10, extra_settings=extra_settings)
    trials = load_trials()

    assert (status["trials"], status["stopped_because"]) == (40, "rounds")
    assert [draft_return.by for draft_return in trials["T1-01"].returns] == ["code", "code"] and trials["T1-01"].score
    assert (trials["T1-02"].draft_count, trials["T1-02"].refused.by) == (3, "code")
    assert [draft_return.by for draft_return in trials["T1-03"].returns] == ["review"] and trials["T1-03"].score
    assert (trials["T1-04"].draft_count, trials["T1-04"].refused.by, trials["T1-04"].score) == (2, "review", None)
    assert trials["T1-06"].verdict.test == "coverage" and "values fall from 100%" in trials["T1-06"].reason
    assert trials["T1-07"].status == "failed"
    assert trials["T1-08"].status == "accepted" and trials["T1-08"].audit.confirmation.t <= -2
    assert "T1-08 link" in trials["T2-01"].reason
    assert {"new", "refinement", "mutation"} == {trial.direction.action for trial in trials.values()}
    assert any(trial.slot.parents for trial in trials.values())
    theme_return_counts = [
        [draft_return.by for draft_return in trial.returns].count("theme") for trial in trials.values()
    ]
    assert max(theme_return_counts) == 1
    assert not any(
        draft_return.by == "theme" for trial in trials.values() if trial.parents for draft_return in trial.returns
    )

    repair_request = next(
        request
        for request in server.get_requests("Draft")
        if parse_trial_id(request) == "T1-01" and "sent back" in request.user
    )
    assert "shift(-1)" in repair_request.user and "line 2" in repair_request.user
    planner_prompts = {parse_slots(request)[0]: request.user for request in server.get_requests("Directions")}
    assert sum("Lottery demand" in prompt for prompt in planner_prompts.values()) == 1
    assert trials["T1-06"].reason in planner_prompts["T2-01"]
    assert re.search(r"T1-08 .* weight \+0\.\d+, residual IC \+0\.\d+", planner_prompts["T2-01"])
    assert "## Themes so far" in planner_prompts["T2-01"] and "Lesson number" not in planner_prompts["T2-01"]
    assert all(part in planner_prompts["T3-01"] for part in ("Lesson number", "of the rest\n- T1-", "Lineage: "))
    assert any("## Parent T" in request.user and "def " in request.user for request in server.get_requests("Draft"))
    assert all(
        len({request.system for request in server.get_requests(shape)}) == 1
        for shape in ("Directions", "Draft", "Review")
    )

    calls = [call for event in fetch_events("c") for call in event.calls]
    assert len(calls) == len(server.requests_received)
    assert b"I cannot." in {LocalBlobStore(csi300 / "blobs").get_path(call.reply).read_bytes() for call in calls}
    assert set(alphalode.ledger("c").filter(pl.col("status") != "failed")["author"]) == {"scripted"}


def test_prices_after_confirmation_change_no_prompt_or_verdict(csi300):
    directory = SHARED / "data" / "csi300"
    bars = pl.read_parquet(directory / "bars.parquet")
    noise = pl.Series(np.random.default_rng(0).uniform(0.8, 1.2, bars.height))
    multiplier = pl.when(pl.col("date") > date(2019, 12, 31)).then(noise).otherwise(1.0)
    changed = bars.with_columns(pl.col("open", "high", "low", "close", "volume") * multiplier)
    alphalode.import_data(
        changed,
        "changed",
        members=directory / "members.csv",
        benchmark=directory / "benchmark.csv",
        allow_unadjusted=True,
    )

    def collect_prompts_and_ledger(data):
        with run_scripted_llm(make_draft_script({"T1-01": [create_draft(RANGE)]})) as server:
            extra_settings = (
                'known = "alpha158"\ndirections = "What SH600519 did in 2015"\n'
                + f"{CSI300_SEGMENTS}\n[admission]\nsigmas = 1"
            )
            run_campaign(
                server,
                data,
                data=data,
                rounds=4,
                slots=10,
                extra_settings=f"{extra_settings}\nmax_correlation = 1\nmin_monotonicity = -1",
            )
        return sorted(request.text for request in server.requests_received), alphalode.ledger(data).to_dicts()

    prompts, ledger = collect_prompts_and_ledger("csi300")
    assert (prompts, ledger) == collect_prompts_and_ledger("changed")
    text = "\n".join(prompts)
    assert not re.search(r"(?<![\d.])(19|20)\d\d(?!\d)|S[HZ]\d{6}", text)
    assert load_trials("csi300")["T1-01"].audit.confirmation.days


def test_confirmation_reaches_prompts_as_pass_or_fail_only(small, tmp_path):
    """With a threshold that every candidate passes, changing the prices of the confirmation segment changes no
    prompt.
    """
    alphalode.export_data("small", tmp_path / "bars.parquet")
    bars = pl.read_parquet(tmp_path / "bars.parquet")
    noise = pl.Series(np.random.default_rng(0).uniform(0.95, 1.05, bars.height))
    multiplier = pl.when(pl.col("date") > date(2015, 12, 31)).then(noise).otherwise(1.0)
    alphalode.import_data(bars, "before")
    alphalode.import_data(bars.with_columns(pl.col("open", "high", "low", "close") * multiplier), "after")
    extra_settings = "admission = { confirmation_t = -99, false_positive_rate = 0, sigmas = 1 }\n"
    extra_settings += "[segments]\ntrain = [2011-01-01, 2015-12-31]\nconfirmation = [2016-01-01, 2018-12-31]"

    def collect_prompts_and_confirmation_ts(data):
        with run_scripted_llm(generate_mechanism_reply) as server:
            run_campaign(server, data, data=data, extra_settings=extra_settings)
        confirmed = [trial.audit.confirmation.t for trial in load_trials(data).values() if trial.admitted]
        return sorted(request.text for request in server.requests_received), confirmed

    (prompts, confirmed), (prompts_after, confirmed_after) = (
        collect_prompts_and_confirmation_ts("before"),
        collect_prompts_and_confirmation_ts("after"),
    )
    assert prompts == prompts_after
    assert confirmed and confirmed != confirmed_after


def test_planner_calls_are_staged_and_see_the_themes_of_earlier_stages(small):
    with run_scripted_llm(generate_mechanism_reply) as server:
        run_campaign(server, rounds=1, slots=20, extra_settings="search = { floor = 0.2, group = 2 }")
    visible_themes = {
        parse_slots(request)[0]: set(re.findall(r"^- about (\S+)", request.user, re.M))
        for request in server.get_requests("Directions")
    }
    stages = {trial: index // 2 % 5 for index, trial in enumerate(load_trials())}
    assert len(visible_themes) == 10
    for first_trial, themes in visible_themes.items():
        assert themes == {trial for trial in stages if stages[trial] < stages[first_trial]}


def test_all_themes_reach_planner_and_reviewer_and_draft_prompts_have_no_history(small):
    def respond_with_unique_theme(request):
        if request.schema_name == "Draft":
            return create_draft(
                f"df['gap_1'].rolling({parse_trial_id(request)[3:].lstrip('0')}).mean()",
                description=describe_trial(request),
            )
        return generate_mechanism_reply(request)

    def describe_trial(request):
        return f"It measures matter {parse_trial_id(request)}."

    with run_scripted_llm(respond_with_unique_theme) as server:
        run_campaign(
            server, rounds=2, slots=45, extra_settings="gate = { allow_variants = true }\nsearch = { picked = 0 }"
        )
    themes = [trial.passed.theme for trial in load_trials().values() if trial.round == 1 and trial.score]
    assert len(set(themes)) > 40
    assert all(theme in server.get_requests(shape)[-1].user for theme in themes for shape in ("Directions", "Review"))
    for request in server.get_requests("Draft"):
        assert set(re.findall(r"T\d-\d+", request.user)) <= {
            parse_trial_id(request),
            *re.findall(r"## Parent (\S+)", request.user),
        } or ("sent back" in request.user)


TWO_STAGES, USEFUL, ALPHA158 = "Admission has two stages", "misses the bar is still useful", "Alpha158"
TRAIN_ONLY = "[segments]\ntrain = [2011-01-01, 2015-12-31]"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", {TWO_STAGES, USEFUL, ALPHA158}),
        ('references = "classic"', {TWO_STAGES, USEFUL}),
        ("prediction.baseline = 0\nadmission.pooled = false", {USEFUL}),
        (f"prediction.runners_up = 0\n{TRAIN_ONLY}", set()),
    ],
)
def test_prompts_state_the_threshold_and_the_purpose_only_where_they_apply(small, settings, expected):
    with run_scripted_llm(generate_mechanism_reply) as server:
        alphalode.run(
            build_campaign_toml(
                rounds=2, slots=2, extra_toml=f"model = {server.table}\nsearch.distil_every = 1\n{settings}"
            )
        )

    def find_phrases(shape):
        return {phrase for phrase in (TWO_STAGES, USEFUL, ALPHA158) if phrase in server.get_requests(shape)[-1].text}

    assert (find_phrases("Directions"), find_phrases("Draft"), find_phrases("Notebook")) == (
        expected,
        expected - {TWO_STAGES},
        expected & {TWO_STAGES},
    )
    t_threshold = compute_bonferroni_threshold(
        sum(bool(trial.score) for trial in load_trials().values() if trial.round == 1) + 2
    )
    assert f"bar (about {t_threshold:.1f} now)" in server.get_requests("Directions")[-1].user


def get_planted_code(index=0):
    return alphalode.data_sets()[0]["planted"][index]["code"]


def test_accepted_factor_joins_the_pool_before_the_next_slot_is_judged(small):
    duplicate_draft = {"hypothesis": "h", "description": "d", "code": get_planted_code()}
    with run_scripted_llm(make_draft_script({"T1-01": [duplicate_draft], "T1-02": [duplicate_draft]})) as server:
        run_campaign(server, rounds=1, slots=2, extra_settings="admission = { confirmation_t = 0 }")
    first, second = load_trials().values()
    assert first.status == "accepted"
    assert second.verdict.test == "correlation" and "1.00 with T1-01" in second.reason


def test_flag_set_on_few_days_gets_no_t_statistic(small):
    rare = "((df['close'] * 0 + 1).cumsum() % 400 == 0) * df['ret_1']"
    with run_scripted_llm(make_draft_script({"T1-01": [create_draft(rare)]})) as server:
        run_campaign(server, rounds=1, slots=1, extra_settings="admission = { sigmas = 0.01 }")
    assert re.match(r"its values differ on only \d+ days", load_trials()["T1-01"].reason)


def test_a_factor_of_price_levels_is_not_admitted(small):
    """Both drafts are significant; the first is the second multiplied by the price."""
    ratio_code = get_planted_code()
    ratio_name = re.search(r"def (\w+)", ratio_code)[1]
    level_code = f"{ratio_code}\ndef level(df):\n    return cs_demean({ratio_name}(df)) * df['close']\n"
    drafts = {
        trial_id: [{"hypothesis": "h", "description": "d", "code": code}]
        for trial_id, code in (("T1-01", level_code), ("T1-02", ratio_code))
    }
    with run_scripted_llm(make_draft_script(drafts)) as server:
        run_campaign(server, rounds=1, slots=2, extra_settings="admission = { confirmation_t = 0 }")
    level, ratio = load_trials().values()
    assert (level.status, ratio.status) == ("rejected", "accepted"), (level.reason, ratio.reason)
    assert level.reason == level.audit.fault
    assert "level of adjusted prices" in level.reason


@pytest.mark.parametrize("key", ["references", "known"])
@pytest.mark.parametrize("form", ["code", "values"])
def test_user_factors_are_correlation_references_and_stay_out_of_prompts(small, tmp_path, key, form):
    private_source = tmp_path / "mine.py"
    private_source.write_text("def mine(df):\n    return df['intra_1'].rolling(37, min_periods=5).mean()\n")
    if form == "values":
        alphalode.evaluate(private_source, "small", values=tmp_path)
    file = tmp_path / ("mine.py" if form == "code" else "mine.parquet")
    similar_draft = create_draft("df['close_to_open_ratio'].rolling(38, min_periods=5).sum()")
    with run_scripted_llm(make_draft_script({"T1-01": [similar_draft]})) as server:
        run_campaign(server, rounds=2, slots=1, extra_settings=f'{key} = ["{file}"]')
    trial = load_trials()["T1-01"]
    assert trial.verdict.test == "correlation" and "with mine" in trial.reason
    assert len(trial.score.correlations) == (key == "references")
    assert not any("rolling(37" in request.text for request in server.requests_received)


def test_show_references_includes_references_in_prompts(small, tmp_path):
    (tmp_path / "mine.txt").write_text("mine = Mean($close, 37) / $close\n")
    with run_scripted_llm(generate_mechanism_reply) as server:
        run_campaign(
            server, rounds=1, slots=1, extra_settings=f'references = ["{tmp_path}/mine.txt"]\nshow_references = true'
        )
    assert "Mean($close, 37)" in server.get_requests("Draft")[0].user


def test_without_feedback_prompts_contain_no_earlier_trial(small):
    def respond_with_mutations(request):
        if request.schema_name != "Directions":
            return generate_mechanism_reply(request)
        return {
            "directions": [
                {"slot": slot, "action": "mutation", "parent": "T1-01", "idea": "i"} for slot in parse_slots(request)
            ]
        }

    with run_scripted_llm(respond_with_mutations) as server:
        run_campaign(server, rounds=4, slots=5, extra_settings="feedback = false")
    assert {trial.direction.action for trial in load_trials().values()} == {"new"}
    assert not any("T1-" in request.user for request in server.get_requests("Directions")[5:])
    assert not server.get_requests("Notebook")


def test_invalid_planner_replies_fall_back_to_rule_based_directions(small):
    with run_scripted_llm(
        lambda request: (
            RawReply("?") if request.schema_name in ("Directions", "Notebook") else generate_mechanism_reply(request)
        )
    ) as server:
        status = run_campaign(server, rounds=4, slots=2)
    assert status["trials"] == 8
    assert {(trial.direction.author, trial.candidate.author) for trial in load_trials().values()} == {
        ("rules", "scripted")
    }


def test_prompt_size_and_concurrency_are_bounded(small):
    lock, active_count, max_active_count = threading.Lock(), [0], [0]

    def respond_with_long_text(request):
        with lock:
            active_count[0] += 1
            max_active_count[0] = max(max_active_count[0], active_count[0])
        time.sleep(0.01)
        with lock:
            active_count[0] -= 1
        reply = generate_mechanism_reply(request)
        return reply | {
            key: reply[key] + " word" * 2000 for key in ("hypothesis", "description", "memory") if key in reply
        }

    with run_scripted_llm(respond_with_long_text) as server:
        run_campaign(
            server,
            rounds=8,
            slots=20,
            model_keys=", concurrency = 4",
            extra_settings="gate = { fixes = 0 }\nsearch = { themes = false }",
        )
    sizes = Counter()
    for request in server.get_requests("Directions"):
        round_number = int(parse_slots(request)[0][1:].partition("-")[0])
        sizes[round_number] = max(sizes[round_number], len(request.text))
    assert sizes[8] < 1.25 * sizes[4] and max(sizes.values()) < 40_000
    assert 1 < max_active_count[0] <= 4


def test_outage_pauses_the_campaign_and_consumes_no_trial(small):
    is_unavailable = threading.Event()

    def respond_with_outage(request):
        if request.schema_name == "Review" and not paused_statuses:
            is_unavailable.set()
        return RawReply("down", status=503) if is_unavailable.is_set() else generate_mechanism_reply(request)

    paused_statuses = []
    with run_scripted_llm(respond_with_outage) as server, alphalode.connect(), ThreadPoolExecutor() as executor:
        future = executor.submit(run_campaign, server, rounds=1, slots=3)
        paused_statuses += wait_until(lambda: [status for status in alphalode.status() if status["state"] == "paused"])
        is_unavailable.clear()
        assert future.result()["trials"] == 3
        run_campaign(server, "undisturbed", rounds=1, slots=3)
    assert "503" in paused_statuses[0]["detail"]
    assert alphalode.ledger("c").equals(alphalode.ledger("undisturbed"))


def test_exhausted_quota_stops_the_campaign_and_resume_completes_it(small):
    remaining_calls = [12]

    def respond_within_quota(request):
        remaining_calls[0] -= 1
        return (
            generate_mechanism_reply(request) if remaining_calls[0] > 0 else RawReply("insufficient_quota", status=429)
        )

    with run_scripted_llm(respond_within_quota) as server:
        assert run_campaign(server, rounds=2, slots=5)["stopped_because"] == "quota"
        remaining_calls[0] = 1000
        assert alphalode.resume("c")["trials"] == 10
    assert "failed" not in alphalode.ledger("c")["status"]


@pytest.mark.parametrize(
    ("budget", "limit", "trials_at_stop", "raised_limit"),
    [("trials", 7, 7, 100), ("dry_rounds", 2, 10, 9), ("hours", 1e-9, 5, 1), ("tokens", 1, 5, 10**9)],
)
def test_each_budget_stops_the_campaign_and_can_be_raised(small, budget, limit, trials_at_stop, raised_limit):
    with run_scripted_llm(generate_mechanism_reply) as server:
        status = run_campaign(
            server,
            rounds=3,
            slots=5,
            extra_settings=f"admission = {{ confirmation_t = 99 }}\nbudget = {{ {budget} = {limit} }}",
        )
        assert (status["stopped_because"], status["trials"]) == (budget, trials_at_stop)
        assert alphalode.resume("c")["trials"] == trials_at_stop
        status = alphalode.resume("c", **{budget: raised_limit})
    assert (status["stopped_because"], status["trials"]) == (
        "rounds",
        trials_at_stop + 5 * (3 - -(-trials_at_stop // 5)),
    )


def test_continuing_a_campaign_is_the_same_as_running_longer(small):
    with run_scripted_llm(generate_mechanism_reply) as server:
        run_campaign(server, "long", rounds=5, extra_settings="admission = { sigmas = 1, confirmation_t = 0 }")
        single_run_prompts = sorted(request.text for request in server.requests_received)
        server.requests_received.clear()
        assert run_campaign(server, "may", rounds=3, extra_settings="admission = { sigmas = 1, confirmation_t = 0 }")[
            "accepted"
        ]
        status = alphalode.run('name = "june"\nfrom = "may"\nrounds = 2\n')
        assert sorted(request.text for request in server.requests_received) == single_run_prompts
        alphalode.resume("may", rounds=4)
    assert status["trials"] == 50
    assert alphalode.replay("june").equals(alphalode.ledger("long"))
    with pytest.raises(alphalode.BadInput, match="horizon"):
        alphalode.run('name = "july"\nfrom = "june"\nhorizon = 5\n')
