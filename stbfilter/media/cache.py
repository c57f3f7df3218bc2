"""Described examples, kept by their content. The cache only saves time, so it never fails."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

MAX_CACHE_BYTES = 1 << 30

_CHECK_BYTES = 16
_DISK_BLOCK = 4096


class ExampleCache:
    """A folder with a file for each digest. Without a folder it keeps nothing."""

    def __init__(self, cache_dir: Path | None) -> None:
        self._folder = Path(cache_dir, "examples") if cache_dir else None

    def read(self, digest: str) -> bytes | None:
        data = None
        with suppress(OSError):
            if self._folder:
                stored = (self._folder / digest).read_bytes()
                if stored[:_CHECK_BYTES] == _check(stored[_CHECK_BYTES:]):
                    data = stored[_CHECK_BYTES:]
                    os.utime(self._folder / digest)
        return data

    def write(self, digest: str, data: bytes) -> bytes:
        """Not synced: for thousands of pictures, that would take longer than describing them."""
        with suppress(OSError):
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / digest).write_bytes(_check(data) + data)
        return data

    def prune(self) -> None:
        """Delete what was used least recently, down to MAX_CACHE_BYTES."""
        with suppress(OSError):
            files = [(file.stat(), file) for file in self._folder.iterdir()] if self._folder else []
            total = 0
            for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime_ns):
                total += max(status.st_size, _DISK_BLOCK)
                if total > MAX_CACHE_BYTES:
                    file.unlink(missing_ok=True)


def _check(data: bytes) -> bytes:
    """A file that a crash or a second writer left incomplete fails this, and is made again."""
    return hashlib.sha256(data).digest()[:_CHECK_BYTES]
