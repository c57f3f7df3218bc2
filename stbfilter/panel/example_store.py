"""The files of examples that came through the panel. Every method blocks.

An example waits in the cache until a filter is saved with it, and then lives in the state folder
for as long as a filter uses it. Its id is its file's name: a hash of the content, and its kind.
"""

import shutil
from pathlib import Path

from stbfilter.atomic import whole_file
from stbfilter.panel.cache import FileCache
from stbfilter.panel.refusal import Refusal

MAX_UPLOAD_BYTES = 1_000_000_000
MAX_WAITING_BYTES = 3 * MAX_UPLOAD_BYTES


class ExampleStore:
    """Finds, keeps and discards examples' files by id."""

    def __init__(self, state_dir: Path, cache_dir: Path) -> None:
        self.waiting = FileCache(cache_dir / "uploads", MAX_WAITING_BYTES)
        self._folder = state_dir.absolute() / "examples"

    def find(self, example_id: str) -> Path:
        for folder in (self._folder, self.waiting.folder):
            if (folder / example_id).is_file():
                return folder / example_id
        raise Refusal(404, "there is no such example, or no longer: upload it again")

    def keep(self, example_id: str) -> Path:
        source, target = self.find(example_id), self._folder / example_id
        if source != target:
            self._folder.mkdir(exist_ok=True)
            with source.open("rb") as waiting, whole_file(target) as kept:
                shutil.copyfileobj(waiting, kept)
            source.unlink(missing_ok=True)
        return target

    def discard(self, example: Path) -> None:
        (self._folder / example.name).unlink(missing_ok=True)
