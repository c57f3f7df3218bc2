"""Pictures of what aired in an event."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from stbfilter.panel.control import Control
from stbfilter.panel.jobs import video
from stbfilter.panel.lanes import JobLane
from stbfilter.panel.pictures import Thumbnails
from stbfilter.panel.refusal import Refusal
from stbfilter.storage.events import Event

MAX_WAITING_BYTES = 100_000_000
_MAX_FOLLOWED = 10_000
_LAST_S = 0.5
_INTO_EVENT_S = 1.5  # past a fade-in, and still inside the shortest bumper

EventView = Literal["best", "difference"]


class _Making(NamedTuple):
    """A picture that waits to be made, and the bytes of stream that are held for it."""

    make: Callable[[], Awaitable[bytes | None]]
    held_bytes: int = 0


class AiredPictures:
    """They come from the look-back while it lasts, then from the recording, and outlive both."""

    def __init__(self, control: Control, lane: JobLane, thumbnails: Thumbnails) -> None:
        self._control, self._lane, self._thumbnails = control, lane, thumbnails
        self._taken: OrderedDict[tuple[int, EventView], tuple[object, float]] = OrderedDict()
        """For each picture of an event, its latest key in the cache and its moment."""
        self._waiting: dict[object, _Making] = {}
        self._changed = asyncio.Condition()
        self._arrived = asyncio.Event()

    async def run(self) -> None:
        """Decodes what was taken, one at a time."""
        while await self._arrived.wait():
            self._arrived.clear()
            while self._waiting:
                key, making = next(iter(self._waiting.items()))
                with suppress(Refusal, OSError):
                    if picture := await making.make():
                        await self._thumbnails.keep(key, picture)
                if self._waiting[key] is making:
                    del self._waiting[key]
                async with self._changed:
                    self._changed.notify_all()

    def follow(self, event: Event) -> None:
        """Be told of an event's progress. One with no recording gets its pictures now or never."""
        status = self._control.filters().get(event.filter)
        will_have_video = event.recording or (event.open and status and status.config.record)
        for view, into_s in _moments(event).items():
            if not will_have_video or (event.id, view) in self._taken:
                self._take(event, view, into_s)

    async def picture(self, event: Event, view: EventView = "best") -> bytes | None:
        key, into_s = _key(event, view), _moments(event).get(view)
        if into_s is None:
            return None
        if event.open or not await self._thumbnails.kept(key):
            self._take(event, view, into_s)
        async with self._changed:
            due = self._waiting.get(key)
            await self._changed.wait_for(lambda: not due or self._waiting.get(key) is not due)
        if (picture := await self._thumbnails.kept(key)) or not event.recording:
            return picture
        at_s = (event.recording_offset_s or 0) + into_s
        key = (key, event.end) if event.open else key  # a better picture may yet come
        return await self._thumbnails.cached(key, video.thumbnail, Path(event.recording), at_s)

    def _take(self, event: Event, view: EventView, into_s: float) -> None:
        """The bytes are taken at once, as the look-back is short and decoding may have to wait."""
        key, moment = _key(event, view), round(event.start + into_s, 2)
        old_key, old_moment = self._taken.get((event.id, view), (None, None))
        held_bytes = sum(making.held_bytes for making in self._waiting.values())
        if (old_key, old_moment) == (key, moment) or held_bytes > MAX_WAITING_BYTES:
            return
        around = self._control.stream_around(event.channel, moment)
        if not (around or old_key or event.recording) and view == "best":
            # Confirmed too late for its best picture. Another of the airing beats none.
            around = self._control.stream_around(event.channel, max(moment, event.end - _LAST_S))
        if around:
            make = partial(self._lane.run, video.look_back, *around)
            self._waiting[key] = _Making(make, len(around[0]))
        elif old_key and old_key != key:  # the event has passed to another filter
            self._waiting[key] = _Making(partial(self._thumbnails.kept, old_key))
        else:
            return
        self._taken[event.id, view] = key, moment
        if len(self._taken) > _MAX_FOLLOWED:
            self._taken.popitem(last=False)
        self._arrived.set()


def _moments(event: Event) -> dict[EventView, float]:
    """How long after the start each picture was shown."""
    usual_s = min(_INTO_EVENT_S, (event.end - event.start) / 2)
    moments: dict[EventView, float] = {"best": usual_s if event.best_s is None else event.best_s}
    if event.difference:
        moments["difference"] = event.difference.airing_s
    return moments


def _key(event: Event, view: EventView) -> object:
    key = (event.id, event.channel, event.filter, event.start // 3600)  # ids can start again
    return key if view == "best" else (*key, view)
