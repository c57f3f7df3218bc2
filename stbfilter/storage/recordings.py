"""The list of recordings, and deleting one."""

import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from stbfilter.errors import StbfilterError
from stbfilter.storage.folder import is_unmounted


class Recording(NamedTuple):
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

    def save(self, db: sqlite3.Connection) -> None:
        """A pin set in the meantime is kept. One with no bytes has no file."""
        db.execute(
            "INSERT INTO recordings VALUES (?,?,?,?,?,?,?,?,?) ON CONFLICT (id) DO UPDATE SET "
            "path = excluded.path, end = excluded.end, size_bytes = excluded.size_bytes, "
            "open = excluded.open, deleted = excluded.deleted",
            (*self, not self.size_bytes),
        )


def select_recordings(db: sqlite3.Connection, condition: str, *values: Any) -> list[Recording]:
    """The recordings that still exist and meet an SQL condition."""
    rows = db.execute(f"SELECT * FROM recordings WHERE deleted = 0 AND {condition}", values)
    return [Recording._make((*row[:6], bool(row[6]), bool(row[7]))) for row in rows]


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
    """Delete the file; its events stay. No lock on the database is held while the disk works."""
    if recording.open:
        raise StbfilterError("the recording is still being written; delete it when it has ended")
    path = Path(recording.path)
    try:
        if is_unmounted(db, path):
            raise StbfilterError(f"cannot delete {path}: its disk is not mounted")
        path.unlink(missing_ok=True)
    except OSError as error:
        raise StbfilterError(f"cannot delete {path}: {error.strerror}") from None
    forget_recording(db, recording)


def forget_recording(db: sqlite3.Connection, recording: Recording) -> None:
    db.execute("UPDATE recordings SET deleted = 1, open = 0 WHERE id = ?", (recording.id,))
