"""The thread for slow chores: the database's snapshot, and the limits on recordings."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from stbfilter.errors import StbfilterError
from stbfilter.storage.clock import Clock
from stbfilter.storage.database import connect
from stbfilter.storage.recorder import Recorder
from stbfilter.storage.recordings import Recording
from stbfilter.storage.retention import crowding_alarm, enforce_limits, forget_missing
from stbfilter.storage.snapshots import Snapshots, note_damage

_log = logging.getLogger(__name__)

UPKEEP_S = 10.0
_SWEEP_S = 600.0
_FIRST_S = 0.1
_STOP_S = 3.0


class Upkeep:
    """Runs from its creation. `deleted` and `alarm` are called from its thread."""

    def __init__(
        self,
        recorder: Recorder,
        clock: Clock,
        deleted: Callable[[Sequence[Recording]], None],
        alarm: Callable[[str, str | None], None],
    ) -> None:
        self._recorder, self._clock, self._deleted, self._alarm = recorder, clock, deleted, alarm
        self._state_dir = recorder.config.state_dir
        self._snapshots = Snapshots(self._state_dir)
        self._swept_s = float("-inf")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Call it once everything is committed, so that the last snapshot holds it."""
        self._stopping.set()
        self._thread.join(_STOP_S)

    def _run(self) -> None:
        pause_s = _FIRST_S
        while True:
            is_last = self._stopping.wait(pause_s)
            with self._chore("take a snapshot of the database"), self._database() as db:
                self._snapshots.refresh(db, is_last)
            if is_last:
                return
            if self._recorder.recovered.wait(_FIRST_S * 10 if pause_s == _FIRST_S else 0):
                with self._chore("apply the limits on recordings"), self._database() as db:
                    self._apply_limits(db)
            pause_s = UPKEEP_S

    def _apply_limits(self, db: sqlite3.Connection) -> None:
        if time.monotonic() - self._swept_s > _SWEEP_S:
            self._swept_s = time.monotonic()
            self._deleted(forget_missing(db))
        limits = self._recorder.config.recordings
        self._deleted(enforce_limits(db, limits, self._clock.vouched))
        self._alarm("limits", crowding_alarm(db, limits))

    def _database(self) -> closing[sqlite3.Connection]:
        return closing(connect(self._state_dir))

    @contextmanager
    def _chore(self, name: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, StbfilterError, OSError) as error:
            if damage := note_damage(self._state_dir, error):
                self._alarm("recovery", damage)
            else:
                _log.warning("cannot %s: %s", name, error)
