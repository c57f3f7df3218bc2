"""Searching the history for filters that are new or changed, in the background.

All progress is in the database, so a restart goes on where the last run stopped.
"""

import asyncio
import contextlib
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stbfilter.daemon import backfill_job
from stbfilter.daemon.backfill_filters import searchable, sought_of
from stbfilter.daemon.watcher import Services
from stbfilter.engine.examples import Filter
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError
from stbfilter.history import added
from stbfilter.history.search import MARGIN_S, length_s
from stbfilter.history.segment import SEGMENT_S
from stbfilter.history.spans import Span
from stbfilter.service.workers import Worker
from stbfilter.status import Change
from stbfilter.storage import afterwards
from stbfilter.storage.afterwards import Search, Sought
from stbfilter.storage.database import connect, transaction
from stbfilter.storage.export import length_text
from stbfilter.storage.findings import store_finding

log = logging.getLogger(__name__)

IDLE_S = 5.0
RETRY_S = 60.0
LONGEST_WAIT_S = 120.0
"""For the end of an airing that was on when its filter came."""
EXAMPLES_WAIT_S = 60.0
"""For the rest of many new examples, so that they are searched for together."""
MAX_EXAMPLES_S = 2 * 3600
"""In one search, which bounds the memory of its index."""
_JOB_LIMIT_S = 1800  # generous, since at the lowest priority a worker may get little of a core
_FILTERS_A_JOB = 16  # so that pickling them never holds up the event loop


