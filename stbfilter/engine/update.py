"""What a round of collecting brings a channel."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stbfilter.engine.airing import Airing
from stbfilter.engine.coded import CodedRun
from stbfilter.engine.cuts import Cut, Hold, Piece
from stbfilter.engine.looks import Look
from stbfilter.engine.watched import Watched


class PlacedAiring(NamedTuple):
    """An airing, with its place in UTC and in a recording."""

    airing: Airing
    start_utc: float
    """In seconds since the epoch."""
    title: str | None
    """Of the EIT's present event, when the airing was first reported."""
    cut: Cut | None
    """The recording that holds its start."""
    held: Hold | None = None

    @property
    def end_utc(self) -> float:
        return self.start_utc + self.airing.end_s - self.airing.start_s

    @property
    def offset_s(self) -> float | None:
        """From the first picture of its recording."""
        return max(self.airing.start_s - self.cut.start_s, 0.0) if self.cut else None


@dataclass(slots=True)
class Update:
    """Everything that the engine has to say of one channel, or wants done for it."""

    frames: np.ndarray
    """The S-frames that were matched, in order of time."""
    watched: list[Watched] = field(default_factory=list)
    """The time that they cover."""
    airings: list[PlacedAiring] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    unwanted: list[Cut] = field(default_factory=list)
    """Cuts that were begun for an airing that no longer wants them. No more of them comes."""
    coded: list[CodedRun] = field(default_factory=list)
    """To be analysed, for `Channel.feed_analysis`."""
    looks: list[Look] = field(default_factory=list)
    """To be taken at `Channel.footage_for`, and each answered through `Channel.settle`."""
