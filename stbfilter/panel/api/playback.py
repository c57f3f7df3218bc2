"""Playing recordings and examples in a browser."""

import asyncio
from pathlib import Path

from aiohttp import web

from stbfilter.panel.api.common import KnownName
from stbfilter.panel.api.examples import ExampleId
from stbfilter.panel.api.filters import find_filter
from stbfilter.panel.api.recordings import recording_file
from stbfilter.panel.jobs import video
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema

routes = Endpoints()

MP4 = ("video/mp4",)


class Playback(Schema):
    """Segment n starts at n times `segment_s`, and its own time stamps at 0."""

    duration_s: float
    segment_s: float
    segments: int
    media_type: str


@routes.add("GET", "/api/recordings/{id}/playback")
async def plan_playback(call: Call, id: RowId) -> Playback:
    """Say how a recording divides into segments for Media Source Extensions."""
    return await plan_of(call, await recording_file(call, id), False)


@routes.add("GET", "/api/recordings/{id}/playback/{index}", produces=MP4)
async def get_segment(call: Call, id: RowId, index: RowId) -> web.Response:
    """Convert one segment to H.264 and AAC."""
    return await segment_of(call, await recording_file(call, id), False, index)


@routes.add("GET", "/api/examples/{id}/playback")
async def plan_example_playback(call: Call, id: ExampleId) -> Playback:
    """Say how an example's whole file divides into segments."""
    return await plan_of(call, await asyncio.to_thread(call.services.examples.find, id), True)


@routes.add("GET", "/api/examples/{id}/playback/{index}", produces=MP4)
async def get_example_segment(call: Call, id: ExampleId, index: RowId) -> web.Response:
    """Convert one segment of an example."""
    path = await asyncio.to_thread(call.services.examples.find, id)
    return await segment_of(call, path, True, index)


@routes.add("GET", "/api/filter-examples/{name}/playback")
async def plan_filter_playback(call: Call, name: KnownName) -> Playback:
    """Say how the whole file of a filter's example divides into segments."""
    return await plan_of(call, find_filter(call, name).config.example, True)


@routes.add("GET", "/api/filter-examples/{name}/playback/{index}", produces=MP4)
async def get_filter_segment(call: Call, name: KnownName, index: RowId) -> web.Response:
    """Convert one segment of a filter's example."""
    return await segment_of(call, find_filter(call, name).config.example, True, index)


async def plan_of(call: Call, path: Path, is_example: bool) -> Playback:
    plan = await call.services.lanes.playback.run(video.plan_playback, path, is_example)
    return Playback(**plan._asdict())


async def segment_of(call: Call, path: Path, is_example: bool, index: int) -> web.Response:
    segment = await call.services.lanes.playback.run(video.segment, path, is_example, index)
    if segment is None:
        raise Refusal(404, "the file ends before this segment")
    return web.Response(body=segment, content_type="video/mp4")
