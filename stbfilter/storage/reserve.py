"""Room that is kept in a file and given up when the disk fills, so that events are still logged."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 8_000_000
_FILE_NAME = "reserve"


def keep_reserve(state_dir: Path) -> None:
    path = state_dir / _FILE_NAME
    with suppress(OSError):
        if not path.exists() and shutil.disk_usage(state_dir).free > 2 * RESERVE_BYTES:
            with path.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)


def release_reserve(state_dir: Path) -> bool:
    """Whether the disk was short of room and has now been given some."""
    with suppress(OSError):
        if shutil.disk_usage(state_dir).free < RESERVE_BYTES:
            (state_dir / _FILE_NAME).unlink()
            return True
    return False
