"""Finding room for metadata: in null packets if there are enough, which keeps a constant rate."""

import math
from collections import deque

import numpy as np

from stbfilter.headend.batch import Edit, TimedPackets
from stbfilter.headend.track import Unit
from stbfilter.ts.packet import PACKET_BYTES

MAX_WAIT_S = 2
"""How long a packet waits for a null packet, in a stream that has enough of them."""
_SCARCE_WAIT_S = 0.1
_MEMORY_S = 20
_RATE_TOLERANCE = 1.1
_END_ROOM_S = 0.5


class Placer:
    """Queues the metadata packets of a multiplex until each has a place."""

    def __init__(self) -> None:
        self._queue: deque[tuple[int, float, bytes]] = deque()  # earliest position, time, packet
        self._supply = self._demand = 0.0  # null packets and metadata packets, fading with age
        self._first_s: float | None = None
        self._seen_s = 0.0
        self._fastest_s, self._slowest_s = math.inf, 0.0  # from packet to packet, at the start

    @property
    def has_room(self) -> bool:
        """Whether null packets are worth waiting for."""
        # A constant-rate stream may open with a long picture and no nulls: do not judge it yet.
        is_young = self._seen_s - (self._first_s or 0) < MAX_WAIT_S
        is_constant = self._slowest_s < _RATE_TOLERANCE * self._fastest_s
        return self._supply >= max(1, self._demand) or (is_young and is_constant)

    def preview(self, batch: TimedPackets) -> None:
        """See packets as they come in, well before they are edited."""
        if self._first_s is None:
            self._first_s = self._seen_s = float(batch.times_s[0])
        if self._seen_s - self._first_s < MAX_WAIT_S:
            steps_s = np.diff(batch.times_s)
            self._slowest_s = steps_s.max(initial=self._slowest_s)
            self._fastest_s = steps_s.min(initial=self._fastest_s, where=steps_s > 0)
        kept = math.exp((self._seen_s - batch.end_s) / _MEMORY_S)
        self._supply = self._supply * kept + len(batch.null_rows())
        self._demand *= kept
        self._seen_s = batch.end_s

    def place(self, edit: Edit, units: list[Unit], final: bool) -> None:
        self._enqueue(edit, units)
        wait_s = MAX_WAIT_S if self.has_room else _SCARCE_WAIT_S
        batch, floor = edit.batch, 0
        while self._queue:
            position, due_s, packet = self._queue[0]
            row = max(floor, position - edit.position)
            if final and edit.free_rows:
                row = max(floor, self._before_the_end(edit, row, due_s))
            end_row = batch.row_after(due_s + wait_s)
            if (taken := edit.replace_null(row, end_row, packet)) is not None:
                floor = taken + 1
            elif end_row < len(batch) or final:
                edit.add(row, packet)
                floor = row
            else:
                return
            self._queue.popleft()

    def _enqueue(self, edit: Edit, units: list[Unit]) -> None:
        times_s = edit.batch.times_s
        for row, packets in sorted(units, key=lambda unit: unit.row):
            due_s = float(times_s[min(row, len(times_s) - 1)])
            for at in range(0, len(packets), PACKET_BYTES):
                self._queue.append((edit.position + row, due_s, packets[at : at + PACKET_BYTES]))
                self._demand += 1

    def _before_the_end(self, edit: Edit, row: int, due_s: float) -> int:
        """The last packets may go a little early, so that the stream keeps its length."""
        last_chance = edit.free_rows[-len(self._queue) :][:1]
        return min(row, max([edit.batch.row_after(due_s - _END_ROOM_S), *last_chance]))
