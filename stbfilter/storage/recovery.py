"""Bringing the list of recordings back in line with the files, after a crash or a lost database."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from stbfilter.storage.database import transaction
from stbfilter.storage.folder import (
    Listing,
    begins_with,
    is_unmounted,
    read_listings,
    replace_listings,
)
from stbfilter.storage.recordings import Recording, select_recordings

_log = logging.getLogger(__name__)

_PACKET_BYTES = 188
_BLOCK_BYTES = _PACKET_BYTES * 4096


def recover(db: sqlite3.Connection, folder: Path, first_id: int, new_id: Callable[[], int]) -> None:
    """Recordings from `first_id` on belong to this run, and are left alone."""
    known = select_recordings(db, "1")
    listings = {str(folder / listing.path): listing for listing in read_listings(folder)}
    paths = {recording.path for recording in known}
    strays = {path: listing for path, listing in listings.items() if path not in paths}
    ours = {path: listing for path, listing in strays.items() if _is_ours(db, Path(path), listing)}
    changed = {r.id: r for r in known if r.open and r.id < first_id}
    changed |= {r.id: r for r in _adopt(db, ours, known, new_id)}
    repaired = [
        _closed(recording, listings.get(recording.path)) if recording.open else recording
        for recording in changed.values()
        if not is_unmounted(db, Path(recording.path))
    ]
    with transaction(db):
        for recording in repaired:
            recording.save(db)
    if repaired:
        _log.warning("recovered %d recordings in %s", len(repaired), folder)
    if gone := strays.keys() - ours.keys():
        replace_listings(folder, [listings[path] for path in listings if path not in gone])


def _is_ours(db: sqlite3.Connection, path: Path, listing: Listing) -> bool:
    if path.is_symlink() or not path.is_file() or not begins_with(path, listing.head):
        return False
    if listing.size_bytes is not None:
        return path.stat().st_size == listing.size_bytes
    query = "SELECT 1 FROM recordings WHERE deleted = 1 AND (start = ? OR id = ?) AND path = ?"
    return not db.execute(query, (listing.start, listing.id, str(path))).fetchone()


def _adopt(
    db: sqlite3.Connection,
    strays: dict[str, Listing],
    known: list[Recording],
    new_id: Callable[[], int],
) -> Iterator[Recording]:
    by_origin = {(recording.channel, recording.start): recording for recording in known}
    by_id = {(recording.id, recording.head): recording for recording in known if recording.head}
    for path, stray in strays.items():
        status = Path(path).stat()
        found = Recording(
            *(stray.id, stray.channel, path, stray.start, max(status.st_mtime, stray.start)),
            size_bytes=status.st_size,
            open=bool(stray.head),  # with no proof that it is ours, it is not trimmed
            head=stray.head,
        )
        if moved := by_id.get((stray.id, stray.head or "")) or by_origin.get(
            (stray.channel, stray.start)
        ):
            yield moved._replace(path=path)
        elif _is_awaited(db, found):
            yield found._replace(open=True)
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


def _closed(recording: Recording, listing: Listing | None) -> Recording:
    """A size of 0 takes it off the list."""
    path, size_bytes = Path(recording.path), 0
    if path.is_file() and not path.is_symlink() and begins_with(path, recording.head):
        status = path.stat()
        if listing and listing.size_bytes is not None:
            size_bytes = listing.size_bytes if listing.size_bytes == status.st_size else 0
        elif not os.access(path, os.R_OK | os.W_OK):
            size_bytes = status.st_size
        elif not (size_bytes := _drop_torn_tail(path)):
            path.unlink()
    return recording._replace(size_bytes=size_bytes, open=False)


def _drop_torn_tail(path: Path) -> int:
    """Cut off part of a packet, and the zeros that a power cut leaves. Returns the new size."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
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
