"""Bringing the list of recordings back in line with the files, after a crash or a lost database."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from stbfilter.storage.database import transaction
from stbfilter.storage.folder import Listing, is_unmounted, read_listings, replace_listings
from stbfilter.storage.recordings import Recording, select_recordings

_log = logging.getLogger(__name__)

_PACKET_BYTES = 188
_SYNC_BYTE = b"\x47"
_BLOCK_BYTES = _PACKET_BYTES * 4096


def recover(db: sqlite3.Connection, folder: Path, first_id: int, new_id: Callable[[], int]) -> None:
    """Recordings from `first_id` on belong to this run, and are left alone."""
    known = select_recordings(db, "1")
    listings = {listing.path: listing for listing in read_listings(folder)}
    paths = {recording.path for recording in known}
    strays = [listing for listing in listings.values() if str(folder / listing.path) not in paths]
    changed = {r.id: r for r in known if r.open and r.id < first_id}
    changed |= {r.id: r for r in _adopt(db, folder, strays, known, new_id)}
    repaired = [
        _closed(recording) if recording.open else recording
        for recording in changed.values()
        if not is_unmounted(db, Path(recording.path))
    ]
    with transaction(db):
        for recording in repaired:
            recording.save(db)
    if repaired:
        _log.warning("recovered %d recordings in %s", len(repaired), folder)
    if gone := {stray for stray in strays if not (folder / stray.path).exists()}:
        replace_listings(folder, [listing for listing in listings.values() if listing not in gone])


def _adopt(
    db: sqlite3.Connection,
    folder: Path,
    strays: list[Listing],
    known: list[Recording],
    new_id: Callable[[], int],
) -> Iterator[Recording]:
    by_origin = {(recording.channel, recording.start): recording for recording in known}
    for stray in strays:
        path = folder / stray.path
        if path.is_symlink() or not path.is_file():
            continue
        end = max(path.stat().st_mtime, stray.start)
        found = Recording(stray.id, stray.channel, str(path), stray.start, end, 0, open=True)
        if moved := by_origin.get((stray.channel, stray.start)):
            yield moved._replace(path=str(path))
        elif _is_awaited(db, found):
            yield found
        else:
            # Pinned, because it may have been: the pins were in the database.
            yield found._replace(id=new_id(), pinned=True)


def _is_awaited(db: sqlite3.Connection, found: Recording) -> bool:
    """Whether a crash came after its event was stored, and before it was."""
    query = """
        SELECT 1 FROM events WHERE recording_id = ?1 AND channel = ?2 AND end >= ?3
        AND NOT EXISTS (SELECT 1 FROM recordings WHERE id = ?1)
    """
    return bool(db.execute(query, (found.id, found.channel, found.start)).fetchone())


def _closed(recording: Recording) -> Recording:
    path = Path(recording.path)
    try:
        size_bytes = _drop_torn_tail(path)
        if not size_bytes:
            path.unlink()
    except FileNotFoundError:
        size_bytes = 0
    except PermissionError:
        size_bytes = path.stat().st_size
    return recording._replace(size_bytes=size_bytes, open=False)


def _drop_torn_tail(path: Path) -> int:
    """Cut off part of a packet, and the zeros that a power cut leaves. Returns the new size."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        if os.pread(file.fileno(), 1, 0) not in (_SYNC_BYTE, b"\0"):
            return size  # someone has put another kind of file in its place
        end = size - size % _PACKET_BYTES
        while end:
            start = max(end - _BLOCK_BYTES, 0)
            sync_bytes = os.pread(file.fileno(), end - start, start)[::_PACKET_BYTES]
            end = start + len(sync_bytes.rstrip(b"\0")) * _PACKET_BYTES
            if end > start:
                break
        if end < size:
            file.truncate(end)
        return end
