"""All that the running receiver stores, behind calls that never block the event loop."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.storage.clock import Clock, Dating
from stbfilter.storage.committer import Committer, Row
from stbfilter.storage.eras import EraChange, FirstIds
from stbfilter.storage.events import Event
from stbfilter.storage.filter_use import FilterUse, HeldFilterUse, Scope
from stbfilter.storage.letters import Telling
from stbfilter.storage.opening import Opened, open_state
from stbfilter.storage.plans import RecordingPlan
from stbfilter.storage.recorder import CHECK_S, Recorder
from stbfilter.storage.recordings import Recording
from stbfilter.storage.upkeep import Upkeep
from stbfilter.storage.watch_log import HEARTBEAT_S, WatchLog

_log = logging.getLogger(__name__)

STOP_TIMEOUT_S = 10.0

OnCommit = Callable[[Sequence[Event | Recording]], None]
"""Told of rows once they are safely on disk, and of recordings that were deleted."""
OnAlarm = Callable[[str, str | None], None]
"""Told the source of an alarm, and its message or None when it is over."""


@asynccontextmanager
async def open_store(
    config: Config, on_commit: OnCommit, on_alarm: OnAlarm
) -> AsyncIterator[Store]:
    """Take the state folder and recover from the last run. Callbacks run on the event loop.

    Raises StbfilterError at the end if any event could not be stored.
    """
    with open_state(config.state_dir) as opened:
        store = Store(config, opened, on_commit, on_alarm)
        pulse = asyncio.create_task(store._pulse())
        try:
            yield store
        finally:
            pulse.cancel()
            store.watch.close()
            lost = await asyncio.to_thread(store._stop)
        if lost:
            raise StbfilterError(
                f"events that were lost because the database in {config.state_dir} could not be "
                f"written: {lost:,}; check that its disk has room and works"
            )


class Store:
    """The running receiver's one way to its database, its recordings and its alarms."""

    def __init__(
        self, config: Config, opened: Opened, on_commit: OnCommit, on_alarm: OnAlarm
    ) -> None:
        self.alarms: dict[str, str] = {}
        """Present faults by source, each with its remedy."""
        self.unsent = opened.unsent
        self._loop = asyncio.get_running_loop()
        self._on_commit, self._on_alarm = on_commit, on_alarm
        ids = opened.first_ids
        self._event_ids = itertools.count(ids.event)
        self._open_events: dict[int, Dating] = {}
        self._committer = Committer(opened.db, config.state_dir, self._committed, self.alarm)
        self.save = self._committer.put
        """Store any row. Rows are committed in the order of their latest saves."""
        self.clock = Clock(opened.era, config.state_dir, self._next_ids, self._change_era)
        self.recorder = Recorder(
            config, ids.recording, opened.plans, self.clock, self.save, self.alarm
        )
        self.watch = WatchLog(ids.span, self.save, self.clock.now)
        self.watch.beat()
        self._upkeep = Upkeep(self.recorder, self.clock, self._committed, self.alarm)
        self.alarm("recovery", opened.loss)

    def new_event_id(self) -> int:
        self.clock.now()
        return next(self._event_ids)

    def save_event(self, event: Event) -> None:
        """Store an event, or its newer state. Its times are by the wall clock as it is now."""
        clock = self.clock
        clock.now()
        if event.id not in self._open_events:
            self.save(Telling(event.id))
        dating = self._open_events.pop(event.id, clock.dating)
        if event.open:
            self._open_events[event.id] = dating
        by_s = dating.steps_s - clock.steps_s
        self.save(event._replace(start=event.start + by_s, end=event.end + by_s))

    def save_filter_use(self, scopes: Mapping[str, Scope]) -> None:
        now = self.clock.now()
        self.save((HeldFilterUse if self.clock.era.is_behind else FilterUse)(now, scopes))

    def owed(self, channel: str) -> RecordingPlan | None:
        """The recording that a channel was making when it stopped, if that is still due."""
        return self.recorder.plans.owed(channel)

    def alarm(self, source: str, message: str | None) -> None:
        """Raise or change the alarm of a source, or end it with None. Any thread may call this."""
        self._on_loop(self._set_alarm, source, message)

    def reconfigure(self, config: Config) -> None:
        """Use new recording settings. The state folder stays as it was."""
        state_dir = self.recorder.config.state_dir
        self.recorder.config = config.model_copy(update={"state_dir": state_dir})

    async def flush(self) -> None:
        """Wait until `on_commit` has been told of what is saved, unless the disk refuses it."""
        await asyncio.to_thread(self._committer.flush, STOP_TIMEOUT_S / 2)

    async def _pulse(self) -> None:
        while True:
            for _ in range(round(HEARTBEAT_S / CHECK_S)):
                self.alarm("clock", self.clock.review(self.recorder.config.recordings.max_age_s))
                await asyncio.sleep(CHECK_S)
                self.recorder.look_for_stall()
            self.watch.beat()

    def _next_ids(self) -> FirstIds:
        return FirstIds(next(self._event_ids), self.recorder.new_id(), self.watch.new_id())

    def _change_era(self, change: EraChange) -> None:
        self.save(change)
        self.watch.redate(change.moved_s)

    def _stop(self) -> int:
        """Returns how many events were lost."""
        self.recorder.stop(STOP_TIMEOUT_S)
        lost = self._committer.stop(STOP_TIMEOUT_S)
        self._upkeep.stop()
        return lost

    def _committed(self, rows: Sequence[Row]) -> None:
        if news := [row for row in rows if isinstance(row, Event | Recording)]:
            self._on_loop(self._on_commit, news)

    def _set_alarm(self, source: str, message: str | None) -> None:
        if self.alarms.get(source) == message:
            return
        if message is None:
            del self.alarms[source]
            _log.info("the %s alarm is over", source)
        else:
            self.alarms[source] = message
            _log.error("%s", message)
        self._on_alarm(source, message)

    def _on_loop(self, callback: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # a thread that hung on the disk has outlived the loop
            self._loop.call_soon_threadsafe(callback, *arguments)
