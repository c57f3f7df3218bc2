"""PES packets (ISO/IEC 13818-1, 2.4.3.6), and the two ways in which they carry KLV."""

import struct
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from stbfilter.jit import kernel
from stbfilter.ts.packet import (
    DISCONTINUITY_FLAG,
    PACKET_BYTES,
    PAYLOAD_BYTES,
    adaptation_flags,
    copy_bytes,
    counter_at,
    payload_start,
    pid_at,
    starts_unit,
)

METADATA_STREAM_ID = 0xFC
VIDEO_STREAM_IDS = range(0xE0, 0xF0)
SOUND_STREAM_IDS = frozenset({0xBD, *range(0xC0, 0xE0)})  # AC-3 is sent as private_stream_1
MAX_PES_BYTES = 16 << 20
NO_STAMP = -1
_CELL_HEADER_BYTES = 5
_START, _GAP = 0, 1
_DIGESTED_BYTES = 96  # past a picture's headers, and within its first packet however it is muxed
STAMPED_UNIT = np.dtype([(name, np.int64) for name in ("row", "pid", "pts", "digest")])
"""The start of a PES packet that has a PTS. The digest is of its PID, PTS and first bytes."""


class Pes(NamedTuple):
    """One PES packet, gathered."""

    payload: bytes
    pts: int | None
    dts: int | None
    """The PTS, if the header has no DTS."""
    stream_id: int
    position: int
    """The number of its first packet among all that the reader was fed, on any PID."""
    damaged: bool = False
    """Packets of it were lost."""


@register_jitable
def _stamp_at(data: bytes, at: int) -> int:
    """The 33-bit PTS or DTS in the five bytes from `at`."""
    high = (data[at] & 0x0E) << 29 | (data[at + 1] & 0xFF) << 22 | (data[at + 2] & 0xFE) << 14
    return high | (data[at + 3] & 0xFF) << 7 | (data[at + 4] & 0xFF) >> 1


@register_jitable
def parse_header(data: bytes) -> tuple[int, int, int]:
    """Header length, PTS and DTS. The length is 0 if the header is not all there, and -1 if it
    is no header of a clear stream. Works in kernels too."""
    if len(data) < 9:
        return 0, NO_STAMP, NO_STAMP
    if data[0] or data[1] or data[2] != 1 or data[6] & 0xF0 != 0x80:
        return -1, NO_STAMP, NO_STAMP
    length = 9 + data[8]
    if length > len(data):
        return 0, NO_STAMP, NO_STAMP
    pts = _stamp_at(data, 9) if data[7] & 0x80 and length >= 14 else NO_STAMP
    dts = _stamp_at(data, 14) if data[7] >> 6 == 3 and length >= 19 else pts
    return length, pts, dts


def build_pes(stream_id: int, payload: bytes, pts: int, dts: int | None = None) -> bytes:
    """One aligned unit. Stamps are taken modulo 2**33."""
    stamps = _stamp(2, pts) if dts is None else _stamp(3, pts) + _stamp(1, dts)
    length = 3 + len(stamps) + len(payload)
    if stream_id in VIDEO_STREAM_IDS:
        length = 0
    fields = stream_id, length, 0x84, 0x80 if dts is None else 0xC0, len(stamps)
    return b"\0\0\1" + struct.pack("!BHBBB", *fields) + stamps + payload


def _stamp(prefix: int, t: int) -> bytes:
    return struct.pack(
        "!BHH", prefix << 4 | t >> 29 & 0x0E | 1, t >> 14 & 0xFFFF | 1, t << 1 & 0xFFFF | 1
    )


def klv_item(payload: bytes, key: bytes) -> bytes | None:
    """The item that starts with `key`, bare or in a metadata cell (2.12.4); else None."""
    if payload.startswith(key):
        return payload
    return payload[_CELL_HEADER_BYTES:] if payload.startswith(key, _CELL_HEADER_BYTES) else None


def build_cell(item: bytes, sequence: int) -> bytes:
    return struct.pack("!BBBH", 0, sequence & 0xFF, 0xDF, len(item)) + item


