"""Sections (ISO/IEC 13818-1, 2.4.4): their header and CRC, and gathering them from packets."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stbfilter.jit import borrowing_kernel, inlined
from stbfilter.ts.packet import (
    PACKET_BYTES,
    PID_COUNT,
    copy_bytes,
    counter_at,
    payload_start,
    pid_at,
    starts_unit,
)

PAT_TABLE, PMT_TABLE, SDT_TABLE, EIT_TABLE = 0x00, 0x02, 0x42, 0x4E
MAX_SECTION_PIDS = 1024
_BUFFER_BYTES = 3 + 0xFFF + 2 * PACKET_BYTES
_REMEMBERED = 2039
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class MalformedError(ValueError):
    """The lengths in a table contradict each other."""


class Section(NamedTuple):
    """A section of the long form."""

    table_id: int
    extension: int
    """The transport stream, programme or service that it describes."""
    body: bytes
    version: int = 0
    number: int = 0
    last_number: int = 0
    current: bool = True


def crc32(data: bytes) -> bytes:
    """Annex A's CRC, which is zlib's with all bits in the opposite order and no final XOR."""
    crc = zlib.crc32(data.translate(_MIRRORED)) ^ 0xFFFFFFFF
    return crc.to_bytes(4, "little").translate(_MIRRORED)


def parse_section(data: bytes) -> Section | None:
    """None if it is not of the long form, or fails its CRC."""
    if len(data) < 12 or not data[1] & 0x80 or crc32(data[:-4]) != data[-4:]:
        return None
    extension, flags, number, last = struct.unpack_from("!HBBB", data, 3)
    return Section(data[0], extension, data[8:-4], flags >> 1 & 0x1F, number, last, bool(flags & 1))


def build_section(section: Section) -> bytes:
    limit = 4093 if section.table_id >= EIT_TABLE else 1021
    length = len(section.body) + 9
    if length > limit:
        raise MalformedError(f"a section of {length} bytes is over the limit of {limit}")
    syntax = 0xB000 if section.table_id < 0x40 else 0xF000
    flags = 0xC0 | section.version % 32 << 1 | section.current
    fields = syntax | length, section.extension, flags, section.number, section.last_number
    data = struct.pack("!BHHBBB", section.table_id, *fields) + section.body
    return data + crc32(data)


class SectionReader:
    """Gathers the sections of some PIDs. It checks no CRC: `parse_section` does.

    Unless `repeats` is set, it reports only a PAT, PMT, SDT or present event that has changed.
    """

    def __init__(self, pids: Iterable[int], repeats: bool = False) -> None:
        self._repeats = repeats
        self._slot_of = np.zeros(PID_COUNT, np.int16)  # slot 0 means not wanted
        self._buffers = np.empty((1, _BUFFER_BYTES), np.uint8)
        self._progress = np.zeros((1, 2), np.int64)  # bytes gathered, last continuity counter
        self._digests = np.zeros(_REMEMBERED, np.int64)
        self.listen(pids)

    def listen(self, pids: Iterable[int]) -> None:
        """Change the PIDs, even in the middle of `feed`. Every table will be reported afresh."""
        wanted = list(dict.fromkeys(pids))[:MAX_SECTION_PIDS]
        old_slots = [0, *self._slot_of[wanted]]
        self._buffers, self._progress = self._buffers[old_slots], self._progress[old_slots]
        self._slot_of[:] = 0
        self._slot_of[wanted] = range(1, len(wanted) + 1)
        self._digests[:] = 0

    def feed(self, packets: np.ndarray) -> Iterator[tuple[int, int, bytes]]:
        """Yield the row of the packet that ends each section, its PID, and its bytes."""
        row = 0
        while True:
            row, pid, length = _gather(
                packets,
                row,
                self._slot_of,
                self._buffers,
                self._progress,
                self._digests,
                self._repeats,
            )
            if not length:
                return
            data = self._buffers[0, :length].tobytes()
            while data:
                length = 3 + ((data[1] & 0x0F) << 8 | data[2])
                yield row, pid, data[:length]
                data = data[length:]
            row += 1


@inlined
def _is_news(section: np.ndarray, pid: int, digests: np.ndarray) -> bool:
    """Whether a section of a followed table differs from its last copy. Notes it in `digests`."""
    table = section[0]
    if len(section) < 12:
        return False
    if table not in (PAT_TABLE, PMT_TABLE, SDT_TABLE) and (table != EIT_TABLE or section[6]):
        return False
    key, digest = pid, 1
    for i in (0, 3, 4, 6):
        key = key * 263 + (section[i] & 0xFF)
    for byte in section:
        digest = digest * 1000003 ^ byte & 0xFF
    is_news = digests[key % _REMEMBERED] != digest + pid
    digests[key % _REMEMBERED] = digest + pid
    return is_news


@borrowing_kernel
def _gather(
    packets: np.ndarray,
    first_row: int,
    slot_of: np.ndarray,
    buffers: np.ndarray,
    progress: np.ndarray,
    digests: np.ndarray,
    repeats: bool,
) -> tuple[int, int, int]:
    """Stop at the first packet that ends sections to report, and put those in buffers[0]."""
    for row in range(first_row, len(packets)):
        pid = pid_at(packets, row)
        slot = slot_of[pid]
        if not slot:
            continue
        start, fresh = payload_start(packets, row), PACKET_BYTES
        if start == PACKET_BYTES:
            continue
        if starts_unit(packets, row):
            fresh = min(start + 1 + packets[row, start], PACKET_BYTES)
            start += 1
        elif counter_at(packets, row) == progress[slot, 1]:
            continue
        progress[slot, 1] = counter_at(packets, row)
        buffer, filled, reported = buffers[slot], progress[slot, 0], 0
        # First the end of the section in hand, then those that the pointer field leads to.
        for part in range(2 if starts_unit(packets, row) else 1):
            if part:
                filled, start, fresh = 0, fresh, PACKET_BYTES
            elif not filled:
                continue
            copy_bytes(packets[row, start:fresh], buffer[filled:])
            filled += fresh - start
            while filled >= 3 and buffer[0] != 0xFF:
                length = 3 + ((buffer[1] & 0x0F) << 8 | buffer[2] & 0xFF)
                if length > filled:
                    break
                if repeats or _is_news(buffer[:length], pid, digests):
                    copy_bytes(buffer[:length], buffers[0, reported:])
                    reported += length
                copy_bytes(buffer[length:filled], buffer)
                filled -= length
        progress[slot, 0] = filled if buffer[0] != 0xFF else 0
        if reported:
            return row, pid, reported
    return len(packets), 0, 0
