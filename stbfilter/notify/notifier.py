"""Turning what happens in the receiver into notices. No call here waits for a destination."""

import asyncio
import json
import logging
import time
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from stbfilter.config.notifications import (
    CommandConfig,
    Kind,
    MqttConfig,
    WebhookConfig,
)
from stbfilter.config.receiver import Config
from stbfilter.notify.command import serve_command
from stbfilter.notify.destinations import by_key, label_of
from stbfilter.notify.outbox import Notice, Outbox
from stbfilter.notify.situation import STORAGE_ALARMS, Situation
from stbfilter.notify.topics import Topics, receiver_id
from stbfilter.notify.webhook import serve_webhook
from stbfilter.storage.endings import Ending, Finished
from stbfilter.storage.events import Event
from stbfilter.storage.export import event_json, iso_time
from stbfilter.storage.letters import Letter, Telling, Unsent
from stbfilter.storage.links import picture_link
lazy from stbfilter.notify.mqtt import MqttLink

_log = logging.getLogger(__name__)

DRAIN_S = 3.0
"""How long the last notices get when the receiver stops."""

MAX_EVENTS = 200
"""That the notice of a recording lists."""

Save = Callable[[Letter | Telling | Ending], None]


@asynccontextmanager
async def open_notifier(
    config: Config, save: Save = lambda row: None, unsent: Unsent | None = None
) -> AsyncIterator[Notifier]:
    """What `save` has stored comes back as `unsent` at the next start."""
    notifier = Notifier(config, save)
    notifier._resume(unsent or Unsent())
    try:
        yield notifier
    finally:
        await notifier._close()


