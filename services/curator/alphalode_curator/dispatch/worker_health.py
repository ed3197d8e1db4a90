"""Detects services that have pending tasks and no running replica, so that users see why work is waiting."""

import asyncio
import time

from alphalode_common.bus import Bus
from alphalode_common.errors import Outage
from alphalode_common.settings import Settings
from alphalode_curator.curator import Curator
from alphalode_curator.dispatch import retry_policy


async def _get_unavailability_reason(bus: Bus, service: str) -> str:
    """Return why `service` cannot take tasks, or "" if a replica is running."""
    try:
        return (
            ""
            if await bus.has_consumer(service)
            else f"no {service} is running; start one with `alphalode serve {service}`"
        )
    except Outage as error:
        return str(error)


async def watch_worker_health(curator: Curator, bus: Bus, settings: Settings) -> None:
    """Update `curator.unavailable_services` every `settings.patrol` seconds.

    Jobs that wait for such a service fail after `settings.job_wait` seconds.
    """
    first_absence_times: dict[str, float] = {}
    while True:
        await asyncio.sleep(settings.patrol)
        pending_tasks = curator.dispatcher.pending_tasks.values()
        needed_services = {pending_task.task.service for pending_task in pending_tasks if not pending_task.is_suspended}
        reasons = zip(
            needed_services,
            await asyncio.gather(*(_get_unavailability_reason(bus, service) for service in needed_services)),
            strict=True,
        )
        absences, now = {service: reason for service, reason in reasons if reason}, time.monotonic()
        # A single absence may be a restart.
        confirmed_absences = {service: absences[service] for service in absences if service in first_absence_times}
        first_absence_times = {service: first_absence_times.get(service, now) for service in absences}
        if confirmed_absences != curator.unavailable_services:
            curator.unavailable_services = confirmed_absences
            curator.notify_watchers()
        for pending_task in list(pending_tasks):
            if (service := pending_task.task.service) in confirmed_absences and retry_policy.has_worker_wait_expired(
                pending_task, now - first_absence_times[service], settings.job_wait
            ):
                curator.finish_job_task(pending_task, Outage(confirmed_absences[service]))
