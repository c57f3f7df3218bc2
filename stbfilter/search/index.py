"""A folder's videos, described and indexed, and kept so between runs.

Each video's description is a file of its own, named after the video's path, size and time of
change. An interrupted run therefore keeps what it finished, and a changed video is a new one.
"""

import hashlib
import os
import zipfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import numpy as np

from stbfilter.alignment.tree import Entries, Tree, entries_of
from stbfilter.atomic import whole_file
from stbfilter.engine.shots import empty_library
from stbfilter.errors import StbfilterError
from stbfilter.media.examples import REVISION
from stbfilter.media.parallel import attempts
from stbfilter.search.frames import read_frames

_TREE = "tree.npz"
_DAMAGED = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


class Index:
    """The vocabulary tree of a folder's videos, and each one's frames."""

    def __init__(self, folder: Path, cache_dir: Path) -> None:
        self._home = cache_dir / "search" / _digest(os.fsencode(folder.resolve()))
        self._home.mkdir(parents=True, exist_ok=True)
        self.library = empty_library("layout")
        self.tree, self._numbers = self._stored()
        self.videos: dict[int, Path] = {}
        """By their sequence numbers in the tree."""

    def update(self, videos: list[Path], done: Callable[[StbfilterError | None], None]) -> None:
        """Make the index hold just these videos. `done` is told of each, or why it is skipped."""
        numbers: dict[str, int] = {}
        added: list[Entries] = []
        first_new = max(self._numbers.values(), default=-1) + 1
        for video, outcome in zip(videos, attempts(self._read_if_new, videos), strict=True):
            if isinstance(outcome, StbfilterError):
                done(outcome)
                continue
            name, frames = outcome
            number = self._numbers.get(name, first_new + len(added))
            if frames is not None:
                views = np.ascontiguousarray(frames["layout"])[:, None]
                tolerance = self.library.run_tolerance
                added.append(entries_of(number, views, frames["flat"].copy(), tolerance))
            numbers[name], self.videos[number] = number, video
            done(None)
        if numbers != self._numbers:
            self.tree = self.tree.updated(added, set(self._numbers.values()) - self.videos.keys())
            self._numbers = numbers
            self._store()

    def frames(self, video: Path) -> np.ndarray:
        """As `read_frames` gives them."""
        path = self._home / _name(video)
        try:
            return np.load(path)
        except _DAMAGED:
            frames = read_frames(video)
        with whole_file(path) as file:
            np.save(file, frames)
        return frames

    def _read_if_new(self, video: Path) -> tuple[str, np.ndarray | None]:
        name = _name(video)
        return name, None if name in self._numbers else self.frames(video)

    def _stored(self) -> tuple[Tree, dict[str, int]]:
        try:
            with np.load(self._home / _TREE) as stored:
                tree = Tree(*(stored[field.name] for field in fields(Tree)))
                names, numbers = stored["names"].tolist(), stored["numbers"].tolist()
        except _DAMAGED:
            return self.library.tree, {}
        return tree, dict(zip(names, numbers, strict=True))

    def _store(self) -> None:
        arrays = {field.name: getattr(self.tree, field.name) for field in fields(Tree)}
        with whole_file(self._home / _TREE) as file:
            np.savez(file, names=[*self._numbers], numbers=[*self._numbers.values()], **arrays)
        for path in self._home.glob("*.npy"):
            if path.name not in self._numbers:
                path.unlink(missing_ok=True)


def _name(video: Path) -> str:
    try:
        status = video.stat()
    except OSError as error:
        raise StbfilterError(f"cannot read {video}: {error.strerror}") from error
    state = f" {status.st_size} {status.st_mtime_ns} {REVISION}"
    return _digest(os.fsencode(video.absolute()) + state.encode()) + ".npy"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
