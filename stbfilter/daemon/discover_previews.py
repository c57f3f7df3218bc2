"""Catching one airing of each repeat as its preview. It makes no event, recording or notice.

The history has no video, and the look-back is shorter than an advert. So the first seconds of an
airing are spotted live, and the look-back is held from there until it is over.
"""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from math import inf
from weakref import WeakKeyDictionary

import numpy as np

from stbfilter.config.receiver import Config
from stbfilter.daemon.discover_jobs import moments_of, write_preview
from stbfilter.daemon.lineup import Lineup
from stbfilter.daemon.watcher import Services
from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.channel import LOOK_BACK_S, Channel
from stbfilter.engine.excerpt import footage
from stbfilter.errors import StbfilterError
from stbfilter.repeats.reel import Reel, reel_of, ticks
from stbfilter.repeats.templates import Templates
from stbfilter.storage import repeats
from stbfilter.storage.database import connect
from stbfilter.storage.repeats import Repeat

log = logging.getLogger(__name__)

MAX_STORE_BYTES = 500_000_000
FILLED = 0.8  # of the store; the rest keeps a preview whose repeat has slipped a few places
BYTES_PER_S = 200_000  # of a preview that has yet to be caught
MAX_CATCHES = 3  # at once
LOOK_EVERY_S = 2.0
PATIENCE_S = 20  # for the S-frames of an airing's end
WRITE_LIMIT_S = 600
_AFTER_S = 1.5  # seen after an airing, before it is judged
_LAST_S = 0.3  # of an airing, which may already show what follows


@dataclass(frozen=True)
class _Catch:
    """An airing that seems to have begun."""

    channel: Channel
    repeat: Repeat
    start_s: float
    expires_s: float
    """By the machine's clock."""


