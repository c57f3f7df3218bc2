"""Local analysis of a plain programme: coded video out, S-frames back in."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stbfilter.engine.programme import CodedPicture, Programme
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.clock import PTS_HZ, pts_step
from stbfilter.ts.pes import Pes, PesReader

_MAX_AWAITED_S = 30
_MAX_AWAITED_PICTURES = 1 << 13  # should the stamps stand still
_NEAR_S = 0.5  # a PES packet may hold several pictures, of which only the first has a stamp


class VideoRun(NamedTuple):
    """The next coded pictures to analyse."""

    stream_type: int
    units: list[Pes]
    last: bool
    """Flush the analyser after these, and start another for any later run."""


class LocalAnalysis:
    def __init__(self, programme: Programme) -> None:
        self._programme = programme
        self._annotator: Annotator | None = None
        self._reader: PesReader | None = None
        self._stream_type = self._since = 0
        self._awaited: deque[CodedPicture] = deque()
        self._time_s = -float("inf")

    @property
    def is_running(self) -> bool:
        return self._reader is not None

    def read(self, is_wanted: bool, from_s: float, is_over: bool) -> list[VideoRun]:
        """The video since the last call. A run that starts now goes back to `from_s`."""
        programme, runs = self._programme, []
        has_moved = self._since != programme.video_since
        if self._reader:
            end = programme.video_since if has_moved else programme.ring.end
            runs.append(self._read_to(self._reader, end, has_moved or is_over or not is_wanted))
        video = programme.pmt.video if programme.pmt else None
        if is_wanted and video and not self._reader and (has_moved or not runs):
            entry = programme.entry_before(from_s, programme.video_since)
            if entry:
                self._reader = PesReader(video.pid, entry.position)
                self._stream_type, self._since = video.stream_type, programme.video_since
                runs.append(self._read_to(self._reader, programme.ring.end, is_over))
        return [run for run in runs if run.units or run.last]

    def frames(self, analysed: Iterable[tuple[int, np.void]]) -> list[np.ndarray]:
        """Put descriptions on the timeline by their pictures' PTS."""
        if self._annotator is None:
            self._annotator = Annotator()
        timed = ((self._time_of(pts), description) for pts, description in analysed)
        return [self._annotator.sframe(d, time_s) for time_s, d in timed if time_s is not None]

    def _read_to(self, reader: PesReader, end: int, last: bool) -> VideoRun:
        programme, awaited = self._programme, self._awaited
        known = awaited[-1].position + 1 if awaited else 0
        # A picture is marked only once its first slice has come, so look a little way back.
        first = max(programme.index_at(known), programme.index_at(reader.position) - 1)
        fresh = programme.pictures[first : programme.index_at(end)]
        while fresh and awaited and self._is_overdue(awaited[0], fresh[0]):
            awaited.popleft()
        awaited += fresh
        units = reader.feed(programme.ring.read(reader.position, end))
        reader.position = end
        if last:
            units += reader.flush()
            self._reader = None
        return VideoRun(self._stream_type, units, last)

    def _is_overdue(self, picture: CodedPicture, newer: CodedPicture) -> bool:
        is_old = picture.time_s < newer.time_s - _MAX_AWAITED_S
        return is_old or len(self._awaited) > _MAX_AWAITED_PICTURES

    def _time_of(self, pts: int) -> float | None:
        """The same stamp may come again after a jump, so take the first that leads onward."""
        for skipped, picture in enumerate(self._awaited):
            step_s = pts_step(picture.pts, pts) / PTS_HZ
            if abs(step_s) <= _NEAR_S and picture.time_s + step_s > self._time_s + 1e-6:
                self._time_s = picture.time_s + step_s
                for _ in range(skipped):
                    self._awaited.popleft()
                return self._time_s
        return None
