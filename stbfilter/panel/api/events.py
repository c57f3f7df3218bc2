"""Events: the list, the timeline and the live stream."""

import asyncio
import json
import sqlite3
import time
from contextlib import suppress
from datetime import datetime

from aiohttp import hdrs, web
from pydantic import AwareDatetime, Field

from stbfilter.config.channels import MAX_CHANNELS
from stbfilter.panel.aired import EventView
from stbfilter.panel.api.common import JPEG, jpeg, utc
from stbfilter.panel.api.names import Named
from stbfilter.panel.guard import is_logged_in
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.status import Change
from stbfilter.storage import activity
from stbfilter.storage import events as stored

routes = Endpoints()

KEEP_ALIVE_S = 15


class ShownDifference(Schema):
    """Where an airing's picture is not its example's."""

    airing_s: float
    """From the start of the airing."""
    example_s: float
    """From the start of the example's file."""
    left: float
    """This and the rest are shares of the example's picture."""
    top: float
    right: float
    bottom: float


class ShownEvent(Schema):
    """One airing of one filter's example on one channel."""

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
    best_s: float | None
    """How long after its start the best-matching picture was shown."""
    differs: list[str]
    """Holds `picture`, `sound` or both, where what aired is not the example."""
    resembles: list[str]
    """Other filters that fit the same airing, but less well."""
    checked: bool | None
    """Whether it had a close look. Null if it needs none."""
    held: str | None
    """Why it starts no recording and no notice: "coverage" or "cooldown"."""
    difference: ShownDifference | None
    afterwards: bool
    """It was found in the history, by a filter that came later."""
    unsettled: bool
    """Only a close look could have told it from a version that it resembles, and none was left."""


class EventPicture(Schema):
    """Which picture of an event."""

    view: EventView = "best"
    version: str = Field("", max_length=50)
    """Ignored. A page changes it to make the browser ask again."""


class StreamQuery(Schema):
    """How the live stream behaves."""

    beat_s: float | None = Field(None, ge=1, le=KEEP_ALIVE_S)
    """Asks for a message of type `beat` this often, by which a client can notice a hang."""


class Choice(Named):
    """Which events."""

    since: AwareDatetime | None = None
    """Events that start at or after this time, and before `until`."""
    until: AwareDatetime | None = None

    async def selection(self, call: Call) -> stored.Selection:
        since, until = (at.timestamp() if at else None for at in (self.since, self.until))
        return (await self.named(call))._replace(since=since, until=until)


class EventQuery(Choice):
    """A page of events."""

    recording: RowId | None = None
    before: RowId | None = None
    """The `next` of the page before."""
    limit: int = Field(100, ge=1, le=1000)


class EventPage(Schema):
    """Some events, and where the next page begins."""

    items: list[ShownEvent]
    next: int | None


class TimelineQuery(Choice):
    """A period, cut into equal slices."""

    since: AwareDatetime
    until: AwareDatetime
    slices: int = Field(60, ge=1, le=500)
    lanes: int = Field(6, ge=0, le=MAX_CHANNELS)
    """The most channels to count singly."""


class ChannelCounts(Schema):
    """One channel's lane of the timeline."""

    channel: str
    counts: list[int]


class EventCounts(Schema):
    """The timeline."""

    counts: list[int]
    """How many events start in each slice."""
    lanes: list[ChannelCounts]
    """The same for each of the channels that have the latest events."""


@routes.add("GET", "/api/events")
async def list_events(call: Call, query: EventQuery) -> EventPage:
    """List events, newest first."""
    selection = (await query.selection(call))._replace(recording_id=query.recording)
    database = call.services.database
    rows = await database.run(stored.page_of_events, selection, query.limit + 1, query.before)
    items = [_event(row) for row in rows[: query.limit]]
    return EventPage(items=items, next=items[-1].id if len(rows) > len(items) else None)


@routes.add("GET", "/api/events/{id}")
async def get_event(call: Call, id: RowId) -> ShownEvent:
    """Get one event."""
    return _event(await find_event(call, id))


@routes.add("GET", "/api/events/{id}/picture", produces=JPEG)
async def get_event_picture(call: Call, id: RowId, query: EventPicture) -> web.Response:
    """Get a thumbnail of what aired."""
    if picture := await call.services.aired.picture(await find_event(call, id), query.view):
        return jpeg(call, picture)
    raise Refusal(404, "no picture of this event was kept")


@routes.add("GET", "/api/timeline")
async def get_timeline(call: Call, query: TimelineQuery) -> EventCounts:
    """Count events in equal slices of a period."""
    selection = await query.selection(call)
    since, until = query.since.timestamp(), query.until.timestamp()
    edges = [since + (until - since) * index / query.slices for index in range(query.slices + 1)]

    def read(db: sqlite3.Connection) -> EventCounts:
        def counts(*channels: str) -> list[int]:
            return activity.counts_between(db, selection._replace(channels=channels), edges)

        channels = sorted(activity.recent_channels(db, selection, query.lanes))
        lanes = [ChannelCounts(channel=channel, counts=counts(channel)) for channel in channels]
        return EventCounts(counts=counts(*selection.channels), lanes=lanes)

    return await call.services.database.run(read)


@routes.add("GET", "/api/stream", produces=("text/event-stream",))
async def follow_changes(call: Call, query: StreamQuery) -> web.StreamResponse:
    """Follow changes as server-sent events.

    A message of type `event` holds an event, when it is confirmed, as it grows and when it ends.
    Those of type `recording`, `channel`, `filter` and `alarm` hold `{"key": id, name or null}`.
    Nothing is replayed: after a break, read what was missed from `/api/events`.
    """
    headers = {hdrs.CONTENT_TYPE: "text/event-stream", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    with call.services.feed.listen() as listener, suppress(ConnectionError):
        await response.prepare(call.request)
        beat = b"event: beat\ndata: {}\n\n" if query.beat_s else b": alive\n\n"
        while await is_logged_in(call.request):  # a revoked token ends its stream
            await response.write(beat)
            with suppress(TimeoutError):
                check_at = time.monotonic() + (query.beat_s or KEEP_ALIVE_S)
                while item := await asyncio.wait_for(listener.get(), check_at - time.monotonic()):
                    await response.write(_message(item))
                break
    return response


def _message(item: Change | stored.Event) -> bytes:
    if isinstance(item, Change):
        return f"event: {item.topic}\ndata: {json.dumps({'key': item.key})}\n\n".encode()
    return f"event: event\ndata: {_event(item).model_dump_json()}\n\n".encode()


async def find_event(call: Call, event_id: int) -> stored.Event:
    if event := await call.services.database.run(stored.get_event, event_id):
        return event
    raise Refusal(404, "there is no such event")


def _event(row: stored.Event) -> ShownEvent:
    fields = {name: getattr(row, name) for name in ShownEvent.model_fields}
    times = {"start": utc(row.start), "end": utc(row.end)}
    difference = row.difference._asdict() if row.difference else None
    return ShownEvent.model_validate(fields | times | {"difference": difference})
