"""The research methods, by the `rule` keys that select them. No other module imports a method's rules."""

from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger
from alphalode_research.methods.mechanism import admission, search
from alphalode_research.methods.xalpha import admission as staged
from alphalode_research.methods.xalpha import search as evolution
from alphalode_research.significance import compute_bonferroni_threshold
from alphalode_research.steps import AdmissionRule, Method, Rejection, SearchRule

_SEARCH_RULES = {"mechanisms": search.SEARCH_RULE, "evolution": evolution.SEARCH_RULE}
_ADMISSION_RULES = {"trial-counted": admission.ADMISSION_RULE, "staged": staged.ADMISSION_RULE}


def get_method(campaign: CampaignConfig) -> Method:
    return Method(_SEARCH_RULES[campaign.search.rule], _ADMISSION_RULES[campaign.admission.rule])


def get_search_rule(ledger: Ledger) -> SearchRule:
    return get_method(ledger.campaign).search


def get_admission_rule(ledger: Ledger) -> AdmissionRule:
    return get_method(ledger.campaign).admission


def find_standalone_rejection(score: pb.Score) -> Rejection | None:
    """Return the first training test that `score` fails as a single trial outside a campaign, or None."""
    return admission.find_training_rejection(score, admission.DEFAULT_CONFIG, compute_bonferroni_threshold(1))
