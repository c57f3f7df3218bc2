"""Events: the list, the timeline and the live stream."""

import asyncio
import json
import sqlite3
import time
from contextlib import suppress
from datetime import datetime

from aiohttp import hdrs, web
from pydantic import AwareDatetime, Field

from stbfilter.panel.api.common import JPEG, KnownName, jpeg, utc
from stbfilter.panel.guard import is_logged_in
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.status import Change
from stbfilter.storage import activity
from stbfilter.storage import events as stored

routes = Endpoints()

MAX_LANES = 6
KEEP_ALIVE_S = 15


class ShownEvent(Schema):
    id: int
    channel: str
    filter: str
    start: datetime
    end: datetime
    score: float
    """From 0, the weakest match that passes, to 1."""
    open: bool
    """Still on the air."""
    clip_start_s: float | None
    """This and the next three are null for a picture filter."""
    clip_end_s: float | None
    coverage: float | None
    """The share of the clip that aired."""
    whole: bool | None
    title: str | None
    """The programme that was on."""
    recording_id: int | None
    """This and the next two are null where there is no video, or no longer."""
    recording: str | None
    """The file's path on the receiver."""
    recording_offset_s: float | None


class Choice(Schema):
    filter: KnownName | None = None
    channel: KnownName | None = None
    since: AwareDatetime | None = None
    """Events that start at or after this time, and before `until`."""
    until: AwareDatetime | None = None

    def selection(self) -> stored.Selection:
        since, until = (at.timestamp() if at else None for at in (self.since, self.until))
        return stored.Selection(self.filter, self.channel, since, until)


class EventQuery(Choice):
    recording: RowId | None = None
    before: RowId | None = None
    """The `next` of the page before."""
    limit: int = Field(100, ge=1, le=1000)


class EventPage(Schema):
    items: list[ShownEvent]
    next: int | None


class TimelineQuery(Choice):
    since: AwareDatetime
    until: AwareDatetime
    slices: int = Field(60, ge=1, le=500)


class ChannelCounts(Schema):
    channel: str
    counts: list[int]


class EventCounts(Schema):
    counts: list[int]
    """How many events start in each slice."""
    lanes: list[ChannelCounts]
    """The same for each of the few channels that have the latest events."""


@routes.add("GET", "/api/events")
async def list_events(call: Call, query: EventQuery) -> EventPage:
    """List events, newest first."""
    selection = query.selection()._replace(recording_id=query.recording)
    database = call.services.database
    rows = await database.run(stored.page_of_events, selection, query.limit + 1, query.before)
    items = [_event(row) for row in rows[: query.limit]]
    return EventPage(items=items, next=items[-1].id if len(rows) > len(items) else None)


@routes.add("GET", "/api/events/{id}")
async def get_event(call: Call, id: RowId) -> ShownEvent:
    """Get one event."""
    return _event(await _find(call, id))


@routes.add("GET", "/api/events/{id}/picture", produces=JPEG)
async def get_event_picture(call: Call, id: RowId) -> web.Response:
    """Get a thumbnail of what aired."""
    if picture := await call.services.pictures.of_event(await _find(call, id)):
        return jpeg(call, picture)
    raise Refusal(404, "no picture of this event was kept")


@routes.add("GET", "/api/timeline")
async def get_timeline(call: Call, query: TimelineQuery) -> EventCounts:
    """Count events in equal slices of a period."""
    selection, since, until = query.selection(), query.since.timestamp(), query.until.timestamp()
    edges = [since + (until - since) * index / query.slices for index in range(query.slices + 1)]

    def read(db: sqlite3.Connection) -> EventCounts:
        def counts(channel: str | None) -> list[int]:
            return activity.counts_between(db, selection._replace(channel=channel), edges)

        channels = sorted(activity.recent_channels(db, selection, MAX_LANES))
        lanes = [ChannelCounts(channel=channel, counts=counts(channel)) for channel in channels]
        return EventCounts(counts=counts(query.channel), lanes=lanes)

    return await call.services.database.run(read)


@routes.add("GET", "/api/stream", produces=("text/event-stream",))
async def follow_changes(call: Call) -> web.StreamResponse:
    """Follow changes as server-sent events.

    A message of type `event` holds a ShownEvent, when it is confirmed, as it grows and when it ends.
    Those of type `recording`, `channel`, `filter` and `alarm` hold `{"key": id, name or null}`.
    Nothing is replayed: after a break, read what was missed from `/api/events`.
    """
    headers = {hdrs.CONTENT_TYPE: "text/event-stream", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    with call.services.feed.listen() as listener, suppress(ConnectionError):
        await response.prepare(call.request)
        while await is_logged_in(call.request):  # a revoked token ends its stream
            await response.write(b": alive\n\n")
            with suppress(TimeoutError):
                check_at = time.monotonic() + KEEP_ALIVE_S
                while item := await asyncio.wait_for(listener.get(), check_at - time.monotonic()):
                    await response.write(_message(item))
                break
    return response


def _message(item: Change | stored.Event) -> bytes:
    if isinstance(item, Change):
        return f"event: {item.topic}\ndata: {json.dumps({'key': item.key})}\n\n".encode()
    return f"event: event\ndata: {_event(item).model_dump_json()}\n\n".encode()


async def _find(call: Call, event_id: int) -> stored.Event:
    if event := await call.services.database.run(stored.get_event, event_id):
        return event
    raise Refusal(404, "there is no such event")


def _event(row: stored.Event) -> ShownEvent:
    return ShownEvent.model_validate(row._asdict() | {"start": utc(row.start), "end": utc(row.end)})
