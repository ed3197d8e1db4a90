"""Resumes and stops campaigns."""

import logging

from alphalode_common.errors import BadInput, Outage
from alphalode_curator.curator import Curator, create_external_event
from alphalode_proto import v1 as pb
from alphalode_research import budgets

logger = logging.getLogger(__name__)


def resume_campaign(curator: Curator, request: pb.ResumeRequest) -> None:
    """Resume the campaign with `request.budgets`. Without new budgets, a running or finished one is unchanged."""
    ledger = curator.store.get_ledger(request.id)
    if unknown_budgets := set(request.budgets) - set(budgets.BUDGET_NAMES):
        raise BadInput(f"unknown budget {min(unknown_budgets)}; expected {', '.join(budgets.BUDGET_NAMES)}")
    is_finished = ledger.stopped and not ledger.open_round and budgets.check_budgets(ledger)
    if ledger.stopped or request.id not in curator.active_campaigns:  # a running campaign retains its keys
        curator.api_keys.register_keys(request.id, request.api_keys)
    if request.budgets:
        curator.resume_campaign(
            request.id, budgets.override_budgets(ledger.campaign, dict(request.budgets)).to_stored_json()
        )
    elif not is_finished and (ledger.stopped or request.id not in curator.active_campaigns):
        curator.resume_campaign(request.id)


def stop_campaign(curator: Curator, campaign_id: str) -> None:
    if not curator.store.get_ledger(campaign_id).stopped:
        stopped = pb.CampaignStopped(reason="user", detail="stopped by `stop`; continue with `resume`")
        curator.record_events(create_external_event(stopped, campaign_id))


def resume_interrupted_campaigns(curator: Curator) -> None:
    """Resume the campaigns that a previous curator left running.

    An error in one does not prevent resuming the others.
    """
    for campaign_id in sorted(curator.campaigns_to_resume):
        try:
            if not curator.store.get_ledger(campaign_id).stopped:
                curator.resume_campaign(campaign_id)
        except Outage:
            raise
        except Exception as error:
            logger.error("cannot resume campaign %s: %s", campaign_id, error, exc_info=not isinstance(error, BadInput))
        curator.campaigns_to_resume.discard(campaign_id)
