"""What a skimmed programme sends to its analyser: all of its sound, and some of its key frames."""

from collections import deque
from itertools import pairwise
from math import inf
from operator import attrgetter

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.coded import CodedRun, Purpose
from stbfilter.engine.local import LocalAnalysis, Readers
from stbfilter.engine.programme import CodedPicture, Programme
from stbfilter.ts.clock import PTS_HZ
from stbfilter.ts.pes import VIDEO_STREAM_IDS, Pes, PesReader

_CELL_TICKS = PTS_HZ // S_FRAMES_PER_S
_REORDERING_S = 0.7  # by which a picture may be sent after one that is shown later
_SPACING = 0.41  # of the scout's reach: a key frame that follows more closely may be passed over
_REMEMBERED_KEYS = 16


class KeyAnalysis(LocalAnalysis):
    """Hands out one PES packet of video for each S-frame, in order of display.

    It has the stamp that full analysis would choose. It is empty unless a key frame is to be
    scouted in that S-frame's cell, and then it holds the key frame.
    """

    def __init__(self, programme: Programme) -> None:
        super().__init__(programme)
        self.reach_s = 0.0
        self._unsorted: list[CodedPicture] = []
        self._payloads: dict[int, bytes] = {}  # of the chosen key frames, by their cells
        self._cell: int | None = None
        self._sorted_s = self._key_s = -inf
        self._keys_s: deque[float] = deque(maxlen=_REMEMBERED_KEYS)  # chosen or not
        self._taken_to = 0  # the position of the first picture that has not been looked at

    def _open(self, entry: CodedPicture) -> Readers:
        self._unsorted, self._payloads, self._cell = [], {}, None
        self._sorted_s, self._key_s, self._taken_to = entry.time_s, -inf, entry.position
        self._keys_s.clear()
        return Readers(self._programme, entry, reads_video=False)

    def _run(self, readers: Readers, end: int, last: bool, descriptors: frozenset[str]) -> CodedRun:
        run, programme = readers.read(end, last, descriptors), self._programme
        pictures = programme.pictures[programme.index_at(self._taken_to) :]
        # A picture is whole when the next has begun.
        for picture, following in pairwise(pictures):
            if picture.position >= end:
                break
            self._taken_to = following.position
            self._unsorted.append(picture)
            if picture.random_access and self._is_needed(picture.time_s):
                self._key_s = picture.time_s
                self._payloads[picture.pts // _CELL_TICKS] = self._payload(picture, following)
        return run._replace(video=self._cells(last), purpose=Purpose.SCOUT)

    def _is_needed(self, key_s: float) -> bool:
        """Not if it is near the last one chosen, and the next is likely to come in time."""
        self._keys_s.append(key_s)
        longest_s = max((later - earlier for earlier, later in pairwise(self._keys_s)), default=0)
        return key_s - self._key_s >= min(_SPACING * self.reach_s, self.reach_s - longest_s)

    def _payload(self, picture: CodedPicture, following: CodedPicture) -> bytes:
        reader = PesReader(picture.tracks.video_pid or 0)
        units = reader.feed(self._programme.ring.read(picture.position, following.position))
        return b"".join(unit.payload for unit in units + reader.flush())

    def _cells(self, last: bool) -> list[Pes]:
        pictures, cells = sorted(self._unsorted, key=attrgetter("time_s")), []
        until_s = inf if last or not pictures else pictures[-1].time_s - _REORDERING_S
        self._unsorted = [each for each in pictures if each.time_s > until_s]
        for position, time_s, pts, *_ in pictures[: len(pictures) - len(self._unsorted)]:
            if time_s >= self._sorted_s and (cell := pts // _CELL_TICKS) != self._cell:
                self._cell, self._sorted_s = cell, time_s
                payload = self._payloads.pop(cell, b"")
                cells.append(Pes(payload, pts, pts, VIDEO_STREAM_IDS[0], position))
        if self._payloads:
            waiting = {each.pts // _CELL_TICKS for each in self._unsorted}
            self._payloads = {c: data for c, data in self._payloads.items() if c in waiting}
        return cells
