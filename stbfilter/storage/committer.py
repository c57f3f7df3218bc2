"""The thread that writes to the database, so that the event loop never waits for it."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Protocol

from stbfilter.storage.database import transaction
from stbfilter.storage.events import Event, get_event
from stbfilter.storage.reserve import keep_reserve, release_reserve
from stbfilter.storage.snapshots import note_damage

_log = logging.getLogger(__name__)

MAX_WAITING_ROWS = 200_000
_GATHER_S = 0.05
_RETRY_S = 1.0


class Row(Protocol):
    """Anything that can write itself to the database."""

    @property
    def id(self) -> Hashable: ...

    def save(self, db: sqlite3.Connection) -> None: ...


class Committer:
    """Rows wait until they can be committed; a newer state of a row replaces the waiting one."""

    def __init__(
        self,
        db: sqlite3.Connection,
        state_dir: Path,
        committed: Callable[[Sequence[Row]], None],
        alarm: Callable[[str, str | None], None],
    ) -> None:
        self._db, self._state_dir = db, state_dir
        self._committed, self._alarm = committed, alarm
        self._wake = threading.Condition()
        self._waiting: dict[tuple[type, Hashable], Row] = {}
        self._dropped_events = 0
        self._stopping = self._is_failing = False
        self._thread = threading.Thread(target=self._run, name="committer", daemon=True)
        self._thread.start()

    def put(self, row: Row) -> None:
        key = type(row), row.id
        with self._wake:
            if self._waiting.pop(key, None) or len(self._waiting) < MAX_WAITING_ROWS:
                self._waiting[key] = row
                self._wake.notify_all()
                return
            self._dropped_events += isinstance(row, Event) and not row.open
        self._alarm("database", "the database cannot keep up, and events are lost; check its disk")

    def flush(self, timeout_s: float) -> None:
        with self._wake:
            self._wake.wait_for(lambda: not self._waiting or self._is_failing, timeout_s)

    def stop(self, timeout_s: float) -> int:
        """Returns how many events were lost, over its whole life."""
        with self._wake:
            self._stopping = True
            self._wake.notify_all()
        self._thread.join(timeout_s)
        with self._wake:
            return self._dropped_events + sum(kind is Event for kind, _ in self._waiting)

    def _run(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._waiting or self._stopping)
                batch, is_last = dict(self._waiting), self._stopping
            succeeded = self._commit(list(batch.values()))
            with self._wake:
                self._is_failing = not succeeded
                if succeeded:
                    self._waiting = {
                        key: row for key, row in self._waiting.items() if batch.get(key) is not row
                    }
                self._wake.notify_all()
            if is_last:
                break
            time.sleep(_GATHER_S if succeeded else _RETRY_S)
        if not succeeded:
            _log.error("%d changes could not be written to the database", len(batch))
        self._db.close()

    def _commit(self, rows: list[Row]) -> bool:
        try:
            with transaction(self._db):
                saved = [row for row in rows if self._save(row)]
                # Read back, an event comes with the path of its recording.
                saved = [
                    get_event(self._db, r.id) or r if isinstance(r, Event) else r for r in saved
                ]
        except sqlite3.Error as error:
            if release_reserve(self._state_dir):
                return self._commit(rows)
            self._alarm(
                "database",
                note_damage(self._state_dir, error)
                or f"cannot write the database in {self._state_dir}: {error}; "
                "events wait in memory until its disk has room and works",
            )
            return False
        self._alarm("database", None)
        self._committed(saved)
        keep_reserve(self._state_dir)
        return True

    def _save(self, row: Row) -> bool:
        """One impossible row must not hold up all the others."""
        try:
            row.save(self._db)
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError, UnicodeError) as error:
            _log.error("cannot store %a: %s", row, error)
            return False
        return True
