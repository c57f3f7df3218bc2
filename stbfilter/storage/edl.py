"""The edit decision list beside a recording: the stretches that a player is to skip.

Kodi reads NAME.edl beside NAME.ts. Each line has a start, an end, both in seconds, and an action.
The database keeps a digest of what was written, so a file that anyone else has made or changed is
never touched. Every function here may block on a bad disk, and may raise OSError.
"""

import hashlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from stbfilter.atomic import whole_file

_COMMERCIAL_BREAK = 3  # skipped once, and still there for whoever seeks back
_MAX_BYTES = 1 << 20


def edl_path(recording_path: str) -> Path:
    return Path(recording_path).with_suffix(".edl")


def put_edl(
    db: sqlite3.Connection, recording_id: int, path: Path, breaks: Iterable[tuple[float, float]]
) -> bool:
    """Make our file list these breaks; with none, delete it. Returns whether there is one."""
    text = "".join(f"{start:.2f}\t{end:.2f}\t{_COMMERCIAL_BREAK}\n" for start, end in breaks)
    wanted = _digest(text.encode()) if text else None
    query = "SELECT (SELECT edl FROM endings WHERE id = ?)"
    (written,) = db.execute(query, (recording_id,)).fetchone()
    if wanted == written:
        return bool(wanted)
    # A crash may have come between writing the file and noting its digest.
    if (found := _digest_at(path)) and found not in (written, wanted):
        return False
    if wanted:
        with whole_file(path) as file:
            file.write(text.encode())
    else:
        path.unlink(missing_ok=True)
    db.execute("UPDATE endings SET edl = ? WHERE id = ?", (wanted, recording_id))
    return bool(wanted)


def _digest_at(path: Path) -> str | None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        return "not a plain file"
    try:
        with path.open("rb") as file:
            return _digest(file.read(_MAX_BYTES))
    except FileNotFoundError:
        return None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
