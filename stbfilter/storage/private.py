"""Files of secrets, which the daemon and the commands both change."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stbfilter.atomic import whole_file

_MODE = 0o600


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold it from reading the file until it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = os.open(path.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, _MODE)
    try:
        _hand_over(lock, path.parent)
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def write_private(path: Path, text: str) -> None:
    with whole_file(path, _MODE) as file:
        _hand_over(file.fileno(), path.parent)
        file.write(text.encode())


def _hand_over(descriptor: int, folder: Path) -> None:
    """Keep a file that was made under sudo readable by the daemon's user."""
    status = folder.stat()
    if os.geteuid() == 0 and status.st_uid != 0:
        os.fchown(descriptor, status.st_uid, status.st_gid)
