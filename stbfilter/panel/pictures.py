"""Snapshots, thumbnails and previews: which job makes each, and how long it is kept."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from stbfilter.panel.cache import FileCache
from stbfilter.panel.control import Control
from stbfilter.panel.jobs import video
from stbfilter.panel.jobs.examples import Kind, example_picture
from stbfilter.panel.lanes import JobLane
from stbfilter.panel.refusal import Refusal
from stbfilter.storage.events import Event
from stbfilter.storage.recordings import Recording

MAX_CACHE_BYTES = 200_000_000
SNAPSHOT_LIFE_S = 2
_MAX_LOOK_BACK_S = 20
_INTO_EVENT_S = 1.5  # past a fade-in, and still inside the shortest bumper


class Thumbnails:
    """Each method gives a JPEG file."""

    def __init__(self, control: Control, lane: JobLane) -> None:
        self._control, self._lane = control, lane
        self._cache = FileCache(control.config.cache_dir / "pictures", MAX_CACHE_BYTES)
        self._snapshots: dict[str, tuple[float, bytes]] = {}
        # Examples may be on a network share, and a dead one must not take every thread.
        self._example_thread = ThreadPoolExecutor(1, "panel-examples")

    async def snapshot(self, channel: str) -> bytes:
        async with self._lane.turn():
            oldest_s = time.monotonic() - SNAPSHOT_LIFE_S
            self._snapshots = {c: shot for c, shot in self._snapshots.items() if shot[0] > oldest_s}
            if channel not in self._snapshots:
                picture = await self._lane.run_now(video.snapshot, self.stream(channel, 0.5))
                self._snapshots[channel] = time.monotonic(), picture
            return self._snapshots[channel][1]

    def stream(self, channel: str, seconds: float) -> bytes:
        if stream := self._control.recent_stream(channel, seconds):
            return stream
        raise Refusal(409, f"'{channel}' has no picture now: its state says why")

    async def of_example(self, path: Path, kind: Kind, view: Literal["whole", "analysed"]) -> bytes:
        try:
            status = await asyncio.wrap_future(self._example_thread.submit(path.stat))
        except OSError as error:
            raise Refusal(404, f"the example cannot be read: {error.strerror}") from None
        key = (path.name, status.st_size, status.st_mtime_ns, view)
        return await self._cached(key, example_picture, path, kind, view == "analysed")

    async def of_recording(self, recording: Recording, at_s: float) -> bytes:
        at_s = round(min(at_s, recording.end - recording.start), 1)
        key = (recording.path, recording.start, at_s)
        return await self._cached(key, video.thumbnail, Path(recording.path), at_s)

    async def of_event(self, event: Event) -> bytes | None:
        """From the look-back while it lasts, then from the recording. It outlives both."""
        key = (event.id, event.channel, event.filter, event.start // 3600)  # ids can start again
        into_s = min(_INTO_EVENT_S, (event.end - event.start) / 2)
        picture = await asyncio.to_thread(self._cache.read, _name(key))
        if not picture and time.time() - event.start < _MAX_LOOK_BACK_S:
            async with self._lane.turn():
                ago_s = max(0, time.time() - event.start - into_s)
                if stream := self._control.recent_stream(event.channel, ago_s + 1):
                    picture = await self._lane.run_now(video.look_back, stream, ago_s)
            if picture:
                await asyncio.to_thread(self._cache.write, _name(key), picture)
        if picture or not event.recording:
            return picture
        at_s = (event.recording_offset_s or 0) + into_s
        return await self._cached(key, video.thumbnail, Path(event.recording), at_s)

    async def _cached(self, key: object, job: Callable[..., bytes], *arguments: Any) -> bytes:
        picture = await asyncio.to_thread(self._cache.read, _name(key))
        if not picture:
            async with self._lane.turn():
                # A request ahead in the queue may have been for the same one.
                picture = await asyncio.to_thread(self._cache.read, _name(key))
                if not picture:
                    picture = await self._lane.run_now(job, *arguments)
                    await asyncio.to_thread(self._cache.write, _name(key), picture)
        return picture


def _name(key: object) -> str:
    return f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.jpg"
