"""The history on disk: a folder for each channel, which holds its name and its segments."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from math import inf
from pathlib import Path

import numpy as np

from stbfilter.atomic import whole_file
from stbfilter.history.segment import INDEX, SEGMENT_S, HistorySegment, joined

_CORRECTION_S = 2.0  # frames that are set back by less are dropped, and begin no segment
_NAME_FILE = "channel"
_INDEX_NAME = re.compile(rf"(-?\d+)-(\w+){re.escape(INDEX)}")


class History:
    """Any number of processes may read it while others write."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def channels(self) -> list[str]:
        names = set()
        for path in self.path.glob(f"*/{_NAME_FILE}"):
            with suppress(OSError, UnicodeDecodeError):
                names.add(path.read_text("utf-8"))
        return sorted(names)

    def segments(
        self, channel: str, start_utc: float = -inf, end_utc: float = inf
    ) -> list[HistorySegment]:
        """Those of a channel that may hold some of that time, in order of their starts."""
        folder = self._folder_of(channel)
        return [
            HistorySegment(channel, folder, start_ms, tag)
            for start_ms, tag in _listed(folder)
            if start_utc - SEGMENT_S <= start_ms / 1000 < end_utc
        ]

    def all_segments(self) -> list[HistorySegment]:
        """For housekeeping, so also those whose channel's name is lost. None is given a name."""
        folders = self.path.glob("[!.]*")
        return [HistorySegment("", folder, *name) for folder in folders for name in _listed(folder)]

    def frames(self, channel: str, start_utc: float = -inf, end_utc: float = inf) -> np.ndarray:
        """A channel's SFRAMEs, timed in UTC. Of two segments with the same time, the first counts.

        They hold `layout`, `flat` and `sound`, and take 14 MB an hour.
        """
        parts = []
        for segment in self.segments(channel, start_utc, end_utc):
            if len(frames := segment.frames(start_utc, end_utc)):
                parts.append(frames)
                start_utc = np.nextafter(frames["time_s"][-1], inf)
        return joined(parts)

    def segment_at(self, channel: str, start_ms: int, tag: str) -> HistorySegment:
        """A place for a segment. This makes the channel's folder."""
        folder = self._folder_of(channel)
        folder.mkdir(parents=True, exist_ok=True)
        name, path = channel.encode(), folder / _NAME_FILE
        if not path.exists() or path.read_bytes() != name:
            with whole_file(path) as file:
                file.write(name)
        return HistorySegment(channel, folder, start_ms, tag)

    def _folder_of(self, channel: str) -> Path:
        return self.path / hashlib.sha256(channel.encode()).hexdigest()[:16]


def _listed(folder: Path) -> list[tuple[int, str]]:
    """The starts and tags of its segments, in order."""
    try:
        names = map(_INDEX_NAME.fullmatch, os.listdir(folder))  # noqa: PTH208 (several times faster)
    except OSError:
        return []
    return sorted((int(name[1]), name[2]) for name in names if name)


class HistoryWriter:
    """Appends one channel's S-frames. It never opens a segment that another writer began."""

    def __init__(self, history: History, channel: str, tag: str | None = None) -> None:
        self._history, self._channel, self._tag = history, channel, tag or secrets.token_hex(4)
        self._segment: HistorySegment | None = None
        self._last_utc = -inf

    def write(self, frames: np.ndarray) -> int:
        """Take SFRAMEs in order, whose `time_s` is UTC. Returns the bytes written.

        Every call ends a block, so multiples of BLOCK_ROWS waste no room.
        """
        written = 0
        if len(frames) and 0 <= self._last_utc - frames["time_s"][0] < _CORRECTION_S:
            frames = frames[np.searchsorted(frames["time_s"], self._last_utc, "right") :]
        while len(frames):
            times_utc = frames["time_s"]
            # After a failure a file may end in half a record, so nothing more is added to it.
            segment, self._segment = self._segment_for(times_utc.item(0)), None
            count = int(np.searchsorted(times_utc, segment.start_utc + SEGMENT_S))
            written += segment.append(frames[:count])
            self._segment, self._last_utc = segment, times_utc.item(count - 1)
            frames = frames[count:]
        return written

    def _segment_for(self, utc_s: float) -> HistorySegment:
        old = self._segment
        if old and self._last_utc < utc_s < old.start_utc + SEGMENT_S and old.path(INDEX).exists():
            return old
        start_ms = int(utc_s * 1000 // 1)
        while (new := self._history.segment_at(self._channel, start_ms, self._tag)).size():
            start_ms -= 1
        return new
