"""A recording in progress, and what its airings need of it."""

from math import inf
from typing import NamedTuple

from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import Cut
from stbfilter.engine.excerpt import Excerpt
from stbfilter.engine.programme import CodedPicture

_EDGE_S = 0.5  # of an airing, which may lie before the file that has the rest


class Need(NamedTuple):
    """How far one airing needs a recording to go."""

    filter: str
    start_s: float
    until_s: float
    is_open: bool = False
    is_titles: bool = False


class Taping:
    """What is recorded without pause, for one or more airings.

    It is split into cuts at the length cap, and wherever one file could not be played through.
    """

    def __init__(self, filter_name: str, opener: int | None, entry: CodedPicture) -> None:
        self.filter, self.opener = filter_name, opener
        self.start_s = self.written_s = entry.time_s
        self.position = entry.position
        self.cuts: list[Cut] = []
        self.ends_s: list[float] = []
        """Of the cuts that are closed."""
        self.entry = entry
        """Of the present cut, or of the last one."""
        self.excerpt: Excerpt | None = None
        self.needs: dict[int | None, Need] = {}
        """By airing, in order of arrival. None stands for one before a restart."""
        self.split_s = inf
        """When its present cut was asked to end."""
        self.stop_s = inf
        """Where the user has stopped it."""

    @property
    def longest(self) -> Need:
        nothing = Need(self.filter, -inf, -inf)
        return max(self.needs.values(), key=lambda need: need.until_s, default=nothing)

    @property
    def until_s(self) -> float:
        return min(self.longest.until_s, self.stop_s)

    @property
    def is_waiting(self) -> bool:
        return any(need.is_open for need in self.needs.values())

    def review(self) -> None:
        """Take the name of the first programme or else the first airing, and drop met needs."""
        if namer := max(self.needs.values(), key=lambda need: need.is_titles, default=None):
            self.filter, kept = namer.filter, (namer, self.longest)
            self.needs = {
                key: need
                for key, need in self.needs.items()
                if need.is_open or need.until_s >= self.written_s or need in kept
            }

    def cut_for(self, airing: Airing) -> Cut | None:
        """The one that holds the start of an airing."""
        time_s, ends_s = just_inside(airing), [*self.ends_s, inf]
        return next(
            (c for c, end_s in zip(self.cuts, ends_s, strict=False) if time_s <= end_s), None
        )


def just_inside(airing: Airing) -> float:
    return airing.start_s + min(_EDGE_S, (airing.end_s - airing.start_s) / 2)
