"""All that the running receiver stores, behind calls that never block the event loop."""

import asyncio
import fcntl
import itertools
import logging
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.storage.committer import Committer, Row
from stbfilter.storage.coverage import HEARTBEAT_S, WatchLog, close_abandoned
from stbfilter.storage.database import (
    FILE_NAME,
    DamagedDatabaseError,
    connect,
    explained,
    transaction,
)
from stbfilter.storage.events import Event
from stbfilter.storage.filter_use import FilterUse, Scope
from stbfilter.storage.recorder import CHECK_S, Recorder
from stbfilter.storage.recordings import Recording
from stbfilter.storage.retention import enforce_limits, forget_missing

_log = logging.getLogger(__name__)

STOP_TIMEOUT_S = 10.0
UPKEEP_S = 10.0
_SWEEP_S = 600.0

OnCommit = Callable[[Sequence[Event | Recording]], None]
"""Told of rows once they are safely on disk, and of recordings that were deleted."""
OnAlarm = Callable[[str, str | None], None]
"""Told the source of an alarm, and its message or None when it is over."""


@asynccontextmanager
async def open_store(
    config: Config, on_commit: OnCommit, on_alarm: OnAlarm
) -> AsyncIterator["Store"]:
    """Take the state folder and recover from the last run. Callbacks run on the event loop."""
    with _lock(config.state_dir):
        store = Store(config, *_open_database(config.state_dir), on_commit, on_alarm)
        pulse = asyncio.create_task(store._pulse())
        try:
            yield store
        finally:
            pulse.cancel()
            store.watch.close()
            await asyncio.to_thread(store._stop)


class Store:
    def __init__(
        self,
        config: Config,
        db: sqlite3.Connection,
        first_ids: Sequence[int],
        on_commit: OnCommit,
        on_alarm: OnAlarm,
    ) -> None:
        self.alarms: dict[str, str] = {}
        """Present faults by source, each with its remedy."""
        self._loop = asyncio.get_running_loop()
        self._on_commit, self._on_alarm = on_commit, on_alarm
        event_id, recording_id, span_id = first_ids
        self._event_ids = itertools.count(event_id)
        self._committer = Committer(db, config.state_dir, self._committed, self.alarm)
        self.watch = WatchLog(span_id, self._committer.put)
        self.recorder = Recorder(config, recording_id, self._committer.put, self.alarm)
        self._stopping = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, name="upkeep", daemon=True)
        self._upkeep.start()

    def new_event_id(self) -> int:
        return next(self._event_ids)

    def save_event(self, event: Event) -> None:
        """Store an event, or its newer state."""
        self._committer.put(event)

    def save_filter_use(self, scopes: Mapping[str, Scope]) -> None:
        self._committer.put(FilterUse(time.time(), scopes))

    def reconfigure(self, config: Config) -> None:
        """Use new recording settings. The state folder stays as it was."""
        state_dir = self.recorder.config.state_dir
        self.recorder.config = config.model_copy(update={"state_dir": state_dir})

    async def _pulse(self) -> None:
        while True:
            for _ in range(round(HEARTBEAT_S / CHECK_S)):
                await asyncio.sleep(CHECK_S)
                self.recorder.look_for_stall()
            self.watch.beat()

    def _keep_up(self) -> None:
        """Runs in a thread of its own, since deleting can be slow."""
        swept_at = float("-inf")
        while not self._stopping.wait(UPKEEP_S if swept_at > 0 else 0.1):
            if not self.recorder.recovered.is_set():
                continue
            config = self.recorder.config
            try:
                with closing(connect(config.state_dir)) as db:
                    if time.monotonic() - swept_at > _SWEEP_S:
                        swept_at = time.monotonic()
                        self._committed(forget_missing(db))
                    self._committed(enforce_limits(db, config.recordings, time.time()))
            except (sqlite3.Error, StbfilterError, OSError) as error:
                _log.warning("cannot apply the limits on recordings: %s", error)

    def _stop(self) -> None:
        self._stopping.set()
        self.recorder.stop(STOP_TIMEOUT_S)
        self._committer.stop(STOP_TIMEOUT_S)
        self._upkeep.join(1)

    def _committed(self, rows: Sequence[Row]) -> None:
        if news := [row for row in rows if isinstance(row, Event | Recording)]:
            self._on_loop(self._on_commit, news)

    def alarm(self, source: str, message: str | None) -> None:
        """Raise or change the alarm of a source, or end it with None. Any thread may call this."""
        self._on_loop(self._set_alarm, source, message)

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


@contextmanager
def _lock(state_dir: Path) -> Iterator[None]:
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        file = (state_dir / "lock").open("ab")
    except OSError as error:
        raise StbfilterError(
            f"cannot use the state folder {state_dir}: {error.strerror}; "
            "set state_dir to a folder that this user can write"
        ) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StbfilterError(
                f"another receiver is using the state folder {state_dir}; "
                "stop it, or give this one its own state_dir"
            ) from None
        yield


def _open_database(state_dir: Path) -> tuple[sqlite3.Connection, Sequence[int]]:
    """A damaged file is set aside, never deleted, so that an unattended receiver goes on."""
    try:
        return _resume(state_dir)
    except DamagedDatabaseError:
        kept = f"{FILE_NAME}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                (state_dir / f"{FILE_NAME}{ending}").rename(state_dir / f"{kept}{ending}")
        _log.error("the database was damaged; it is kept as %s and a new one begins", kept)
        return _resume(state_dir)


def _resume(state_dir: Path) -> tuple[sqlite3.Connection, Sequence[int]]:
    """Close what the last run left open. Returns the first free event, recording and span ids."""
    db = connect(state_dir)

    def after(*columns: tuple[str, str]) -> int:
        queries = (f"SELECT max({column}) FROM {table}" for table, column in columns)
        return 1 + max(db.execute(query).fetchone()[0] or 0 for query in queries)

    try:
        with explained(state_dir / FILE_NAME), transaction(db):
            db.execute("UPDATE events SET open = 0 WHERE open")
            close_abandoned(db)
            return db, (
                after(("events", "id")),
                after(("recordings", "id"), ("events", "recording_id")),
                after(("spans", "id"), ("runs", "id")),
            )
    except StbfilterError:
        db.close()
        raise
