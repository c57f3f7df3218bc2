"""Finding the PES packet in which a decoded picture, or a moment of sound, began."""

from collections import deque

from stbfilter.media.sound import JITTER_TICKS
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP, pts_step
from stbfilter.ts.pes import Pes

_MAX_STAMPS = 1 << 16  # a quarter of an hour of sound in the shortest packets
_REORDERED_PICTURES = 64  # more than a decoder holds back
_LONGEST_TICKS = 2 * PTS_HZ  # of the sound in one packet


class Positions:
    """Remembers the stamped packets of one stream. A stamp may come again after a jump."""

    def __init__(self) -> None:
        self._stamps: deque[tuple[int, int]] = deque(maxlen=_MAX_STAMPS)  # PTS and position

    def add(self, unit: Pes) -> None:
        if unit.pts is not None:
            self._stamps.append((unit.pts, unit.position))

    def of_picture(self, pts: int) -> int:
        """Ask as soon as it is decoded. One with no stamp of its own has the nearest before it."""
        stamps = self._stamps
        while len(stamps) > _REORDERED_PICTURES:
            stamps.popleft()
        return min(reversed(stamps), key=lambda each: (pts - each[0]) % PTS_WRAP, default=(0, 0))[1]

    def of_moment(self, pts: int) -> int:
        """Ask in order of play."""
        stamps = self._stamps
        while len(stamps) > 1:
            length = pts_step(stamps[0][0], stamps[1][0])
            if not 0 < length < _LONGEST_TICKS:
                length = _LONGEST_TICKS
            if -JITTER_TICKS <= pts_step(stamps[0][0], pts) < length:
                break
            stamps.popleft()
        return stamps[0][1] if stamps else 0
