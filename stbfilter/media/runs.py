"""Splits a recording where its clock jumps, reading only a small part of it.

Seeking by time stamp works only between jumps, and a recording may hold any number of them.
"""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, NamedTuple

PACKET_BYTES = 188
MAX_GAP_S = 10
"""A longer step forward is a jump of the clock. A shorter one is lost time, and stays."""

_CLOCK_HZ = 90_000
_MAX_REORDERING_S = 1
_FRAME_S = 0.04
_SAMPLES = 64
_CHUNK_BYTES = 128 * PACKET_BYTES
_SCAN_BYTES = 2**19  # below this, reading everything is cheaper than halving again
# A video PES header with a PTS (H.222.0, 2.4.3.6). The video's PID may change along the file.
_VIDEO_PES = re.compile(rb"\x00\x00\x01[\xe0-\xef]..[\x80-\xbf][\x80-\xff].(.{5})", re.DOTALL)


class Run(NamedTuple):
    """Bytes in which the clock does not jump, and their place on the recording's timeline."""

    first_byte: int
    end_byte: int
    start_s: float
    end_s: float


class _Stamp(NamedTuple):
    position: int
    pts: int


def find_runs(file: BinaryIO) -> list[Run]:
    """Empty if the file has no video."""
    size = file.seek(0, os.SEEK_END)
    samples = _samples(file, size)
    if not samples:
        return []
    stamps = samples[:1]
    for left, right in pairwise(samples):
        stamps += _up_to(file, left, right)
    runs = []
    first_byte, start_s, now_s, end_s = 0, 0.0, 0.0, 0.0
    for left, right in pairwise(stamps):
        if _is_continuous(left, right):
            now_s += _step_s(left, right)
        else:
            runs.append(Run(first_byte, right.position, start_s, end_s + _FRAME_S))
            first_byte, start_s, now_s = right.position, runs[-1].end_s, runs[-1].end_s
        end_s = max(end_s, now_s)
    return [*runs, Run(first_byte, size, start_s, end_s + _FRAME_S)]


def _samples(file: BinaryIO, size: int) -> list[_Stamp]:
    """Stamps spread over the file, and all of the last few."""
    stride = max(size // _SAMPLES, _CHUNK_BYTES)
    found: set[_Stamp] = set()
    for start in range(0, size, stride):
        if first := next(_stamps(file, start, start + stride), None):
            found.add(first)
    return sorted(found.union(_stamps(file, max(0, size - _SCAN_BYTES), size)))


def _up_to(file: BinaryIO, left: _Stamp, right: _Stamp) -> list[_Stamp]:
    """Enough stamps after `left`, ending with `right`, that every jump lies between neighbours."""
    if _is_continuous(left, right):
        return [right]
    if right.position - left.position > _SCAN_BYTES:
        middle = next(_stamps(file, (left.position + right.position) // 2, right.position), None)
        if middle:
            return _up_to(file, left, middle) + _up_to(file, middle, right)
    return [*_stamps(file, left.position + PACKET_BYTES, right.position), right]


def _step_s(left: _Stamp, right: _Stamp) -> float:
    return ((right.pts - left.pts + 2**32) % 2**33 - 2**32) / _CLOCK_HZ


def _is_continuous(left: _Stamp, right: _Stamp) -> bool:
    return -_MAX_REORDERING_S <= _step_s(left, right) <= MAX_GAP_S


def _stamps(file: BinaryIO, start: int, end: int) -> Iterator[_Stamp]:
    for position in range(start - start % PACKET_BYTES, end, _CHUNK_BYTES):
        chunk = os.pread(file.fileno(), min(_CHUNK_BYTES, end - position), position)
        for at in range(0, len(chunk) - PACKET_BYTES + 1, PACKET_BYTES):
            if chunk[at + 1] & 0xC0 == 0x40:  # the start of a unit, and no transport error
                payload = at + (5 + chunk[at + 4] if chunk[at + 3] & 0x20 else 4)
                if header := _VIDEO_PES.match(chunk, payload, at + PACKET_BYTES):
                    bits = int.from_bytes(header[1])
                    pts = (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF
                    yield _Stamp(position + at, pts)
