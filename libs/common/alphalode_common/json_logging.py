"""Renders the log records of `serve` as JSON lines. Other commands do not import structlog."""

import logging
import os
from collections.abc import Iterable

from structlog import processors, stdlib
from structlog.typing import EventDict

from alphalode_common.settings import Settings
from alphalode_common.telemetry import get_trace_fields

_MIN_SECRET_LENGTH = 8  # A shorter secret is a placeholder, and redacting it would mask ordinary words.


def create_json_formatter(service: str, secrets: Iterable[str]) -> logging.Formatter:
    """Return a formatter whose `message` includes any traceback, and none of `secrets`."""
    redacted_secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_LENGTH]

    def add_service_fields(_logger: object, _level: str, fields: EventDict) -> EventDict:
        message = "\n".join(fields.pop(key) for key in ("event", "exception") if key in fields)
        for secret in redacted_secrets:
            message = message.replace(secret, "[secret]")
        return {**fields, "service": service, "message": message, **get_trace_fields(fields["_record"])}

    return stdlib.ProcessorFormatter(
        processors=[
            processors.TimeStamper("iso", key="time"),
            stdlib.add_log_level,
            stdlib.add_logger_name,
            processors.format_exc_info,
            add_service_fields,
            stdlib.ProcessorFormatter.remove_processors_meta,
            processors.JSONRenderer(),
        ]
    )


def configure_json_logging(service: str, settings: Settings) -> None:
    """Log JSON lines to standard error, with secrets redacted. Third-party libraries log from the warning level up."""
    credentials = (settings.token, settings.nats_password, settings.metrics_token, *settings.tokens.values())
    key_variables = settings.models.values() if isinstance(settings.models, dict) else ()
    secrets = [
        *(credential.get_secret_value() for credential in credentials),
        *(os.environ.get(variable, "").strip() for variable in key_variables),
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(create_json_formatter(service, secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("alphalode", "alphalode_common", "alphalode_runtime", f"alphalode_{service}"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
