"""Passes the daemon's changes on to those who listen."""

import asyncio
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from stbfilter.errors import StbfilterError
from stbfilter.panel.aired import AiredPictures
from stbfilter.panel.control import Control
from stbfilter.panel.database import Database
from stbfilter.panel.refusal import Refusal
from stbfilter.status import Change
from stbfilter.storage.events import Event, get_event

MAX_LISTENERS = 100
MAX_BACKLOG = 10_000
_GATHER_S = 0.1

_log = logging.getLogger(__name__)

Listener = asyncio.Queue[Change | Event | None]
"""None ends it."""


class Feed:
    """Gathers changes for a moment, and hands them to every live stream."""

    def __init__(self, control: Control, database: Database, aired: AiredPictures) -> None:
        self._control, self._database, self._aired = control, database, aired
        self._listeners: set[Listener] = set()
        self._pending: dict[Change, None] = {}
        self._changed = asyncio.Event()

    @contextmanager
    def listen(self) -> Iterator[Listener]:
        if len(self._listeners) >= MAX_LISTENERS:
            raise Refusal(429, f"{MAX_LISTENERS} live streams are open already: close one")
        listener = Listener()
        self._listeners.add(listener)
        try:
            yield listener
        finally:
            self._listeners.discard(listener)

    async def run(self) -> None:
        unsubscribe = self._control.subscribe(self.note)
        try:
            while await self._changed.wait():
                await asyncio.sleep(_GATHER_S)
                self._changed.clear()
                changes, self._pending = list(self._pending), {}
                try:
                    await self._pass_on(changes)
                except (StbfilterError, sqlite3.Error) as error:
                    _log.warning("live changes were not passed on: %s", error)
                except Exception:  # noqa: BLE001 - or every open page would go stale for good
                    _log.exception("live changes were not passed on")
        finally:
            unsubscribe()
            self._publish(None)

    def note(self, change: Change) -> None:
        if (self._listeners or change.topic == "event") and len(self._pending) < MAX_BACKLOG:
            self._pending[change] = None
            self._changed.set()

    async def _pass_on(self, changes: list[Change]) -> None:
        ids = [c.key for c in changes if c.topic == "event" and isinstance(c.key, int)]
        events = await self._database.run(lambda db: [get_event(db, key) for key in ids])
        for event in filter(None, events):
            self._aired.follow(event)
            self._publish(event)
        for change in changes:
            if change.topic != "event":
                self._publish(change)

    def _publish(self, item: Change | Event | None) -> None:
        for listener in list(self._listeners):
            # One that has fallen behind is cut off, and so knows that it has missed something.
            behind = listener.qsize() >= MAX_BACKLOG
            listener.put_nowait(None if behind else item)
            if behind:
                self._listeners.discard(listener)
