"""When a point of the timeline arrived, by the caller's monotonic clock."""

from collections import deque
from math import inf

_JITTER_S = 1.0  # pictures arrive unevenly by up to the length of the decoder's buffer
_ANCHORS = 512


class Arrivals:
    """The two clocks run together, but for pauses, bursts and drift. Each of those is noted."""

    def __init__(self) -> None:
        self._anchors: deque[tuple[float, float]] = deque(maxlen=_ANCHORS)
        self._offset_s = inf

    def note(self, time_s: float, arrival_s: float) -> None:
        if abs(arrival_s - time_s - self._offset_s) > _JITTER_S:
            self._offset_s = arrival_s - time_s
            self._anchors.append((time_s, arrival_s))

    def of(self, time_s: float) -> float:
        arrival_s, next_s = time_s, inf
        for anchor_time_s, anchor_s in reversed(self._anchors):
            arrival_s = min(anchor_s + time_s - anchor_time_s, next_s)
            if anchor_time_s <= time_s:
                break
            next_s = anchor_s
        return arrival_s

    def of_end(self, end_s: float, start_s: float, start_arrival_s: float) -> float:
        """The arrival of the end of a stretch, whose length mere jitter must not alter."""
        steady_s, arrival_s = start_arrival_s + end_s - start_s, self.of(end_s)
        return (
            steady_s
            if abs(arrival_s - steady_s) <= 2 * _JITTER_S
            else max(arrival_s, start_arrival_s)
        )
