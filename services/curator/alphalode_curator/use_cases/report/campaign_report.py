"""Collects the data of a campaign's report."""

import asyncio
from collections.abc import Iterable, Iterator

from alphalode_common.storage import report_memory
from alphalode_curator.curator import Curator
from alphalode_curator.use_cases.data_accesses import list_holdout_accesses
from alphalode_curator.use_cases.report.sections import add_factor_profiles, describe_data_set
from alphalode_curator.use_cases.report.trial_entries import iter_trial_entries
from alphalode_curator.use_cases.report.usage import compute_busy_seconds, summarize_llm_usage
from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger
from alphalode_research.report_memory import filter_by_publication_date


async def collect_campaign_report(curator: Curator, campaign_id: str) -> tuple[Dossier, Iterator[Dossier.Entry]]:
    """Return the report data of `campaign_id`, and the entries of its ended trials."""
    ledger = curator.store.get_ledger(campaign_id)
    report_data = await describe_data_set(curator, ledger.campaign.data, ledger.started.scope)
    # Nothing is awaited until the log has been read, so that all parts describe the same state.
    ledger, events = curator.store.get_ledger(campaign_id), curator.store.read_history(campaign_id)
    report_data.MergeFrom(
        Dossier(
            status=curator.get_status(ledger.id),
            settings=ledger.campaign.to_stored_json(),
            validated=next((event.set_validated for _, event in reversed(ledger.list_events("set_validated"))), None),
            openings=_iter_holdout_accesses(curator, ledger),
            usage=summarize_llm_usage(events),
            busy=compute_busy_seconds(events),
        )
    )
    ancestor_ids = curator.store.get_lineage(ledger.id)[:-1]  # the report counts their trials and tokens too
    report_data.status.seconds += sum(
        curator.store.get_ledger(ancestor_id).spent.seconds for ancestor_id in ancestor_ids
    )
    start_events = [event.campaign_started for event in events if event.HasField("campaign_started")]
    report_data.sources.CopyFrom(await asyncio.to_thread(_collect_cited_sources, curator, start_events, ledger))
    factors = [trial.to_factor() for trial in ledger.accepted]
    await add_factor_profiles(curator, report_data, factors, ledger.campaign.backtest.model_dump_json())
    return report_data, iter_trial_entries(ledger)


def _iter_holdout_accesses(curator: Curator, ledger: Ledger) -> Iterator[Dossier.Opening]:
    own_access_ids = {event.id for _, event in ledger.list_events("holdout_opened")}
    own_access_ids |= {event.holdout_scored.opening for _, event in ledger.list_events("holdout_scored")}
    for access in list_holdout_accesses(curator.store, ledger.id):
        yield Dossier.Opening(event=access.event, scored=access.scored, own=access.event.id in own_access_ids)


def _collect_cited_sources(curator: Curator, start_events: Iterable[pb.CampaignStarted], ledger: Ledger) -> pb.Memory:
    """Return the research paths that the trials of `ledger` cite, and their documents.

    Uses each campaign's pinned memory, so that a report which `published_by` excluded is never credited.
    """
    cited_path_ids = {path for trial in ledger.iter_trials() if trial.direction for path in trial.direction.paths}
    pinned_memories = (
        (started.memory, CampaignConfig.model_validate_json(started.settings).published_by)
        for started in start_events
        if cited_path_ids
    )
    available_memories = [
        filter_by_publication_date(report_memory.load_memory(curator.blobs, blob_name), published_by)
        for blob_name, published_by in pinned_memories
    ]
    paths = {path.id: path for memory in available_memories for path in memory.paths if path.id in cited_path_ids}
    document_ids = {source.document for path in paths.values() for source in path.sources}
    documents = {
        document.id: document
        for memory in available_memories
        for document in memory.documents
        if document.id in document_ids
    }
    return pb.Memory(paths=paths.values(), documents=documents.values())
