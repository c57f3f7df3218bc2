"""What goes to the analyser, and what comes back."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stbfilter.metadata.sframe import PRESENT
from stbfilter.ts.pes import Pes

DECODABLE_VIDEO = frozenset({"mpeg2video", "h264", "hevc"})
DECODABLE_SOUND = frozenset({"mp3", "aac", "aac_latm", "ac3", "eac3"})
"""Codecs have FFmpeg's names. "mp3" stands for all three layers of MPEG audio."""

ALL_DESCRIPTORS = frozenset(PRESENT)
MAX_SOUND_LAG_S = 3
"""How much later video an S-frame lets pass while it waits for its sound."""
_POSITION = attrgetter("position")


class Purpose(Enum):
    """What a run is for. A programme's scouting and its full analysis go on side by side."""

    DECODE = auto()
    SCOUT = auto()
    """Each PES packet of video stands for one S-frame, and holds a key frame or nothing."""
    END_DECODING = auto()
    END_SCOUTING = auto()
    """These two bring nothing, and what their analyser holds back is not wanted."""


class CodedRun(NamedTuple):
    """The next PES packets of a programme's video and of its main sound.

    A codec of None says that the programme has no such stream: without video it is radio.
    A stream in a codec that is not decodable gives nothing.
    """

    video_codec: str | None = None
    video: Sequence[Pes] = ()
    sound_codec: str | None = None
    sound: Sequence[Pes] = ()
    last: bool = False
    """Give all that is held back, for the next run does not continue this one."""
    descriptors: frozenset[str] = ALL_DESCRIPTORS
    """Those to compute. The layout and the sound always are."""
    purpose: Purpose = Purpose.DECODE

    @property
    def size_bytes(self) -> int:
        return sum(len(unit.payload) for unit in (*self.video, *self.sound))

    def slices(self, pictures: int) -> Iterator[CodedRun]:
        """The same as shorter runs, each with at most this many PES packets of video."""
        heard = start = 0
        for start in range(pictures, len(self.video), pictures):
            end = bisect_left(self.sound, self.video[start].position, heard, key=_POSITION)
            video = self.video[start - pictures : start]
            yield self._replace(video=video, sound=self.sound[heard:end], last=False)
            heard = end
        yield self._replace(video=self.video[start:], sound=self.sound[heard:])


class Described(NamedTuple):
    """An S-frame that has no place on a timeline yet, and no pivots."""

    pts: int
    """Of its picture; on radio, a moment of the sound."""
    description: np.void
    present: int
    """The `PRESENT` bits of the descriptors that it has."""
    position: int = 0
    """That of the PES packet in which its picture, or on radio its moment, began."""
