"""A script for the scripted LLM server that answers every role of the mechanism method.

A reply depends only on the trial ids and the code in its prompt, so rewording a prompt changes no reply.
"""

import random
import re

EXPRESSION_TEMPLATES = {
    "reversal": "df['close'].pct_change({n})",
    "range level": "(df['high'] / df['low'] - 1).rolling({n}, min_periods=3).mean()",
    "overnight drift": "df['gap_1'].rolling({n}, min_periods=3).mean()",
    "session drift": "df['intra_1'].rolling({n}, min_periods=3).sum()",
    "price-volume link": "df['close'].rolling({n}, min_periods=4).corr(df['log_volume'])",
    "volume swings": "df['log_volume'].diff().rolling({n}, min_periods=3).std()",
    "upper shadows": "df['upper_shadow_to_range_1d_ohlc'].rolling({n}, min_periods=3).mean()",
    "skew": "df['ret_1'].rolling({n}, min_periods=5).skew()",
    "volume surge": "df['volume'].rolling(3).mean() / df['volume'].rolling({n}, min_periods=3).mean()",
    "close location": "df['close_location_range_1d_ohlc'].ewm(span={n}).mean()",
}


def create_draft(expression, name="factor", description="It is what the code says."):
    return {
        "hypothesis": "Investors react slowly.",
        "description": description,
        "code": f"def {name}(df):\n    return {expression}\n",
    }


def parse_slots(request):
    return re.findall(r"^- (T\d+-\d+): type", request.user.partition("# Your slots")[2], re.MULTILINE)


def parse_trial_id(request):
    return re.search(r"# Your direction: (T\d+-\d+)", request.user)[1]


def extract_code(request):
    return "".join(re.findall(r"```python\n(.*?)```", request.user, re.DOTALL))


def generate_mechanism_reply(request):
    match request.schema_name:
        case "Directions":
            rng = random.Random(parse_slots(request)[0])
            parent_ids = re.findall(r"^- (T\d+-\d+) \[", request.user, re.MULTILINE)
            choices = [("new", "")] * 2 + [
                (action, rng.choice(parent_ids)) for action in ("refinement", "mutation") if parent_ids
            ]
            slot_choices = {slot: rng.choice(choices) for slot in parse_slots(request)}
            directions = [
                {"slot": slot, "action": action, "parent": parent, "theme": f"about {slot}", "idea": "Look into it."}
                for slot, (action, parent) in slot_choices.items()
            ]
            return {"directions": directions}
        case "Draft":
            rng = random.Random(parse_trial_id(request) + extract_code(request))
            theme, expression = rng.choice(sorted(EXPRESSION_TEMPLATES.items()))
            name = re.sub(r"\W", "_", theme)
            return create_draft(expression.format(n=rng.choice((5, 10, 20, 40))), name, f"It measures {theme}.")
        case "Review":
            theme = re.search(r"It measures (.*)\.", request.user)
            fallback_theme = f"other {random.Random(extract_code(request)).random()}"
            return {"reason": "They agree.", "consistent": True, "theme": theme[1] if theme else fallback_theme}
        case "Notebook":
            return {"memory": f"Lesson number {len(re.findall('^- T', request.user, re.MULTILINE))}: ranges matter."}
    return {}
