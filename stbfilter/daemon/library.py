"""The filters in use. Examples are read and indexed off the event loop.

A cached example is used at once. The others are described in workers, and join as they are done.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from stbfilter.config.engine import engine_filter
from stbfilter.config.filters import FilterConfig
from stbfilter.daemon import jobs
from stbfilter.daemon.workers import WorkerDied, Workers
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.examples import ClipDescriptor, ClipExample, PictureExample
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError
from stbfilter.media.examples import cached_clip, cached_picture
from stbfilter.status import FilterStatus, Origin
from stbfilter.storage.filter_use import BAD_EXAMPLE

log = logging.getLogger(__name__)

RETRY_S = 30
"""How often the files of failed filters are looked at, in case they have appeared or changed."""
WAITING = "not in use yet: its example is being analysed"
_PUBLISH_S = 3
_MAX_WORKERS = 4
_PICTURE_LIMIT_S, _CLIP_LIMIT_S = 120, 4 * 3600

Wanted = Mapping[str, tuple[FilterConfig, Origin]]


class _Key(NamedTuple):
    path: Path
    descriptor: ClipDescriptor | None
    """None for a picture."""


class _Entry(NamedTuple):
    stamp: tuple[int, ...]
    """Changes when the file does."""
    example: PictureExample | ClipExample | None
    error: str | None


class Library:
    def __init__(self, cache_dir: Path, workers: Workers, on_change: Callable[[], None]) -> None:
        self.filter_set = FilterSet()
        self.policy = CutPolicy()
        self.statuses: Mapping[str, FilterStatus] = {}
        self.complete = asyncio.Event()
        """Set while every example is in use or has failed."""
        self._cache_dir, self._workers, self._on_change = cache_dir, workers, on_change
        self._wanted: Wanted = {}
        self._max_length_s = self.policy.max_length_s
        self._entries: dict[_Key, _Entry] = {}
        self._described: dict[_Key, _Entry] = {}
        self._building = asyncio.Lock()
        self._has_work = asyncio.Event()

    async def use(
        self, wanted: Wanted, max_length_s: float, recheck: Iterable[FilterConfig] = ()
    ) -> None:
        """Change to these filters. The files of `recheck` are read again if they have changed."""
        self._wanted, self._max_length_s = wanted, max_length_s
        await self._rebuild(map(_key, recheck), retry=True)

    @property
    def causes(self) -> dict[str, str | None]:
        """As `FilterUse` takes them."""
        return {
            name: BAD_EXAMPLE if status.error else None
            for name, status in self.statuses.items()
            if status.config.enabled and status.error != WAITING
        }

    async def serve(self) -> None:
        """Describe new examples, until cancelled."""
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_work.wait(), RETRY_S)
            if self._has_work.is_set():
                await self._describe_waiting()
            elif failed := {k: e.stamp for k, e in self._entries.items() if e.error}:
                await self._rebuild_if_changed(failed)

    async def _rebuild_if_changed(self, stamps: dict[_Key, tuple[int, ...]]) -> None:
        if await asyncio.to_thread(any, (_stamp(key.path) != was for key, was in stamps.items())):
            await self._rebuild(stamps)

    async def _describe_waiting(self) -> None:
        waiting = [(k, e.stamp) for k, e in self._entries.items() if e.error == WAITING]
        waiting.sort(key=lambda pair: pair[0].descriptor is None)  # pictures are quick: pop first
        log.info("analysing examples that are new: %d", len(waiting))
        count = min(len(waiting), len(os.sched_getaffinity(0)), _MAX_WORKERS)
        async with asyncio.TaskGroup() as group:
            tasks = {group.create_task(self._describe(waiting)) for _ in range(count)}
            while tasks:
                _, tasks = await asyncio.wait(tasks, timeout=_PUBLISH_S)
                if self._described:
                    await self._rebuild()
        await self._rebuild()

    async def _describe(self, waiting: list[tuple[_Key, tuple[int, ...]]]) -> None:
        """One worker takes example after example. A failure may have harmed it, so that ends it."""
        while waiting:
            key, stamp = waiting.pop()
            try:
                async with self._workers.worker() as worker:
                    while True:
                        limit_s = _CLIP_LIMIT_S if key.descriptor else _PICTURE_LIMIT_S
                        example = await worker.run(
                            limit_s, jobs.load_example, *key, self._cache_dir
                        )
                        self._described[key] = _Entry(stamp, example, None)
                        if not waiting:
                            return
                        key, stamp = waiting.pop()
            except WorkerDied as error:
                self._described[key] = _Entry(stamp, None, f"{key.path}: {error}; replace the file")
            except StbfilterError as error:
                self._described[key] = _Entry(stamp, None, str(error))

    async def _rebuild(self, recheck: Iterable[_Key] = (), retry: bool = False) -> None:
        async with self._building:
            described, self._described = self._described, {}
            for key, entry in described.items():
                if key in self._entries and self._entries[key].stamp == entry.stamp:
                    self._entries[key] = entry
            before = self.statuses
            built = await asyncio.to_thread(self._build, self._wanted, recheck, retry)
            self._entries, self.statuses, self.filter_set, self.policy = built
        for name, status in self.statuses.items():
            is_news = name not in before or before[name].error != status.error
            if status.error not in (None, WAITING) and is_news:
                log.error("the filter '%s' is not in use: %s", name, status.error)
        is_waiting = any(entry.error == WAITING for entry in self._entries.values())
        (self._has_work.set if is_waiting else self._has_work.clear)()
        (self.complete.clear if is_waiting else self.complete.set)()
        self._on_change()

    def _build(
        self, wanted: Wanted, recheck: Iterable[_Key], retry: bool
    ) -> tuple[dict[_Key, _Entry], dict[str, FilterStatus], FilterSet, CutPolicy]:
        """Runs in a thread, and changes nothing that the event loop can see."""
        doubtful = set(recheck)
        entries: dict[_Key, _Entry] = {}
        statuses, filters, paddings = {}, [], {}
        for name, (config, origin) in wanted.items():
            if not config.enabled:
                statuses[name] = FilterStatus(config, origin)
                continue
            key = _key(config)
            entry = entries.get(key) or self._entry(key, key in doubtful, retry)
            entries[key] = entry
            duration_s = (
                entry.example.duration_s if isinstance(entry.example, ClipExample) else None
            )
            statuses[name] = FilterStatus(config, origin, entry.error, duration_s)
            if entry.example:
                filters.append(engine_filter(config, entry.example))
                if config.record:
                    paddings[name] = Padding(config.before_s, config.after_s)
        policy = CutPolicy(paddings, self._max_length_s)
        return entries, statuses, self.filter_set.updated(filters), policy

    def _entry(self, key: _Key, is_doubtful: bool, retry: bool) -> _Entry:
        """An unchanged file keeps its example, so that its open events go on."""
        known = self._entries.get(key)
        if known and not is_doubtful:
            return known
        stamp = _stamp(key.path)
        if known and known.stamp == stamp and not (retry and known.error):
            return known
        example: PictureExample | ClipExample | None
        try:
            if key.descriptor:
                example = cached_clip(key.path, self._cache_dir, key.descriptor)
            else:
                example = cached_picture(key.path, self._cache_dir)
        except StbfilterError as error:
            return _Entry(stamp, None, str(error))
        except OSError as error:
            return _Entry(stamp, None, f"cannot read {key.path}: {error.strerror}")
        return _Entry(stamp, example, None if example else WAITING)


def _key(config: FilterConfig) -> _Key:
    return _Key(config.example, config.descriptor if config.clip else None)


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
