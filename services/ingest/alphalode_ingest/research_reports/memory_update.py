"""Reads a batch of research reports with the LLM, and returns the updated memory."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from alphalode_common.errors import BadInput
from alphalode_common.storage import report_memory
from alphalode_common.storage.blobs import BlobStore
from alphalode_common.worker.handlers import TaskExecution
from alphalode_ingest.research_reports.chunks import Chunk, split_into_chunks
from alphalode_ingest.research_reports.path_extraction import ChunkResult, PathExtractor
from alphalode_ingest.research_reports.text_extraction import open_report
from alphalode_llm import embeddings
from alphalode_proto import v1 as pb
from alphalode_research.report_memory import EmbedFunction, merge_document

DEFAULT_CONCURRENCY = 8
# A task adds no further report once it has this many chunks, so that its event fits in a bus message.
MAX_TASK_CHUNKS = 64


@dataclass(frozen=True)
class _ReportJob:
    reading: pb.Reading  # its state before any LLM call
    chunks: Sequence[Chunk] = ()


async def read_reports(execution: TaskExecution) -> pb.ReportRead:
    from alphalode_llm.probe import probe_endpoint

    if not execution.has_llm:
        raise BadInput("reading reports needs a model")
    request, blobs = execution.task.read, execution.dependencies.blobs
    memory = await asyncio.to_thread(report_memory.load_memory, blobs, execution.context.memory)
    jobs = await asyncio.to_thread(_plan_jobs, request, memory, blobs, execution.author)
    embedding_name, embed = memory.embedding, None
    if any(job.chunks for job in jobs):  # Both calls can fail, and must do so before tokens are spent.
        await probe_endpoint(execution.context.model, "reader")
        embedding_name = embeddings.get_embedding_model_name(memory.embedding or embeddings.DEFAULT_EMBEDDING_MODEL)
        embed = await asyncio.to_thread(embeddings.load_embedder, embedding_name)

    extractor = PathExtractor(execution, asyncio.Semaphore(request.concurrency or DEFAULT_CONCURRENCY))
    results_by_job = await asyncio.gather(
        *(
            asyncio.gather(*(extractor.read_chunk(job.reading.document.id, chunk) for chunk in job.chunks))
            for job in jobs
        )
    )

    def build_event() -> pb.ReportRead:
        updated_memory, readings = (
            pb.Memory(documents=memory.documents, paths=memory.paths, embedding=embedding_name),
            [],
        )
        for job, chunk_results in zip(jobs, results_by_job, strict=True):
            updated_memory, reading = _merge_chunk_results(updated_memory, job.reading, chunk_results, embed)
            readings.append(reading)
        is_changed = updated_memory.documents != memory.documents
        return pb.ReportRead(
            memory=report_memory.store_memory(blobs, updated_memory) if is_changed else "", readings=readings
        )

    return await asyncio.to_thread(build_event)


def _plan_jobs(request: pb.Read, memory: pb.Memory, blobs: BlobStore, reader_name: str) -> list[_ReportJob]:
    stored_documents = {document.id: document for document in memory.documents}
    jobs: list[_ReportJob] = []
    for file in request.reports:
        if sum(len(job.chunks) for job in jobs) >= MAX_TASK_CHUNKS:
            break
        try:
            report = open_report(file.name, blobs.get_path(file.blob))
        except BadInput as error:
            jobs.append(_ReportJob(pb.Reading(file=file.name, error=str(error))))
            continue
        if any(job.reading.document.id == report.id for job in jobs):
            break  # The next task will find this duplicate in memory.
        chunks = split_into_chunks(report.pages)
        document = stored_documents.get(report.id) or pb.Document(
            id=report.id,
            name=PurePath(file.name).name,
            published=str(report.published or ""),
            pages=len(report.pages),
            unread=[chunk.number for chunk in chunks],
            reader=reader_name,
        )
        reading = pb.Reading(file=file.name, document=document, blank_pages=report.blank_pages)
        if not set(request.fields) <= set(document.fields):  # Further fields can make a dropped chunk eligible.
            reading.document.fields[:] = sorted({*document.fields, *request.fields})
            reading.document.unread[:] = [chunk.number for chunk in chunks]
            reading.document.kept = reading.document.dropped = 0
        unread_numbers = set(reading.document.unread)
        reading.known = not unread_numbers
        reading.document.published = request.published or document.published
        jobs.append(_ReportJob(reading, [chunk for chunk in chunks if chunk.number in unread_numbers]))
    return jobs


def _merge_chunk_results(
    memory: pb.Memory, initial_reading: pb.Reading, chunk_results: Sequence[ChunkResult], embed: EmbedFunction | None
) -> tuple[pb.Memory, pb.Reading]:
    """Return `memory` with the paths of one report's `chunk_results` added, and the report's completed reading."""
    if not initial_reading.HasField("document"):
        return memory, initial_reading
    reading = pb.Reading(screenings=[result.screening for result in chunk_results])
    reading.MergeFrom(initial_reading)
    document, verdict_counts = reading.document, Counter(screening.verdict for screening in reading.screenings)
    unread = [screening for screening in reading.screenings if screening.verdict == "unread"]
    document.kept += verdict_counts["keep"]
    document.dropped += verdict_counts["drop"]
    document.unread[:] = [screening.chunk for screening in unread]
    if unread:
        chunk_count = document.kept + document.dropped + len(unread)
        reading.error = (
            f"{len(unread)} of {chunk_count} chunks are unread; read it again to retry them: {unread[0].reason}"
        )
    if not document.kept + document.dropped:
        return memory, reading
    new_paths = [path for result in chunk_results for path in result.paths]
    merged_memory = merge_document(memory, document, new_paths, embed)
    reading.added = len(merged_memory.paths) - len(memory.paths)
    reading.merged = len(new_paths) - reading.added
    return merged_memory, reading
