"""When each packet is due: read from the stream's PCRs, then tied to this machine's clock."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stbfilter.headend.batch import TimedPackets
from stbfilter.ts.clock import PCR_HZ, pcr_step, read_pcrs
from stbfilter.ts.packet import PACKET_BYTES, PID_COUNT, pids, unit_starts
from stbfilter.ts.pes import NO_STAMP, parse_header

ASSUMED_BITS_PER_S = 2_000_000
"""The rate of a stream that has no time stamp at all."""

_MAX_WAITING_PACKETS, _MAX_WAITING_CLOCKLESS = 100_000, 2_000
_USUAL_STEP_S, _MAX_STEP_S = 2, 12  # some segmenters write one PCR in ten seconds
_TAKEOVER_MARKS = 12  # so many on another PID, and none on ours: our clock has left the multiplex
_SETTLING_S = 60
_SLACK = 0.75  # the share of the delay by which packets may come early or late


def pes_header(packet: np.ndarray) -> tuple[int, int, int]:
    """Where a PES header starts in the packet that opens a unit, its PTS and its DTS."""
    start = 5 + int(packet[4]) if packet[3] & 0x20 else 4
    if packet[1] & 0x80 or packet[3] & 0x90 != 0x10:
        return start, NO_STAMP, NO_STAMP
    _, pts, dts = parse_header(packet[start:].tobytes())
    return start, pts, dts


def decoding_stamps(packets: np.ndarray) -> Iterator[tuple[int, int]]:
    """The row and the DTS, in ticks of the PCR, of each PES that has a stamp."""
    for row in np.flatnonzero(unit_starts(packets)).tolist():
        if (dts := pes_header(packets[row])[2]) != NO_STAMP:
            yield row, 300 * dts


class Schedule:
    """Spreads packets evenly between PCRs (ISO/IEC 13818-1, 2.4.2.2), so each waits for the next.

    One programme's clock times the whole multiplex. Without any PCR, a stream's DTS serves.
    """

    def __init__(self) -> None:
        self.waiting = 0
        self._batches: list[TimedPackets] = []
        self._has_pcr = False
        self._clock: int | None = None  # a PID, plus PID_COUNT if it is its DTS that we follow
        self._others: Counter[int] = Counter()
        self._ticks: int | None = None
        self._mark_s = self._time_s = 0.0
        self._step_s = 0.0
        self._timed_packets = 0

    def feed(self, batch: TimedPackets) -> TimedPackets | None:
        """The packets whose times are now known."""
        rows, times_s = [-1], [self._time_s]
        for row, ticks in self._marks(batch.packets):
            if ticks != self._ticks:  # a clock that stands still would send everything at once
                rows.append(self.waiting + row)
                times_s.append(max(times_s[-1], self._advance(ticks, times_s[-1])))
        self._batches.append(batch)
        self.waiting += len(batch)
        if len(rows) > 1:
            return self._release(np.interp(np.arange(rows[-1] + 1), rows, times_s))
        limit = _MAX_WAITING_CLOCKLESS if self._clock is None else _MAX_WAITING_PACKETS
        return self.flush() if self.waiting > limit else None

    def flush(self, duration_s: float | None = None) -> TimedPackets | None:
        """Time the waiting packets without a PCR: over a given time, or at the mean rate."""
        if not self.waiting:
            return None
        if duration_s is not None:
            packet_s = duration_s / self.waiting
        elif self._time_s:
            packet_s = self._time_s / self._timed_packets
        else:
            packet_s = 8 * PACKET_BYTES / ASSUMED_BITS_PER_S
        return self._release(self._time_s + packet_s * np.arange(1, self.waiting + 1))

    def _release(self, times_s: np.ndarray) -> TimedPackets:
        joined, count = TimedPackets.join(self._batches), len(times_s)
        self._batches, self.waiting = [joined[count:]], len(joined) - count
        self._time_s, self._timed_packets = float(times_s[-1]), self._timed_packets + count
        return replace(joined[:count], times_s=times_s)

    def _advance(self, ticks: int, reached_s: float) -> float:
        step_s = -1 if self._ticks is None else pcr_step(self._ticks, ticks) / PCR_HZ
        longest_s = min(_MAX_STEP_S, max(_USUAL_STEP_S, 4 * self._step_s or _MAX_STEP_S))
        if 0 <= step_s <= longest_s and self._mark_s + step_s > reached_s - _USUAL_STEP_S:
            self._mark_s += step_s
        else:  # a jump takes as long as an ordinary step
            self._mark_s = reached_s + min(self._step_s, _USUAL_STEP_S)
        if 0 < step_s <= _MAX_STEP_S:
            self._step_s = step_s if step_s <= longest_s else 2 * self._step_s
        self._ticks = ticks
        return self._mark_s

    def _marks(self, packets: np.ndarray) -> Iterator[tuple[int, int]]:
        rows, ticks = read_pcrs(packets)
        if len(rows) and not self._has_pcr:
            self._has_pcr, self._clock = True, None
        marks = zip(rows.tolist(), ticks.tolist(), strict=True)
        clocks = pids(packets) + (0 if self._has_pcr else PID_COUNT)
        for row, value in marks if self._has_pcr else decoding_stamps(packets):
            clock = int(clocks[row])
            self._others[clock] += 1
            if self._clock is None or self._others[clock] > _TAKEOVER_MARKS:
                self._clock, self._ticks = clock, None
            if clock == self._clock:
                self._others.clear()
                yield row, value


class Pacer:
    """Moves stream time onto this machine's clock, a fixed delay after arrival.

    A source that pushes has its own clock, which the offset follows slowly enough to leave out
    the network's jitter. A source that is read on demand cannot be early, only late.
    """

    def __init__(self, delay_s: float) -> None:
        self.due_s = -np.inf
        """Of the last packet so far."""
        self._delay_s = delay_s
        self._offset_s: float | None = None
        self._last_s = 0.0

    def place(self, batch: TimedPackets, now_s: float, pushed: bool) -> TimedPackets:
        arrived_s = batch.end_s if pushed else float(batch.times_s[0])
        exact_s, slack_s = now_s + self._delay_s - arrived_s, _SLACK * self._delay_s
        if self._offset_s is None or self._offset_s < exact_s - slack_s:
            self._offset_s = exact_s
        elif pushed:
            weight = min(1, (now_s - self._last_s) / _SETTLING_S)
            self._offset_s += weight * (exact_s - self._offset_s)
            self._offset_s = min(self._offset_s, exact_s + slack_s)
        batch = replace(batch, times_s=np.maximum(batch.times_s + self._offset_s, self.due_s))
        self._last_s, self.due_s = now_s, batch.end_s
        return batch