class Notifier:
    """Keeps the situation, and offers a notice to each destination when that changes."""

    def __init__(self, config: Config, save: Save) -> None:
        self._situation, self._save = Situation(), save
        self._outboxes: dict[str, Outbox] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # with those that are being closed
        self._mqtt: MqttLink | None = None
        self._name = config.name
        self._dropped_before = 0
        self._alarm_fields: dict[str, dict[str, str]] = {}
        self.reconfigure(config)

    @property
    def dropped(self) -> int:
        """Notices that were given up on, over all destinations."""
        return self._dropped_before + sum(outbox.dropped for outbox in self._outboxes.values())

    def event(self, event: Event) -> None:
        """Take any state of an event. Its start, a change of filter and its end are each sent.

        Nothing is sent of one that is held, until it counts.
        """
        airing, name, channel = self._situation.airing, event.filter, event.channel
        told = airing[event.id][0] if event.id in airing else None
        if name == told and event.open:
            return
        if event.held and not told:
            if not event.open:
                self._save(Telling(event.id, is_done=True))
            return
        fields = _event_fields(event) | {"picture": self._picture(event)}
        if name != told:
            airing[event.id] = name, channel
            start = self._notice("event_start", f"{name} is on {channel}", **fields)
            message = f"{told} on {channel} has turned out to be {name}"
            correction = self._notice("event_corrected", message, **fields, previous_filter=told)
            for outbox in self._outboxes.values():
                if told and outbox.concerns({"filter": told, "channel": channel}):
                    outbox.offer(correction)
                elif outbox.concerns(start):
                    outbox.offer(start)
                if isinstance(outbox.subscription, MqttConfig) and outbox.concerns(start):
                    self._situation.picture = fields["picture"]
        if not event.open:
            del airing[event.id]
            self._send("event_end", f"{name} has ended on {channel}", **fields)
        self._save(Telling(event.id, name, is_done=not event.open))
        self._touch()

    def recording(self, ended: Finished, edl: Path | None) -> None:
        """A file is finished. That concerns its own filter, and any other that it was made for."""
        recording, name = ended.recording, ended.filter
        own = [event for event in ended.events if event.recording_id == recording.id]
        shown = next((event for event in own if event.filter == name), None)
        notice = self._notice(
            "recording_end",
            f"{name} has been recorded from {recording.channel}",
            channel=recording.channel,
            filter=name,
            recording_id=recording.id,
            recording=recording.path,
            start=iso_time(recording.start),
            end=iso_time(recording.end),
            duration_s=round(recording.end - recording.start, 3),
            size_bytes=recording.size_bytes,
            follows=recording.follows,
            edl=edl and str(edl),
            picture=shown and self._picture(shown),
            events=list(map(_event_fields, ended.events[:MAX_EVENTS])),
        )
        names = {name, *(event.filter for event in own)}
        for outbox in self._outboxes.values():
            if any(outbox.concerns(notice | {"filter": each}) for each in names):
                outbox.offer(notice)
        self._save(Ending(recording.id, name, is_told=True))

    def channel(self, name: str, cause: str | None) -> None:
        """The channel is watched (None), or is not, for this cause."""
        was_lost = self._situation.causes.get(name) is not None
        self._situation.causes[name] = cause
        if cause is not None and not was_lost:
            self._send("channel_lost", f"{name} is not watched: {cause}", channel=name, cause=cause)
        elif cause is None and was_lost:
            self._send("channel_back", f"{name} is watched again", channel=name)
        self._touch()

    def describe_alarm(self, source: str, **fields: str) -> None:
        """Fields, such as its channel, for the notices of an alarm that is about to be raised."""
        self._alarm_fields[source] = fields

    def alarm(self, source: str, message: str | None) -> None:
        is_storage = source in STORAGE_ALARMS
        fields = {"source": source, **self._alarm_fields.get(source, {})}
        if message is not None:
            self._situation.alarms[source] = message
            self._send("storage_alarm" if is_storage else "alarm", message, **fields)
        elif self._situation.alarms.pop(source, None):
            self._alarm_fields.pop(source, None)
            kind: Kind = "storage_ok" if is_storage else "alarm_over"
            self._send(kind, f"the {source} alarm is over", **fields)

    def history_searched(self, message: str, filters: Collection[str], **fields: Any) -> None:
        """One notice for all the events that a search has found afterwards."""
        notice = self._notice("history_searched", message, filters=list(filters), **fields)
        for outbox in self._outboxes.values():
            if any(outbox.concerns({"filter": name}) for name in filters):
                outbox.offer(notice)

    def lineup(self, channels: Iterable[str], filters: Iterable[str]) -> None:
        situation = self._situation
        situation.channels, situation.filters = list(channels), list(filters)
        for name in situation.causes.keys() - situation.channels:
            del situation.causes[name]
        self._touch()

    def reconfigure(self, config: Config) -> None:
        """A destination keeps its queue and, if its settings are the same, its connection."""
        self._config, wanted = config, by_key(config.notifications.destinations)
        renamed, self._name = config.name != self._name, config.name
        for key, outbox in list(self._outboxes.items()):
            destination = outbox.subscription
            if wanted.get(key) != destination or (renamed and isinstance(destination, MqttConfig)):
                self._senders.pop(key).cancel()
            if key not in wanted:
                outbox.clear()
                self._dropped_before += self._outboxes.pop(key).dropped
        # What is being closed goes first, or its "offline" could follow its successor's "online".
        closing = self._tasks - set(self._senders.values())
        for key, destination in wanted.items():
            if key in self._senders:
                continue
            if key not in self._outboxes:
                self._outboxes[key] = Outbox(key, label_of(destination), destination, self._save)
            self._outboxes[key].subscription = destination
            task = asyncio.create_task(self._serve(self._outboxes[key], config, closing))
            self._senders[key] = task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def _resume(self, unsent: Unsent) -> None:
        for letter in unsent.letters:
            if letter.body and (outbox := self._outboxes.get(letter.destination)):
                outbox.restore(json.loads(letter.body))
            else:
                self._save(letter._replace(body=None))
        for event, told in unsent.events:
            if told:
                self._situation.airing[event.id] = told, event.channel
            self.event(event)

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
        assert isinstance(destination, MqttConfig)
        topics = Topics(destination, config.name, receiver_id(config))
        self._mqtt = MqttLink(destination, topics, self._situation)
        return self._mqtt.serve(outbox)

    def _send(self, kind: Kind, message: str, /, **fields: Any) -> None:
        notice = self._notice(kind, message, **fields)
        for outbox in self._outboxes.values():
            if outbox.concerns(notice):
                outbox.offer(notice)
        self._touch()

    def _notice(self, kind: Kind, message: str, /, **fields: Any) -> Notice:
        return {
            "type": kind,
            "id": str(uuid.uuid4()),
            "time": iso_time(time.time()),
            "receiver": self._name,
            "message": message,
            **fields,
        }

    def _picture(self, event: Event) -> str | None:
        return picture_link(self._config, event) if self._outboxes else None

    def _touch(self) -> None:
        if self._mqtt:
            self._mqtt.changed.set()

    async def _close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_S):
                for outbox in self._outboxes.values():
                    await outbox.empty.wait()
        for task in self._senders.values():
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=DRAIN_S)


def _event_fields(event: Event) -> Notice:
    return {"event_id" if key == "id" else key: value for key, value in event_json(event).items()}
