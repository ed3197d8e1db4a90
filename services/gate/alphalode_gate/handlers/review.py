"""LLM reviews: whether hypothesis, description and code agree, and whether the factor is financially sound."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_factors.language import PRIMITIVES, anonymize_source
from alphalode_llm.prompts import format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply


@dataclass(frozen=True)
class ReviewResult:
    rejection: str = ""
    theme: str = ""
    author: str = "rules"


class Review(BaseModel):
    reason: str  # Precedes the verdict, so that the LLM reasons first.
    consistent: bool
    theme: str


async def review_consistency(execution: TaskExecution) -> ReviewResult:
    candidate, themes = execution.task.check.candidate, execution.context.briefing.themes
    review = await request_llm_reply(
        execution,
        render_prompt("alphalode_gate", "consistency", context=execution.context, candidate=candidate, themes=themes),
        Review,
    )
    rejection = "" if review.consistent else f"hypothesis and code disagree: {review.reason[:600]}"
    return ReviewResult(rejection, format_prose(review.theme, 80).lower().strip(" ."), execution.author)


class Soundness(BaseModel):
    reason: str
    accept: bool


class Alignment(BaseModel):
    text_and_code: Soundness
    rationale: Soundness


async def review_alignment(execution: TaskExecution) -> ReviewResult:
    """Run XAlpha's three checks.

    The anonymized code gets a separate LLM call, which the author's text cannot influence.

    A check without a valid reply does not reject, and the result's author is then "rules".
    """
    candidate, checks = execution.task.check.candidate, dict[str, Soundness]()
    with suppress(BadReplyError):
        reply = await request_llm_reply(
            execution,
            render_prompt("alphalode_gate", "alignment", context=execution.context, candidate=candidate),
            Alignment,
        )
        checks |= {"text and code disagree": reply.text_and_code, "the rationale is unsound": reply.rationale}
    with suppress(BadReplyError):
        prompt = render_prompt(
            "alphalode_gate",
            "soundness",
            context=execution.context,
            stripped=anonymize_source(candidate.code),
            primitives=PRIMITIVES,
        )
        checks["the code is financially unsound"] = await request_llm_reply(execution, prompt, Soundness)
    rejections = (f"{label}: {format_prose(check.reason, 600)}" for label, check in checks.items() if not check.accept)
    return ReviewResult("; ".join(rejections), author=execution.author if len(checks) == 3 else "rules")


REVIEW_FUNCTIONS: Mapping[str, Callable[[TaskExecution], Awaitable[ReviewResult]]] = {
    "consistency": review_consistency,
    "alignment": review_alignment,
}
