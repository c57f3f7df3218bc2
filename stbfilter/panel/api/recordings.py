"""Recordings: listing, stopping, downloading, pinning and deleting."""

import asyncio
import sqlite3
import time
from datetime import datetime
from pathlib import Path
from typing import Literal

from aiohttp import web
from pydantic import Field

from stbfilter.config.receiver import RecordingsConfig
from stbfilter.errors import StbfilterError
from stbfilter.panel.api.common import JPEG, KnownNames, attachment, jpeg, utc
from stbfilter.panel.api.names import resolve
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.status import Change
from stbfilter.storage import activity
from stbfilter.storage import recordings as stored
from stbfilter.storage.events import Selection, all_events

routes = Endpoints()

_MAX_SEAM_S = 2
"""A file that starts no later than this after another ends continues it."""


class ShownRecording(Schema):
    """One file of recorded broadcast."""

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
    limit: Literal["max_age", "max_size"] | None
    """The limit under which it may be deleted at any moment, unless it is pinned."""
    follows: int | None
    """The recording that this one continues, after a split, an outage or a restart."""
    gap_s: float | None
    """How much is missing between the two."""
    continued_by: int | None
    """The recording that carries on where this one ends."""


class RecordingQuery(Schema):
    """Which recordings to list."""

    channel: KnownNames
    pinned: bool | None = None
    before: RowId | None = None
    """The `next` of the page before."""
    limit: int = Field(100, ge=1, le=1000)


class RecordingPage(Schema):
    """Some recordings, and where the next page begins."""

    items: list[ShownRecording]
    next: int | None


class RecordingChanges(Schema):
    """What can be changed on a recording."""

    pinned: bool
    """A pinned recording is never deleted by a limit on age or size."""


class Moment(Schema):
    """Which picture of a recording."""

    at_s: float | None = Field(None, ge=0, le=1e7)
    """Seconds into the recording. Without it, the first event is shown."""


@routes.add("GET", "/api/recordings")
async def list_recordings(call: Call, query: RecordingQuery) -> RecordingPage:
    """List recordings, newest first."""
    channels = await resolve(call, "channel", query.channel)
    limits = call.services.control.config.recordings

    def read(db: sqlite3.Connection) -> RecordingPage:
        rows = [
            row
            for name in channels or (None,)
            for row in stored.page_of_recordings(
                db, query.limit + 1, query.before, name, query.pinned
            )
        ]
        rows.sort(key=lambda row: (row.start, row.id), reverse=True)
        items = [_recording(db, row, limits) for row in rows[: query.limit]]
        return RecordingPage(items=items, next=items[-1].id if len(rows) > len(items) else None)

    return await call.services.database.run(read)


@routes.add("GET", "/api/recordings/{id}")
async def get_recording(call: Call, id: RowId) -> ShownRecording:
    """Get one recording."""
    limits = call.services.control.config.recordings
    return await call.services.database.run(_recording, await find_recording(call, id), limits)


@routes.add("PATCH", "/api/recordings/{id}")
async def change_recording(call: Call, id: RowId, body: RecordingChanges) -> ShownRecording:
    """Pin or unpin a recording."""
    await call.services.database.run(stored.set_pinned, id, body.pinned)
    call.services.feed.note(Change("recording", id))
    return await get_recording(call, id)


@routes.add("POST", "/api/recordings/{id}/stop")
async def stop_recording(call: Call, id: RowId) -> None:
    """Stop a running recording, and keep what it has. Its file is closed within a moment."""
    recording = await find_recording(call, id)
    if not call.services.control.stop_recording(recording.channel, id):
        raise Refusal(409, "this file has ended already; stop the one that continues it, if any")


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
    path = await recording_file(call, id)
    return web.FileResponse(path, headers=attachment(path.name, "video/mp2t"))


@routes.add("GET", "/api/recordings/{id}/picture", produces=JPEG)
async def get_recording_picture(call: Call, id: RowId, query: Moment) -> web.Response:
    """Get a thumbnail."""
    recording, pictures = await find_recording(call, id), call.services.pictures
    picture = None
    if query.at_s is None:
        selection = Selection(recording_id=id)
        first = await call.services.database.run(lambda db: next(all_events(db, selection), None))
        picture = await call.services.aired.picture(first) if first else None
    return jpeg(call, picture or await pictures.of_recording(recording, query.at_s or 0))


async def find_recording(call: Call, recording_id: int) -> stored.Recording:
    if recording := await call.services.database.run(stored.get_recording, recording_id):
        return recording
    raise Refusal(404, "there is no such recording: it may have been deleted")


async def _require_disk(call: Call) -> None:
    """A thread that touches a dead network share does not come back."""
    if await call.services.usage.is_stalled(call.services.control.config.recordings_dir):
        raise Refusal(503, "the recordings' disk does not answer: check it, and try again")


async def recording_file(call: Call, recording_id: int) -> Path:
    path = Path((await find_recording(call, recording_id)).path)
    await _require_disk(call)
    if not await asyncio.to_thread(path.is_file):
        raise Refusal(404, f"{path} is missing: it was moved, or its disk is not mounted")
    return path


def _recording(
    db: sqlite3.Connection, row: stored.Recording, limits: RecordingsConfig
) -> ShownRecording:
    condition = "channel = ? AND start > ? ORDER BY start LIMIT 1"
    following = [
        later
        for later in stored.select_recordings(db, condition, row.channel, row.start)
        if later.follows == row.id or later.start - _MAX_SEAM_S <= row.end < later.end
    ]
    is_too_old = limits.max_age_s and row.end < time.time() - limits.max_age_s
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
        limit="max_age" if is_too_old else "max_size" if limits.max_size_bytes else None,
        follows=row.follows,
        gap_s=row.gap_s,
        continued_by=following[0].id if following else None,
    )
