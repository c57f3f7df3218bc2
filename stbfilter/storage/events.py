"""Events: each is one airing of one filter's example on one channel."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stbfilter.engine.airing import Difference

_LISTS = ("differs", "resembles", "difference")  # stored as JSON
_ONE_NAME, _ANY_NAMES = "?", "SELECT value FROM json_each(?)"


class Event(NamedTuple):
    """An airing as it is stored."""

    id: int
    channel: str
    filter: str
    start: float
    """Unix time, as is `end`."""
    end: float
    score: float
    open: bool = False
    """Still on the air."""
    clip_start_s: float | None = None
    """This and the next three are None for a picture filter."""
    clip_end_s: float | None = None
    coverage: float | None = None
    whole: bool | None = None
    title: str | None = None
    """The programme that was on."""
    recording_id: int | None = None
    recording_offset_s: float | None = None
    """How far into that recording it starts, by the recording's own time stamps."""
    best_s: float | None = None
    """How long after its start the best-matching picture was shown."""
    differs: tuple[str, ...] = ()
    """This and the next three are as in `Airing`."""
    resembles: tuple[str, ...] = ()
    checked: bool | None = None
    difference: Difference | None = None
    afterwards: bool = False
    """It was found in the history."""
    unsettled: bool = False
    """Only a close look could have told it from a version that it resembles, and none was left."""
    held: str | None = None
    """Why it starts no recording and no notice: "coverage" or "cooldown"."""
    recording: str | None = None
    """The file's path, while it exists. It is filled in on reading."""

    def save(self, db: sqlite3.Connection) -> None:
        lists = {
            name: json.dumps(value) if (value := getattr(self, name)) else None for name in _LISTS
        }
        row = self._replace(**lists)[:-1]  # type: ignore[arg-type]
        db.execute(f"REPLACE INTO events VALUES ({','.join('?' * len(row))})", row)


class Selection(NamedTuple):
    """Which events. Those that start from `since` and before `until` count."""

    filters: tuple[str, ...] = ()
    """Any of these, spelled as `lookup.resolve` gives them. Empty means all, as for `channels`."""
    channels: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    recording_id: int | None = None

    def sql(self) -> tuple[str, list[Any]]:
        """A condition on the table `events`, and its parameters."""
        tests: dict[str, Sequence[Any]] = {
            # A tag may stand for more names than a query can have parameters.
            f"{column} IN ({_ONE_NAME if len(names) == 1 else _ANY_NAMES})": [
                names[0] if len(names) == 1 else json.dumps(names)
            ]
            for column, names in (("filter", self.filters), ("channel", self.channels))
            if names
        }
        single = {
            "start >=": self.since,
            "start <": self.until,
            "recording_id =": self.recording_id,
        }
        tests |= {f"{test} ?": [value] for test, value in single.items() if value is not None}
        condition = " AND ".join(f"events.{test}" for test in tests)
        return condition or "1", [value for values in tests.values() for value in values]


_SELECT = """
    SELECT events.*, recordings.path FROM events
    LEFT JOIN recordings ON recordings.id = recording_id AND NOT deleted
"""


def get_event(db: sqlite3.Connection, event_id: int) -> Event | None:
    row = db.execute(f"{_SELECT} WHERE events.id = ?", (event_id,)).fetchone()
    return _event(row) if row else None


def page_of_events(
    db: sqlite3.Connection, selection: Selection, limit: int, before: int | None = None
) -> list[Event]:
    """Newest first. `before` is the id of the last event of the page before."""
    where, values = selection.sql()
    if before is not None:
        where += " AND (events.start, events.id) < (SELECT start, id FROM events WHERE id = ?)"
        values.append(before)
    query = f"{_SELECT} WHERE {where} ORDER BY events.start DESC, events.id DESC LIMIT ?"
    return list(map(_event, db.execute(query, [*values, limit])))


def all_events(db: sqlite3.Connection, selection: Selection) -> Iterator[Event]:
    """Oldest first."""
    where, values = selection.sql()
    query = f"{_SELECT} WHERE {where} ORDER BY events.start, events.id"
    return map(_event, db.execute(query, values))


def count_events(db: sqlite3.Connection, selection: Selection) -> int:
    where, values = selection.sql()
    return int(db.execute(f"SELECT count(*) FROM events WHERE {where}", values).fetchone()[0])


def _event(row: Any) -> Event:
    event = Event._make(row)
    differs, resembles, difference = (
        (stored := getattr(event, name)) and json.loads(stored) for name in _LISTS
    )
    return event._replace(
        open=bool(event.open),
        whole=None if event.whole is None else bool(event.whole),
        recording_id=event.recording_id if event.recording else None,
        recording_offset_s=event.recording_offset_s if event.recording else None,
        differs=tuple(differs or ()),
        resembles=tuple(resembles or ()),
        checked=None if event.checked is None else bool(event.checked),
        difference=difference and Difference(*difference),
        afterwards=bool(event.afterwards),
        unsettled=bool(event.unsettled),
    )
