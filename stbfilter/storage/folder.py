"""The recordings folder: whether it is fit for use, and its catalogue.

The catalogue lists the files that the receiver made there, one JSON line each. It tells them from
other people's files when the database is lost. Every function here may block on a bad disk.
"""

import hashlib
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from stbfilter.atomic import whole_file
from stbfilter.errors import StbfilterError
from stbfilter.storage.mounts import missing_mount, mount_point

CATALOGUE = ".stbfilter-catalogue"
_CATALOGUE_VERSION = 1
_HEAD_BYTES = 4096  # a power cut keeps or loses a whole page
_SYNC_BYTE = b"\x47"


class Listing(NamedTuple):
    """One line of the catalogue. A later line for the same path replaces it."""

    path: str
    """Relative to the folder."""
    channel: str
    start: float
    id: int
    """The recording's, in the database of its time."""
    head: str | None = None
    """From `head_of`. The first release wrote none."""
    size_bytes: int | None = None
    """None until the file is closed."""


def head_of(first_bytes: bytes) -> str:
    """What tells a recording from another file of its name: a length, and those bytes' hash."""
    head = first_bytes[:_HEAD_BYTES]
    return f"{len(head)}:{hashlib.sha256(head).hexdigest()[:16]}"


def begins_with(path: Path, head: str | None) -> bool:
    """Whether the file begins as that recording did, or with the zeros that a power cut leaves."""
    try:
        with path.open("rb") as file:
            found = file.read(_HEAD_BYTES)
    except OSError:
        return True  # a disk's bad moment must not disown a recording
    if not found.strip(b"\0"):
        return True
    if head is None:
        return found.startswith(_SYNC_BYTE)
    length = head.partition(":")[0]
    return length.isdecimal() and head_of(found[: int(length)]) == head


def claim_folder(db: sqlite3.Connection, folder: Path, is_default: bool) -> None:
    """Make the folder ready and prove that it takes data. Raises StbfilterError or OSError."""
    if not (folder / CATALOGUE).exists():
        known = db.execute("SELECT mount_point FROM folders WHERE path = ?", (str(folder),))
        last_seen = next((Path(path) for (path,) in known.fetchall()), None)
        if (last_seen or not is_default) and (missing := missing_mount(folder, last_seen)):
            raise StbfilterError(
                f"{missing} is not mounted; mount it, or create the empty file "
                f"{folder / CATALOGUE} to record on the disk that is there now"
            )
        if last_seen and not is_default and not folder.is_dir():
            raise StbfilterError(f"{folder} is gone; mount its disk, or create the folder")
        folder.mkdir(parents=True, exist_ok=True)
    (folder / CATALOGUE).open("ab").close()
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(4096))
    db.execute("REPLACE INTO folders VALUES (?, ?)", (str(folder), str(mount_point(folder))))


def is_unmounted(db: sqlite3.Connection, path: Path) -> bool:
    """Whether a recording is on a disk that is away, so that its absence means nothing."""
    folders = [Path(folder) for (folder,) in db.execute("SELECT path FROM folders").fetchall()]
    homes = [folder for folder in folders if path.is_relative_to(folder)]
    return not path.exists() and not any((home / CATALOGUE).exists() for home in homes)


def require_space(folder: Path, floor_bytes: int) -> None:
    if shutil.disk_usage(folder).free < floor_bytes:
        raise StbfilterError(
            f"the disk of {folder} is full; delete files, "
            "or set max_size, max_age or min_free under 'recordings'"
        )


def add_listing(folder: Path, listing: Listing) -> None:
    with (folder / CATALOGUE).open("a", encoding="ascii") as catalogue:
        catalogue.write(_line(listing))


def read_listings(folder: Path) -> Iterator[Listing]:
    with (folder / CATALOGUE).open("rb") as catalogue:
        for line in catalogue:
            try:
                fields = json.loads(line)
                path, channel = str(fields["path"]), str(fields["channel"])
                proof = fields.get("head") and str(fields["head"]), fields.get("size_bytes")
                listing = Listing(path, channel, +fields["start"], int(fields["id"]), *proof)
            except ValueError, KeyError, TypeError:
                continue  # cut short by a crash
            if not Path(listing.path).is_absolute() and ".." not in Path(listing.path).parts:
                yield listing


def replace_listings(folder: Path, listings: Iterable[Listing]) -> None:
    with whole_file(folder / CATALOGUE) as file:
        file.write("".join(map(_line, listings)).encode())


def _line(listing: Listing) -> str:
    # The break comes first, so that a torn line never spoils the next.
    return "\n" + json.dumps({"version": _CATALOGUE_VERSION, **listing._asdict()})
