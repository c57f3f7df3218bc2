"""A run of packets on its way through the head-end, and the changes that may be made to it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stbfilter.ts.packet import NULL_PID, PACKET_BYTES, as_packets, pids

_PREFIX_BYTES = 4


@dataclass(frozen=True, slots=True)
class TimedPackets:
    """Consecutive transport packets, a row each, with the time of each."""

    packets: np.ndarray
    extras: np.ndarray
    """For each packet, the 4 bytes before it or the 16 after it in the longer packet formats."""
    times_s: np.ndarray
    """When each packet is due. Never falls."""

    @classmethod
    def from_rows(cls, rows: np.ndarray, extra_bytes: int) -> TimedPackets:
        """Untimed packets from rows of 188, 192 or 204 bytes."""
        if rows.shape[1] == PACKET_BYTES + _PREFIX_BYTES:
            extras, packets = np.hsplit(rows, [_PREFIX_BYTES])
        else:
            packets, extras = np.hsplit(rows, [PACKET_BYTES])
        if extras.shape[1] != extra_bytes:  # the format changed in mid-stream; the output's cannot
            extras = np.zeros((len(rows), extra_bytes), np.uint8)
        return cls(np.ascontiguousarray(packets), extras, np.zeros(len(rows)))

    @classmethod
    def join(cls, batches: Sequence[TimedPackets]) -> TimedPackets:
        if len(batches) == 1:
            return batches[0]
        columns = zip(*((b.packets, b.extras, b.times_s) for b in batches), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.packets)

    def __getitem__(self, rows: slice | np.ndarray) -> TimedPackets:
        return TimedPackets(self.packets[rows], self.extras[rows], self.times_s[rows])

    @property
    def end_s(self) -> float:
        return float(self.times_s[-1])

    def row_after(self, time_s: float) -> int:
        """The first row that is due later than this."""
        return int(self.times_s.searchsorted(time_s, "right"))

    def null_rows(self) -> np.ndarray:
        return np.flatnonzero((pids(self.packets) == NULL_PID) & (self.packets[:, 1] < 0x80))

    def as_stored(self) -> bytes:
        """The bytes, in the packet format in which they came."""
        parts = [self.packets, self.extras]
        return np.hstack(parts[::-1] if self.extras.shape[1] == _PREFIX_BYTES else parts).tobytes()


class Edit:
    """New packets for a batch. Each takes the place of a null packet, or goes in between."""

    def __init__(self, batch: TimedPackets, position: int) -> None:
        self.batch = batch
        self.position = position
        """How many packets of the input came before the batch."""
        self.free_rows: list[int] = batch.null_rows().tolist()
        self.replaced = 0
        self.added: list[tuple[int, bytes]] = []

    def write(self, row: int, packet: bytes) -> None:
        self.batch.packets[row] = np.frombuffer(packet, np.uint8)

    def replace_null(self, first_row: int, end_row: int, packet: bytes) -> int | None:
        """Overwrite the first null packet in the range, and give its row."""
        index = bisect_left(self.free_rows, first_row)
        if index == len(self.free_rows) or self.free_rows[index] >= end_row:
            return None
        row = self.free_rows.pop(index)
        self.write(row, packet)
        self.replaced += 1
        return row

    def add(self, before_row: int, packet: bytes) -> None:
        self.added.append((before_row, packet))

    def result(self) -> TimedPackets:
        if not self.added:
            return self.batch
        rows, packets = zip(*sorted(self.added, key=lambda added: added[0]), strict=True)
        # A new packet shares the time and the extra bytes of the one before it.
        sources = np.insert(np.arange(len(self.batch)), rows, np.maximum(np.array(rows) - 1, 0))
        result = self.batch[sources]
        result.packets[rows + np.arange(len(rows))] = as_packets(b"".join(packets))
        return result
