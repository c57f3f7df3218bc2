"""Drives a channel's matcher through the holes of its timeline, and keeps track of its looks."""

from math import inf

import numpy as np

from stbfilter.engine.airing import Airing
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.looks import Look, Verdict
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.scout import Scout

STALL_S = 5.0
"""Without S-frames, after which open airings are ended."""


class Matching:
    """Gathers what the matcher says until it is taken. Without one, it only counts."""

    def __init__(self, matcher: Matcher | None) -> None:
        self.frames = 0
        self.matched_s = -inf
        """The time of the last S-frame."""
        self.is_flushed = True
        self._matcher = matcher
        self._scout: Scout | None = None
        self._airings: list[Airing] = []
        self._waiting: list[Look] = []  # for their footage to come
        self._unsettled: dict[int, Look] = {}
        self._verdicts: list[tuple[int, Verdict | None]] = []

    @property
    def descriptors(self) -> frozenset[str]:
        return self._matcher.descriptors if self._matcher else frozenset()

    @property
    def can_scout(self) -> bool:
        return bool(self._matcher and not self._matcher.filters.exhaustive)

    @property
    def scout(self) -> Scout | None:
        """One for the matcher's present filters."""
        matcher = self._matcher
        if matcher and not (self._scout and self._scout.filters is matcher.filters):
            self._scout = Scout(matcher.filters, matcher.channel)
        return self._scout

    @property
    def held_from_s(self) -> float:
        """The earliest moment that a close look may yet need."""
        held_s = self._matcher.held_from_s if self._matcher else inf
        return min([held_s, *(look.start_s for look in self._unsettled.values())])

    def use(self, filters: FilterSet) -> None:
        if self._matcher:
            self._airings += self._matcher.use(filters)

    def feed(self, frames: np.ndarray) -> None:
        """A hole in the timeline ends the airings, just as waiting through it would have."""
        first = 0
        for index, time_s in enumerate(frames["time_s"].tolist()):
            if time_s - self.matched_s > STALL_S:
                self._feed(frames[first:index])
                self.flush()
                first = index
            self.matched_s = time_s
        self._feed(frames[first:])

    def flush(self) -> None:
        if self._matcher and not self.is_flushed:
            self._airings += self._matcher.flush()
        self.is_flushed = True

    def settle(self, key: int, verdict: Verdict | None) -> None:
        """The matcher is told when the airings are next taken."""
        if self._unsettled.pop(key, None):
            self._verdicts.append((key, verdict))

    def close(self) -> None:
        """End every airing, with no more looks."""
        self.flush()
        self._tell_verdicts()
        while self.take_looks(inf) or self._unsettled:
            self.settle(next(iter(self._unsettled)), None)
            self._tell_verdicts()

    def take_looks(self, until_s: float) -> list[Look]:
        """Those that end by then or, once the stream has stopped, all."""
        for look in self._matcher.looks() if self._matcher else ():
            self._waiting.append(look)
            self._unsettled[look.key] = look
        until_s = inf if self.is_flushed else until_s
        due = [look for look in self._waiting if look.end_s <= until_s]
        self._waiting = [look for look in self._waiting if look.end_s > until_s]
        return due

    def take_airings(self) -> list[Airing]:
        self._tell_verdicts()
        airings, self._airings = self._airings, []
        return airings

    def _tell_verdicts(self) -> None:
        while self._matcher and self._verdicts:
            self._airings += self._matcher.settle(*self._verdicts.pop(0))

    def _feed(self, frames: np.ndarray) -> None:
        if len(frames):
            self.frames += len(frames)
            self.is_flushed = False
            self._airings += self._matcher.feed(frames) if self._matcher else []
