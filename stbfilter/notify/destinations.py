"""What a destination is called in the database and in the log. Neither gives a secret away."""

import hashlib
from collections.abc import Iterable
from urllib.parse import urlsplit

from pydantic import SecretStr

from stbfilter.config.notifications import CommandConfig, MqttConfig, Subscription, WebhookConfig


def by_key(destinations: Iterable[Subscription]) -> dict[str, Subscription]:
    """A key outlasts a restart and a change of other settings."""
    keyed: dict[str, Subscription] = {}
    for one in destinations:
        assert isinstance(one, WebhookConfig | MqttConfig | CommandConfig)
        key = repr(one.run) if isinstance(one, CommandConfig) else one.url.get_secret_value()
        while (key := hashlib.sha256(key.encode(errors="replace")).hexdigest()) in keyed:
            pass  # the same address again
        keyed[key] = one
    return keyed


def label_of(destination: Subscription) -> str:
    """A name for logs. Paths, queries and arguments may be secrets, and are left out."""
    if isinstance(destination, CommandConfig):
        return f"the command {destination.run[0]}"
    assert isinstance(destination, WebhookConfig | MqttConfig)
    kind = "webhook" if isinstance(destination, WebhookConfig) else "MQTT broker"
    return f"the {kind} at {_host(destination.url)}"


def _host(url: SecretStr) -> str:
    return urlsplit(url.get_secret_value()).netloc.rpartition("@")[2]
