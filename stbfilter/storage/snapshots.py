"""Copies of the database: the receiver's own snapshot, recovery from it, and the user's backup."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from stbfilter.atomic import whole_file
from stbfilter.config.example_folders import MEMORY_FILE
from stbfilter.config.tags import TAGS_FILE
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.storage.credentials import Credentials
from stbfilter.storage.database import (
    FILE_MODE,
    FILE_NAME,
    DamagedDatabaseError,
    connect,
    connect_unchanged,
    explained,
    is_damage,
)
from stbfilter.storage.letters import forget_unsent
from stbfilter.storage.reserve import RESERVE_BYTES

SNAPSHOT = Path("snapshot", FILE_NAME)
LOCK_NAME = "lock"
_SUSPECT = "database-damaged"
_KEPT = (MEMORY_FILE, TAGS_FILE, "examples/*", "playlists/*")
"""These go beside the database and the credentials."""
_SMALL_BYTES = 20_000_000  # checked or copied in under a second
_BYTES_PER_S = 10_000  # what snapshots may write on average, to spare a flash disk
_LONGEST_WAIT_S = 6 * 3600
_CONTENTS = """
    SELECT (SELECT max(id) FROM events), (SELECT count(*) FROM events WHERE open),
    (SELECT total(id) FROM recordings WHERE deleted = 0 AND pinned = 1),
    (SELECT max(id) FROM recordings), (SELECT group_concat(settings) FROM channels),
    (SELECT group_concat(settings) FROM filters)
"""


class Snapshots:
    """Keeps the snapshot recent: within seconds for a small database, hours for a large one."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._path = state_dir, state_dir / SNAPSHOT
        self._contents: int | None = None
        self._taken_s = time.monotonic()

    def refresh(self, db: sqlite3.Connection, is_last: bool = False) -> None:
        """Raises sqlite3.Error or OSError, and the old snapshot then stays."""
        size_bytes = db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]
        age_s = time.monotonic() - self._taken_s
        is_forced = size_bytes < _SMALL_BYTES if is_last else self._is_overdue()
        if not is_forced and (is_last or age_s < size_bytes / _BYTES_PER_S):
            return
        contents = hash(db.execute(_CONTENTS).fetchone())
        has_room = shutil.disk_usage(self._state_dir).free > size_bytes + 2 * RESERVE_BYTES
        if has_room and (is_forced or contents != self._contents):
            self._path.parent.mkdir(exist_ok=True)
            for draft in self._path.parent.glob(".*.part"):  # left by a kill
                draft.unlink()
            _copy_database(db, self._path)
            self._contents, self._taken_s = contents, time.monotonic()

    def _is_overdue(self) -> bool:
        return (
            not self._path.exists()
            or abs(time.time() - self._path.stat().st_mtime) > _LONGEST_WAIT_S
        )


def note_damage(state_dir: Path, error: Exception) -> str | None:
    """If the error shows damage, have the next start check the whole file. Returns the alarm."""
    if not is_damage(error):
        return None
    with suppress(OSError):
        (state_dir / _SUSPECT).touch()
    return f"the database in {state_dir} is damaged; restart the receiver, which then recovers it"


def require_sound(state_dir: Path) -> None:
    """Raises DamagedDatabaseError. A large file is read through only once it is suspect."""
    path = state_dir / FILE_NAME
    size_bytes = path.stat().st_size if path.exists() else 0
    if not size_bytes and (state_dir / SNAPSHOT).exists():
        raise DamagedDatabaseError(f"{path} is gone")
    if size_bytes < _SMALL_BYTES or (state_dir / _SUSPECT).exists():
        with closing(connect(state_dir)) as db, explained(path):
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
        (state_dir / _SUSPECT).unlink(missing_ok=True)


def replace_damaged(state_dir: Path) -> str:
    """Set the database aside, and go on from the snapshot if that is sound. Returns the alarm."""
    kept = _set_aside(state_dir / FILE_NAME)
    loss = f"the database was damaged, and is kept as {kept}" if kept else "the database was lost"
    snapshot = state_dir / SNAPSHOT
    if snapshot.exists():
        taken = time.strftime("%Y-%m-%d %H:%M", time.localtime(snapshot.stat().st_mtime))
        with snapshot.open("rb") as source, whole_file(state_dir / FILE_NAME, FILE_MODE) as target:
            shutil.copyfileobj(source, target)
        try:
            require_sound(state_dir)
        except DamagedDatabaseError:
            _set_aside(snapshot)
            (state_dir / FILE_NAME).unlink()
        else:
            with closing(connect(state_dir)) as db:
                forget_unsent(db)
            return (
                f"{loss}; the snapshot of {taken} has taken its place, without what came later; "
                "check the disk, then restart the receiver to end this alarm"
            )
    return f"{loss}; a new one has begun; restore a backup, or restart to end this alarm"


def back_up(state_dir: Path, target: Path) -> None:
    """Copy what cannot be made again, recordings aside. The receiver may be running."""
    if (target / LOCK_NAME).exists() or target.resolve() == state_dir.resolve():
        raise UsageError(f"{target} is a receiver's state folder; choose a folder of its own")
    if (db := connect_unchanged(state_dir)) is None:
        raise StbfilterError(
            f"there is nothing to back up: the receiver has not run in {state_dir}"
        )
    with closing(db):
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        with explained(state_dir / FILE_NAME):
            _copy_database(db, target / FILE_NAME)
    # After the database, so that every filter in the copy has its example.
    kept = (path for pattern in _KEPT for path in state_dir.glob(pattern))
    for path in (Credentials(state_dir).path, *kept):
        copy = target / path.relative_to(state_dir)
        copy.parent.mkdir(exist_ok=True)
        with (
            suppress(FileNotFoundError),
            path.open("rb") as source,
            whole_file(copy, path.stat().st_mode & 0o777) as file,
        ):
            shutil.copyfileobj(source, file)


def _copy_database(db: sqlite3.Connection, target: Path) -> None:
    """VACUUM reads every row, so a damaged file never replaces a sound copy."""
    with whole_file(target, FILE_MODE) as file:
        db.execute("VACUUM INTO ?", (str(Path(file.name).absolute()),))


def _set_aside(path: Path) -> str | None:
    """A damaged file is never deleted. Returns its new name, if there was one."""
    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    for ending in ("-shm", "-wal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{kept}{ending}")
    return kept.name if kept.exists() else None
