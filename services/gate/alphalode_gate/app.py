"""The gate service: checks each candidate before evaluation. It reads no bars."""

from alphalode_common.worker.handlers import WorkerService, create_concurrent_handler
from alphalode_gate.handlers.candidates import check_candidate

SERVICE = WorkerService("gate", {"check": create_concurrent_handler(check_candidate)})
