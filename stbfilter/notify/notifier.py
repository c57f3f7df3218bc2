"""Turning what happens in the receiver into notices. No call here waits for a destination."""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from stbfilter.config.notifications import (
    CommandConfig,
    Kind,
    MqttConfig,
    Subscription,
    WebhookConfig,
)
from stbfilter.config.receiver import Config
from stbfilter.notify.command import serve_command
from stbfilter.notify.outbox import Outbox
from stbfilter.notify.situation import STORAGE_ALARMS, Situation
from stbfilter.notify.topics import Topics, receiver_id
from stbfilter.notify.webhook import serve_webhook
from stbfilter.storage.events import Event
from stbfilter.storage.export import event_json, iso_time

if TYPE_CHECKING:
    from stbfilter.notify.mqtt import MqttLink

_log = logging.getLogger(__name__)

DRAIN_S = 3.0
"""How long the last notices get when the receiver stops."""


@asynccontextmanager
async def open_notifier(config: Config) -> AsyncIterator["Notifier"]:
    notifier = Notifier(config)
    try:
        yield notifier
    finally:
        await notifier._close()


class Notifier:
    def __init__(self, config: Config) -> None:
        self._situation = Situation()
        self._outboxes: dict[Outbox, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._mqtt: MqttLink | None = None
        self._name = config.name
        self._dropped_before = 0
        self.reconfigure(config)

    @property
    def dropped(self) -> int:
        """Notices that were given up on, over all destinations."""
        return self._dropped_before + sum(outbox.dropped for outbox in self._outboxes)

    def event(self, event: Event) -> None:
        """Take any state of an event. Its start and its end are each sent once."""
        airing = self._situation.airing
        fields = {"event_id" if k == "id" else k: v for k, v in event_json(event).items()}
        if event.id not in airing:
            airing[event.id] = event.filter, event.channel
            self._send("event_start", f"{event.filter} is on {event.channel}", **fields)
        if not event.open:
            del airing[event.id]
            self._send("event_end", f"{event.filter} has ended on {event.channel}", **fields)

    def channel(self, name: str, cause: str | None) -> None:
        """The channel is watched (None), or is not, for this cause."""
        was_lost = self._situation.causes.get(name) is not None
        self._situation.causes[name] = cause
        if cause is not None and not was_lost:
            self._send("channel_lost", f"{name} is not watched: {cause}", channel=name, cause=cause)
        elif cause is None and was_lost:
            self._send("channel_back", f"{name} is watched again", channel=name)
        self._touch()

    def alarm(self, source: str, message: str | None) -> None:
        is_storage = source in STORAGE_ALARMS
        if message is not None:
            self._situation.alarms[source] = message
            self._send("storage_alarm" if is_storage else "alarm", message, source=source)
        elif self._situation.alarms.pop(source, None):
            self._send(
                "storage_ok" if is_storage else "alarm_over",
                f"the {source} alarm is over",
                source=source,
            )

    def lineup(self, channels: Iterable[str], filters: Iterable[str]) -> None:
        situation = self._situation
        situation.channels, situation.filters = list(channels), list(filters)
        for name in situation.causes.keys() - situation.channels:
            del situation.causes[name]
        self._touch()

    def reconfigure(self, config: Config) -> None:
        """A destination that has not changed keeps its connection and its queue."""
        settings = config.notifications
        wanted: list[Subscription] = [*settings.webhooks, *settings.commands]
        wanted += [settings.mqtt] if settings.mqtt else []
        renamed, self._name = config.name != self._name, config.name
        for outbox in list(self._outboxes):
            destination = outbox.subscription
            if destination in wanted and not (renamed and isinstance(destination, MqttConfig)):
                wanted.remove(destination)
            else:
                self._dropped_before += outbox.dropped
                self._outboxes.pop(outbox).cancel()
        # What is being closed goes first, or its "offline" could follow its successor's "online".
        closing = self._tasks - set(self._outboxes.values())
        for destination in wanted:
            outbox = Outbox(_label(destination), destination)
            task = asyncio.create_task(self._serve(outbox, config, closing))
            self._outboxes[outbox] = task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, outbox: Outbox, config: Config, after: set[asyncio.Task[None]]) -> None:
        if after:
            await asyncio.wait(after)
        try:
            await self._sender(outbox, config)
        except Exception as error:  # noqa: BLE001 (one destination never stops the receiver)
            _log.error("%s has stopped: %s", outbox.label, type(error).__name__)

    def _sender(self, outbox: Outbox, config: Config) -> Coroutine[Any, Any, None]:
        destination = outbox.subscription
        if isinstance(destination, WebhookConfig):
            return serve_webhook(destination, outbox)
        if isinstance(destination, CommandConfig):
            return serve_command(destination, outbox)
        from stbfilter.notify.mqtt import MqttLink  # its libraries cost memory

        assert isinstance(destination, MqttConfig)
        topics = Topics(destination, config.name, receiver_id(config))
        self._mqtt = MqttLink(destination, topics, self._situation)
        return self._mqtt.serve(outbox)

    def _send(self, kind: Kind, message: str, /, **fields: Any) -> None:
        notice = {
            "type": kind,
            "id": str(uuid.uuid4()),
            "time": iso_time(time.time()),
            "receiver": self._name,
            "message": message,
            **fields,
        }
        for outbox in self._outboxes:
            outbox.offer(notice)
        self._touch()

    def _touch(self) -> None:
        if self._mqtt:
            self._mqtt.changed.set()

    async def _close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_S):
                for outbox in self._outboxes:
                    await outbox.empty.wait()
        for task in self._outboxes.values():
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=DRAIN_S)


def _label(destination: Subscription) -> str:
    """A name for logs. Paths, queries and arguments may be secrets, and are left out."""
    if isinstance(destination, CommandConfig):
        return f"the command {destination.run[0]}"
    assert isinstance(destination, WebhookConfig | MqttConfig)
    kind = "webhook" if isinstance(destination, WebhookConfig) else "MQTT broker"
    return f"the {kind} at {_host(destination.url)}"


def _host(url: SecretStr) -> str:
    return urlsplit(url.get_secret_value()).netloc.rpartition("@")[2]
