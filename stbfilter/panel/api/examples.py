"""Examples: the pictures and clips from which filters are made."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Literal

from aiohttp import web
from pydantic import Field

from stbfilter.panel.api.channels import find_channel
from stbfilter.panel.api.common import BYTES, JPEG, KnownName, jpeg, remove
from stbfilter.panel.api.recordings import find_recording
from stbfilter.panel.example_store import MAX_UPLOAD_BYTES
from stbfilter.panel.jobs import examples as jobs
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema

routes = Endpoints()

MAX_TAKEN_S = 120
_STALL_S = 60

ExampleId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}\.(image|clip)$")]


class ShownExample(Schema):
    id: ExampleId
    """Give this to `POST /api/filters`."""
    kind: jobs.Kind
    duration_s: float | None


class Taking(Schema):
    length_s: float | None = Field(None, ge=1, le=MAX_TAKEN_S)
    """Takes a clip. Without it, a picture is taken."""


class FromChannel(Taking):
    channel: KnownName


class FromRecording(Taking):
    recording: RowId
    start_s: float = Field(ge=0, le=1e7)


class View(Schema):
    view: Literal["whole", "analysed"] = "whole"
    """`analysed` is without its bars and at the size at which it is described."""


@routes.add("POST", "/api/examples", status=201, consumes=BYTES)
async def upload_example(call: Call) -> ShownExample:
    """Upload a picture or a clip, as the whole body."""
    _check_size(call.request.content_length or 0)
    async with call.services.uploading, _draft(call) as draft:
        await _receive(call, draft)
        return await _admit(call, draft)


@routes.add("POST", "/api/examples/from-channel", status=201)
async def take_from_channel(call: Call, body: FromChannel) -> ShownExample:
    """Take the latest key frame or the last seconds of a channel.

    A clip is no longer than the channel's look-back.
    """
    find_channel(call, body.channel)
    async with call.services.uploading, _draft(call) as draft:
        stream = call.services.pictures.stream(body.channel, (body.length_s or 0) + 0.5)
        await call.services.lanes.examples.run(jobs.take_from_stream, stream, body.length_s, draft)
        return await _admit(call, draft)


@routes.add("POST", "/api/examples/from-recording", status=201)
async def take_from_recording(call: Call, body: FromRecording) -> ShownExample:
    """Take a picture or a clip from a recording."""
    path = Path((await find_recording(call, body.recording)).path)
    async with _draft(call) as draft:
        lane = call.services.lanes.examples
        await lane.run(jobs.take_from_recording, path, body.start_s, body.length_s, draft)
        return await _admit(call, draft)


@routes.add("GET", "/api/examples/{id}/picture", produces=JPEG)
async def get_example_picture(call: Call, id: ExampleId, query: View) -> web.Response:
    """Get a picture of an example."""
    path = await asyncio.to_thread(call.services.examples.find, id)
    return jpeg(call, await call.services.pictures.of_example(path, kind_of(id), query.view))


def kind_of(example_id: str) -> jobs.Kind:
    return "clip" if example_id.endswith(".clip") else "image"


@asynccontextmanager
async def _draft(call: Call) -> AsyncIterator[Path]:
    draft = await asyncio.to_thread(call.services.examples.waiting.draft)
    try:
        yield draft
    finally:
        await remove(draft)


async def _receive(call: Call, draft: Path) -> None:
    """An upload may not use the space that is kept free for the database."""
    free_bytes = (await asyncio.to_thread(shutil.disk_usage, draft.parent)).free
    room_bytes = free_bytes - min(
        call.services.control.config.recordings.min_free_bytes, free_bytes // 2
    )
    size_bytes, file = 0, await asyncio.to_thread(draft.open, "wb")
    try:
        while chunk := await asyncio.wait_for(call.request.content.readany(), _STALL_S):
            size_bytes += len(chunk)
            _check_size(size_bytes)
            if size_bytes > room_bytes:
                raise Refusal(413, "the receiver's disk has no room for this file: free some")
            await asyncio.to_thread(file.write, chunk)
    except (TimeoutError, ConnectionError):
        raise Refusal(408, "the upload stopped before its end: send the file again") from None
    finally:
        await asyncio.to_thread(file.close)


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_UPLOAD_BYTES:
        raise Refusal(
            413,
            f"the file is over {MAX_UPLOAD_BYTES // 10**9} GB, the panel's limit: "
            "make it smaller, or list it in the config file",
        )


async def _admit(call: Call, draft: Path) -> ShownExample:
    services = call.services
    cache_dir = services.control.config.cache_dir
    example = await services.lanes.examples.run(jobs.admit_example, draft, cache_dir)
    await asyncio.to_thread(services.examples.waiting.keep, draft, example.id)
    return ShownExample(**example._asdict())
