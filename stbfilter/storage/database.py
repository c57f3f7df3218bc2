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
FILE_MODE = 0o640
"""Not for other users: a channel's address may hold a password."""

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
    ALTER TABLE events ADD COLUMN afterwards INTEGER;
    ALTER TABLE events ADD COLUMN unsettled INTEGER;
    ALTER TABLE events ADD COLUMN held TEXT;
    UPDATE events SET recording_offset_s =
        (SELECT max(events.start - start, 0) FROM recordings WHERE id = recording_id);
    DROP INDEX events_by_time;
    CREATE INDEX events_by_time ON events (start, channel, filter, end, whole, open, differs);

    ALTER TABLE spans ADD COLUMN lacks TEXT;
    CREATE INDEX spans_that_lack ON spans (coalesce(end, 1e999)) WHERE lacks IS NOT NULL;
    ALTER TABLE filter_spans ADD COLUMN channels TEXT;
    ALTER TABLE filter_spans ADD COLUMN needs TEXT;
    CREATE TABLE held_filter_use (since REAL NOT NULL, scopes TEXT NOT NULL);
    CREATE TABLE doubted_era (
        began REAL NOT NULL, floor REAL NOT NULL, first_event INTEGER NOT NULL,
        first_recording INTEGER NOT NULL, first_span INTEGER NOT NULL,
        boot TEXT NOT NULL, booted REAL NOT NULL
    );

    ALTER TABLE recordings ADD COLUMN head TEXT;
    ALTER TABLE recordings ADD COLUMN follows INTEGER;
    CREATE TABLE plans (
        channel TEXT PRIMARY KEY, filter TEXT NOT NULL, title TEXT,
        until REAL NOT NULL, follows INTEGER NOT NULL
    );
    CREATE TABLE endings (
        id INTEGER PRIMARY KEY, filter TEXT NOT NULL, told INTEGER NOT NULL, offsets TEXT, edl TEXT
    );
    CREATE INDEX untold_endings ON endings (id) WHERE NOT told;

    CREATE TABLE searches (
        id INTEGER PRIMARY KEY, channel TEXT, since REAL NOT NULL, until REAL NOT NULL,
        reached REAL NOT NULL, open INTEGER NOT NULL, found INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE sought (
        search INTEGER NOT NULL, filter TEXT NOT NULL, signature TEXT NOT NULL,
        needs TEXT, channels TEXT, stopped REAL, PRIMARY KEY (search, filter)
    );
    CREATE INDEX sought_by_filter ON sought (filter);
    CREATE TABLE searched_spans (
        search INTEGER NOT NULL, channel TEXT NOT NULL, needs TEXT,
        start REAL NOT NULL, end REAL NOT NULL
    );
    CREATE INDEX searched_spans_by_search ON searched_spans (search, channel, end);
    CREATE INDEX searched_spans_by_end ON searched_spans (end);

    CREATE TABLE letters (
        destination TEXT NOT NULL, notice_id TEXT NOT NULL, body TEXT NOT NULL,
        UNIQUE (destination, notice_id)
    );
    CREATE TABLE tellings (event_id INTEGER PRIMARY KEY, filter TEXT);

    CREATE TABLE repeats (
        id INTEGER PRIMARY KEY AUTOINCREMENT, length_s REAL NOT NULL,
        is_compound INTEGER NOT NULL DEFAULT 0, hidden INTEGER NOT NULL DEFAULT 0, filter TEXT,
        airings INTEGER NOT NULL DEFAULT 0, first REAL, last REAL,
        preview TEXT NOT NULL, template BLOB NOT NULL
    );
    CREATE TABLE repeat_airings (
        repeat INTEGER NOT NULL, channel TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
        own INTEGER NOT NULL, PRIMARY KEY (repeat, start, channel)
    ) WITHOUT ROWID;
    CREATE INDEX repeat_airings_by_channel ON repeat_airings (channel, start, end, own);
    CREATE TABLE repeat_progress (channel TEXT PRIMARY KEY, until REAL NOT NULL);
    """,
    "ALTER TABLE spans ADD COLUMN lag_s REAL NOT NULL DEFAULT 0",
]
"""Step n takes the schema from version n to n + 1. Add steps; never change a released one."""


class DamagedDatabaseError(StbfilterError):
    """The file is there, but SQLite cannot make sense of it."""


def connect(state_dir: Path) -> sqlite3.Connection:
    """Open the database for one thread at a time, creating or upgrading it if need be."""
    path = state_dir / FILE_NAME
    with explained(path):
        if not path.exists():
            path.touch(FILE_MODE)
        db = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        try:
            db.execute("PRAGMA synchronous = FULL")  # a commit must outlast a power cut
            version = _version(db, path)
            db.execute("PRAGMA journal_mode = WAL")  # a restored copy comes without it
            if version < len(MIGRATIONS):
                _migrate(db, path)
        except BaseException:
            db.close()
            raise
    return db


def connect_unchanged(state_dir: Path) -> sqlite3.Connection | None:
    """Open the file read-only, whether the receiver runs or not. None if it never has."""
    path = state_dir.absolute() / FILE_NAME
    if not path.exists():
        return None
    # With no log there is no writer. SQLite would make the log, which needs a writable folder.
    at_rest = not Path(f"{path}-wal").exists() and not os.access(state_dir, os.W_OK)
    with explained(path):
        uri = f"{path.as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
        db = sqlite3.connect(uri, uri=True, timeout=10, isolation_level=None)
        if _version(db, path):
            return db
    db.close()
    return None


def connect_to_read(state_dir: Path) -> sqlite3.Connection | None:
    """As `connect_unchanged`, but always with the present schema."""
    path, db = state_dir / FILE_NAME, connect_unchanged(state_dir)
    if db is None or _version(db, path) == len(MIGRATIONS):
        return db
    # An older release may still be using the file, so a temporary copy is upgraded.
    with closing(db), explained(path):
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
            f"the database {path} is damaged: {error}; start the receiver, which recovers it"
        ) from None


def is_damage(error: Exception) -> bool:
    """SQLite raises its base class only for a file that it cannot make sense of."""
    return type(error) in (sqlite3.DatabaseError, DamagedDatabaseError)


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StbfilterError(
            f"{path} was written by a newer release (schema {version}; this one reads up to "
            f"{len(MIGRATIONS)}); upgrade stbfilter, or choose another state_dir"
        )
    return version


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    with transaction(db):
        for step in MIGRATIONS[_version(db, path) :]:
            for statement in step.split(";"):
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
