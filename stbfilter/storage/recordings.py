"""The list of recordings, and deleting one."""

import logging
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stbfilter.errors import StbfilterError
from stbfilter.storage.edl import edl_path, put_edl
from stbfilter.storage.folder import begins_with, is_unmounted

_log = logging.getLogger(__name__)


class Recording(NamedTuple):
    """One file that the receiver made."""

    id: int
    channel: str
    path: str
    start: float
    """Unix time, as is `end`."""
    end: float
    size_bytes: int
    open: bool = False
    """Still being written."""
    pinned: bool = False
    """Never deleted by a limit."""
    head: str | None = None
    """From `folder.head_of`."""
    follows: int | None = None
    """The id of the file that this one continues, after a split, an outage or a restart."""
    gap_s: float | None = None
    """How much is missing between that one and this. It is filled in on reading."""

    def save(self, db: sqlite3.Connection) -> None:
        """A pin set in the meantime is kept. One with no bytes has no file."""
        db.execute(
            f"INSERT INTO recordings ({_COLUMNS}, deleted) VALUES (?,?,?,?,?,?,?,?,?,?,?) "
            "ON CONFLICT (id) DO UPDATE SET path = excluded.path, "
            "start = excluded.start, end = excluded.end, size_bytes = excluded.size_bytes, "
            "open = excluded.open, deleted = excluded.deleted",
            (*self[:-1], not self.size_bytes),
        )


_COLUMNS = ", ".join(Recording._fields[:-1])
_GAP = "max(start - (SELECT end FROM recordings AS earlier WHERE id = recordings.follows), 0)"


def select_recordings(db: sqlite3.Connection, condition: str, *values: Any) -> list[Recording]:
    """The recordings that still exist and meet an SQL condition."""
    query = f"SELECT {_COLUMNS}, {_GAP} FROM recordings WHERE deleted = 0 AND {condition}"
    rows = db.execute(query, values)
    return [Recording._make((*row[:6], bool(row[6]), bool(row[7]), *row[8:])) for row in rows]


def get_recording(db: sqlite3.Connection, recording_id: int) -> Recording | None:
    return next(iter(select_recordings(db, "id = ?", recording_id)), None)


def page_of_recordings(
    db: sqlite3.Connection,
    limit: int,
    before: int | None = None,
    channel: str | None = None,
    pinned: bool | None = None,
) -> list[Recording]:
    """Newest first. `before` is the id of the last recording of the page before."""
    tests = {
        "(start, id) < (SELECT start, id FROM recordings WHERE id = ?)": before,
        "channel = ?": channel,
        "pinned = ?": pinned,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    condition = f"{' AND '.join(given) or 1} ORDER BY start DESC, id DESC LIMIT ?"
    return select_recordings(db, condition, *given.values(), limit)


def recording_totals(db: sqlite3.Connection) -> tuple[int, int]:
    """How many there are, and their size in bytes."""
    query = "SELECT count(*), coalesce(sum(size_bytes), 0) FROM recordings WHERE deleted = 0"
    count, size_bytes = db.execute(query).fetchone()
    return count, size_bytes


def set_pinned(db: sqlite3.Connection, recording_id: int, pinned: bool) -> bool:
    """False if there is no such recording."""
    query = "UPDATE recordings SET pinned = ? WHERE id = ? AND NOT deleted"
    return db.execute(query, (pinned, recording_id)).rowcount > 0


def delete_recording(db: sqlite3.Connection, recording: Recording) -> None:
    """Delete the file; its events stay. No lock on the database is held while the disk works.

    A file that someone has changed or replaced is only taken off the list.
    """
    if recording.open:
        raise StbfilterError("the recording is still being written; delete it when it has ended")
    path = Path(recording.path)
    try:
        if is_unmounted(db, path):
            raise StbfilterError(f"cannot delete {path}: its disk is not mounted")
        if path.exists() and not _is_unchanged(recording):
            _log.warning("%s was changed by someone else; it is left alone from now on", path)
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise StbfilterError(f"cannot delete {path}: {error.strerror}") from None
    forget_recording(db, recording)


def _is_unchanged(recording: Recording) -> bool:
    path = Path(recording.path)
    is_same_size = path.lstat().st_size == recording.size_bytes
    return is_same_size and (recording.head is None or begins_with(path, recording.head))


def forget_recording(db: sqlite3.Connection, recording: Recording) -> None:
    """Take it off the list. Our list of its adverts goes with it."""
    with suppress(OSError):
        put_edl(db, recording.id, edl_path(recording.path), ())
    db.execute("UPDATE recordings SET deleted = 1, open = 0 WHERE id = ?", (recording.id,))
