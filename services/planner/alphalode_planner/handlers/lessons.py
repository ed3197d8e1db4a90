"""GOOD and BAD feedback on a whole cycle, or on the generations before a novelty injection."""

from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_llm.prompts import format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES

_REPAIR_BY_TEST = {
    "values": "give nearly every stock a value: shorter minimum periods, and an intensity in place of a rare event",
    "turnover": "average the signal over more days",
    "redundancy": "change what is measured, not how it is smoothed or scaled",
    "soundness": "use ratios, returns or traded value in place of levels",
    "rolling": "condition it on the state in which the mechanism should act",
    "stability": "use a robust statistic or a longer window",
    "consistency": "spread the signal over more stocks and days",
    "strength": "isolate the part of the signal that the mechanism predicts",
}


class Good(BaseModel):
    trial: str
    principle: str
    do_not_copy: str


class Bad(BaseModel):
    trial: str
    assumption: str
    avoid: str
    repair: str


class Lessons(BaseModel):
    good: list[Good]
    bad: list[Bad]
    conclusion: Annotated[str, Field(min_length=1)]
    open_questions: str


async def summarize_lessons(execution: TaskExecution) -> pb.LessonsWritten:
    """Return the lessons. Evidence and failed tests come from the ledger; the LLM writes only the conclusions."""
    payload = execution.task.summarise
    lessons, author = summarize_by_rules(payload), "rules"
    if execution.has_llm:
        with suppress(BadReplyError):
            prompt = render_prompt("alphalode_planner", "lessons", work=payload, archetypes=ARCHETYPES)
            lessons, author = await request_llm_reply(execution, prompt, Lessons), execution.author
    good, bad = (
        {lesson.trial.strip(): lesson for lesson in lessons.good},
        {lesson.trial.strip(): lesson for lesson in lessons.bad},
    )
    return pb.LessonsWritten(
        cycle=payload.cycle,
        generation=payload.generation,
        theme=payload.theme,
        good=[
            pb.GoodLesson(evidence=f"training RankIC {note.rank_ic:.3f}", **_truncate_fields(good[note.trial]))
            for note in payload.good
            if note.trial in good
        ],
        bad=[
            pb.BadLesson(failure=failure.test, **_truncate_fields(bad[failure.note.trial]))
            for failure in payload.bad
            if failure.note.trial in bad
        ],
        conclusion=format_prose(lessons.conclusion, 1000),
        open_questions=format_prose(lessons.open_questions, 800),
        author=author,
    )


def _truncate_fields(lesson: BaseModel) -> dict[str, str]:
    return {name: format_prose(text, 300) for name, text in lesson}


def summarize_by_rules(payload: pb.Summarise) -> Lessons:
    def get_subject(note: pb.Note) -> str:
        return note.candidate.theme or note.candidate.name

    elite_subjects = ", ".join(dict.fromkeys(map(get_subject, payload.good))) or "nothing"
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(payload.outcomes.items()))
    return Lessons(
        good=[
            Good(trial=note.trial, principle=note.candidate.hypothesis, do_not_copy=note.candidate.description)
            for note in payload.good
        ],
        bad=[
            Bad(
                trial=failure.note.trial,
                assumption=failure.note.candidate.hypothesis,
                avoid=f"{get_subject(failure.note)}: {failure.note.reason}",
                repair=_REPAIR_BY_TEST.get(failure.test, ""),
            )
            for failure in payload.bad
        ],
        conclusion=f"Trials: {counts}. What reached the elite: {elite_subjects}.",
        open_questions="" if payload.good else payload.gap,
    )