class PesReader:
    """Gathers the PES packets of one PID. A video one ends where the next begins."""

    def __init__(self, pid: int, position: int = 0) -> None:
        self.pid = pid
        self.position = position
        """The number of the next packet."""
        self.malformed = 0
        self._last = np.full(2, -1, np.int64)  # continuity counter, digest of the packet
        self._parts: list[bytes] = []
        self._size = self._start = 0
        self._damaged = False

    def feed(self, packets: np.ndarray) -> list[Pes]:
        payloads, marks = _gather(packets, self.pid, self._last)
        data, done, at = payloads.tobytes(), [], 0
        for kind, row, offset in marks.tolist():
            if self._parts:
                self._parts.append(data[at:offset])
            at = offset
            if kind == _GAP:
                self._damaged = True
                continue
            done += self.flush()
            self._parts, self._start = [b""], self.position + row
        self.position += len(packets)
        if self._parts and at < len(data):
            self._parts.append(data[at:])
            self._size += len(data) - at
            if self._size > MAX_PES_BYTES or self._is_complete():
                done += self.flush()
        return done

    def flush(self) -> list[Pes]:
        """End the unit in hand."""
        data, damaged = b"".join(self._parts), self._damaged
        self._parts, self._size, self._damaged = [], 0, False
        if not data:
            return []
        start, pts, dts = parse_header(data)
        if start <= 0 or len(data) > MAX_PES_BYTES:
            self.malformed += 1
            return []
        end = _stated_bytes(data)
        if end:
            damaged = len(data) < end
        unit = Pes(data[start : end or None], pts, dts, data[3], self._start, damaged)
        return [unit._replace(pts=None, dts=None) if pts == NO_STAMP else unit]

    def _is_complete(self) -> bool:
        return 0 < _stated_bytes(self._parts[1]) <= self._size


def _stated_bytes(data: bytes) -> int:
    """0 if unbounded. The length of a video unit is not trusted: some muxers let it overflow."""
    if len(data) < 6 or data[3] in VIDEO_STREAM_IDS or not (length := data[4] << 8 | data[5]):
        return 0
    return 6 + length


@kernel
def _gather(packets: np.ndarray, pid: int, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One PID's payloads end to end, and (kind, row, offset) for each start of a unit and each gap.

    `last` keeps the continuity counter and the digest of the PID's last packet.
    """
    payloads = np.empty(len(packets) * PAYLOAD_BYTES, np.uint8)
    marks = np.empty((2 * len(packets), 3), np.int64)
    used = count = 0
    for row in range(len(packets)):
        start = payload_start(packets, row)
        if pid_at(packets, row) != pid or start == PACKET_BYTES:
            continue
        counter, digest = counter_at(packets, row), start
        for i in range(start, PACKET_BYTES, 12):
            digest = digest * 31 + (packets[row, i] & 0xFF)
        if counter == last[0] and digest == last[1]:
            continue  # 2.4.3.3 allows a packet to be sent twice
        is_gap = last[0] >= 0 and counter != (last[0] + 1) & 0x0F
        last[0], last[1] = counter, digest
        if is_gap and not adaptation_flags(packets, row) & DISCONTINUITY_FLAG:
            marks[count, 0], marks[count, 1], marks[count, 2] = _GAP, row, used
            count += 1
        if starts_unit(packets, row):
            marks[count, 0], marks[count, 1], marks[count, 2] = _START, row, used
            count += 1
        copy_bytes(packets[row, start:], payloads[used:])
        used += PACKET_BYTES - start
    return payloads[:used], marks[:count]


@kernel
def stamped_units(packets: np.ndarray) -> np.ndarray:
    """A STAMPED_UNIT for each of the (n, 188) packets that starts one."""
    count = 0
    for row in range(len(packets)):
        count += starts_unit(packets, row)
    units, count = np.empty(count, STAMPED_UNIT), 0
    for row in range(len(packets)):
        if not starts_unit(packets, row):
            continue
        payload = packets[row, payload_start(packets, row) :]
        length, pts, _ = parse_header(payload)
        if pts != NO_STAMP:
            unit, count = units[count], count + 1
            unit.row, unit.pid, unit.pts = row, pid_at(packets, row), pts
            unit.digest = pts << 13 | unit.pid
            for byte in payload[length : length + _DIGESTED_BYTES]:
                unit.digest = unit.digest * 1_000_003 + (byte & 0xFF)
    return units[:count]
