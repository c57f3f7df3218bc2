"""Examples: the pictures, clips and sounds from which filters are made."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Literal, cast

from aiohttp import web
from pydantic import Field

from stbfilter.media.kinds import ExampleSpec, Kind
from stbfilter.panel.api.channels import find_channel
from stbfilter.panel.api.common import BYTES, JPEG, KnownName, StartAndEnd, jpeg, remove
from stbfilter.panel.api.names import resolve
from stbfilter.panel.api.recordings import find_recording
from stbfilter.panel.example_store import MAX_UPLOAD_BYTES
from stbfilter.panel.jobs import examples as jobs
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema

routes = Endpoints()

MAX_TAKEN_S = 120
_STALL_S = 60

ExampleId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}\.(image|clip|sound)$")]


class ShownExample(Schema):
    """An example that waits to become a filter."""

    id: ExampleId
    """Give this to `POST /api/filters`."""
    kind: Kind
    duration_s: float | None
    """Of the part that is kept."""
    kept_s: StartAndEnd | None
    """Where that part begins and ends in the file."""
    has_sound: bool
    taken_s: float | None = None
    """How much could be taken from the channel or recording, which may be less than was asked."""


class Taking(Schema):
    """What to take as an example."""

    length_s: float | None = Field(None, ge=1, le=MAX_TAKEN_S)
    """Takes a clip, or from radio a sound. Without it, a picture is taken."""


class FromChannel(Taking):
    """Takes what a channel has just aired."""

    channel: KnownName


class FromRecording(Taking):
    """Takes from a place in a recording."""

    recording: RowId
    start_s: float = Field(ge=0, le=1e7)


class ExampleView(Schema):
    """Which picture of an example."""

    view: Literal["whole", "analysed"] = "whole"
    """`analysed` is without its bars and at the size at which it is described."""
    at_s: float | None = Field(None, ge=0, le=1e5)
    """The moment of a clip to show, in seconds from the start of its file."""
    version: str = Field("", max_length=50)
    """Ignored. A page changes it to make the browser ask again."""


@routes.add("POST", "/api/examples", status=201, consumes=BYTES)
async def upload_example(call: Call) -> ShownExample:
    """Upload a picture, a clip or a sound, as the whole body."""
    _check_size(call.request.content_length or 0)
    async with call.services.uploading, new_draft(call) as draft:
        await _receive(call, draft)
        return await admit(call, draft)


@routes.add("POST", "/api/examples/from-channel", status=201)
async def take_from_channel(call: Call, body: FromChannel) -> ShownExample:
    """Take the latest key frame or the last seconds of a channel.

    A clip is no longer than the channel's look-back.
    """
    name, *_ = await resolve(call, "channel", [body.channel])
    languages = find_channel(call, name).config.languages
    async with call.services.uploading, new_draft(call) as draft:
        stream = call.services.pictures.stream(name, (body.length_s or 0) + 0.5)
        lane = call.services.lanes.examples
        taken_s = await lane.run(jobs.take_from_stream, stream, languages, body.length_s, draft)
        return await admit(call, draft, taken_s)


@routes.add("POST", "/api/examples/from-recording", status=201)
async def take_from_recording(call: Call, body: FromRecording) -> ShownExample:
    """Take a picture or a clip from a recording."""
    recording = await find_recording(call, body.recording)
    channels = {status.config.name: status.config for status in call.services.control.channels()}
    languages = channels[recording.channel].languages if recording.channel in channels else ()
    async with new_draft(call) as draft:
        order = (Path(recording.path), languages, body.start_s, body.length_s, draft)
        taken_s = await call.services.lanes.examples.run(jobs.take_from_recording, *order)
        return await admit(call, draft, taken_s)


@routes.add("GET", "/api/examples/{id}/picture", produces=JPEG)
async def get_example_picture(call: Call, id: ExampleId, query: ExampleView) -> web.Response:
    """Get a picture of an example."""
    path = await asyncio.to_thread(call.services.examples.find, id)
    return await example_jpeg(call, ExampleSpec(kind_of(id), path), query)


async def example_jpeg(call: Call, spec: ExampleSpec, query: ExampleView) -> web.Response:
    pictures = call.services.pictures
    return jpeg(call, await pictures.of_example(spec, query.view == "analysed", query.at_s))


def kind_of(example_id: str) -> Kind:
    return cast(Kind, example_id.rpartition(".")[2])


@asynccontextmanager
async def new_draft(call: Call) -> AsyncIterator[Path]:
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
    except TimeoutError, ConnectionError:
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


async def admit(call: Call, draft: Path, taken_s: float | None = None) -> ShownExample:
    services = call.services
    cache_dir = services.control.config.cache_dir
    example = await services.lanes.examples.run(jobs.admit_example, draft, cache_dir)
    await asyncio.to_thread(services.examples.waiting.keep, draft, example.id)
    return ShownExample(**example._asdict(), taken_s=taken_s)
