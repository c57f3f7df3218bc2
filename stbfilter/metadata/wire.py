"""S-frames as KLV items, and back. docs/wire-format.md is the specification."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.catalog import CATALOG, DESCRIPTION
from stbfilter.descriptors.metrics import METRIC_COUNT
from stbfilter.jit import as_int, borrowing_kernel, inlined
from stbfilter.metadata.sframe import MAX_PIVOTS, PRESENT
from stbfilter.metadata.sframe import SFRAME as SFRAME

KEY = bytes.fromhex("060e2b34 01010101 0f535442 46010000")
VERSION = 1
MAX_ITEM_BYTES = 4 * 184 - 14
"""Four transport packets, less the PES header: 30 kbit/s at five S-frames a second."""

_FLAT = 0x01
_HEADER = struct.Struct(">BBI")  # version, flags, sequence
_HEADER_BYTES, _KEY_BYTES, _CRC_BYTES = _HEADER.size, len(KEY), 4
_PIVOTS_TAG = 0x10  # plus the tag of their descriptor
_NAME_BYTES, _DISTANCE_BYTES = 6, 4
_PIVOT_BYTES = _NAME_BYTES + _DISTANCE_BYTES


def _offset(record: np.dtype, name: str) -> int:
    assert record.fields
    return record.fields[name][1]


# The catalog as arrays, which kernels can read. Each has an entry or a row for each descriptor.
_TAGS = np.array([each.tag for each in CATALOG])
_COUNTS = np.array([len(each.bits) for each in CATALOG])
_BITS = np.array([np.pad(each.bits, (0, _COUNTS.max() - len(each.bits))) for each in CATALOG])
_FIELD_BYTES = (_BITS.sum(1) + 7) // 8
_IS_SIGNED = np.array([np.issubdtype(each.dtype, np.signedinteger) for each in CATALOG])
_VALUE_BYTES = np.array([DESCRIPTION[each.name].base.itemsize for each in CATALOG])
_OFFSETS = np.array(
    [_offset(SFRAME, "description") + _offset(DESCRIPTION, d.name) for d in CATALOG]
)
_BITS_SENT = {each.name: np.arange(32, 0, -1) <= np.array(each.bits)[:, None] for each in CATALOG}

_FRAME, _HEARTBEAT, _CORRUPT, _UNSUPPORTED = range(4)


class Decoded(NamedTuple):
    """The S-frames among some items, and a count of each other kind."""

    frames: np.ndarray
    heartbeats: int
    corrupt: int
    unsupported: int
    """Undamaged items of another version."""


def encode(frame: np.void) -> bytes:
    """The item for one SFRAME record."""
    description = frame["description"]
    fields = [_HEADER.pack(VERSION, _FLAT if description["flat"] else 0, frame["sequence"])]
    for name, _, tag, *_ in CATALOG:
        if frame["present"] & PRESENT[name]:
            bits = np.unpackbits(description[name].astype(">u4").view(np.uint8)).reshape(-1, 32)
            fields.append(_field(tag, np.packbits(bits[_BITS_SENT[name]]).tobytes()))
    for metric, count in enumerate(frame["pivot_count"].tolist()):
        names, distances = frame["pivot_name"][metric], frame["pivot_distance"][metric]
        entries = b"".join(
            int(names[k]).to_bytes(_NAME_BYTES) + int(distances[k]).to_bytes(_DISTANCE_BYTES)
            for k in range(min(count, MAX_PIVOTS))
        )
        if entries:
            fields.append(_field(_PIVOTS_TAG + CATALOG[metric].tag, entries))
    return _item(b"".join(fields))


def encode_heartbeat(next_sequence: int) -> bytes:
    return _item(_HEADER.pack(VERSION, 0, next_sequence))


def _field(tag: int, value: bytes) -> bytes:
    return bytes([tag]) + _ber_length(len(value)) + value


def _item(value: bytes) -> bytes:
    checked = KEY + _ber_length(len(value) + _CRC_BYTES) + value
    return checked + zlib.crc32(checked).to_bytes(_CRC_BYTES, "little")


def _ber_length(length: int) -> bytes:
    size = (length.bit_length() + 7) // 8
    return bytes([length]) if length < 0x80 else bytes([0x80 | size]) + length.to_bytes(size)


_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes followed by their own CRC-32


def decode(items: Sequence[bytes], times_s: Sequence[float] | np.ndarray) -> Decoded:
    """Read whole items, each with the time of its picture. A bad one is counted and left out."""
    whole = [item.startswith(KEY) and zlib.crc32(item) == _CRC_RESIDUE for item in items]
    # A negative size marks an item to step over.
    sizes = [len(item) if ok else -len(item) for item, ok in zip(items, whole, strict=True)]
    frames = np.zeros(len(items), SFRAME)
    frames["time_s"] = times_s
    outcomes = np.empty(len(items), np.uint8)
    data = np.frombuffer(b"".join(items), np.uint8)
    records = frames.view(np.uint8).reshape(-1, SFRAME.itemsize)
    if _read_items(data, np.array(sizes, np.int64), frames, records, outcomes) == len(items):
        return Decoded(frames, 0, 0, 0)
    _, heartbeats, corrupt, unsupported = np.bincount(outcomes, minlength=4).tolist()
    return Decoded(
        frames.take(np.flatnonzero(outcomes == _FRAME)), heartbeats, corrupt, unsupported
    )


@borrowing_kernel
def _read_items(
    data: np.ndarray,
    sizes: np.ndarray,
    frames: np.ndarray,
    records: np.ndarray,
    outcomes: np.ndarray,
) -> int:
    """Read n items, which lie end to end in `data`, into n zeroed SFRAMEs and n outcomes.

    `records` is the same memory as `frames`, a row of bytes each. Returns how many are S-frames.
    """
    start = count = 0
    for i in range(len(sizes)):
        end = start + abs(sizes[i])
        outcomes[i] = (
            _read_item(data, start, end, frames[i], records[i]) if sizes[i] > 0 else _CORRUPT
        )
        count += outcomes[i] == _FRAME
        start = end
    return count


@inlined
def _read_item(data: np.ndarray, start: int, end: int, frame: np.void, record: np.ndarray) -> int:
    """Fill one frame from `data[start:end]`, whose key and checksum are good. Give the outcome."""
    at, value_end = _read_length(data, start + _KEY_BYTES, end)
    if value_end != end or end - at <= _CRC_BYTES:
        return _CORRUPT
    if data[at] != VERSION:
        return _UNSUPPORTED
    end -= _CRC_BYTES
    if end - at < _HEADER_BYTES:
        return _CORRUPT
    frame["description"]["flat"] = data[at + 1] & _FLAT != 0
    frame["sequence"] = _read_number(data, at + 2, 4)
    at += _HEADER_BYTES
    while at < end:
        value, value_end = _read_length(data, at + 1, end)
        if value_end > end or not _read_field(data[at], data[value:value_end], frame, record):
            return _CORRUPT
        at = value_end
    for metric in range(METRIC_COUNT):
        if frame["pivot_count"][metric] and not frame["present"] >> metric & 1:
            return _CORRUPT
    return _FRAME if frame["present"] or frame["description"]["flat"] else _HEARTBEAT


@inlined
def _read_length(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Where the value behind a BER length starts and ends; past `end` if it is malformed."""
    if at < end and data[at] < 0x80:
        return at + 1, at + 1 + as_int(data[at])
    size = as_int(data[at]) - 0x80 if at < end else 0
    if not 1 <= size <= 4 or at + size >= end:
        return end, end + 1
    return at + 1 + size, at + 1 + size + _read_number(data, at + 1, size)


