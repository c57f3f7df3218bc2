"""Repeats: what the receiver has seen air more than once, and no filter explains."""

import asyncio
import shutil
import sqlite3
from datetime import datetime
from pathlib import Path

from aiohttp import web
from pydantic import Field

from stbfilter.panel.api.common import JPEG, KnownName, NewName, jpeg, utc
from stbfilter.panel.api.examples import admit, new_draft
from stbfilter.panel.api.filters import NewFilter, ShownFilter, add_filter
from stbfilter.panel.api.names import resolve
from stbfilter.panel.api.playback import MP4, Playback, plan_of, segment_of
from stbfilter.panel.jobs.repeats import preview_picture
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.storage import repeats
from stbfilter.storage.repeats import Repeat

routes = Endpoints()

_PICTURE_BEFORE_END_S = 1.2  # an advert names its brand last


class RepeatQuery(Schema):
    """Which repeats to list."""

    channel: KnownName | None = None
    """Only those that aired on this one."""
    offset: int = Field(0, ge=0, le=1_000_000)
    limit: int = Field(50, ge=1, le=200)


class ShownRepeat(Schema):
    """Something that aired more than once."""

    id: int
    length_s: float
    airings: int
    channels: dict[str, int]
    """How often it aired on each, the most first."""
    first: datetime
    last: datetime
    has_preview: bool
    """Whether an airing has been caught. It can be played and named only then."""


class RepeatPage(Schema):
    """Some of the repeats, the most often aired first."""

    items: list[ShownRepeat]
    total: int
    discovering: bool
    """False where the receiver keeps no history, and so finds nothing new."""


class RepeatName(Schema):
    """What to call a repeat's filter."""

    name: NewName


@routes.add("GET", "/api/repeats")
async def list_repeats(call: Call, query: RepeatQuery) -> RepeatPage:
    """List the repeats that are not hidden, and that no filter explains."""
    control = call.services.control
    channel, *_ = await resolve(call, "channel", [query.channel]) if query.channel else [""]
    filters, config = [*control.filters()], control.config

    def page(db: sqlite3.Connection) -> RepeatPage:
        fitting = repeats.unexplained(db, filters, channel)
        items = [
            ShownRepeat(
                id=each.id,
                length_s=each.length_s,
                airings=each.airings,
                channels=repeats.channels_of(db, each.id),
                first=utc(each.first),
                last=utc(each.last),
                has_preview=each.preview_in(config.cache_dir).exists(),
            )
            for each in fitting[query.offset :][: query.limit]
        ]
        return RepeatPage(items=items, total=len(fitting), discovering=config.history.enabled)

    return await call.services.database.run(page)


@routes.add("POST", "/api/repeats/{id}/filter", status=201)
async def name_repeat(call: Call, id: RowId, body: RepeatName) -> ShownFilter:
    """Make a filter of a repeat's preview. The history is then searched for its past airings."""
    async with new_draft(call) as draft:
        await asyncio.to_thread(shutil.copyfile, await _preview(call, id), draft)
        example = await admit(call, draft)
    shown: ShownFilter = await add_filter(call, NewFilter(name=body.name, example=example.id))
    await call.services.database.run(repeats.name, id, body.name)
    return shown


@routes.add("DELETE", "/api/repeats/{id}")
async def hide_repeat(call: Call, id: RowId) -> None:
    """Hide a repeat for good."""
    await _find(call, id)
    await call.services.database.run(repeats.hide, id)


@routes.add("GET", "/api/repeats/{id}/picture", produces=JPEG)
async def get_repeat_picture(call: Call, id: RowId) -> web.Response:
    """Get a picture from a repeat's preview."""
    path, at_s = await _preview(call, id), (await _find(call, id)).length_s - _PICTURE_BEFORE_END_S
    pictures, cache_dir = call.services.pictures, call.services.control.config.cache_dir
    return jpeg(call, await pictures.cached(path.name, preview_picture, path, cache_dir, at_s))


@routes.add("GET", "/api/repeats/{id}/playback")
async def plan_repeat_playback(call: Call, id: RowId) -> Playback:
    """Say how a repeat's preview divides into segments."""
    return await plan_of(call, await _preview(call, id), True)


@routes.add("GET", "/api/repeats/{id}/playback/{index}", produces=MP4)
async def get_repeat_segment(call: Call, id: RowId, index: RowId) -> web.Response:
    """Convert one segment of a repeat's preview."""
    return await segment_of(call, await _preview(call, id), True, index)


async def _find(call: Call, id: int) -> Repeat:
    if repeat := await call.services.database.run(repeats.get_repeat, id):
        return repeat
    raise Refusal(404, "there is no such repeat, or no longer: reload the list")


async def _preview(call: Call, id: int) -> Path:
    path = (await _find(call, id)).preview_in(call.services.control.config.cache_dir)
    if await asyncio.to_thread(path.exists):
        return path
    raise Refusal(409, "this repeat has no preview yet: wait until it airs again")
