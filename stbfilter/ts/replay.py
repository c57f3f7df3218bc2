"""Drops what a server sends again when a connection is made anew.

A replay has the stamps and bytes of what came before, and comes faster than it was played.
A loop, or a playout that has started again, comes at its own pace, and is let through.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.packet import PID_COUNT
from stbfilter.ts.pes import stamped_units

_REMEMBERED_UNITS = 1 << 15  # five minutes of a programme, or more
_LONGEST_REPLAY = 300 * PTS_HZ
_JUDGING_S = 3.0
_MAX_HELD_PACKETS = 1 << 17
_KNOWN_SHARE = 0.9  # silence and a held picture are the same in any stream
_FAST_PACE, _FAST_LEAD_S = 1.25, 3.0  # any stream may open with that much at once


class Delivered(NamedTuple):
    """Packets that came together."""

    packets: np.ndarray
    arrival_s: float
    utc_s: float | None = None
    """When the first picture in them aired, if the source says so."""


class _Phase(Enum):
    """What is done with the packets that come."""

    PASSING = auto()
    JUDGING = auto()
    SKIPPING = auto()


class ReplayGuard:
    """Remembers the recent PES packets of one multiplex, to know them again after a break."""

    def __init__(self) -> None:
        self.counts = {"replayed_packets": 0}
        self._phase = _Phase.PASSING
        self._digests = np.zeros(_REMEMBERED_UNITS, np.int64)
        self._stamps = np.zeros(_REMEMBERED_UNITS, np.int64)
        self._units = 0
        self._last_digest = self._last_pts = 0
        self._tail = 0  # packets from the last unit's first to the break
        self._left: int | None = None  # of those, still to skip
        self._known_s = 0.0  # when a skipped unit was last known
        self._lead_s = _FAST_LEAD_S
        self._held: list[Delivered] = []
        self._held_units: list[np.ndarray] = []
        self._held_packets = 0

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def interrupt(self, burst_s: float) -> list[Delivered]:
        """The connection has ended; the next may open with a burst. Gives what was held."""
        self._lead_s = _FAST_LEAD_S + burst_s
        released = self._release(is_replay=False)
        self._phase, self._left = _Phase.JUDGING if self._units else _Phase.PASSING, None
        return released

    def feed(self, delivered: Delivered) -> list[Delivered]:
        """What is now known to be new, in order."""
        if self._phase is not _Phase.JUDGING:
            return self._pass(delivered)
        self._held.append(delivered)
        self._held_units.append(stamped_units(delivered.packets))
        self._held_packets += len(delivered.packets)
        is_replay = self._judge() if len(self._held_units[-1]) else None
        return self.tend(delivered.arrival_s) if is_replay is None else self._release(is_replay)

    def tend(self, now_s: float) -> list[Delivered]:
        """What has been held for long enough without showing itself a replay."""
        is_due = self._held and now_s - self._held[0].arrival_s > _JUDGING_S
        return self._release(False) if is_due or self._held_packets > _MAX_HELD_PACKETS else []

    def _judge(self) -> bool | None:
        """Whether what is held is a replay; None while that cannot be told."""
        units = np.concatenate(self._held_units)
        # What follows the break is new, though after a jump of the clock its stamps may not be.
        ends = np.flatnonzero(units["digest"] == self._last_digest)
        units = units[: ends[0] + 1] if len(ends) else units
        known = np.isin(units["digest"], self._digests).sum()
        if not known:  # A replay may start before all that was seen.
            is_past = (self._last_pts - units["pts"].item(-1)) % PTS_WRAP <= _LONGEST_REPLAY
            return None if is_past else False
        if known < _KNOWN_SHARE * np.isin(_stamps_of(units), self._stamps).sum():
            return None
        steps = np.diff(units["pts"][units["pid"] == units["pid"][-1]])
        played_s = steps[abs(steps) <= PTS_HZ].sum() / PTS_HZ  # without wraps, holes and jumps
        waited_s = self._held[-1].arrival_s - self._held[0].arrival_s
        is_fast = played_s > _FAST_PACE * waited_s + self._lead_s
        return True if is_fast or len(ends) else None

    def _release(self, is_replay: bool) -> list[Delivered]:
        held, self._held, self._held_units, self._held_packets = self._held, [], [], 0
        self._phase = _Phase.SKIPPING if is_replay else _Phase.PASSING
        self._known_s = held[-1].arrival_s if held else self._known_s
        return [new for delivered in held for new in self._pass(delivered)]

    def _pass(self, delivered: Delivered) -> list[Delivered]:
        packets = delivered.packets
        if self._phase is _Phase.SKIPPING and (skipped := self._skip(delivered)):
            self.counts["replayed_packets"] += skipped
            delivered = Delivered(packets := packets[skipped:], delivered.arrival_s)
        self._tail += len(packets)
        if len(units := stamped_units(packets)):
            places = np.arange(self._units, self._units + len(units))
            self._digests.put(places, units["digest"], mode="wrap")
            self._stamps.put(places, _stamps_of(units), mode="wrap")
            self._units = (self._units + len(units)) % _REMEMBERED_UNITS or _REMEMBERED_UNITS
            row, _, self._last_pts, self._last_digest = units.item(-1)
            self._tail = len(packets) - row
        return [delivered] if len(packets) else []

    def _skip(self, delivered: Delivered) -> int:
        """How many of these came before. The stream resumes at the very packet where it broke."""
        packets, arrival_s, _ = delivered
        units = stamped_units(packets)
        is_new = ~np.isin(units["digest"], self._digests)
        self._known_s = self._known_s if is_new.all() else max(self._known_s, arrival_s)
        ends = units["row"][units["digest"] == self._last_digest]
        if self._left is None and len(ends):
            self._left = ends.item(0) + self._tail
            is_new &= units["row"] > ends.item(0)
        elif self._left is None and arrival_s - self._known_s <= _JUDGING_S:
            # The replay may hold what an earlier outage took, which is unknown but too late.
            is_later = (units["pts"] - self._last_pts) % PTS_WRAP <= _LONGEST_REPLAY
            is_new &= is_later | np.isin(_stamps_of(units), self._stamps)
        end = min([len(packets), *units["row"][is_new][:1].tolist()])
        if self._left is not None:
            end = min(end, self._left)
            self._left -= end
        if end < len(packets):
            self._phase = _Phase.PASSING
        return end


def _stamps_of(units: np.ndarray) -> np.ndarray:
    return units["pts"] * PID_COUNT + units["pid"]
