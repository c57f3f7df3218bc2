"""Anchors a live programme's timeline to the caller's monotonic clock, or to the source's UTC.

Nothing arrives before it airs. So a picture aired no later than any that follows it arrived,
less the time between them, and a burst or a backlog is dated by its freshest picture.
"""

from collections import deque
from dataclasses import dataclass
from math import inf

from stbfilter.ts.clock import Timeline

MAX_BURST_S = 20.0
"""The longest pause of a connection that is taken for its way of delivering."""
_JITTER_S = 1.0  # pictures arrive unevenly by up to the length of the decoder's buffer
_SETTLING_S, _LONGEST_SETTLING_S, _BURSTS_APART_S = 0.7, 4.0, 2.0
_OVERDUE_MEMORY_S = 60  # of the timeline, for which a delay may still be made up
_BURST_MEMORY = 10  # a burst is forgotten over this many times its length
_STATED_REACH_S = 600
_ANCHORS = 512


@dataclass(slots=True)
class _Anchor:
    """What follows `time_s` on the timeline aired `offset_s` later by the clock."""

    time_s: float
    offset_s: float
    least_s: float = -inf
    """Set once a hole follows: its length is unsure, so what lies beyond proves no more."""


class Arrivals:
    """Is told of each delivery by `begin`, and then how far it got by `reach`."""

    def __init__(self, may_burst: bool) -> None:
        self.arrival_s = -inf
        """Of the latest delivery."""
        self.due_s = -inf
        """Where the timeline would be by then, if nothing had been delayed or lost of late."""
        self.burst_s = 0.0
        """How much has lately come at once, and so how long the next delivery may take."""
        self._may_burst = may_burst
        self._anchors: deque[_Anchor] = deque(maxlen=_ANCHORS)
        self._stated: deque[tuple[float, float]] = deque(maxlen=_ANCHORS)
        self._reached_s = self._ahead_s = 0.0
        self._steady_offset_s, self._jumps = inf, 0
        self._unsettled_s = self._moved_s = -inf

    def begin(self, arrival_s: float) -> float:
        """The length of the outage that this delivery ends, or 0."""
        pause_s, self.arrival_s = arrival_s - self.arrival_s, arrival_s
        if not self._anchors:
            return 0.0
        self.due_s = arrival_s - self._least_offset_s()
        absent_s = pause_s - self.burst_s if pause_s > 2 * self.burst_s + _JITTER_S else 0.0
        self._ahead_s = max(self._ahead_s - 2 * pause_s, 0.0)
        self.burst_s = max(self.burst_s - pause_s / _BURST_MEMORY, 0.0)
        return absent_s

    def reach(self, timeline: Timeline) -> None:
        """A burst may end short of the present, but across a jump lateness is lost time."""
        time_s, jumps = timeline.steady_s, timeline.jumps
        if not timeline.started or (time_s == self._reached_s and self._anchors):
            return
        while timeline.holes:
            self._skip(*timeline.holes.popleft())
        anchors, offset_s = self._anchors, self.arrival_s - time_s
        usual_s = _JITTER_S + (self.burst_s if jumps == self._jumps else 0.0)
        self._jumps = jumps
        if not anchors or offset_s > anchors[-1].offset_s + usual_s:
            anchors.append(_Anchor(self._reached_s, offset_s))
        elif offset_s < anchors[-1].offset_s:
            self._lower(offset_s)
        if abs(anchors[-1].offset_s - self._steady_offset_s) > _JITTER_S:
            if self.arrival_s - self._moved_s > _BURSTS_APART_S:
                self._unsettled_s = self.arrival_s
            self._steady_offset_s, self._moved_s = anchors[-1].offset_s, self.arrival_s
        self._ahead_s += time_s - self._reached_s
        self._reached_s = time_s
        if self._may_burst and self._ahead_s > _JITTER_S:
            self.burst_s = min(max(self.burst_s, self._ahead_s), MAX_BURST_S)

    def state(self, time_s: float, utc_s: float) -> None:
        """The source says when this point of the timeline aired."""
        self._stated.append((time_s, utc_s))

    def is_settling(self, now_s: float) -> bool:
        """Whether a burst seems to be under way, whose end will change the time of its start."""
        is_moving = now_s - self._moved_s <= _SETTLING_S
        return is_moving and now_s - self._unsettled_s < _LONGEST_SETTLING_S

    def utc(self, time_s: float, wall_offset_s: float) -> float:
        """When a point of the timeline aired. UTC is `wall_offset_s` ahead of the clock."""
        stated = None
        for stated in reversed(self._stated):
            if stated[0] <= time_s + _JITTER_S / 2:
                break
        if stated and abs(time_s - stated[0]) < _STATED_REACH_S:
            return stated[1] + time_s - stated[0]
        offset_s = 0.0
        for anchor in reversed(self._anchors):
            offset_s = anchor.offset_s
            if anchor.time_s < time_s:
                break
        return time_s + offset_s + wall_offset_s

    def _skip(self, time_s: float, length_s: float) -> None:
        """The timeline has a hole here."""
        self._ahead_s -= length_s
        if self._anchors and not self.is_settling(self.arrival_s):
            least_s = self._least_offset_s()
            for anchor in self._anchors:
                anchor.least_s = max(anchor.least_s, min(least_s, anchor.offset_s))
            self._anchors.append(_Anchor(time_s, self._anchors[-1].offset_s))

    def _least_offset_s(self) -> float:
        least_s = inf
        for anchor in reversed(self._anchors):
            least_s = min(least_s, anchor.offset_s)
            if anchor.time_s < self._reached_s - _OVERDUE_MEMORY_S:
                break
        return least_s

    def _lower(self, offset_s: float) -> None:
        anchors = self._anchors
        for anchor in reversed(anchors):
            if anchor.offset_s <= max(offset_s, anchor.least_s):
                break
            anchor.offset_s = offset_s = max(offset_s, anchor.least_s)
        while len(anchors) > 1 and anchors[-2] == _Anchor(anchors[-2].time_s, anchors[-1].offset_s):
            anchors.pop()
