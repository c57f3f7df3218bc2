"""The thread that writes to the database, so that the event loop never waits for it."""

import logging
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from stbfilter.storage.database import transaction
from stbfilter.storage.events import Event, get_event

_log = logging.getLogger(__name__)

MAX_WAITING_ROWS = 200_000
RESERVE_BYTES = 8_000_000
"""Kept in a file, and given up when the disk fills, so that events are still logged."""
_GATHER_S = 0.05
_RETRY_S = 1.0


class Row(Protocol):
    @property
    def id(self) -> int: ...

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
        self.dropped_rows = 0
        self._db, self._reserve = db, state_dir / "reserve"
        self._committed, self._alarm = committed, alarm
        self._wake = threading.Condition()
        self._waiting: dict[tuple[type, int], Row] = {}
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="committer", daemon=True)
        self._thread.start()

    def put(self, row: Row) -> None:
        key = type(row), row.id
        with self._wake:
            if key in self._waiting or len(self._waiting) < MAX_WAITING_ROWS:
                self._waiting[key] = row
                self._wake.notify()
                return
            self.dropped_rows += 1
        self._alarm("database", "the database cannot keep up, and events are lost; check its disk")

    def stop(self, timeout_s: float) -> None:
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self._thread.join(timeout_s)

    def _run(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._waiting or self._stopping)
                batch, is_last = dict(self._waiting), self._stopping
            succeeded = self._commit(list(batch.values()))
            if is_last:
                break
            if succeeded:
                with self._wake:
                    self._waiting = {
                        key: row for key, row in self._waiting.items() if batch.get(key) is not row
                    }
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
            if self._release_reserve():
                return self._commit(rows)
            self._alarm(
                "database",
                f"cannot write the database in {self._reserve.parent}: {error}; "
                "events wait in memory until its disk has room and works",
            )
            return False
        self._alarm("database", None)
        self._committed(saved)
        self._keep_reserve()
        return True

    def _save(self, row: Row) -> bool:
        """One impossible row must not hold up all the others."""
        try:
            row.save(self._db)
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError, UnicodeError) as error:
            _log.error("cannot store %a: %s", row, error)
            return False
        return True

    def _release_reserve(self) -> bool:
        with suppress(OSError):
            if shutil.disk_usage(self._reserve).free < RESERVE_BYTES:
                self._reserve.unlink()
                return True
        return False

    def _keep_reserve(self) -> None:
        with suppress(OSError):
            if self._reserve.exists():
                return
            if shutil.disk_usage(self._reserve.parent).free > 2 * RESERVE_BYTES:
                with self._reserve.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
