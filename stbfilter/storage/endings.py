"""What is still to be done for a recording once it has ended, kept so that a kill loses none."""

import json
import sqlite3
from typing import NamedTuple

from stbfilter.storage.events import Event, Selection, all_events
from stbfilter.storage.recordings import Recording, get_recording

_LEAD_S = 600.0  # an event that is in a file may have begun this long before it


class Ending(NamedTuple):
    """The filter that a recording is named after, and whether its end has been announced."""

    id: int
    """The recording's."""
    filter: str
    is_told: bool = False

    def save(self, db: sqlite3.Connection) -> None:
        db.execute(
            "INSERT INTO endings (id, filter, told) VALUES (?,?,?) "
            "ON CONFLICT (id) DO UPDATE SET filter = excluded.filter, told = excluded.told",
            self,
        )


class Finished(NamedTuple):
    """A recording that has ended, with what aired in it."""

    recording: Recording
    filter: str
    events: list[Event]
    """Oldest first, with those of filters that record nothing themselves."""


def untold(db: sqlite3.Connection) -> list[int]:
    """The ids of recordings whose end has not been announced. Those with no file are struck off."""
    query = "SELECT id, deleted FROM endings CROSS JOIN recordings USING (id) WHERE NOT told"
    rows = db.execute(f"{query} AND NOT open ORDER BY id").fetchall()
    db.executemany("DELETE FROM endings WHERE id = ?", [(id,) for id, deleted in rows if deleted])
    return [id for id, deleted in rows if not deleted]


def ended_since(db: sqlite3.Connection, since: float, filters: list[str]) -> list[int]:
    """The ids of these filters' recordings that began since then and have been announced."""
    query = """
        SELECT id FROM recordings CROSS JOIN endings USING (id) WHERE deleted = 0 AND start >= ?
        AND told AND filter IN (SELECT value FROM json_each(?))
    """
    return [id for (id,) in db.execute(query, (since, json.dumps(filters)))]


def finished(db: sqlite3.Connection, recording_id: int) -> Finished | None:
    named = db.execute("SELECT filter FROM endings WHERE id = ?", (recording_id,)).fetchone()
    if not (named and (recording := get_recording(db, recording_id))):
        return None
    near = Selection(
        channels=(recording.channel,), since=recording.start - _LEAD_S, until=recording.end
    )
    events = [event for event in all_events(db, near) if event.end > recording.start]
    return Finished(recording, named[0], events)
