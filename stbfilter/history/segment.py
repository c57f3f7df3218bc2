"""A segment: up to three hours of one channel, in two files that only grow.

`START-TAG.index` is a header and then a record for each block; `START-TAG.frames` has the bodies.
START is UTC in milliseconds. Times inside count from it, so renaming a segment redates it.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stbfilter.history import blocks
from stbfilter.history.blocks import CODES, RECORD, ROWS_PER_CODE
from stbfilter.metadata.sframe import SFRAME

FORMAT_VERSION = 1
DESCRIPTOR_REVISION = 1
"""Raise it when a picture or a sound would be given another layout or other words."""
SEGMENT_S = 3 * 3600
INDEX, BODIES = ".index", ".frames"
HEADER = struct.pack("<12sHH", b"stbf-history", FORMAT_VERSION, DESCRIPTOR_REVISION)


class Codes(NamedTuple):
    """What a segment says of every fifth S-frame without being unpacked."""

    times_utc: np.ndarray
    """Spread evenly over each block, so only roughly right near a gap."""
    signs: np.ndarray
    """uint64, shaped (n, 2); 0 where the frame is flat or has no picture."""
    words: np.ndarray
    """uint32, shaped (n, WORDS_PER_S_FRAME)."""


@dataclass(frozen=True)
class HistorySegment:
    """One that is damaged, gone, or of another version or revision reads as what is left of it."""

    channel: str
    folder: Path
    start_ms: int
    tag: str
    """Says who wrote it."""

    @property
    def start_utc(self) -> float:
        return self.start_ms / 1000

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.start_ms}-{self.tag}{suffix}"

    def records(self) -> np.ndarray:
        """The RECORDs of its blocks, in order of time."""
        try:
            data, size = self.path(INDEX).read_bytes(), self.path(BODIES).stat().st_size
        except OSError:
            return np.zeros(0, RECORD)
        if not data.startswith(HEADER):
            return np.zeros(0, RECORD)
        count = (len(data) - len(HEADER)) // RECORD.itemsize
        records = np.frombuffer(data, RECORD, count, len(HEADER))
        is_good = blocks.is_intact(records) & (records["offset"] + records["size"] <= size)
        return records if is_good.all() else records[is_good]

    def spans(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """When each of these blocks starts and ends, in UTC."""
        first_s, last_s = records["first_ms"] / 1000, records["last_ms"] / 1000
        return self.start_utc + first_s, self.start_utc + last_s

    def codes(self) -> Codes:
        records = self.records()
        (first, last), rows = self.spans(records), records["rows"].astype(int)[:, None]
        places = np.arange(CODES) * ROWS_PER_CODE
        times = first[:, None] + (last - first)[:, None] * places / np.maximum(rows - 1, 1)
        held = places < rows
        return Codes(times[held], records["signs"].transpose(0, 2, 1)[held], records["words"][held])

    def unpacked(self, records: np.ndarray) -> Iterator[np.ndarray | None]:
        """The SFRAMEs of each of these blocks, or None for one that is damaged."""
        for record, body in zip(records, self._bodies(records), strict=True):
            yield None if body is None else blocks.unpack(record, body, self.start_utc)

    def is_undamaged(self, records: np.ndarray) -> np.ndarray:
        return np.array([body is not None for body in self._bodies(records)], bool)

    def frames(self, start_utc: float = -inf, end_utc: float = inf) -> np.ndarray:
        """Its SFRAMEs from `start_utc` until just before `end_utc`. Their `time_s` is UTC."""
        records = self.records()
        first, last = self.spans(records)
        parts = self.unpacked(records[(last >= start_utc) & (first < end_utc)])
        frames = joined([each for each in parts if each is not None])
        return frames[slice(*np.searchsorted(frames["time_s"], [start_utc, end_utc]))]

    def append(self, frames: np.ndarray) -> int:
        """Add SFRAMEs that are timed in UTC and follow those before. Returns the bytes written."""
        times_ms = np.rint(frames["time_s"] * 1000).astype(np.int64) - self.start_ms
        with self.path(BODIES).open("ab") as bodies, self.path(INDEX).open("ab") as index:
            before = bodies.tell() + index.tell()
            index.write(b"" if index.tell() else HEADER)
            for first in range(0, len(frames), blocks.BLOCK_ROWS):
                part = slice(first, first + blocks.BLOCK_ROWS)
                record, body = blocks.pack(frames[part], times_ms[part], bodies.tell())
                bodies.write(body)
                index.write(record)
            return bodies.tell() + index.tell() - before

    def size(self) -> int:
        return sum(path.stat().st_size for path in self._paths() if path.exists())

    def delete(self) -> None:
        for path in self._paths():
            path.unlink(missing_ok=True)

    def move_to(self, other: HistorySegment) -> None:
        for old, new in zip(self._paths(), other._paths(), strict=True):
            if old.exists():
                old.rename(new)

    def _bodies(self, records: np.ndarray) -> Iterator[bytes | None]:
        path = self.path(BODIES)
        for offset, size, crc in records[["offset", "size", "crc"]].tolist():
            body = b""
            with suppress(OSError), path.open("rb", buffering=0) as file:
                file.seek(offset)
                body = file.read(size)
            yield body if len(body) == size and zlib.crc32(body) == crc else None

    def _paths(self) -> tuple[Path, Path]:
        """Bodies go first, since a segment is found by its index."""
        return self.path(BODIES), self.path(INDEX)


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """Contiguous SFRAME arrays end to end. As bytes, numpy copies them many times faster."""
    return np.frombuffer(bytearray().join(each.view(np.uint8).data for each in parts), SFRAME)
