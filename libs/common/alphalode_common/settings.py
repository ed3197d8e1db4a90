"""Settings of a process, from ALPHALODE_* environment variables."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from alphalode_common.errors import BadInput

WORKERS = ("ingest", "planner", "proposer", "gate", "evaluator")
SERVICES = (*WORKERS, "curator")


def _count_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise ValueError(f"expected HOST:PORT, got {address!r}")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _validate_listen_address(address: str) -> str:
    if address:
        split_address(address)
    return address


def _validate_token(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()  # A token that was read from a file ends in a newline.
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a token must be one line of printable ASCII")
    return SecretStr(text)


AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
ListenAddress = Annotated[str, AfterValidator(_validate_listen_address)]
Token = Annotated[SecretStr, AfterValidator(_validate_token)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ALPHALODE_", env_ignore_empty=True, env_nested_delimiter="__", frozen=True
    )

    home: AbsolutePath = Path("~/.alphalode")
    url: str = ""  # The curator's address. By default, the curator in `home` is used.
    token: Token = SecretStr("")  # The token with which this process authenticates to the curator.
    ca: FilePath | None = None  # The CA certificate, if no public CA signed the curator's certificate.
    tokens: dict[str, Token] = {}  # On the curator: each worker's token, by service name.
    listen: ListenAddress = "127.0.0.1:0"
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    plaintext: bool = False  # the curator may listen beyond loopback without TLS
    monitor: ListenAddress = ""  # The HTTP address for probes and metrics.
    metrics_token: Token = SecretStr("")
    # The LLM URLs that a worker may call, each with the only environment variable whose key may be sent to it.
    models: dict[str, str] | Literal["any", "caller", "keyless"] = "caller"
    nats_url: str = "nats://127.0.0.1:4222"
    nats_password: SecretStr = SecretStr("")
    # Qlib's virtual environment; by default `qlib` in `home`.
    qlib_directory: AbsolutePath | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    threads: PositiveInt = Field(default_factory=_count_cpus)  # per evaluator
    lanes: PositiveInt = 256  # Maximum concurrent requests of a service that calls an LLM.
    ack_wait: PositiveFloat = 10.0  # Seconds without a heartbeat before a request is redelivered.
    drain: NonNegativeFloat = 20.0  # Seconds that a worker waits for active requests at shutdown.
    patrol: PositiveFloat = 2.0  # Seconds between the curator's checks for lost requests.
    job_wait: PositiveFloat = 30.0  # Seconds that a command waits for a service that has no running replica.


def load_settings() -> Settings:
    """Return the settings in the environment. Raise `BadInput` with the name of each invalid variable."""
    try:
        return Settings()
    except ValidationError as error:
        messages = (f"ALPHALODE_{str(detail['loc'][0]).upper()}: {detail['msg']}" for detail in error.errors())
        raise BadInput("; ".join(messages)) from None
    except SettingsError:
        raise BadInput("ALPHALODE_TOKENS must be a JSON object of services and their tokens") from None
