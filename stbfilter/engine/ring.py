"""The look-back ring: the recent packets of a multiplex, numbered from the first ever kept."""

from bisect import bisect_right
from collections import deque
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from stbfilter.ts.packet import PACKET_BYTES


class Batch(NamedTuple):
    """Packets that arrived together."""

    position: int
    packets: np.ndarray
    arrival_s: float


class Ring:
    """Keeps the arrays that it is given, so it copies nothing and takes only what it holds."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.start = self.end = 0
        self.overruns = 0
        """Batches that `max_bytes` pushed out before they were let go."""
        self._batches: deque[tuple[int, np.ndarray, float]] = deque()

    @property
    def size_bytes(self) -> int:
        return (self.end - self.start) * PACKET_BYTES

    def append(self, packets: np.ndarray, arrival_s: float) -> None:
        self._batches.append((self.end, packets, arrival_s))
        self.end += len(packets)
        while (self.end - self.start) * PACKET_BYTES > self.max_bytes and len(self._batches) > 1:
            self.start += len(self._batches.popleft()[1])
            self.overruns += 1

    def release(self, position: int) -> None:
        """Let go of what lies before `position`."""
        batches = self._batches
        while batches and (end := self.start + len(batches[0][1])) <= position:
            self.start = end
            batches.popleft()

    def batches(self, start: int, end: int) -> list[Batch]:
        """What is still held of start..end, as it arrived."""
        found = []
        index = max(bisect_right(self._batches, start, key=itemgetter(0)) - 1, 0)
        for position, packets, arrival_s in islice(self._batches, index, None):
            if position >= end:
                break
            if (first := max(start, position)) < position + len(packets):
                found.append(Batch(first, packets[first - position : end - position], arrival_s))
        return found

    def read(self, start: int, end: int) -> np.ndarray:
        """A copy of what is still held of start..end."""
        parts = [batch.packets for batch in self.batches(start, end)]
        return np.concatenate(parts) if parts else np.empty((0, PACKET_BYTES), np.uint8)
