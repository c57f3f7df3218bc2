"""One open recording on its disk. Every call here may block, and may raise OSError."""

import os
from contextlib import suppress
from pathlib import Path

from stbfilter.storage.folder import Listing, add_listing, head_of
from stbfilter.storage.names import create_new, safe_name
from stbfilter.storage.recordings import Recording


class RecordingFile:
    """It never alters a file that someone has put in its place."""

    def __init__(self, folder: Path, stem: str, first_bytes: bytes) -> None:
        self.stem, self.head, self.size_bytes = stem, head_of(first_bytes), 0
        self._folder = folder
        try:
            self._file, self.path = create_new(folder, stem)
        except OSError, UnicodeError:
            # The disk may refuse just this subfolder or this script, and take all the others.
            plain = stem.encode("ascii", "replace").decode()
            self._file, self.path = create_new(folder, safe_name(plain))
        self._identity = os.fstat(self._file.fileno())

    @property
    def is_deleted(self) -> bool:
        return not os.fstat(self._file.fileno()).st_nlink

    def write(self, data: bytes) -> None:
        written = 0
        while written < len(data):
            written += os.write(self._file.fileno(), data[written:])
        self.size_bytes += written

    def list(self, row: Recording, path: Path | None = None) -> None:
        """Enter it in the catalogue, with its size once that is final."""
        name = str((path or self.path).relative_to(self._folder))
        size_bytes = None if row.open else row.size_bytes
        add_listing(
            self._folder, Listing(name, row.channel, row.start, row.id, self.head, size_bytes)
        )

    def rename(self, stem: str, row: Recording) -> None:
        if not self._is_in_place():
            raise FileNotFoundError(self.path)
        placeholder, path = create_new(self._folder, stem)
        placeholder.close()
        try:
            self.list(row, path)
            self.path.replace(path)
        except OSError:
            path.unlink()
            raise
        self.path, self.stem = path, stem

    def close(self, keep: bool) -> None:
        """End it at its last whole write. `size_bytes` becomes 0 if no file of ours is left."""
        with self._file as file:
            if not self._is_in_place():
                self.size_bytes = 0
            elif not (keep and self.size_bytes):
                self.size_bytes = 0
                self.path.unlink()
            else:
                with suppress(OSError):
                    file.truncate(self.size_bytes)
                os.fsync(file.fileno())

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), self._identity)
        except FileNotFoundError:
            return not (self._file.closed or self.is_deleted)  # its disk may have been unmounted
