"""The recordings folder: whether it is fit for use, and its catalogue.

The catalogue lists the files that the receiver made there, one JSON line each. It tells them from
other people's files when the database is lost. Every function here may block on a bad disk.
"""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from stbfilter.atomic import whole_file
from stbfilter.errors import StbfilterError

CATALOGUE = ".stbfilter-catalogue"
_CATALOGUE_VERSION = 1


class Listing(NamedTuple):
    path: str
    """Relative to the folder."""
    channel: str
    start: float
    id: int
    """The recording's, in the database of its time."""


def claim_folder(db: sqlite3.Connection, folder: Path, is_default: bool) -> None:
    """Make the folder ready and prove that it takes data. Raises StbfilterError or OSError."""
    if not (folder / CATALOGUE).exists():
        known = db.execute("SELECT mount_point FROM folders WHERE path = ?", (str(folder),))
        for (mount_point,) in known.fetchall():
            if _has_fallen_back(folder, Path(mount_point)):
                raise StbfilterError(
                    f"{mount_point} is not mounted; mount it, or create the empty file "
                    f"{folder / CATALOGUE} to record on the disk that is there now"
                )
            if not is_default and not folder.is_dir():
                raise StbfilterError(f"{folder} is gone; mount its disk, or create the folder")
        folder.mkdir(parents=True, exist_ok=True)
    (folder / CATALOGUE).open("ab").close()
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(4096))
    db.execute("REPLACE INTO folders VALUES (?, ?)", (str(folder), str(_mount_point(folder))))


def is_unmounted(db: sqlite3.Connection, path: Path) -> bool:
    """Whether a recording is on a disk that is away, so that its absence means nothing."""
    folders = [Path(folder) for (folder,) in db.execute("SELECT path FROM folders").fetchall()]
    homes = [folder for folder in folders if path.is_relative_to(folder)]
    return not path.exists() and not any((home / CATALOGUE).exists() for home in homes)


def require_space(folder: Path, floor_bytes: int) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < floor_bytes:
        raise StbfilterError(
            f"the disk of {folder} is full, with {free_bytes // 10**6} MB free; delete files, "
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
                listing = Listing(path, channel, +fields["start"], int(fields["id"]))
            except (ValueError, KeyError, TypeError):
                continue  # cut short by a crash
            if not Path(listing.path).is_absolute() and ".." not in Path(listing.path).parts:
                yield listing


def replace_listings(folder: Path, listings: Iterable[Listing]) -> None:
    with whole_file(folder / CATALOGUE) as file:
        file.write("".join(map(_line, listings)).encode())


def _line(listing: Listing) -> str:
    # The break comes first, so that a torn line never spoils the next.
    return "\n" + json.dumps({"version": _CATALOGUE_VERSION, **listing._asdict()})


def _mount_point(folder: Path) -> Path:
    real = folder.resolve()
    return next((path for path in (real, *real.parents) if path.is_mount()), Path(real.root))


def _has_fallen_back(folder: Path, mount_point: Path) -> bool:
    return _mount_point(folder) in mount_point.parents
