"""What follows the end of a recording: its list of adverts, and then its notice."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from stbfilter.errors import StbfilterError
from stbfilter.notify.notifier import Notifier
from stbfilter.status import FilterStatus
from stbfilter.storage.adverts import breaks_in
from stbfilter.storage.database import connect
from stbfilter.storage.edl import edl_path, put_edl
from stbfilter.storage.endings import Finished, ended_since, finished, untold
from stbfilter.storage.recordings import get_recording

log = logging.getLogger(__name__)

REVIEW_S = 300.0
"""How often lists are brought up to date, since an advert may be discovered days later."""
REVIEWED_S = 7 * 86400.0
"""For how long."""
_LOOK_S = 5.0  # a recording that was recovered at a start is announced by nothing


class Finisher:
    """Works in a thread of its own, since the recordings' disk may hang."""

    def __init__(
        self,
        state_dir: Path,
        filters: Callable[[], Mapping[str, FilterStatus]],
        notifier: Notifier,
    ) -> None:
        self._state_dir, self._filters, self._notifier = state_dir, filters, notifier
        self._loop = asyncio.get_running_loop()
        self._wake = threading.Event()
        self._is_running = False
        self._told: set[int] = set()  # until the database says so too
        self._review_at = 0.0

    async def serve(self) -> None:
        """Until cancelled. What is left is done after the next start."""
        self._is_running = True
        threading.Thread(target=self._run, name="finisher", daemon=True).start()
        try:
            await asyncio.Future()
        finally:
            self._is_running = False
            self.wake()

    def wake(self) -> None:
        """A recording has ended."""
        self._wake.set()

    def _run(self) -> None:
        complaint = None
        while self._is_running:
            self._wake.clear()
            try:
                with closing(connect(self._state_dir)) as db:
                    self._announce(db)
                    self._review(db)
            except (sqlite3.Error, StbfilterError, OSError) as error:
                if complaint != (complaint := str(error)):
                    log.warning("cannot finish recordings: %s", error)
            self._wake.wait(_LOOK_S)

    def _announce(self, db: sqlite3.Connection) -> None:
        due = untold(db)
        self._told.intersection_update(due)
        for recording_id in due:
            if recording_id not in self._told and (ended := finished(db, recording_id)):
                edl = self._list_adverts(db, ended)
                self._told.add(recording_id)
                with suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._tell, ended, edl)

    def _tell(self, ended: Finished, edl: Path | None) -> None:
        if self._is_running:
            self._notifier.recording(ended, edl)

    def _review(self, db: sqlite3.Connection) -> None:
        if time.monotonic() < self._review_at:
            return
        self._review_at, filters = time.monotonic() + REVIEW_S, self._filters()
        names = [name for name, status in filters.items() if status.config.edl]
        for recording_id in ended_since(db, time.time() - REVIEWED_S, names) if names else ():
            if self._is_running and (ended := finished(db, recording_id)):
                self._list_adverts(db, ended)

    def _list_adverts(self, db: sqlite3.Connection, ended: Finished) -> Path | None:
        """The list's file, if one is wanted and there is anything to skip."""
        statuses, recording = self._filters(), ended.recording
        names = {ended.filter, *(event.filter for event in ended.events)}
        filters = {name: statuses[name].config for name in names if name in statuses}
        if not (ended.filter in filters and filters[ended.filter].edl):
            return None
        path = edl_path(recording.path)
        try:
            is_listed = put_edl(db, recording.id, path, breaks_in(db, ended, filters))
            if not get_recording(db, recording.id):  # it was deleted meanwhile
                is_listed = put_edl(db, recording.id, path, ())
        except OSError as error:
            log.warning("cannot write %s: %s; it is tried again later", path, error.strerror)
            return None
        return path if is_listed else None
