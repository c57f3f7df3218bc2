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

from stbfilter.config.engine import engine_filter, engine_rules
from stbfilter.config.filters import FilterConfig
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.examples import ClipExample
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError
from stbfilter.media.cache import ExampleCache
from stbfilter.media.examples import Example, cached_example, kept_part, load_example, load_if_short
from stbfilter.media.kinds import ExampleSpec
from stbfilter.service.workers import Worker, WorkerDied, Workers
from stbfilter.status import FilterStatus, Origin
from stbfilter.storage.cooldowns import last_counted
from stbfilter.storage.filter_use import BAD_EXAMPLE

log = logging.getLogger(__name__)

RETRY_S = 30
"""How often the files of failed filters are looked at, in case they have appeared or changed."""
WAITING = "not in use yet: its example is being analysed"
_PUBLISH_S = 3
_MAX_WORKERS = 4
_PICTURE_LIMIT_S, _CLIP_LIMIT_S = 120, 4 * 3600
_LARGE_BYTES = 256 << 20  # even finding such a file in the cache takes long, so a worker does it

Wanted = Mapping[str, tuple[FilterConfig, Origin]]


class _FileStamp(NamedTuple):
    """Changes when a file does."""

    size_bytes: int = 0
    inode: int = 0
    changed_ns: int = 0


class _Loaded(NamedTuple):
    """What became of an example's file."""

    stamp: _FileStamp
    example: Example | None
    error: str | None
    is_long: bool = False


class _DescribingLane(NamedTuple):
    """Short and long examples each have workers of their own, so hours never hold up seconds."""

    load: Callable[[ExampleSpec, Path], Example | None]
    width: int
    waiting: list[ExampleSpec]
    """The next is the last."""
    tasks: dict[asyncio.Task[None], ExampleSpec | None]
    """With what each has in hand."""


