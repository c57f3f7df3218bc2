"""Where the receiver reports to."""

import re
import shlex
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from stbfilter.config.loader import Model
from stbfilter.config.values import AnyCase, FilePath, Names, OneOrMany, Seconds, locate

Kind = Literal[
    "event_start",
    "event_end",
    "event_corrected",
    "recording_end",
    "channel_lost",
    "channel_back",
    "storage_alarm",
    "storage_ok",
    "alarm",
    "alarm_over",
    "history_searched",
]
_MAX_HINTS = 20  # the search for a near name is slow
Topic = Annotated[str, Field(pattern=r"^[^+#$/\x00][^+#\x00]*$", max_length=200)]


class Subscription(Model):
    """Which notices a destination gets."""

    on: Annotated[tuple[Annotated[Kind, AnyCase], ...], OneOrMany] = get_args(Kind)
    filters: Names | None = None
    channels: Names | None = None
    timeout_s: Seconds = Field(default=10, validation_alias="timeout", gt=0, le=3600)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """Whoever follows events from start to end is also told when one is corrected."""
        is_implied = {"event_start", "event_end"} <= set(
            self.on
        ) and "event_corrected" not in self.on
        return (*self.on, "event_corrected") if is_implied else self.on


class WebhookConfig(Subscription):
    """An address to which notices are posted."""

    url: SecretStr
    headers: dict[str, SecretStr] = Field(default_factory=dict)

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        return _checked(url, ("http", "https"), "https://example.org/hook")

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name) or not value.get_secret_value().isprintable():
                raise ValueError("each header needs a one-word name and a one-line value")
        return headers


class MqttConfig(Subscription):
    """A broker on which notices and the receiver's state are published."""

    url: SecretStr
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None
    topic: Topic = "stbfilter"
    discovery: bool = True
    discovery_topic: Topic = "homeassistant"

    @field_validator("url")
    @classmethod
    def _is_mqtt(cls, url: SecretStr) -> SecretStr:
        return _checked(url, ("mqtt", "mqtts"), "mqtt://broker.example.org:1883")


class CommandConfig(Subscription):
    """A program that is run for each notice."""

    run: tuple[str, ...] = Field(min_length=1, repr=False)

    @field_validator("run", mode="before")
    @classmethod
    def _split(cls, run: Any) -> Any:
        return shlex.split(run) if isinstance(run, str) else run

    @field_validator("run")
    @classmethod
    def _locate(cls, run: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if any("\0" in word for word in run):
            raise ValueError("a command cannot hold a NUL character")
        if "/" not in run[0]:
            return run
        return str(locate(Path(run[0]), info)), *run[1:]


class NotificationsConfig(Model):
    """All destinations."""

    webhooks: Annotated[tuple[WebhookConfig, ...], OneOrMany] = ()
    mqtt: MqttConfig | None = None
    commands: Annotated[tuple[CommandConfig, ...], OneOrMany] = ()

    @property
    def destinations(self) -> list[Subscription]:
        return [*self.webhooks, *self.commands, *filter(None, [self.mqtt])]

    def unknown_names(self, filters: Collection[str], channels: Collection[str]) -> list[str]:
        """A message for each filter or channel that a destination names but that does not exist."""
        messages: dict[tuple[str, str], str] = {}
        for one in self.destinations:
            named = ("filter", one.filters, filters), ("channel", one.channels, channels)
            for kind, names, known in named:
                for name in sorted(set(names or ()).difference(known)):
                    near = get_close_matches(name, known, 1) if len(messages) < _MAX_HINTS else []
                    messages[kind, name] = (
                        f"a notification names the {kind} '{name}', which does not exist"
                        + "".join(f"; did you mean '{other}'?" for other in near)
                    )
        return list(messages.values())


def _checked(url: SecretStr, schemes: tuple[str, ...], example: str) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError(f"expected an address such as {example}")
