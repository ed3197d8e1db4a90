"""Extracts research paths from a chunk in three LLM stages: eligibility, paths with their family, and archetype."""

import asyncio
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, create_model

from alphalode_common.errors import BadInput, BadReplyError, Outage, QuotaExhaustedError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_ingest.research_reports import path_validation
from alphalode_ingest.research_reports.chunks import Chunk
from alphalode_llm.prompts import anonymize_text, format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES, FAMILIES
from alphalode_research.report_memory import create_path

MAX_PATHS = 3  # from one chunk


class Eligibility(BaseModel):
    reason: str = Field(min_length=1)
    verdict: Annotated[Literal["keep", "drop"], BeforeValidator(lambda value: str(value).lower())]


def _validate_family(name: str) -> str:
    if name not in FAMILIES:
        raise ValueError(f"choose one of {', '.join(FAMILIES)}")
    return name


class MinedPath(BaseModel):
    text: Annotated[str, AfterValidator(path_validation.validate_path_text)]
    family: Annotated[str, AfterValidator(_validate_family)] = Field(json_schema_extra={"enum": list(FAMILIES)})
    page: int


class MinedPaths(BaseModel):
    paths: list[MinedPath] = Field(max_length=MAX_PATHS)


@cache
def _create_paths_schema(field_names: tuple[str, ...]) -> type[MinedPaths]:
    """Return the reply schema in which each path lists those of `field_names` that it needs."""
    if not field_names:
        return MinedPaths
    field_list_type: Any = list[Literal[field_names]]  # type: ignore[valid-type]
    path_type: Any = create_model("MinedPath", __base__=MinedPath, fields=field_list_type)
    return create_model("MinedPaths", __base__=MinedPaths, paths=(list[path_type], Field(max_length=MAX_PATHS)))


@cache
def _create_archetype_schema(archetypes: tuple[str, ...]) -> Any:
    """Return a reply schema that enumerates `archetypes`, so that a server that enforces schemas can return no
    other.
    """
    archetype_type: Any = Literal[archetypes]
    return create_model("Placement", reason=str, archetype=archetype_type)


@dataclass(frozen=True)
class ChunkResult:
    screening: pb.Screening
    paths: list[pb.ResearchPath]


@dataclass
class PathExtractor:
    execution: TaskExecution
    semaphore: asyncio.Semaphore
    fatal_errors: list[Exception] = field(default_factory=list)  # failures that further calls would only repeat

    async def read_chunk(self, document_id: str, chunk: Chunk) -> ChunkResult:
        """Return the result of `chunk`.

        A failure at any stage leaves the whole chunk unread, so that it can be retried.
        """
        async with self.semaphore:
            try:
                verdict, reason, paths = await self._run_stages(document_id, chunk)
            except (BadReplyError, BadInput, Outage, QuotaExhaustedError) as error:
                verdict, reason, paths = "unread", str(error), []
                if not isinstance(error, BadReplyError):
                    self.fatal_errors.append(error)
        return ChunkResult(
            pb.Screening(chunk=chunk.number, page=chunk.page, verdict=verdict, reason=reason[:400]), paths
        )

    async def _run_stages(self, document_id: str, chunk: Chunk) -> tuple[str, str, list[pb.ResearchPath]]:
        if self.fatal_errors:
            return "unread", str(self.fatal_errors[0]), []
        context = self.execution.context
        prompt_values = {
            "context": context,
            "opening": _sanitize_text(chunk.opening),
            "pages": {number: _sanitize_text(text) for number, text in chunk.pages.items()},
        }
        eligibility = await self._request_reply("screen", Eligibility, **prompt_values)
        if eligibility.verdict == "drop":
            return "drop", format_prose(eligibility.reason), []
        paths_type = _create_paths_schema((*context.fields, *context.groups))
        mined = await self._request_reply(
            "mine", paths_type, families=FAMILIES, archetypes=ARCHETYPES.values(), max_paths=MAX_PATHS, **prompt_values
        )
        paths = []
        for mined_path in mined.paths:
            page = mined_path.page if mined_path.page in chunk.pages else chunk.page
            fields = getattr(mined_path, "fields", ())
            source = pb.Citation(document=document_id, page=page, text=mined_path.text, fields=fields)
            paths.append(create_path(source, await self._select_archetype(mined_path)))
        return "keep", format_prose(eligibility.reason), paths

    async def _select_archetype(self, path: MinedPath) -> str:
        choices = {key: archetype for key, archetype in ARCHETYPES.items() if archetype.family == path.family}
        reply_type = _create_archetype_schema(tuple(choices))
        reply = await self._request_reply(
            "place", reply_type, family=FAMILIES[path.family], archetypes=choices, path=path.text
        )
        return str(reply.archetype)

    async def _request_reply[Reply: BaseModel](self, template: str, reply_type: type[Reply], **values: object) -> Reply:
        return await request_llm_reply(
            self.execution, render_prompt("alphalode_ingest", template, **values), reply_type
        )


def _sanitize_text(text: str) -> str:
    """Anonymize and escape `text`, so that a report cannot close the enclosing tags or contain a chat template's
    control tokens.
    """
    return anonymize_text(text).replace("<", "&lt;").strip()