class PreviewCatcher:
    """Previews go to the repeats that air most often, as far as the store has room."""

    def __init__(self, config: Callable[[], Config], services: Services, lineup: Lineup) -> None:
        self._config, self._services, self._lineup = config, services, lineup
        self._wanted: dict[int, Repeat] = {}
        self._templates = Templates()
        self._frames: WeakKeyDictionary[Channel, np.ndarray] = WeakKeyDictionary()
        self._catches: list[_Catch] = []
        self._writing: dict[int, asyncio.Task[None]] = {}

    async def choose(self) -> None:
        """Decide afresh which previews are wanted, and delete those that no longer are."""
        filters = [*self._services.library.statuses]
        self._wanted, self._templates = await asyncio.to_thread(self._chosen, filters)

    async def serve(self) -> None:
        try:
            while True:
                await asyncio.sleep(LOOK_EVERY_S)
                await self._look()
        finally:
            for task in self._writing.values():
                task.cancel()
            self._hold([])

    def _chosen(self, filters: list[str]) -> tuple[dict[int, Repeat], Templates]:
        config, templates = self._config(), Templates()
        folder, sizes = config.cache_dir / repeats.PREVIEWS, {}
        for path in folder.glob("*"):
            with suppress(FileNotFoundError):
                sizes[path.name] = path.stat().st_size
        spare_bytes = shutil.disk_usage(config.state_dir).free - config.recordings.min_free_bytes
        room_bytes = min(MAX_STORE_BYTES, sum(sizes.values()) + spare_bytes)
        wanted, kept, used_bytes = {}, set(), 0.0
        with closing(connect(config.state_dir)) as db:
            for repeat in repeats.unexplained(db, filters):
                used_bytes += sizes.get(repeat.preview, repeat.length_s * BYTES_PER_S)
                if used_bytes <= room_bytes:
                    kept.add(repeat.preview)
                if used_bytes <= FILLED * room_bytes and repeat.preview not in sizes:
                    wanted[repeat.id] = repeat
                    templates.add(repeat.id, moments_of(repeats.template_of(db, repeat.id)))
        for name in sizes.keys() - kept:
            if not (name.startswith(".") and self._writing):  # a draft
                (folder / name).unlink(missing_ok=True)
        return wanted, templates

    async def _look(self) -> None:
        if not (self._wanted or self._catches):
            self._frames.clear()
            return
        begun, whole = await asyncio.to_thread(self._match, self._templates, self._take_frames())
        if self._services.workers.is_saturated:  # The channels come first; repeats air again.
            begun, whole = [], dict.fromkeys(whole)
        now_s, catches = time.monotonic(), []
        for catch in self._catches:
            if (start_s := whole.get(catch)) is not None:
                self._write(catch, start_s)
            elif catch not in whole and now_s < catch.expires_s:
                catches.append(catch)
        for channel, number, start_s in begun:
            busy = [*self._writing, *(catch.repeat.id for catch in catches)]
            if number in self._wanted and number not in busy and len(busy) < MAX_CATCHES:
                repeat = self._wanted[number]
                catches.append(
                    _Catch(channel, repeat, start_s, now_s + repeat.length_s + PATIENCE_S)
                )
        self._hold(catches)

    def _take_frames(self) -> dict[Channel, np.ndarray]:
        """The recent S-frames of each channel that has new ones."""
        changed = {}
        for watcher in self._lineup.watchers:
            if watcher.fresh_frames:
                channel, batches = watcher.channel, [*watcher.fresh_frames]
                watcher.fresh_frames.clear()
                before = self._frames.get(channel, batches[0][:0])
                frames = np.concatenate([before, *batches], dtype=before.dtype)
                since_s = min(frames["time_s"][-1] - LOOK_BACK_S, channel.held_from_s)
                changed[channel] = self._frames[channel] = frames[frames["time_s"] >= since_s]
        return changed

    def _match(
        self, templates: Templates, frames: dict[Channel, np.ndarray]
    ) -> tuple[list[tuple[Channel, int, float]], dict[_Catch, float | None]]:
        """The airings that begin; and of each catch that is over, its start if it aired whole."""
        begun, whole = [], {}
        for channel, each in frames.items():
            latest_s = each["time_s"].item(-1)
            for number, first in templates.beginnings(
                _reel(each, latest_s - LOOK_BACK_S, latest_s)
            ):
                begun.append((channel, number, first / S_FRAMES_PER_S))
            for catch in self._catches:
                end_s = catch.start_s + catch.repeat.length_s + _AFTER_S
                if catch.channel is channel and latest_s >= end_s:
                    found = templates.airings(_reel(each, catch.start_s - _AFTER_S, end_s))
                    starts = (at / S_FRAMES_PER_S for n, at, _ in found if n == catch.repeat.id)
                    whole[catch] = next(starts, None)
        return begun, whole

    def _hold(self, catches: list[_Catch]) -> None:
        for catch in self._catches:
            catch.channel.held_from_s = inf
        for catch in catches:
            catch.channel.held_from_s = min(catch.channel.held_from_s, catch.start_s - _AFTER_S)
        self._catches = catches

    def _write(self, catch: _Catch, start_s: float) -> None:
        channel, repeat = catch.channel, catch.repeat
        found = footage(channel.programme, None, start_s, start_s + repeat.length_s + _AFTER_S)
        if found and found.first_s <= start_s:
            job = self._convert(repeat, found.data, start_s - found.first_s)
            self._writing[repeat.id] = asyncio.create_task(job)

    async def _convert(self, repeat: Repeat, stream: bytes, start_s: float) -> None:
        order = (
            stream,
            start_s,
            repeat.length_s - _LAST_S,
            repeat.preview_in(self._config().cache_dir),
        )
        try:
            await self._services.workers.run(WRITE_LIMIT_S, write_preview, *order)
            self._wanted.pop(repeat.id, None)
        except StbfilterError as error:
            log.info("the preview of repeat %d waits for another airing: %s", repeat.id, error)
        finally:
            del self._writing[repeat.id]


def _reel(frames: np.ndarray, start_s: float, end_s: float) -> Reel:
    return reel_of(frames, ticks(start_s), ticks(end_s) + 1)
