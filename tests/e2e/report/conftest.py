import shutil

import pytest
from support.mechanism_script import EXPRESSION_TEMPLATES, create_draft, generate_mechanism_reply, parse_trial_id
from support.product import build_campaign_toml
from support.report_fixtures import MARKUP
from support.scripted_llm import run_scripted_llm

import alphalode

FAST_SETTINGS = 'references = "classic"\n[prediction]\nmodel = "ridge"\nrunners_up = 0\n[backtest]\ntop = 20\n'


def generate_reply_with_markup(request):
    """Reply as `generate_mechanism_reply` does, with MARKUP in every text field that an LLM writes."""
    reply = generate_mechanism_reply(request)
    if request.schema_name == "Draft":
        if parse_trial_id(request) == "T2-15":  # Ensures that the review rejects at least one trial.
            reply = create_draft(EXPRESSION_TEMPLATES["skew"].format(n=20), "skew")
        reply["hypothesis"] += MARKUP
        reply["description"] = f"{MARKUP} {reply['description']}"
        reply["code"] += f"    # {MARKUP}\n"
    for direction in reply.get("directions", []):
        direction["idea"] += MARKUP
    if request.schema_name == "Review" and "skew" in request.user:
        reply |= {"consistent": False, "reason": MARKUP}
    return reply


@pytest.fixture(scope="session")
def campaign_template(small_template, tmp_path_factory):
    home = shutil.copytree(small_template, tmp_path_factory.mktemp("campaign_home") / "home")
    with pytest.MonkeyPatch.context() as patch, run_scripted_llm(generate_reply_with_markup) as model:
        patch.setenv("ALPHALODE_HOME", str(home))
        status = alphalode.run(
            build_campaign_toml(rounds=2, slots=15, extra_toml=f"model = {model.table}\n{FAST_SETTINGS}")
        )
    assert status["accepted"] >= 2
    return home


@pytest.fixture
def campaign_home(home, campaign_template):
    """A home with the LLM campaign `c`, which has no validation or hold-out result, and one curator for all calls."""
    shutil.copytree(campaign_template, home)
    with alphalode.connect():
        yield home
