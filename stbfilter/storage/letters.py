"""What destinations have still to be told, kept so that a kill loses no notice."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from stbfilter.storage.events import Event, get_event


class Letter(NamedTuple):
    """One notice on its way to one destination."""

    destination: str
    notice_id: str
    body: str | None
    """JSON. None once it is delivered or given up."""

    @property
    def id(self) -> tuple[str, str]:
        return self.destination, self.notice_id

    def save(self, db: sqlite3.Connection) -> None:
        if self.body is None:
            db.execute("DELETE FROM letters WHERE destination = ? AND notice_id = ?", self.id)
        else:
            db.execute("REPLACE INTO letters VALUES (?,?,?)", self)


class Telling(NamedTuple):
    """How far an event has been turned into notices. It is stored no later than the event."""

    id: int
    """The event's."""
    filter: str | None = None
    """The one that notices last named. None before the first notice."""
    is_done: bool = False

    def save(self, db: sqlite3.Connection) -> None:
        if self.is_done:
            db.execute("DELETE FROM tellings WHERE event_id = ?", (self.id,))
        else:
            db.execute("REPLACE INTO tellings VALUES (?,?)", (self.id, self.filter))


class Unsent(NamedTuple):
    """What the last run left."""

    letters: Sequence[Letter] = ()
    events: Sequence[tuple[Event, str | None]] = ()
    """Those whose end was never told, each with its `Telling.filter`."""


def unsent(db: sqlite3.Connection) -> Unsent:
    db.execute("DELETE FROM tellings WHERE NOT EXISTS (SELECT 1 FROM events WHERE id = event_id)")
    tellings = db.execute("SELECT * FROM tellings ORDER BY event_id").fetchall()
    return Unsent(
        list(map(Letter._make, db.execute("SELECT * FROM letters ORDER BY rowid"))),
        [(event, told) for event_id, told in tellings if (event := get_event(db, event_id))],
    )


def forget_unsent(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM letters")
    db.execute("DELETE FROM tellings")
