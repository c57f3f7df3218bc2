"""Which stretches of a timeline were watched: those whose S-frames were matched."""

from collections.abc import Callable
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT, SKIMMED

GAP_S = 1.0
"""A longer time between S-frames was not watched."""
_SLOW_PACE, _SLOWEST_S = 1.5, 7.5  # times the step before, and at most
_SOUND = PRESENT["sound"]
_SLIP_S = 2.0  # of UTC against the timeline, where the source stood still

Lack = Literal["picture", "sound", "detail", "detail and sound"] | None
"""A skimmed stretch lacks detail: a picture that is shown briefly may have been missed."""


class Watched(NamedTuple):
    """From one S-frame to another, with none missing."""

    start_s: float
    end_s: float
    """The next stretch starts at exactly this time if nothing lies between them."""
    lacks: Lack


class WatchedTime:
    """Cuts one channel's S-frames into stretches."""

    def __init__(self, utc: Callable[[float], float]) -> None:
        self._utc = utc
        self._end_s = self._picture_s = self._sound_s = -inf
        self._lacks: Lack = None
        self._long_step = inf, inf  # the end and the length of the last

    def feed(self, frames: np.ndarray) -> list[Watched]:
        times_s, stretches = frames["time_s"].tolist(), []
        if not times_s:
            return []
        may_slip = self._has_slipped(max(self._end_s, 0.0), times_s[-1])
        start_s = end_s = self._end_s
        for time_s, present in zip(times_s, frames["present"].tolist(), strict=True):
            lacks = self._lacks_at(time_s, present)
            is_apart = time_s - end_s > GAP_S and self._is_gap(end_s, time_s)
            is_apart = is_apart or (may_slip and self._has_slipped(end_s, time_s))
            if is_apart or lacks != self._lacks:
                if end_s > self._end_s:
                    stretches.append(Watched(start_s, end_s, self._lacks))
                start_s, self._lacks = time_s if is_apart else end_s, lacks
            end_s = time_s
        self._end_s = end_s
        return [*stretches, Watched(start_s, end_s, self._lacks)]

    def _lacks_at(self, time_s: float, present: int) -> Lack:
        if present & (ALL_PRESENT | SKIMMED):
            self._picture_s = time_s
        if present & _SOUND:
            self._sound_s = time_s
        if time_s - self._picture_s > GAP_S:
            return "picture"
        if time_s - self._sound_s > GAP_S:
            return "detail and sound" if present & SKIMMED else "sound"
        return "detail" if present & SKIMMED else None

    def _is_gap(self, start_s: float, end_s: float) -> bool:
        """Long steps that follow each other are the pace of a slide show."""
        before_s, length_s = self._long_step
        self._long_step = end_s, end_s - start_s
        is_usual = before_s == start_s and end_s - start_s <= _SLOW_PACE * length_s <= _SLOWEST_S
        return not is_usual

    def _has_slipped(self, start_s: float, end_s: float) -> bool:
        return self._utc(end_s) - self._utc(start_s) > end_s - start_s + _SLIP_S