class Backfill:
    """Works through the searches that are owed, one slice of time after another."""

    def __init__(self, services: Services) -> None:
        self.progress: Mapping[str, float] = {}
        """For each filter that is being searched for, the share that is done."""
        self._services, self._keeper = services, services.keeper
        self._history = services.keeper.history
        self._wake = asyncio.Event()
        self._filter_set: FilterSet | None = None
        self._filters: dict[str, Filter] = {}
        self._sought: dict[str, Sought] = {}
        self._searches: list[Search] = []
        self._worker: Worker | None = None

    def wake(self) -> None:
        self._wake.set()

    async def serve(self) -> None:
        """Until cancelled."""
        while True:
            self._wake.clear()
            try:
                await self._work()
                pause_s = 1.0 if self._searches else IDLE_S
            except (StbfilterError, sqlite3.Error, OSError) as error:
                log.warning("the search of the history is held up, and will go on: %s", error)
                self._filter_set, pause_s = None, RETRY_S
            finally:
                self._dismiss_worker()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), pause_s)

    async def _work(self) -> None:
        keeper = self._keeper
        # Under a clock that is behind, the whole history lies in the future.
        while keeper.config.history.enabled and not keeper.clock.era.is_behind:
            await self._take_up_news()
            if not (search := next(filter(self._is_ready, self._searches), None)):
                return
            await self._advance(search)
            await self._services.store.flush()  # a redating may be on its way
            await self._read_searches()
        self._searches, self.progress, self._filter_set = [], {}, None

    async def _take_up_news(self) -> None:
        library = self._services.library
        if library.filter_set is not self._filter_set:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(library.complete.wait(), EXAMPLES_WAIT_S)
            filter_set, now = library.filter_set, self._keeper.clock.now()
            self._dismiss_worker()
            self._filters = {one.name: one for one in searchable(filter_set)}
            self._sought = await asyncio.to_thread(
                lambda: {name: sought_of(one) for name, one in self._filters.items()}
            )
            if new := await self._transact(afterwards.unsought, self._sought):
                await self._keeper.write()
                starts = await asyncio.to_thread(self._starts, None, (-float("inf"), now))
                since = min((start for start, _ in starts), default=now)
                await self._transact(self._begin, new, (since, now))
            await self._read_searches()
            self._filter_set = filter_set
        for path, (channel, start, end) in await asyncio.to_thread(
            list, added.notes(self._history)
        ):
            within = start - MARGIN_S, end  # an airing may begin just before its first frame
            await self._transact(self._begin, self._sought, within, channel)
            await asyncio.to_thread(path.unlink)
            self._keeper.sweep_soon()
            await self._read_searches()

    def _begin(
        self, db: sqlite3.Connection, names: Iterable[str], within: Span, channel: str | None = None
    ) -> None:
        groups: dict[float, dict[str, Sought]] = defaultdict(dict)
        total_s = 0.0
        for name in names:
            groups[total_s // MAX_EXAMPLES_S][name] = self._sought[name]
            total_s += length_s(self._filters[name])
        for group in groups.values():
            afterwards.begin_search(db, group, within, channel)

    async def _read_searches(self) -> None:
        self._searches = await self._transact(afterwards.open_searches)
        progress = await asyncio.to_thread(self._shares)
        if progress != self.progress:
            self.progress = progress
            self._services.announce(Change("filter"))

    def _shares(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        for search in reversed(self._searches):
            starts = [start for start, _ in self._starts(search.channel, search[2:4])]
            spans = [(max(s, search.since), min(s + SEGMENT_S, search.until)) for s in starts]
            done_s = sum(max(min(end, search.reached) - start, 0) for start, end in spans)
            share = done_s / (sum(end - start for start, end in spans) or 1)
            shares |= dict.fromkeys(search.filters, round(share, 2))
        return shares

    def _starts(self, channel: str | None, within: Span) -> list[tuple[float, str]]:
        """Of the segments that may hold some of that time, each with its channel."""
        channels = [channel] if channel else self._history.channels()
        return [(s.start_utc, c) for c in channels for s in self._history.segments(c, *within)]

    def _ripe_until(self, search: Search) -> float:
        """Airings that began before this are over, and can be found whole."""
        longest_s = max(length_s(self._filters[name]) for name in search.filters)
        wait_s = min(longest_s + MARGIN_S, LONGEST_WAIT_S)
        is_recent = abs(self._keeper.clock.now() - search.until) < wait_s
        return search.until - wait_s * is_recent

    def _is_ready(self, search: Search) -> bool:
        ripe = self._ripe_until(search)
        return search.reached < ripe or ripe == search.until

    async def _advance(self, search: Search) -> None:
        """Search the next slice of time on every channel, or else sum up."""
        keeper, ripe = self._keeper, self._ripe_until(search)
        if search.reached >= search.until:
            return await self._finish(search)
        era = keeper.clock.era
        is_latest = keeper.clock.now() - search.reached < SEGMENT_S + 2 * LONGEST_WAIT_S
        await (keeper.write() if is_latest else keeper.write(0.0))
        # The matcher may date an airing a little before the first frame of a segment.
        around = search.reached, search.until + MARGIN_S
        starts = await asyncio.to_thread(self._starts, search.channel, around)
        first = min((start for start, _ in starts), default=ripe)
        stop = min(max(first, search.reached) + SEGMENT_S, ripe)
        for channel in sorted({channel for start, channel in starts if start < stop + MARGIN_S}):
            if any(self._filters[name].watches(channel) for name in search.filters):
                searched = await self._searched(search.filters, channel, (search.reached, stop))
                is_stale = self._services.library.filter_set is not self._filter_set
                if is_stale or keeper.clock.era is not era:
                    return
                await self._keep(search, channel, searched)
        await self._transact(afterwards.note_reached, search.id, stop)

    async def _searched(
        self, names: tuple[str, ...], channel: str, within: Span
    ) -> backfill_job.Searched:
        """A stretch that fails twice is left as not watched, so that it holds up no other."""
        job = self._history.path, names, channel, within
        for _ in range(2):
            worker = await self._staffed()
            try:
                return await worker.run(_JOB_LIMIT_S, backfill_job.search, *job)
            except StbfilterError as error:
                log.warning("%s: a part of its history was not searched: %s", channel, error)
                self._dismiss_worker()
        return backfill_job.Searched([], {})

    async def _keep(self, search: Search, channel: str, searched: backfill_job.Searched) -> None:
        store, sought = self._services.store, set(search.filters)
        numbered = [(finding, store.new_event_id()) for finding in searched.findings]

        def keep(db: sqlite3.Connection) -> list[int]:
            events = [store_finding(db, finding, sought, new_id) for finding, new_id in numbered]
            gained = [event.id for event in events if event]
            afterwards.note_searched(db, search.id, channel, searched.spans, len(gained))
            return gained

        if numbered:
            await store.flush()  # so that they meet the latest live events
        for event_id in (await self._transact(keep))[-1:]:  # one makes a page look again
            self._services.announce(Change("event", event_id))

    async def _finish(self, search: Search) -> None:
        found, searched_s, channels = await self._transact(afterwards.summarise, search.id)
        names = search.filters
        if searched_s:
            subject = f"'{names[0]}'" if len(names) == 1 else f"{len(names):,} filters"
            message = (
                f"found {found:,} earlier airing{'s' * (found != 1)} of {subject} in "
                f"{length_text(searched_s)} of history"
            )
            log.info("%s", message)
            self._services.notifier.history_searched(
                message, names, events=found, searched_s=round(searched_s), channels=channels
            )
        await self._transact(afterwards.end_search, search.id)

    async def _staffed(self) -> Worker:
        if self._worker is None:
            self._worker, filters = self._services.workers.start(), [*self._filters.values()]
            for first in range(0, len(filters), _FILTERS_A_JOB):
                batch = filters[first : first + _FILTERS_A_JOB]
                await self._worker.run(_JOB_LIMIT_S, backfill_job.learn, batch)
        return self._worker

    def _dismiss_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    async def _transact[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        def run() -> Result:
            with contextlib.closing(connect(self._keeper.config.state_dir)) as db, transaction(db):
                return work(db, *arguments)

        return await asyncio.to_thread(run)
