"""The proposer: a direction becomes a candidate, and a returned candidate is repaired."""

from alphalode_common.worker.handlers import WorkerService, create_concurrent_handler
from alphalode_proposer.handlers import candidates

SERVICE = WorkerService("proposer", {"write": create_concurrent_handler(candidates.propose_candidate)})
