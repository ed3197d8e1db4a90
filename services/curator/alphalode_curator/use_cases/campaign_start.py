"""Validates a campaign file and builds its `CampaignStarted` event.

Every detectable error is raised here, before the campaign uses any LLM tokens.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.dispatch.api_keys import ApiKeys
from alphalode_factors import BUILTIN_SETS, ENGINE_VERSION, MIN_MEMBERS
from alphalode_factors.language import BASE_FIELDS, FactorCompileError, FieldSchema, compile_factor, get_builtin_factors
from alphalode_proto import v1 as pb
from alphalode_research import views
from alphalode_research.config import campaign as campaigns
from alphalode_research.config import segments
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.config.endpoint import SERVICE_BY_ROLE
from alphalode_research.direction_validation import check_directions
from alphalode_research.ledger import Ledger, fold_events
from alphalode_research.methods.registry import get_method
from alphalode_research.universes import select_universe

MAX_LIBRARY_SIZE = 1000


async def start_campaign(curator: Curator, request: pb.StartRequest) -> str:
    campaign, started = await _prepare_campaign(curator, request)
    mining_periods = [
        period for period in (started.scope.segments.train, started.scope.segments.confirmation) if period.first
    ]
    access_events = [
        create_external_event(pb.DataScored(data=campaign.data, period=period, by="run", campaign=campaign.name))
        for period in mining_periods
    ]
    curator.api_keys.register_keys(campaign.name, request.api_keys)
    curator.activate_campaign(create_external_event(started, campaign.name), *access_events)
    return campaign.name


async def rehearse_campaign(curator: Curator, request: pb.StartRequest) -> pb.Status:
    """Run every check of a start, and return the status that the campaign would have. Nothing is logged."""
    campaign, started = await _prepare_campaign(curator, request)
    return views.build_status(fold_events([create_external_event(started, campaign.name)]), has_driver=False)


async def _prepare_campaign(curator: Curator, request: pb.StartRequest) -> tuple[CampaignConfig, pb.CampaignStarted]:
    """Validate `request`, and return the campaign's settings and its start event. Nothing is logged."""
    table = campaigns.parse_campaign_table(request.campaign)
    continued = curator.store.get_ledger(str(table["from"])) if "from" in table else None
    campaign = campaigns.resolve_campaign(table, continued.campaign if continued else None)
    _check_name_unused(curator, campaign.name)
    data_set = curator.store.catalog.get_data_set(campaign.data)
    scope = _build_scope(campaign, select_universe(data_set.snapshot, campaign.universe, campaign.data), continued)
    get_method(campaign).admission.check_scope(campaign, scope)
    check_directions(campaign, continued)

    inherited_library = (
        pb.Library.FromString(curator.blobs.get_path(continued.started.library).read_bytes()) if continued else None
    )
    library = await asyncio.to_thread(
        _build_library, campaign, scope.snapshot, request.files, inherited_library, table.keys()
    )
    library_blob = curator.blobs.put_blob("factors", [library.SerializeToString()])
    if continued and continued.stopped and continued.open_round:
        _check_open_round_settings(campaign, library_blob, continued)
    fields = [name for name in scope.snapshot.fields if name in campaign.fields]
    survey = await curator.run_job(
        "evaluator", pb.Survey(), pb.Context(scope=scope, library=library_blob, fields=fields)
    )
    _check_member_count(survey.data_surveyed, len(library.references))
    await _probe_llms(curator, campaign, request.api_keys)

    _check_name_unused(curator, campaign.name)
    if continued and not curator.store.get_ledger(continued.id).stopped:
        raise BadInput(f"{continued.id} has not stopped; let it finish, or stop it, before you continue it")
    return campaign, pb.CampaignStarted(
        settings=campaign.to_stored_json(),
        scope=scope,
        library=library_blob,
        references=[
            pb.Factor(name=factor.name, code=factor.code * campaign.show_references) for factor in library.references
        ],
        memory=curator.store.catalog.memory,
        engine=ENGINE_VERSION,
        continues=continued.id if continued else "",
        continues_after=curator.store.log.count_events(continued.id) if continued else 0,
        survey=survey.data_surveyed,
        stop_after_failed_round=True,
        proposer_names_themes=True,
        field_aware_search=not set(campaign.fields) <= set(BASE_FIELDS),
    )


async def _probe_llms(curator: Curator, campaign: CampaignConfig, api_keys: ApiKeys) -> None:
    """Probe each role's LLM from the service that will call it, because each has its own environment and network."""
    for role, service in SERVICE_BY_ROLE.items():
        if campaign.model and campaign.has_model(role):
            context = curator.api_keys.authorize_job(pb.Context(model=campaign.model.resolve_role(role)), api_keys)
            await curator.run_job(service, pb.Probe(), context, role)


