"""A programme's metadata items, from its packets to S-frames on its timeline."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stbfilter.metadata import wire
from stbfilter.ts.clock import Timeline
from stbfilter.ts.pes import PesReader, klv_item
from stbfilter.ts.psi import Pmt

_MAX_WAITING_ITEMS = 25  # five seconds of metadata that no picture is near
_METADATA_PID_HOLD_S = 3
_COUNTERS = "heartbeats", "corrupt_metadata", "unsupported_metadata", "untimed_metadata"


class Item(NamedTuple):
    """Metadata that has no time yet."""

    position: int
    pts: int
    data: bytes


class Items:
    """Times each item by the pictures near it or, where there are none, by `time_alone`."""

    def __init__(self, timeline: Timeline, time_alone: Callable[[Item], float | None]) -> None:
        self.counts = dict.fromkeys(_COUNTERS, 0)
        self.waiting: deque[Item] = deque()
        self.played_s = 0.0
        """The timeline's `played_s` when an item was last placed."""
        self._timeline, self._time_alone = timeline, time_alone
        self._readers: list[PesReader] = []
        self._pid: int | None = None
        self._alone_s: float | None = None  # the timeline's end, while items alone move it
        self._placed: list[bytes] = []
        self._times_s: list[float] = []

    @property
    def are_possible(self) -> bool:
        return bool(self._readers)

    def follow(self, pmt: Pmt | None) -> None:
        self._readers = [PesReader(s.pid) for s in pmt.streams if s.may_be_klv] if pmt else []

    def read(self, packets: np.ndarray, positions: list[int]) -> None:
        """Take the packets that may be metadata, each with its position in the ring."""
        for reader in self._readers:
            first = reader.position
            for unit in reader.feed(packets):
                item = klv_item(unit.payload, wire.KEY)
                if item is None or not self._is_followed(reader.pid):
                    continue
                if unit.pts is None:
                    self.counts["untimed_metadata"] += 1
                else:
                    position = positions[unit.position - first] if unit.position >= first else -1
                    self.waiting.append(Item(position, unit.pts, item))

    def place(self, before: int, patience: int = _MAX_WAITING_ITEMS) -> None:
        """Time the items before a position. One may wait for its picture while others come."""
        waiting, timeline = self.waiting, self._timeline
        while waiting and waiting[0].position < before:
            item, is_blind = waiting[0], self._alone_s == timeline.latest_s
            time_s = None if is_blind else timeline.place(item.pts)
            if time_s is None:
                is_due = len(waiting) > patience and waiting[patience].position < before
                if not (is_due or is_blind):
                    return
                time_s = self._time_alone(item)
                self._alone_s = None if time_s is None else timeline.latest_s
            waiting.popleft()
            if time_s is None:
                self.counts["untimed_metadata"] += 1
                continue
            self._placed.append(item.data)
            self._times_s.append(time_s)
            self.played_s = timeline.played_s

    def take_frames(self) -> np.ndarray | None:
        """The S-frames that have been placed since the last call, if any."""
        if not self._placed:
            return None
        decoded = wire.decode(self._placed, self._times_s)
        self._placed, self._times_s = [], []
        if len(decoded.frames) == 0 or any(decoded[1:]):
            self.counts["heartbeats"] += decoded.heartbeats
            self.counts["corrupt_metadata"] += decoded.corrupt
            self.counts["unsupported_metadata"] += decoded.unsupported
        return decoded.frames if len(decoded.frames) else None

    def _is_followed(self, pid: int) -> bool:
        """Of two annotations, keep to one for as long as it lasts."""
        if pid != self._pid:
            is_listed = any(reader.pid == self._pid for reader in self._readers)
            silent_s = self._timeline.played_s - self.played_s
            if is_listed and (self.waiting or silent_s < _METADATA_PID_HOLD_S):
                return False
            self._pid = pid
        return True
