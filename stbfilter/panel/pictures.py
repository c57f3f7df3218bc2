"""Snapshots, thumbnails and previews: which job makes each, and how long it is kept."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from stbfilter.media.kinds import ExampleSpec
from stbfilter.panel.cache import FileCache
from stbfilter.panel.control import Control
from stbfilter.panel.jobs import video
from stbfilter.panel.jobs.examples import example_picture
from stbfilter.panel.lanes import JobLane
from stbfilter.panel.refusal import Refusal
from stbfilter.storage.recordings import Recording

MAX_CACHE_BYTES = 200_000_000
SNAPSHOT_LIFE_S = 2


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
        raise Refusal(409, f"'{channel}' has no picture or sound now: its state says why")

    async def of_example(self, spec: ExampleSpec, analysed: bool, at_s: float | None) -> bytes:
        try:
            status = await asyncio.wrap_future(self._example_thread.submit(spec.path.stat))
        except OSError as error:
            raise Refusal(404, f"the example cannot be read: {error.strerror}") from None
        key = (spec, status.st_size, status.st_mtime_ns, analysed, at_s)
        cache_dir = self._control.config.cache_dir
        return await self.cached(key, example_picture, spec, cache_dir, analysed, at_s)

    async def of_recording(self, recording: Recording, at_s: float) -> bytes:
        at_s = round(min(at_s, recording.end - recording.start), 1)
        key = (recording.path, recording.start, at_s)
        return await self.cached(key, video.thumbnail, Path(recording.path), at_s)

    async def kept(self, key: object) -> bytes | None:
        return await asyncio.to_thread(self._cache.read, _name(key))

    async def keep(self, key: object, picture: bytes) -> None:
        await asyncio.to_thread(self._cache.write, _name(key), picture)

    async def cached(self, key: object, job: Callable[..., bytes], *arguments: Any) -> bytes:
        if picture := await self.kept(key):
            return picture
        async with self._lane.turn():
            # A request ahead in the queue may have been for the same one.
            if not (picture := await self.kept(key)):
                picture = await self._lane.run_now(job, *arguments)
                await self.keep(key, picture)
            return picture


def _name(key: object) -> str:
    return f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.jpg"
