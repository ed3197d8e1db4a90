"""Short campaigns of the xalpha preset, and a scripted LLM for every role."""

import re
import zlib
from itertools import accumulate

from support.scripted_llm import RawReply

from alphalode_proposer.search import compose_factor
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.ledger import apply_event

IDENTIFYING_TEXT = "as in March 2015 for SH600519"  # The LLM's replies contain this text, and no prompt may repeat it.
LEAKY = 'def peek(df):\n    return df["close"].shift(-1) / df["close"]\n'
UNCAPPED = """def surge_reversal(df):
    # panic selling
    surge = df["volume"] / df["volume"].rolling(37, min_periods=10).median()
    return (df["ret_1"] * surge).rolling(10, min_periods=5).sum()
"""
CAPPED = UNCAPPED.replace("* surge", "* surge.clip(upper=3)")


def build_xalpha_campaign(
    name="c", rounds=3, slots=8, keys="", search="", admission="", data="small", confirmation=True
):
    """Return the text of a campaign file with cycles of three rounds. Fresh seeds are injected in the second."""
    return f"""
        name = "{name}"
        data = "{data}"
        preset = "xalpha"
        rounds = {rounds}
        slots = {slots}
        {keys}
        [search]
        generations = 2
        novelty_interval = 2
        {search}
        [admission]
        warm_up = 1
        rolling.fit_months = 18
        {admission}
        [segments]
        train = [2016-01-01, 2018-12-31]
        {"confirmation = [2019-01-01, 2019-12-31]" * confirmation}
    """


def compute_ledger_states(events):
    """Return the ledger after each of `events`."""
    return list(accumulate(events[1:], apply_event, initial=apply_event(None, events[0])))


def respond_as_xalpha_researcher(request):
    match request.schema_name:
        case "Routing":
            is_first_cycle = "# Cycle 1" in request.user
            theme = "reversal on heavy volume" if is_first_cycle else "volume that confirms calm trends"
            families = {"primary": "B2", "supporting": ["B9", "B10", "B7"]}
            if not is_first_cycle:
                families = {"primary": "b10", "supporting": ["B2", "B10", "B99", "B11"]}
            return {
                "reasoning": "",
                "theme": f"{theme} {IDENTIFYING_TEXT}",
                "gap": f"Which moves are undone, {IDENTIFYING_TEXT}?",
                **families,
            }
        case "Targets":
            archetype_ids = re.findall(r"^- (C\d+) ", request.user, re.MULTILINE)
            return {
                "targets": [
                    {"archetype": archetype_id, "target": f"Target of {archetype_id} {IDENTIFYING_TEXT}."}
                    for archetype_id in archetype_ids
                ]
            }
        case "Subsets":
            cues = re.findall(r"^- (\S+) \((?:research path|verified idea)\)", request.user, re.MULTILINE)
            slots = re.findall(r"^- (T\d+-\d+)", request.user.partition("# Your slots")[2], re.MULTILINE)
            selected_cues = [cues[0], cues[-1], "invented"]
            return {
                "subsets": [
                    {"slot": slot, "cues": selected_cues, "idea": f"Idea for {slot} {IDENTIFYING_TEXT}."}
                    for slot in slots
                ]
            }
        case "Draft":
            return _create_draft_reply(request.user)
        case "Alignment":
            return {check: {"reason": "Fine.", "accept": True} for check in ("text_and_code", "rationale")}
        case "Soundness":
            return {
                "reason": f"Cap it, {IDENTIFYING_TEXT}.",
                "accept": "rolling(37" not in request.user or "clip" in request.user,
            }
        case "Attribution":
            checksum = zlib.crc32(re.search(r"Hypothesis: (.*)", request.user)[1].encode())
            return {"reasoning": "", "family": "B10", "archetype": "C1001" if checksum % 2 else "C201"}
        case "Lessons":
            return _create_lessons_reply(request.user)
    raise AssertionError(request.schema_name)


def _create_draft_reply(prompt):
    trial, is_repair = re.search(r"# Your task, (T\d+-\d+)", prompt)[1], "# Repair your draft" in prompt
    if trial == "T1-03":
        return RawReply("I would rather not.")
    code = compose_factor(list(ARCHETYPES)[zlib.crc32(trial.encode()) % 48], "new", [], trial).code
    code = {("T1-01", False): LEAKY, ("T1-02", False): UNCAPPED, ("T1-02", True): CAPPED}.get((trial, is_repair), code)
    return {
        "hypothesis": f"Hypothesis of {trial} {IDENTIFYING_TEXT}.",
        "description": f"What {trial} computes.",
        "code": code,
    }


def _create_lessons_reply(prompt):
    level = "cycle" if "A whole cycle" in prompt else "generations"
    good, bad = (re.findall(r"^## (T\d+-\d+)", part, re.MULTILINE) for part in prompt.split("# BAD"))
    return {
        "good": [
            {"trial": trial, "principle": f"Principle of {trial}.", "do_not_copy": IDENTIFYING_TEXT} for trial in good
        ],
        "bad": [
            {"trial": trial, "assumption": "", "avoid": f"Avoid {trial}.", "repair": IDENTIFYING_TEXT} for trial in bad
        ],
        "conclusion": f"Conclusion of the {level} {IDENTIFYING_TEXT}.",
        "open_questions": "Whether calm matters.",
    }