class FilterLibrary:
    """Keeps the filter set in step with the filters that are wanted and with their files."""

    def __init__(
        self, cache_dir: Path, state_dir: Path, workers: Workers, on_change: Callable[[], None]
    ) -> None:
        self._state_dir = state_dir
        self.filter_set = FilterSet()
        self.policy = CutPolicy()
        self.statuses: Mapping[str, FilterStatus] = {}
        self.complete = asyncio.Event()
        """Set while every example is in use or has failed."""
        self._cache_dir, self._workers, self._on_change = cache_dir, workers, on_change
        self._wanted: Wanted = {}
        self._max_length_s = self.policy.max_length_s
        self._entries: dict[ExampleSpec, _Loaded] = {}
        self._described: dict[ExampleSpec, _Loaded] = {}
        cores = min(len(os.sched_getaffinity(0)), _MAX_WORKERS)
        self._short = _DescribingLane(load_if_short, cores, [], {})
        self._long = _DescribingLane(load_example, max(cores // 2, 1), [], {})
        self._building = asyncio.Lock()
        self._has_work = asyncio.Event()

    async def use(
        self, wanted: Wanted, max_length_s: float, recheck: Iterable[FilterConfig] = ()
    ) -> None:
        """Change to these filters. The files of `recheck` are read again if they have changed."""
        self._wanted, self._max_length_s = wanted, max_length_s
        # A file that was lost with its folder keeps the example that was read from it.
        present = (one.spec for one in recheck if not (one.member and one.member.lost_with))
        await self._rebuild(present, retry=True)
        self._has_work.set()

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
        async with asyncio.TaskGroup() as group:
            while True:
                is_busy = not self.complete.is_set()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PUBLISH_S if is_busy else RETRY_S):
                        await self._has_work.wait()
                self._has_work.clear()
                if self._described:
                    await self._rebuild()
                    if self.complete.is_set():
                        await asyncio.to_thread(ExampleCache(self._cache_dir).prune)
                elif not is_busy:
                    await self._retry_changed()
                self._staff(self._short, group)
                self._staff(self._long, group)

    async def _retry_changed(self) -> None:
        stamps = {spec: entry.stamp for spec, entry in self._entries.items() if entry.error}
        if await asyncio.to_thread(any, (_stamp(spec.path) != was for spec, was in stamps.items())):
            await self._rebuild(stamps)

    def _staff(self, lane: _DescribingLane, group: asyncio.TaskGroup) -> None:
        """Bring a lane's queue and workers into line with what is waiting now."""
        waiting = {
            spec: (spec.kind != "image", entry.stamp.size_bytes)
            for spec, entry in self._entries.items()
            if entry.error == WAITING and entry.is_long == (lane is self._long)
        }
        for task, spec in list(lane.tasks.items()):
            if task.done() or (spec and spec not in waiting):
                task.cancel()
                del lane.tasks[task]
        taken = {*lane.tasks.values(), *self._described}
        lane.waiting[:] = sorted(waiting.keys() - taken, key=waiting.__getitem__, reverse=True)
        if lane.waiting and not lane.tasks:
            log.info("analysing examples that are new: %d", len(lane.waiting))
        for _ in range(min(len(lane.waiting), lane.width - len(lane.tasks))):
            lane.tasks[group.create_task(self._describe(lane))] = None

    async def _describe(self, lane: _DescribingLane) -> None:
        """One worker takes example after example. A failure may have harmed it, so that ends it."""
        task = asyncio.current_task()
        assert task is not None
        async with contextlib.AsyncExitStack() as stack:
            worker: Worker | None = None
            while lane.waiting:
                spec = lane.tasks[task] = lane.waiting.pop()
                if (entry := self._entries.get(spec)) is None:
                    continue
                limit_s = _PICTURE_LIMIT_S if spec.kind == "image" else _CLIP_LIMIT_S
                try:
                    worker = worker or await stack.enter_async_context(self._workers.worker())
                    example = await worker.run(limit_s, lane.load, spec, self._cache_dir)
                    entry = _Loaded(entry.stamp, example, None if example else WAITING, not example)
                except StbfilterError as error:
                    has_died = isinstance(error, WorkerDied)
                    cause = f"{spec.path}: {error}; replace the file" if has_died else str(error)
                    entry, worker = _Loaded(entry.stamp, None, cause), None
                    await stack.aclose()
                self._described[spec] = entry
            del lane.tasks[task]
            self._has_work.set()

    async def _rebuild(self, recheck: Iterable[ExampleSpec] = (), retry: bool = False) -> None:
        async with self._building:
            described, self._described = self._described, {}
            for spec, entry in described.items():
                if spec in self._entries and self._entries[spec].stamp == entry.stamp:
                    self._entries[spec] = entry
            before = self.statuses
            built = await asyncio.to_thread(self._build, self._wanted, recheck, retry)
            self._entries, self.statuses, self.filter_set, self.policy, counted_utc = built
            for name, start_utc in counted_utc.items():
                self.policy.counted_utc.setdefault(name, start_utc)
        for name, status in self.statuses.items():
            is_news = name not in before or before[name].error != status.error
            if status.error not in (None, WAITING) and is_news:
                log.error("the filter '%s' is not in use: %s", name, status.error)
        is_waiting = any(entry.error == WAITING for entry in self._entries.values())
        (self.complete.clear if is_waiting else self.complete.set)()
        self._on_change()

    def _build(
        self, wanted: Wanted, recheck: Iterable[ExampleSpec], retry: bool
    ) -> tuple[
        dict[ExampleSpec, _Loaded],
        dict[str, FilterStatus],
        FilterSet,
        CutPolicy,
        dict[str, float | None],
    ]:
        """Runs in a thread, and changes nothing that the event loop can see."""
        doubtful = set(recheck)
        entries: dict[ExampleSpec, _Loaded] = {}
        statuses, filters, paddings = {}, [], {}
        for name, (config, origin) in wanted.items():
            if not config.enabled:
                statuses[name] = FilterStatus(config, origin)
                continue
            spec = config.spec
            entry = entries[spec] = entries.get(spec) or self._entry(spec, spec in doubtful, retry)
            statuses[name] = _status(config, origin, entry)
            if entry.example:
                filters.append(engine_filter(config, entry.example))
                if config.record:
                    paddings[name] = Padding(config.before_s, config.after_s)
        rules = engine_rules([config for config, _ in wanted.values()])
        known = self.policy.counted_utc
        policy = CutPolicy(paddings, self._max_length_s, rules=rules, counted_utc=known)
        new = [name for name, rule in rules.items() if rule.cooldown_s and name not in known]
        counted_utc = last_counted(self._state_dir, new) if new else {}
        return entries, statuses, self.filter_set.updated(filters), policy, counted_utc

    def _entry(self, spec: ExampleSpec, is_doubtful: bool, retry: bool) -> _Loaded:
        """An unchanged file keeps its example, so that its open events go on."""
        known = self._entries.get(spec)
        if known and not is_doubtful:
            return known
        stamp = _stamp(spec.path)
        if known and known.stamp == stamp and (not retry or known.error in (None, WAITING)):
            return known
        try:
            is_large = stamp.size_bytes > _LARGE_BYTES
            example = None if is_large else cached_example(spec, self._cache_dir)
        except StbfilterError as error:
            return _Loaded(stamp, None, str(error))
        except OSError as error:
            return _Loaded(stamp, None, f"cannot read {spec.path}: {error.strerror}")
        return _Loaded(stamp, example, None if example else WAITING)


def _status(config: FilterConfig, origin: Origin, entry: _Loaded) -> FilterStatus:
    clip = entry.example
    if not isinstance(clip, ClipExample):
        return FilterStatus(config, origin, entry.error)
    return FilterStatus(
        config,
        origin,
        duration_s=clip.duration_s,
        kept_s=kept_part(clip),
        has_sound=len(clip.words) > 0,
    )


def _stamp(path: Path) -> _FileStamp:
    try:
        status = path.stat()
    except OSError, ValueError:
        return _FileStamp()
    return _FileStamp(status.st_size, status.st_ino, status.st_ctime_ns)