def _check_name_unused(curator: Curator, name: str) -> None:
    if curator.store.log.count_events(name):
        raise BadInput(
            f"campaign {name} already exists: continue it with `alphalode resume {name}`, or choose another name"
        )


def _check_open_round_settings(campaign: CampaignConfig, library_blob: str, continued: Ledger) -> None:
    """Raise `BadInput` if `campaign` changes the search, the admission or the library of `continued`.

    The new campaign finishes the open round, part of which was planned and scored under the previous settings.
    """
    previous = continued.campaign
    if (campaign.search, campaign.admission, library_blob) != (
        previous.search,
        previous.admission,
        continued.started.library,
    ):
        raise BadInput(
            f"{continued.id} stopped in the middle of a round, so its search, admission, references and known factors "
            "cannot change yet: finish the round with "
            f"`alphalode resume {continued.id} --rounds {continued.spent.rounds + 1}`"
        )


def _build_scope(campaign: CampaignConfig, snapshot: pb.Snapshot, continued: Ledger | None) -> pb.Scope:
    check_columns(snapshot, campaign.data, (*campaign.fields, *campaign.neutralise))
    configured_segments = campaign.segments
    scope = pb.Scope(snapshot=snapshot, horizon=campaign.horizon, neutralise=campaign.neutralise)
    scope.refuse_implausible_skill = not campaign.allow_implausible_skill
    scope.robust_t = get_method(campaign).admission.uses_robust_t(campaign)
    if continued and not configured_segments:
        scope.segments.CopyFrom(continued.started.scope.segments)
    else:
        scope.segments.CopyFrom(
            segments.resolve_segments(configured_segments or segments.split_period(snapshot.span), snapshot.span)
        )
    if continued:
        is_unchanged = {
            key: getattr(campaign, key) == getattr(continued.campaign, key)
            for key in ("data", "universe", "horizon", "neutralise")
        }
        is_unchanged["segments"] = scope.segments == continued.started.scope.segments
        is_unchanged["fields"] = set(continued.campaign.fields) <= set(campaign.fields)
        if changed_keys := [key for key, is_same in is_unchanged.items() if not is_same]:
            raise BadInput(
                f"a campaign that continues {continued.id} keeps its {' and '.join(changed_keys)}: remove the override"
            )
    return scope


def check_columns(snapshot: pb.Snapshot, data_name: str, names: Iterable[str]) -> None:
    columns = (*BASE_FIELDS, *snapshot.fields, *snapshot.groups)
    if unknown_names := [name for name in names if name not in columns]:
        raise BadInput(f"the data set {data_name} has no field {unknown_names[0]!r}; it has {', '.join(columns)}")


def _build_library(
    campaign: CampaignConfig,
    snapshot: pb.Snapshot,
    files: Mapping[str, pb.Library],
    inherited_library: pb.Library | None,
    explicit_keys: Iterable[str],
) -> pb.Library:
    """Return the reference and known factors.

    A list that `explicit_keys` lacks comes from `inherited_library`, if any.
    """

    def load_factors(key: str) -> list[pb.Factor]:
        if inherited_library and key not in explicit_keys:
            return list(getattr(inherited_library, key))
        return [factor for entry in getattr(campaign, key) for factor in _load_library_entry(entry, snapshot, files)]

    library = pb.Library(references=load_factors("references"), known=load_factors("known"))
    name_counts = Counter(factor.name for factor in (*library.references, *library.known))
    if name_counts.total() > MAX_LIBRARY_SIZE:
        raise BadInput(f"{name_counts.total()} reference and known factors exceed the limit of {MAX_LIBRARY_SIZE}")
    return library


def _load_library_entry(entry: str, snapshot: pb.Snapshot, files: Mapping[str, pb.Library]) -> list[pb.Factor]:
    """Return the factors of `entry`, which names a built-in set or one of `files`."""
    if entry.lower() in BUILTIN_SETS:
        return [pb.Factor(name=factor.name, code=factor.code) for factor in get_builtin_factors(entry.lower())]
    if entry not in files:
        raise BadInput(f"the factor file {entry} was not sent with the campaign")
    for factor in files[entry].references:
        try:
            if not factor.values:
                compile_factor(factor.code, FieldSchema.from_message(snapshot), strict=True)
        except FactorCompileError as error:
            raise BadInput(f"{entry}: {factor.name}: {error}") from None
    return list(files[entry].references)


def _check_member_count(survey: pb.DataSurveyed, reference_count: int) -> None:
    if survey.members < reference_count + MIN_MEMBERS:
        raise BadInput(
            f"the median training day has {survey.members} members, and a partial IC needs {MIN_MEMBERS} more than "
            f"the {reference_count} references: list some of them under `known` instead"
        )