@inlined
def _read_number(data: np.ndarray, at: int, size: int) -> int:
    """The big-endian number of `size` bytes."""
    number = 0
    for i in range(size):
        number = number << 8 | as_int(data[at + i])
    return number


@inlined
def _read_field(tag: int, value: np.ndarray, frame: np.void, record: np.ndarray) -> bool:
    """Put one field's value into the frame. False if it is malformed; an unknown one is skipped."""
    for position in range(len(_TAGS)):
        if tag == _TAGS[position]:
            if len(value) != _FIELD_BYTES[position]:
                return False
            _unpack(position, value, record[_OFFSETS[position] :])
            frame["present"] |= 1 << position
        elif tag == _PIVOTS_TAG + _TAGS[position] and position < METRIC_COUNT:
            if len(value) % _PIVOT_BYTES:
                return False
            _read_pivots(position, value, frame)
    return True


@inlined
def _read_pivots(metric: int, value: np.ndarray, frame: np.void) -> None:
    """Set the frame's list of pivots for one metric, from as many entries as it has room for."""
    frame["pivot_count"][metric] = min(len(value) // _PIVOT_BYTES, MAX_PIVOTS)
    for k in range(frame["pivot_count"][metric]):
        at = k * _PIVOT_BYTES
        frame["pivot_name"][metric, k] = _read_number(value, at, _NAME_BYTES)
        frame["pivot_distance"][metric, k] = _read_number(value, at + _NAME_BYTES, _DISTANCE_BYTES)


@inlined
def _unpack(position: int, value: np.ndarray, out: np.ndarray) -> None:
    """Widen the packed codes of a descriptor into `out`, the bytes of a little-endian array."""
    size, at, word, held = _VALUE_BYTES[position], 0, 0, 0
    for i in range(_COUNTS[position]):
        bits = _BITS[position, i]
        while held < bits:
            word, held, at = word << 8 | as_int(value[at]), held + 8, at + 1
        code = word << 64 - held >> 64 - bits  # extends the sign
        held -= bits
        if not _IS_SIGNED[position]:
            code &= (1 << bits) - 1
        out[size * i] = code & 0xFF
        for byte in range(1, size):
            out[size * i + byte] = code >> 8 * byte & 0xFF
