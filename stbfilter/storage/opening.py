"""Taking the state folder at a start, and picking up from the last run."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stbfilter.errors import StbfilterError
from stbfilter.storage.clock import fresh_era
from stbfilter.storage.database import (
    FILE_NAME,
    DamagedDatabaseError,
    connect,
    explained,
    transaction,
)
from stbfilter.storage.eras import Era, FirstIds, resume_era
from stbfilter.storage.letters import Unsent, unsent
from stbfilter.storage.plans import RecordingPlan, stored_plans
from stbfilter.storage.reserve import release_reserve
from stbfilter.storage.snapshots import LOCK_NAME, replace_damaged, require_sound
from stbfilter.storage.watch_log import close_abandoned


class Opened(NamedTuple):
    """The database, and what the last run left in it for this one."""

    db: sqlite3.Connection
    first_ids: FirstIds
    era: Era
    plans: list[RecordingPlan]
    unsent: Unsent
    loss: str | None
    """An alarm, if the database had to be replaced."""


@contextmanager
def open_state(state_dir: Path) -> Iterator[Opened]:
    """An unattended receiver goes on from a full disk or a damaged database."""
    with _lock(state_dir):
        release_reserve(state_dir)
        try:
            require_sound(state_dir)
            opened = _resume(state_dir, None)
        except DamagedDatabaseError:
            opened = _resume(state_dir, replace_damaged(state_dir))
        yield opened


@contextmanager
def _lock(state_dir: Path) -> Iterator[None]:
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        file = (state_dir / LOCK_NAME).open("ab")
    except OSError as error:
        raise StbfilterError(
            f"cannot use the state folder {state_dir}: {error.strerror}; "
            "set state_dir to a folder that this user can write"
        ) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StbfilterError(
                f"another receiver is using the state folder {state_dir}; "
                "stop it, or give this one its own state_dir"
            ) from None
        yield


def _resume(state_dir: Path, loss: str | None) -> Opened:
    db = connect(state_dir)

    def after(*columns: tuple[str, str]) -> int:
        queries = (f"SELECT max({column}) FROM {table}" for table, column in columns)
        return 1 + max(db.execute(query).fetchone()[0] or 0 for query in queries)

    try:
        with explained(state_dir / FILE_NAME), transaction(db):
            db.execute("UPDATE events SET open = 0 WHERE open")
            close_abandoned(db)
            ids = FirstIds(
                after(("events", "id")),
                after(("recordings", "id"), ("events", "recording_id"), ("plans", "follows")),
                after(("spans", "id"), ("runs", "id")),
            )
            era = resume_era(db, fresh_era(ids))
            return Opened(db, ids, era, stored_plans(db), unsent(db), loss)
    except StbfilterError:
        db.close()
        raise
