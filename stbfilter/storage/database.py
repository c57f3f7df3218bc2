"""The SQLite file: its schema, its version and how it is opened.

Times are Unix times. A connection commits each statement at once, unless in `transaction`.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stbfilter.errors import StbfilterError

FILE_NAME = "stbfilter.db"

MIGRATIONS = [
    """
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, filter TEXT NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, score REAL NOT NULL, open INTEGER NOT NULL,
        clip_start_s REAL, clip_end_s REAL, coverage REAL, whole INTEGER,
        title TEXT, recording_id INTEGER
    );
    CREATE INDEX events_by_time ON events (start, channel, filter, end, whole);
    CREATE INDEX events_by_filter ON events (filter, start);
    CREATE INDEX events_by_channel ON events (channel, start);
    CREATE INDEX events_by_recording ON events (recording_id, start);
    CREATE INDEX open_events ON events (id) WHERE open;

    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, path TEXT NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, size_bytes INTEGER NOT NULL, open INTEGER NOT NULL,
        pinned INTEGER NOT NULL DEFAULT 0, deleted INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX recordings_by_time ON recordings (deleted, start, size_bytes);
    CREATE INDEX recordings_by_channel ON recordings (deleted, channel, start);
    CREATE INDEX recordings_by_pin ON recordings (deleted, pinned, start);

    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL, open INTEGER NOT NULL
    );
    CREATE TABLE spans (
        id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL, channel TEXT NOT NULL,
        start REAL NOT NULL, end REAL, cause TEXT
    );
    CREATE INDEX spans_by_end ON spans (end);
    CREATE INDEX spans_by_channel ON spans (channel, end);
    CREATE TABLE filter_spans (filter TEXT NOT NULL, start REAL NOT NULL, end REAL, cause TEXT);
    CREATE INDEX filter_spans_by_filter ON filter_spans (filter, start, end);

    CREATE TABLE folders (path TEXT PRIMARY KEY, mount_point TEXT NOT NULL);
    CREATE TABLE channels (name TEXT PRIMARY KEY, settings TEXT NOT NULL);
    CREATE TABLE filters (name TEXT PRIMARY KEY, settings TEXT NOT NULL);
    """,
    """
    ALTER TABLE events ADD COLUMN recording_offset_s REAL;
    ALTER TABLE events ADD COLUMN best_s REAL;
    ALTER TABLE events ADD COLUMN differs TEXT;
    ALTER TABLE events ADD COLUMN resembles TEXT;
    ALTER TABLE events ADD COLUMN checked INTEGER;
    ALTER TABLE events ADD COLUMN difference TEXT;
    UPDATE events SET recording_offset_s =
        (SELECT max(events.start - start, 0) FROM recordings WHERE id = recording_id);
    DROP INDEX events_by_time;
    CREATE INDEX events_by_time ON events (start, channel, filter, end, whole, open, differs);

    ALTER TABLE spans ADD COLUMN lacks TEXT;
    ALTER TABLE filter_spans ADD COLUMN channels TEXT;
    ALTER TABLE filter_spans ADD COLUMN needs TEXT;
    """,
]
"""Step n takes the schema from version n to n + 1. Add steps; never change a released one."""


class DamagedDatabaseError(StbfilterError):
    """The file is there, but SQLite cannot make sense of it."""


def connect(state_dir: Path) -> sqlite3.Connection:
    """Open the database for one thread at a time, creating or upgrading it if need be."""
    path = state_dir / FILE_NAME
    with explained(path):
        if not path.exists():
            # Not for other users: a channel's address may hold a password.
            path.touch(0o640)
        db = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        try:
            db.execute("PRAGMA synchronous = FULL")  # a commit must outlast a power cut
            if _version(db, path) < len(MIGRATIONS):
                _migrate(db, path)
        except BaseException:
            db.close()
            raise
    return db


def connect_to_read(state_dir: Path) -> sqlite3.Connection | None:
    """Open the database unchanged, whether the receiver runs or not. None if it never has."""
    path = state_dir.absolute() / FILE_NAME
    if not path.exists():
        return None
    # With no log there is no writer. SQLite would make the log, which needs a writable folder.
    at_rest = not Path(f"{path}-wal").exists() and not os.access(state_dir, os.W_OK)
    with explained(path):
        uri = f"{path.as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
        db = sqlite3.connect(uri, uri=True, timeout=10, isolation_level=None)
        if (version := _version(db, path)) == len(MIGRATIONS):
            return db
        with closing(db):
            if not version:
                return None
            # An older release may still be using the file, so a temporary copy is upgraded.
            db.backup(copy := sqlite3.connect("", isolation_level=None))
        _migrate(copy, path)
        return copy


def distinct(db: sqlite3.Connection, table: str, column: str) -> list[str]:
    """The values of an indexed column, in order, at one look-up each."""
    query = f"""
        WITH RECURSIVE names(name) AS (
            SELECT min({column}) FROM {table} UNION ALL
            SELECT (SELECT min({column}) FROM {table} WHERE {column} > name) FROM names
            WHERE name IS NOT NULL
        )
        SELECT name FROM names WHERE name IS NOT NULL
    """
    return [name for (name,) in db.execute(query)]


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into the product's own."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StbfilterError(
            f"cannot use the database {path}: {error}; check its permissions and free space"
        ) from None
    except sqlite3.DatabaseError as error:
        raise DamagedDatabaseError(
            f"the database {path} is damaged: {error}; restore a copy, or move it away"
        ) from None


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StbfilterError(
            f"{path} was written by a newer release (schema {version}; this one reads up to "
            f"{len(MIGRATIONS)}); upgrade stbfilter, or choose another state_dir"
        )
    return version


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    with transaction(db):
        for step in MIGRATIONS[_version(db, path) :]:
            for statement in step.split(";"):
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
