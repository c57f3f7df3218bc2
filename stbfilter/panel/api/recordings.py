"""Recordings: listing, playing, downloading, pinning and deleting."""

import asyncio
import sqlite3
from datetime import datetime
from pathlib import Path

from aiohttp import web
from pydantic import Field

from stbfilter.errors import StbfilterError
from stbfilter.panel.api.common import JPEG, KnownName, attachment, jpeg, utc
from stbfilter.panel.jobs import video
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.status import Change
from stbfilter.storage import activity
from stbfilter.storage import recordings as stored
from stbfilter.storage.events import Selection, all_events

routes = Endpoints()


class ShownRecording(Schema):
    id: int
    channel: str
    filters: list[str]
    """The first few that matched in it."""
    file: str
    start: datetime
    end: datetime
    size_bytes: int
    open: bool
    """Still being written."""
    pinned: bool


class RecordingQuery(Schema):
    channel: KnownName | None = None
    pinned: bool | None = None
    before: RowId | None = None
    """The `next` of the page before."""
    limit: int = Field(100, ge=1, le=1000)


class RecordingPage(Schema):
    items: list[ShownRecording]
    next: int | None


class RecordingChanges(Schema):
    pinned: bool
    """A pinned recording is never deleted by a limit on age or size."""


class Moment(Schema):
    at_s: float | None = Field(None, ge=0, le=1e7)
    """Seconds into the recording. Without it, the first event is shown."""


class Playback(Schema):
    """Segment n starts at n times `segment_s`, and its own time stamps at 0."""

    duration_s: float
    segment_s: float
    segments: int
    media_type: str


@routes.add("GET", "/api/recordings")
async def list_recordings(call: Call, query: RecordingQuery) -> RecordingPage:
    """List recordings, newest first."""

    def read(db: sqlite3.Connection) -> RecordingPage:
        rows = stored.page_of_recordings(
            db, query.limit + 1, query.before, query.channel, query.pinned
        )
        items = [_recording(db, row) for row in rows[: query.limit]]
        return RecordingPage(items=items, next=items[-1].id if len(rows) > len(items) else None)

    return await call.services.database.run(read)


@routes.add("GET", "/api/recordings/{id}")
async def get_recording(call: Call, id: RowId) -> ShownRecording:
    """Get one recording."""
    return await call.services.database.run(_recording, await find_recording(call, id))


@routes.add("PATCH", "/api/recordings/{id}")
async def change_recording(call: Call, id: RowId, body: RecordingChanges) -> ShownRecording:
    """Pin or unpin a recording."""
    await call.services.database.run(stored.set_pinned, id, body.pinned)
    call.services.feed.note(Change("recording", id))
    return await get_recording(call, id)


@routes.add("DELETE", "/api/recordings/{id}")
async def delete_recording(call: Call, id: RowId) -> None:
    """Delete a recording's file. Its events stay."""
    await _require_disk(call)
    try:
        await call.services.database.run(stored.delete_recording, await find_recording(call, id))
    except StbfilterError as error:
        raise Refusal(409, str(error)) from None
    call.services.feed.note(Change("recording", id))


@routes.add("GET", "/api/recordings/{id}/download", produces=("video/mp2t",))
async def download_recording(call: Call, id: RowId) -> web.StreamResponse:
    """Download the transport stream as it was broadcast. Ranges are supported."""
    path = await _file(call, id)
    return web.FileResponse(path, headers=attachment(path.name, "video/mp2t"))


@routes.add("GET", "/api/recordings/{id}/picture", produces=JPEG)
async def get_recording_picture(call: Call, id: RowId, query: Moment) -> web.Response:
    """Get a thumbnail."""
    recording, pictures = await find_recording(call, id), call.services.pictures
    picture = None
    if query.at_s is None:
        selection = Selection(recording_id=id)
        first = await call.services.database.run(lambda db: next(all_events(db, selection), None))
        picture = await pictures.of_event(first) if first else None
    return jpeg(call, picture or await pictures.of_recording(recording, query.at_s or 0))


@routes.add("GET", "/api/recordings/{id}/playback")
async def plan_playback(call: Call, id: RowId) -> Playback:
    """Say how a recording divides into segments for Media Source Extensions."""
    plan = await call.services.lanes.playback.run(video.plan_playback, await _file(call, id))
    return Playback(**plan._asdict())


@routes.add("GET", "/api/recordings/{id}/playback/{index}", produces=("video/mp4",))
async def get_segment(call: Call, id: RowId, index: RowId) -> web.Response:
    """Convert one segment to H.264 and AAC."""
    segment = await call.services.lanes.playback.run(video.segment, await _file(call, id), index)
    if segment is None:
        raise Refusal(404, "the recording ends before this segment")
    return web.Response(body=segment, content_type="video/mp4")


async def find_recording(call: Call, recording_id: int) -> stored.Recording:
    if recording := await call.services.database.run(stored.get_recording, recording_id):
        return recording
    raise Refusal(404, "there is no such recording: it may have been deleted")


async def _require_disk(call: Call) -> None:
    """A thread that touches a dead network share does not come back."""
    if await call.services.usage.is_stalled(call.services.control.config.recordings_dir):
        raise Refusal(503, "the recordings' disk does not answer: check it, and try again")


async def _file(call: Call, recording_id: int) -> Path:
    path = Path((await find_recording(call, recording_id)).path)
    await _require_disk(call)
    if not await asyncio.to_thread(path.is_file):
        raise Refusal(404, f"{path} is missing: it was moved, or its disk is not mounted")
    return path


def _recording(db: sqlite3.Connection, row: stored.Recording) -> ShownRecording:
    return ShownRecording(
        id=row.id,
        channel=row.channel,
        filters=activity.recording_filters(db, row.id),
        file=row.path,
        start=utc(row.start),
        end=utc(row.end),
        size_bytes=row.size_bytes,
        open=row.open,
        pinned=row.pinned,
    )
