"""Playing a file over and over as one unbroken stream: clocks and counters run on."""

import statistics
from collections import deque

import numpy as np

from stbfilter.headend.schedule import decoding_stamps, pes_header
from stbfilter.ts.clock import PCR_HZ, PCR_WRAP, build_pcr, pcr_step, read_pcrs
from stbfilter.ts.packet import NULL_PID, PID_COUNT, pids, unit_starts
from stbfilter.ts.pes import NO_STAMP, build_pes

_MAX_OVERHANG_TICKS = 2 * PCR_HZ


class _Span:
    """How far a run of stamps reaches, to the end of the last thing that it stamps."""

    def __init__(self, first: int) -> None:
        self._first = self._last = first
        self._steps: deque[int] = deque(maxlen=15)

    def add(self, ticks: int) -> None:
        if (step := pcr_step(self._last, ticks)) > 0:
            self._steps.append(step)
        self._last = ticks

    @property
    def ticks(self) -> int:
        return (self._last - self._first + statistics.median_low(self._steps or [0])) % PCR_WRAP


class Looper:
    """Measures the first lap, and shifts every later one to follow on from the one before."""

    def __init__(self) -> None:
        self._laps = 0
        self._lap_ticks = 0
        self._clocks: dict[int, _Span] = {}
        self._streams: dict[int, _Span] = {}
        self._first_counters = np.full(PID_COUNT, -1, np.int16)
        self._last_counters = np.zeros(PID_COUNT, np.int16)

    def follow(self, packets: np.ndarray) -> None:
        """Take the next packets of the lap, and change them in place."""
        if self._laps:
            self._shift_counters(packets)
            self._shift_stamps(packets, self._laps * self._lap_ticks)
        else:
            self._measure(packets)

    def next_lap(self) -> None:
        self._laps += 1
        spans = [span.ticks for span in (*self._clocks.values(), *self._streams.values())]
        if spans:
            # Long enough that no stream overlaps itself, and a whole number of PTS ticks.
            longest = max(t for t in spans if t - spans[0] < _MAX_OVERHANG_TICKS)
            self._lap_ticks = -(-longest // 300) * 300

    def _measure(self, packets: np.ndarray) -> None:
        packet_pids = pids(packets)
        pcrs = zip(*(column.tolist() for column in read_pcrs(packets)), strict=True)
        for spans, marks in (self._clocks, pcrs), (self._streams, decoding_stamps(packets)):
            for row, ticks in marks:
                spans.setdefault(int(packet_pids[row]), _Span(ticks)).add(ticks)
        counted = np.flatnonzero((packets[:, 3] & 0x10 != 0) & (packet_pids != NULL_PID))
        counters, counted_pids = packets[counted, 3] & 0x0F, packet_pids[counted]
        present, first = np.unique(counted_pids, return_index=True)
        last = len(counted) - 1 - np.unique(counted_pids[::-1], return_index=True)[1]
        new = self._first_counters[present] < 0
        self._first_counters[present[new]] = counters[first[new]]
        self._last_counters[present] = counters[last]

    def _shift_counters(self, packets: np.ndarray) -> None:
        packet_pids = pids(packets)
        first = self._first_counters[packet_pids]
        per_lap = np.where(first < 0, 0, self._last_counters[packet_pids] + 1 - first)
        packets[:, 3] = packets[:, 3] & 0xF0 | (packets[:, 3] + per_lap * (self._laps % 16)) & 0x0F

    def _shift_stamps(self, packets: np.ndarray, ticks: int) -> None:
        for row, pcr in zip(*(column.tolist() for column in read_pcrs(packets)), strict=True):
            packets[row, 6:12] = list(build_pcr(pcr + ticks)[1:])
        for row in np.flatnonzero(unit_starts(packets)).tolist():
            start, pts, dts = pes_header(packets[row])
            if pts != NO_STAMP:
                has_dts = packets[row, start + 7] >> 6 == 3 and packets[row, start + 8] >= 10
                shift = ticks // 300
                stamps = build_pes(0, b"", pts + shift, dts + shift if has_dts else None)[9:]
                packets[row, start + 9 : start + 9 + len(stamps)] = list(stamps)
