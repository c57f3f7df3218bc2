"""Which stretches of a timeline were watched: those whose S-frames were matched."""

from collections.abc import Callable
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT

GAP_S = 1.0
"""A longer time between S-frames was not watched."""
_SLOW_GAP = 2.5  # times the two steps before it, where pictures come seldom
_SLOWEST_S = 6.0
_SLIP_S = 2.0  # of UTC against the timeline, where the source stood still


class Watched(NamedTuple):
    """From one S-frame to another, with none missing."""

    start_s: float
    end_s: float
    """The next stretch starts at exactly this time if nothing lies between them."""
    lacks: Literal["picture", "sound"] | None


class WatchedTime:
    """Cuts one channel's S-frames into stretches."""

    def __init__(self, utc: Callable[[float], float]) -> None:
        self._utc = utc
        self._end_s = self._picture_s = self._sound_s = -inf
        self._steps_s = 0.0, 0.0

    def feed(self, frames: np.ndarray) -> list[Watched]:
        stretches: list[Watched] = []
        times_s = frames["time_s"].tolist()
        may_slip = bool(times_s) and self._has_slipped(max(self._end_s, 0.0), times_s[-1])
        for time_s, present in zip(times_s, frames["present"].tolist(), strict=True):
            self._picture_s = time_s if present & ALL_PRESENT else self._picture_s
            self._sound_s = time_s if present & PRESENT["sound"] else self._sound_s
            lacks: Literal["picture", "sound"] | None = None
            if time_s - min(self._picture_s, self._sound_s) > GAP_S:
                lacks = "picture" if self._picture_s < self._sound_s else "sound"
            step_s, before_s = time_s - self._end_s, self._end_s
            longest_s = min(max(GAP_S, _SLOW_GAP * min(self._steps_s)), _SLOWEST_S)
            if step_s > longest_s or (may_slip and self._has_slipped(before_s, time_s)):
                stretches.append(Watched(time_s, time_s, lacks))
            else:
                goes_on = stretches and stretches[-1].lacks == lacks
                start_s = stretches.pop().start_s if goes_on else before_s
                stretches.append(Watched(start_s, time_s, lacks))
            self._end_s, self._steps_s = (
                time_s,
                (self._steps_s[1], step_s if before_s > -inf else 0),
            )
        return stretches

    def _has_slipped(self, start_s: float, end_s: float) -> bool:
        return self._utc(end_s) - self._utc(start_s) > end_s - start_s + _SLIP_S
