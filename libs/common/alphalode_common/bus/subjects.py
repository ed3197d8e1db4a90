"""NATS stream and subject names, and each service's permissions on them."""

from collections.abc import Mapping

from alphalode_common.bus import ANSWER_QUEUE


def get_stream_name(queue: str) -> str:
    return f"alphalode-{queue}"


def get_queue_subject(queue: str, sender: str) -> str:
    """Return the subject for `queue`.

    It includes `sender`, so that the server's permissions authenticate the sender.
    """
    return f"alphalode.{queue}.{sender}"


def get_inbox_prefix(service: str) -> str:
    return f"inbox.{service}"


def get_presence_subject(service: str) -> str:
    """Return the subject to which a running `service` subscribes. NATS tells a publisher if it has no subscriber."""
    return f"{get_inbox_prefix(service)}.roll-call"


def get_permissions(service: str) -> dict[str, list[str]]:
    """Return the NATS publish and subscribe permissions of `service`.

    JetStream delivers to any inbox that a client names, so a worker may use its API only for the worker's own consumer.
    """
    if service == "curator":
        publish_subjects = ["alphalode.>", "$JS.>", f"{get_inbox_prefix(service)}.>", get_presence_subject("*")]
        return {"publish": publish_subjects, "subscribe": [f"{get_inbox_prefix(service)}.>"]}
    consumer_name = f"{get_stream_name(service)}.{service}"
    api_subjects = [
        f"$JS.API.CONSUMER.INFO.{consumer_name}",
        f"$JS.API.CONSUMER.MSG.NEXT.{consumer_name}",
        f"$JS.ACK.{consumer_name}.>",
    ]
    return {
        "publish": [get_queue_subject(ANSWER_QUEUE, service), *api_subjects],
        "subscribe": [f"{get_inbox_prefix(service)}.>"],
    }


def build_nats_users(passwords: Mapping[str, str]) -> list[dict[str, object]]:
    """Return the `users` list of nats-server's `authorization` block, from each service's password."""
    return [
        {"user": service, "password": password, "permissions": get_permissions(service)}
        for service, password in passwords.items()
    ]
