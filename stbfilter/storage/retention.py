"""Deleting old recordings, when the user has set a limit."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Literal

from stbfilter.config.receiver import RecordingsConfig
from stbfilter.errors import StbfilterError
from stbfilter.storage.folder import is_unmounted
from stbfilter.storage.recordings import (
    Recording,
    delete_recording,
    forget_recording,
    get_recording,
    recording_totals,
    select_recordings,
)

_log = logging.getLogger(__name__)

NEW_S = 86400
"""For how long a recording is spared when pinned ones leave it no room."""
_LEAST_ROOM = 0.1  # of max_size
_BATCH = 500
# A sweep of a large archive would otherwise fight reception and the panel for the GIL.
_BETWEEN_RESTS, _REST_S = 100, 0.03


def enforce_limits(
    db: sqlite3.Connection, limits: RecordingsConfig, now: float | None
) -> list[Recording]:
    """Delete the oldest until the limits hold. Returns those that are gone.

    `now` is None while the clock is in doubt. Nothing then has an age.
    """
    if limits.max_age_s is None and limits.max_size_bytes is None:
        return []
    if now is None or db.execute("SELECT 1 FROM doubted_era").fetchone():
        now = -inf
    oldest_end = now - (limits.max_age_s or inf)
    spared_end = now - NEW_S if crowding_alarm(db, limits) else inf
    excess_bytes = recording_totals(db)[1] - limits.max_size_bytes if limits.max_size_bytes else 0
    gone = []
    for recording in _in_order(db, "id" if now == -inf else "start"):
        if excess_bytes <= 0 and recording.start >= oldest_end:
            break
        due = (excess_bytes > 0 and recording.end < spared_end) or recording.end < oldest_end
        if not due or recording.pinned or recording.open:
            continue
        # A file that cannot be deleted now still counts, or newer ones would go in its place.
        excess_bytes -= recording.size_bytes
        # It may have been pinned or redated since its batch was read.
        present = get_recording(db, recording.id)
        if present == recording and _expire(db, recording):
            gone.append(recording)
    return gone


def crowding_alarm(db: sqlite3.Connection, limits: RecordingsConfig) -> str | None:
    """An alarm if pinned recordings leave too little of `max_size` for new ones."""
    if (max_bytes := limits.max_size_bytes) is None:
        return None
    query = "SELECT total(size_bytes) FROM recordings WHERE deleted = 0 AND pinned = 1"
    (pinned_bytes,) = db.execute(query).fetchone()
    newest = select_recordings(db, "pinned = 0 ORDER BY start DESC LIMIT 1")
    needed_bytes = max([max_bytes * _LEAST_ROOM, *(one.size_bytes for one in newest)])
    if not pinned_bytes or pinned_bytes + needed_bytes <= max_bytes:
        return None
    return (
        "pinned recordings fill max_size, so new ones are kept beyond it, for a day each; "
        "unpin or delete some, or raise max_size"
    )


def forget_missing(db: sqlite3.Connection) -> list[Recording]:
    """Take files that the user has deleted or moved off the list."""
    gone = []
    for count, recording in enumerate(_in_order(db, "start"), 1):
        if count % _BETWEEN_RESTS == 0:
            time.sleep(_REST_S)
        path = Path(recording.path)
        with suppress(OSError):
            if not (recording.open or path.exists() or is_unmounted(db, path)):
                forget_recording(db, recording)
                gone.append(recording)
    return gone


def _in_order(db: sqlite3.Connection, field: Literal["start", "id"]) -> Iterator[Recording]:
    """In batches, so that no query stays open while the disk works."""
    after: tuple[float, int] = (-inf, 0)
    condition = f"({field}, id) > (?, ?) ORDER BY {field}, id LIMIT {_BATCH}"
    while batch := select_recordings(db, condition, *after):
        yield from batch
        after = getattr(batch[-1], field), batch[-1].id


def _expire(db: sqlite3.Connection, recording: Recording) -> bool:
    try:
        delete_recording(db, recording)
    except StbfilterError as error:
        _log.debug("%s", error)  # tried again in the next round
        return False
    _log.info("dropped %s to keep within the limits", recording.path)
    return True
