"""What is still to be done for a recording once it has ended, kept so that a kill loses none."""

import json
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from stbfilter.storage.events import Event, Selection, all_events, get_event
from stbfilter.storage.recordings import Recording, get_recording

_LEAD_S = 600.0  # an event that is in a file may have begun this long before it


class Ending(NamedTuple):
    """The filter that a recording is named after, and whether its end has been announced."""

    id: int
    """The recording's."""
    filter: str
    is_told: bool = False
    offsets_s: Mapping[int, float] | None = None
    """By event: how far into the file it starts. None leaves them as they are."""

    def save(self, db: sqlite3.Connection) -> None:
        db.execute(
            "INSERT INTO endings (id, filter, told, offsets) VALUES (?,?,?,?) "
            "ON CONFLICT (id) DO UPDATE SET filter = excluded.filter, told = excluded.told, "
            "offsets = coalesce(excluded.offsets, offsets)",
            (*self[:-1], json.dumps(self.offsets_s) if self.offsets_s else None),
        )


class Finished(NamedTuple):
    """A recording that has ended, with what aired in it."""

    recording: Recording
    filter: str
    events: list[Event]
    """Oldest first, with those of filters that record nothing themselves."""
    offsets_s: dict[int, float]
    """By event: how far into the file it starts. Negative if it began earlier."""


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
    """Offsets go by the broadcast's own time stamps where those were noted, and else by UTC."""
    named = db.execute(
        "SELECT filter, offsets FROM endings WHERE id = ?", (recording_id,)
    ).fetchone()
    if not (named and (recording := get_recording(db, recording_id))):
        return None
    near = Selection(
        channels=(recording.channel,), since=recording.start - _LEAD_S, until=recording.end
    )
    events = {event.id: event for event in all_events(db, near) if event.end > recording.start}
    offsets_s = {event.id: event.start - recording.start for event in events.values()}
    for noted, offset_s in json.loads(named[1] or "{}").items():
        if event := events.get(int(noted)) or get_event(db, int(noted)):
            events[event.id], offsets_s[event.id] = event, offset_s
    ordered = sorted(events.values(), key=lambda event: offsets_s[event.id])
    return Finished(recording, named[0], ordered, offsets_s)
