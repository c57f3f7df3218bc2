"""A folder of files that can be lost, with a limit on its size. Every method blocks."""

import os
import secrets
from contextlib import suppress
from pathlib import Path


class FileCache:
    """Past its limit, the oldest files go."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._added_bytes = max_bytes  # so that the first addition looks at what is there

    def read(self, name: str) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return None

    def write(self, name: str, data: bytes) -> None:
        """A full disk only costs the time to make the data again."""
        with suppress(OSError):
            draft = self.draft()
            try:
                draft.write_bytes(data)
                self.keep(draft, name)
            finally:
                draft.unlink(missing_ok=True)

    def draft(self) -> Path:
        """A new name, for a file that is not complete yet."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{secrets.token_hex(8)}.part"

    def keep(self, draft: Path, name: str) -> None:
        self._added_bytes += draft.stat().st_size
        draft.replace(self.folder / name)
        if self._added_bytes > self._max_bytes // 10:
            self._added_bytes = 0
            self._trim()

    def _trim(self) -> None:
        """Delete the oldest files."""
        files = []
        for entry in os.scandir(self.folder):
            with suppress(FileNotFoundError):
                files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        room_bytes = self._max_bytes * 9 // 10
        for _, size, path in sorted(files, reverse=True):
            room_bytes -= size
            if room_bytes < 0:
                Path(path).unlink(missing_ok=True)
