"""S-frames as KLV items, and back. docs/wire-format.md is the specification."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.metrics import METRIC_COUNT
from stbfilter.descriptors.scalable_color import LIMIT
from stbfilter.jit import as_int, borrowing_kernel, inlined
from stbfilter.metadata.sframe import DESCRIPTORS, MAX_PIVOTS
from stbfilter.metadata.sframe import SFRAME as SFRAME

KEY = bytes.fromhex("060e2b34 01010101 0f535442 46010000")
VERSION = 1
MAX_ITEM_BYTES = 4 * 184 - 14
"""Four transport packets, less the PES header: 30 kbit/s at five S-frames a second."""

_FLAT = 0x01
_HEADER = struct.Struct(">BBI")  # version, flags, sequence
_HEADER_BYTES, _KEY_BYTES, _CRC_BYTES = _HEADER.size, len(KEY), 4
_DESCRIPTOR_TAG, _PIVOTS_TAG = 0x01, 0x11  # the first of each kind, in the order of DESCRIPTORS
_NAME_BYTES, _DISTANCE_BYTES = 6, 4
_PIVOT_BYTES = _NAME_BYTES + _DISTANCE_BYTES

_COLOR_BITS = np.array([int(limit).bit_length() + 1 for limit in LIMIT])
_BITS = (np.full(128, 8), _COLOR_BITS, np.full(64, 8), np.full(80, 3), np.full(288, 6))
_FIELD_BYTES = np.array([(bits.sum() + 7) // 8 for bits in _BITS])
_BITS_SENT = [np.arange(16) >= 16 - bits[:, None] for bits in _BITS]
_FRAME, _HEARTBEAT, _CORRUPT, _UNSUPPORTED = range(4)


class Decoded(NamedTuple):
    frames: np.ndarray
    heartbeats: int
    corrupt: int
    unsupported: int
    """Sound items of another version."""


def encode(frame: np.void) -> bytes:
    """The item for one SFRAME record."""
    description = frame["description"]
    fields = [_HEADER.pack(VERSION, _FLAT if description["flat"] else 0, frame["sequence"])]
    for position, name in enumerate(DESCRIPTORS):
        if frame["present"] >> position & 1:
            bits = np.unpackbits(description[name].astype(">i2").view(np.uint8)).reshape(-1, 16)
            packed = np.packbits(bits[_BITS_SENT[position]]).tobytes()
            fields.append(_field(_DESCRIPTOR_TAG + position, packed))
    for metric, count in enumerate(frame["pivot_count"].tolist()):
        names, distances = frame["pivot_name"][metric], frame["pivot_distance"][metric]
        entries = b"".join(
            int(names[k]).to_bytes(_NAME_BYTES) + int(distances[k]).to_bytes(_DISTANCE_BYTES)
            for k in range(min(count, MAX_PIVOTS))
        )
        if entries:
            fields.append(_field(_PIVOTS_TAG + metric, entries))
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
    sound = [item.startswith(KEY) and zlib.crc32(item) == _CRC_RESIDUE for item in items]
    # A negative size marks an item to step over.
    sizes = [len(item) if ok else -len(item) for item, ok in zip(items, sound, strict=True)]
    frames = np.zeros(len(items), SFRAME)
    frames["time_s"] = times_s
    outcomes = np.empty(len(items), np.uint8)
    data = np.frombuffer(b"".join(items), np.uint8)
    if _read_items(data, np.array(sizes, np.int64), frames, outcomes) == len(items):
        return Decoded(frames, 0, 0, 0)
    _, heartbeats, corrupt, unsupported = np.bincount(outcomes, minlength=4).tolist()
    return Decoded(
        frames.take(np.flatnonzero(outcomes == _FRAME)), heartbeats, corrupt, unsupported
    )


@borrowing_kernel
def _read_items(
    data: np.ndarray, sizes: np.ndarray, frames: np.ndarray, outcomes: np.ndarray
) -> int:
    """Read each item into its own record. Returns how many are S-frames."""
    start = count = 0
    for i in range(len(sizes)):
        end = start + abs(sizes[i])
        outcomes[i] = _read_item(data, start, end, frames[i]) if sizes[i] > 0 else _CORRUPT
        count += outcomes[i] == _FRAME
        start = end
    return count


@inlined
def _read_item(data: np.ndarray, start: int, end: int, frame: np.void) -> int:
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
        if value_end > end or not _read_field(data[at], data[value:value_end], frame):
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
    number = 0
    for i in range(size):
        number = number << 8 | as_int(data[at + i])
    return number


@inlined
def _read_field(tag: int, value: np.ndarray, frame: np.void) -> bool:
    """False if the field is malformed. An unknown one is skipped."""
    position, metric = as_int(tag) - _DESCRIPTOR_TAG, as_int(tag) - _PIVOTS_TAG
    if 0 <= position < len(_FIELD_BYTES):
        if len(value) != _FIELD_BYTES[position]:
            return False
        _read_descriptor(position, value, frame["description"])
        frame["present"] |= 1 << position
    elif 0 <= metric < METRIC_COUNT:
        if len(value) % _PIVOT_BYTES:
            return False
        frame["pivot_count"][metric] = min(len(value) // _PIVOT_BYTES, MAX_PIVOTS)
        for k in range(frame["pivot_count"][metric]):
            at = k * _PIVOT_BYTES
            frame["pivot_name"][metric, k] = _read_number(value, at, _NAME_BYTES)
            distance = _read_number(value, at + _NAME_BYTES, _DISTANCE_BYTES)
            frame["pivot_distance"][metric, k] = distance
    return True


@inlined
def _read_descriptor(position: int, value: np.ndarray, description: np.void) -> None:
    if position == 0:
        _unpack(value, 8, description["layout"])
    elif position == 1:
        _unpack_signed(value, description["scalable_color"])
    elif position == 2:
        _unpack(value, 8, description["color_structure"])
    elif position == 3:
        _unpack(value, 3, description["edge_histogram"])
    else:
        _unpack(value, 6, description["markov"])


@inlined
def _unpack(value: np.ndarray, bits: int, codes: np.ndarray) -> None:
    """Eight codes of `bits` bits fill `bits` bytes."""
    for group in range(len(codes) // 8):
        word = _read_number(value, group * bits, bits)
        for i in range(8):
            codes[8 * group + i] = word >> (7 - i) * bits & (1 << bits) - 1


@inlined
def _unpack_signed(value: np.ndarray, coefficients: np.ndarray) -> None:
    at = word = held = 0
    for i in range(len(coefficients)):
        while held < _COLOR_BITS[i]:
            word, held, at = word << 8 | as_int(value[at]), held + 8, at + 1
        coefficients[i] = word << 64 - held >> 64 - _COLOR_BITS[i]
        held -= _COLOR_BITS[i]
