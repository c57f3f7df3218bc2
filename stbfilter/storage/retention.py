"""Deleting old recordings, when the user has set a limit."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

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

_BATCH = 500
# A sweep of a large archive would otherwise fight reception and the panel for the GIL.
_BETWEEN_RESTS, _REST_S = 100, 0.03


def enforce_limits(db: sqlite3.Connection, limits: RecordingsConfig, now: float) -> list[Recording]:
    """Delete the oldest until the limits hold. Returns those that are gone."""
    if limits.max_age_s is None and limits.max_size_bytes is None:
        return []
    oldest_end = now - limits.max_age_s if limits.max_age_s else float("-inf")
    excess_bytes = recording_totals(db)[1] - limits.max_size_bytes if limits.max_size_bytes else 0
    gone = []
    for recording in _oldest_first(db):
        if excess_bytes <= 0 and recording.start >= oldest_end:
            break
        due = excess_bytes > 0 or recording.end < oldest_end
        if not due or recording.pinned or recording.open:
            continue
        # A file that cannot be deleted now still counts, or newer ones would go in its place.
        excess_bytes -= recording.size_bytes
        if get_recording(db, recording.id) == recording and _expire(db, recording):
            gone.append(recording)
    return gone


def forget_missing(db: sqlite3.Connection) -> list[Recording]:
    """Take files that the user has deleted or moved off the list."""
    gone = []
    for count, recording in enumerate(_oldest_first(db), 1):
        if count % _BETWEEN_RESTS == 0:
            time.sleep(_REST_S)
        path = Path(recording.path)
        with suppress(OSError):
            if not (recording.open or path.exists() or is_unmounted(db, path)):
                forget_recording(db, recording)
                gone.append(recording)
    return gone


def _oldest_first(db: sqlite3.Connection) -> Iterator[Recording]:
    """In batches, so that no query stays open while the disk works."""
    after: tuple[float, int] = (float("-inf"), 0)
    condition = f"(start, id) > (?, ?) ORDER BY start, id LIMIT {_BATCH}"
    while batch := select_recordings(db, condition, *after):
        yield from batch
        after = batch[-1].start, batch[-1].id


def _expire(db: sqlite3.Connection, recording: Recording) -> bool:
    path = Path(recording.path)
    try:
        if path.exists() and path.stat().st_size != recording.size_bytes:
            _log.warning("%s was changed by someone else; it is left alone from now on", path)
            forget_recording(db, recording)
        else:
            delete_recording(db, recording)
            _log.info("deleted %s to keep within the limits", path)
    except (StbfilterError, OSError) as error:
        _log.debug("%s", error)  # tried again in the next round
        return False
    return True
