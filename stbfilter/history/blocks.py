"""A block of S-frames as the history keeps it: a record of fixed size, and a packed body.

The record holds what a first test reads: the signs of every fifth layout, and the sound beside it.
The body holds the rest. Layouts are rounded just so far that the body fits its share of a day.
"""

import zlib

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION, S_FRAMES_PER_S, WORDS_PER_S_FRAME
from stbfilter.descriptors.layout import NEUTRAL
from stbfilter.engine.watched import GAP_S
from stbfilter.metadata.sframe import PRESENT, SFRAME, lacks_evidence

CODES = 48  # in a record
ROWS_PER_CODE = S_FRAMES_PER_S
BLOCK_ROWS = CODES * ROWS_PER_CODE
KEPT = PRESENT["layout"] | PRESENT["sound"]
"""The bits of `present` for the descriptors that are kept."""
CELLS = DESCRIPTION["layout"].itemsize

RECORD = np.dtype(
    [
        ("signs", "<u8", (2, CODES)),  # each code's two halves; 0 for a frame with no evidence
        ("words", "<u4", (CODES, WORDS_PER_S_FRAME)),
        ("first_ms", "<u4"),  # the times of its first and last frames, in the segment
        ("last_ms", "<u4"),
        ("offset", "<u4"),  # of the body, in its file
        ("size", "<u4"),
        ("crc", "<u4"),  # of the body
        ("rows", "u1"),
        ("step", "u1"),  # to which layouts were rounded
        ("some", "u1"),  # the `present` bits that any frame has
        ("all", "u1"),  # and those that every frame has; none if there is a gap between two
        ("check", "<u8"),  # makes the record's 64-bit words add up to _CHECK_SUM
    ]
)

_CHECK_SUM = 0x5354424649535431
_STEPS = (2, 3, 4, 5, 6, 8, 10, 14, 24, 64, 255)
_PACKED_BYTES = 56  # a frame; with sound and records, a channel-day stays under 35 MB
_SLACK_BYTES = 64  # for the code tables of a short block
_FLAT = 0x80  # beside the `present` bits
_RAW_DEFLATE = -15


def signs_of(layouts: np.ndarray) -> np.ndarray:
    """The uint64 codes, shaped (n, 2), of n layouts: a bit for each cell that is light."""
    return np.packbits(layouts > NEUTRAL, axis=-1, bitorder="little").view("<u8")


def codes_of(frames: np.ndarray) -> np.ndarray:
    """The same for SFRAMEs, with 0 for those that are flat or have no picture."""
    return signs_of(frames["description"]["layout"]) * ~lacks_evidence(frames, "layout")[:, None]


def pack(frames: np.ndarray, times_ms: np.ndarray, offset: int) -> tuple[bytes, bytes]:
    """The record and the body of at most BLOCK_ROWS SFRAMEs."""
    present, description = frames["present"] & KEPT, frames["description"]
    words = description["sound"].astype("<u4") * (present & PRESENT["sound"] != 0)[:, None]
    steps_ms = np.diff(times_ms, prepend=times_ms[0])
    # A steady pace becomes runs of zeros, once the bytes of each rank lie together.
    pace = np.diff(steps_ms, prepend=0).astype("<i4").view("u1").reshape(-1, 4).T
    marks = (present | description["flat"] * np.uint8(_FLAT)).tobytes() + pace.tobytes()
    cells = description["layout"].astype(np.int16) - NEUTRAL
    cells[lacks_evidence(frames, "layout")] = 0
    for step in _STEPS:
        levels = np.rint(cells * np.float32(1 / step)).astype(np.int8)
        levels[1:] -= levels[:-1].copy()
        packer = zlib.compressobj(wbits=_RAW_DEFLATE, strategy=zlib.Z_RLE)
        body = packer.compress(marks + levels.tobytes()) + packer.flush()
        if len(body) <= _PACKED_BYTES * len(frames) + _SLACK_BYTES:
            break
    if words.any():
        body += words[_is_uncoded(len(frames))].tobytes()

    record, coded = np.zeros(1, RECORD), frames[::ROWS_PER_CODE]
    record["signs"][0, :, : len(coded)] = codes_of(coded).T
    record["words"][0, : len(coded)] = words[::ROWS_PER_CODE]
    record["first_ms"], record["last_ms"] = times_ms[0], times_ms[-1]
    record["offset"], record["size"], record["crc"] = offset, len(body), zlib.crc32(body)
    record["rows"], record["step"] = len(frames), step
    record["some"] = np.bitwise_or.reduce(present)
    record["all"] = np.bitwise_and.reduce(present) if steps_ms.max() <= GAP_S * 1000 else 0
    seal(record)
    return record.tobytes(), body


def seal(records: np.ndarray) -> None:
    records["check"] += _CHECK_SUM - _sums(records)


def is_intact(records: np.ndarray) -> np.ndarray:
    return _sums(records) == _CHECK_SUM


def unpack(record: np.void, body: bytes, start_utc: float) -> np.ndarray:
    """A block's SFRAMEs, timed in UTC."""
    rows, unpacker = int(record["rows"]), zlib.decompressobj(_RAW_DEFLATE)
    data = np.frombuffer(unpacker.decompress(body), np.uint8)
    marks, pace, levels = np.split(data, [rows, 5 * rows])
    frames = np.zeros(rows, SFRAME)
    steps_ms = pace.reshape(4, rows).T.copy().view("<i4").cumsum()
    frames["time_s"] = start_utc + (int(record["first_ms"]) + steps_ms.cumsum()) / 1000
    frames["present"], description = marks & KEPT, frames["description"]
    description["flat"] = marks >= _FLAT
    cells = levels.view(np.int8).reshape(rows, CELLS).cumsum(0, np.int8).astype(np.int16)
    description["layout"] = (cells * int(record["step"]) + NEUTRAL).clip(0, 255)
    description["sound"][::ROWS_PER_CODE] = record["words"][: -(-rows // ROWS_PER_CODE)]
    if unpacker.unused_data:
        words = np.frombuffer(unpacker.unused_data, "<u4").reshape(-1, WORDS_PER_S_FRAME)
        description["sound"][_is_uncoded(rows)] = words
    return frames


def _is_uncoded(rows: int) -> np.ndarray:
    return np.arange(rows) % ROWS_PER_CODE != 0


def _sums(records: np.ndarray) -> np.ndarray:
    return records.view("<u8").reshape(-1, RECORD.itemsize // 8).sum(1)
