"""The handler of `check`: code checks, then the LLM review."""

import asyncio
from functools import lru_cache

from google.protobuf.message import Message

from alphalode_common.worker.handlers import TaskExecution
from alphalode_factors.code_checks import check_code, compile_comparable_factors
from alphalode_factors.language import FieldSchema, Zoo, canonicalize, compute_complexity
from alphalode_gate.handlers.review import REVIEW_FUNCTIONS, ReviewResult
from alphalode_proto import v1 as pb

_library_cache: dict[str, pb.Library] = {}  # Keyed by blob name, a content hash, so an entry is never stale.


async def check_candidate(execution: TaskExecution) -> Message:
    payload, context = execution.task.check, execution.context
    candidate = payload.candidate
    if context.library not in _library_cache:
        path = await asyncio.to_thread(execution.dependencies.blobs.get_path, context.library)
        _library_cache[context.library] = pb.Library.FromString(path.read_bytes())
    with execution.record_span("code checks"):
        accepted = tuple((f"{factor.trial} {factor.name}", factor.code) for factor in context.accepted)
        schema = FieldSchema.from_message(context)
        zoo = _build_zoo(context.library, accepted, schema)
        result = check_code(
            candidate.code, schema, zoo, payload.allow_variants, payload.max_complexity, payload.strict_syntax
        )
    if result.graph is None or result.reason:
        return _build_rejection("code", result.reason, payload.may_fix)

    review = (
        await REVIEW_FUNCTIONS[payload.review](execution)
        if execution.has_llm and payload.review != "none"
        else ReviewResult()
    )
    if review.rejection:
        return _build_rejection("review", review.rejection, payload.may_rewrite)
    theme = candidate.theme or review.theme
    for used in context.briefing.themes if payload.return_repeat else ():
        if used.name == theme:
            reason = f"It repeats the theme '{theme}', tried {used.tried} times and accepted {used.accepted}."
            return pb.CandidateReturned(by="theme", reason=reason)
    return pb.CandidatePassed(
        digest=canonicalize(result.graph).digest,
        complexity=compute_complexity(candidate.code),
        theme=theme,
        reviewer=review.author,
    )


def _build_rejection(stage: str, reason: str, may_return: bool) -> Message:
    """Return the candidate to the proposer if `may_return`, else refuse it."""
    return (pb.CandidateReturned if may_return else pb.CandidateRefused)(by=stage, reason=reason)


@lru_cache(maxsize=16)
def _build_zoo(library_blob: str, accepted: tuple[tuple[str, str], ...], schema: FieldSchema) -> Zoo:
    library_factors = (
        (factor.name, factor.code)
        for factor in (*_library_cache[library_blob].references, *_library_cache[library_blob].known)
    )
    return Zoo.from_graphs(compile_comparable_factors((*library_factors, *accepted), schema))
