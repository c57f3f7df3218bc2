"""Splits a recording where its clock jumps, reading only a small part of it.

Seeking by time stamp works only between jumps, and a recording may hold any number of them.
"""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from stbfilter.ts.clock import Timeline, is_continuous
from stbfilter.ts.packet import PACKET_BYTES
from stbfilter.ts.pes import NO_STAMP, SOUND_STREAM_IDS, VIDEO_STREAM_IDS, parse_header

_SAMPLES = 64
_CHUNK_BYTES = 128 * PACKET_BYTES
_SCAN_BYTES = 2**19  # below this, reading everything is cheaper than halving again


class ClockRun(NamedTuple):
    """Bytes in which the clock does not jump, and their place on the recording's timeline."""

    first_byte: int
    end_byte: int
    start_s: float
    end_s: float


class _Stamp(NamedTuple):
    """The start of a PES packet in a file."""

    position: int
    pts: int
    dts: int
    pid: int
    stream_id: int


def find_runs(file: BinaryIO) -> list[ClockRun]:
    """By the video or, where there is none, by the first sound. Empty if it has neither."""
    size = file.seek(0, os.SEEK_END)
    stamps = _Stamps(file, None).spread(size)
    if not stamps:
        sounds = (s for s in _read(file, 0, _SCAN_BYTES) if s.stream_id in SOUND_STREAM_IDS)
        stamps = _Stamps(file, sound.pid).spread(size) if (sound := next(sounds, None)) else []
    timeline, starts = Timeline(), [(0, 0.0)]
    for stamp in stamps:
        time_s = timeline.advance(stamp.pts, stamp.dts)
        starts.append((stamp.position, time_s))
        del starts[timeline.jumps + 1 :]  # all but a jump, and that too if its stamp was damaged
    starts.append((size, timeline.end_s))
    runs = (ClockRun(a[0], b[0], a[1], b[1]) for a, b in pairwise(starts))
    return list(runs) if stamps else []


class _Stamps:
    """Those of one PID or, with none, of the video, whose PID may change along a file."""

    def __init__(self, file: BinaryIO, pid: int | None) -> None:
        self._file, self._pid = file, pid

    def spread(self, size: int) -> list[_Stamp]:
        """Enough that every jump lies between neighbours, and all of the last few."""
        stride = max(size // _SAMPLES, _CHUNK_BYTES)
        firsts = (next(self._between(at, at + stride), None) for at in range(0, size, stride))
        samples = sorted({*filter(None, firsts), *self._between(max(0, size - _SCAN_BYTES), size)})
        return samples[:1] + [each for pair in pairwise(samples) for each in self._up_to(*pair)]

    def _up_to(self, left: _Stamp, right: _Stamp) -> list[_Stamp]:
        if is_continuous(left.dts, right.dts):
            return [right]
        if right.position - left.position > _SCAN_BYTES:
            half = (left.position + right.position) // 2
            if middle := next(self._between(half, right.position), None):
                return self._up_to(left, middle) + self._up_to(middle, right)
        return [*self._between(left.position + PACKET_BYTES, right.position), right]

    def _between(self, start: int, end: int) -> Iterator[_Stamp]:
        for stamp in _read(self._file, start, end):
            if stamp.stream_id in VIDEO_STREAM_IDS or stamp.pid == self._pid:
                yield stamp


def _read(file: BinaryIO, start: int, end: int) -> Iterator[_Stamp]:
    for position in range(start - start % PACKET_BYTES, end, _CHUNK_BYTES):
        chunk = os.pread(file.fileno(), min(_CHUNK_BYTES, end - position), position)
        for at in range(0, len(chunk) - PACKET_BYTES + 1, PACKET_BYTES):
            if chunk[at + 1] & 0xC0 == 0x40:  # the start of a unit, and no transport error
                first = at + (5 + chunk[at + 4] if chunk[at + 3] & 0x20 else 4)
                _, pts, dts = parse_header(payload := chunk[first : at + PACKET_BYTES])
                if pts != NO_STAMP:
                    pid = int.from_bytes(chunk[at + 1 : at + 3]) & 0x1FFF
                    yield _Stamp(position + at, pts, dts, pid, payload[3])
