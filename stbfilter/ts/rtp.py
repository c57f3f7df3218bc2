"""Datagrams in, stream bytes out: RTP (RFC 3550, RFC 2250) or raw, told apart by the bytes."""

import struct

import numpy as np

from stbfilter.jit import inlined, kernel
from stbfilter.ts.packet import SYNC_BYTE, copy_bytes
from stbfilter.ts.repeats import REPEAT_MEMORY, is_repeat

MP2T_PAYLOAD_TYPE = 33
REORDER_DATAGRAMS = 128
REORDER_WAIT_S = 0.1
_MAX_DROPOUT = 3000  # RFC 3550, A.1
_MAX_HELD_BYTES = 9000  # a jumbo frame; a larger datagram does not wait for a gap to fill
_WORTH_PRELOADING = 32  # raw datagrams in one batch
_CACHE_LINE_BYTES = 64

_COUNTERS = (
    "datagrams",
    "truncated_datagrams",
    "duplicate_datagrams",  # raw ones
    "rtp_datagrams",
    "rtp_lost",
    "rtp_reordered",
    "rtp_duplicates",  # and those that came too late to use
    "rtp_malformed",
    "rtp_restarts",
)
_FIELDS = ("is_rtp", "ssrc", "expected", "strays", "last_stray", "held", "last_header", "preloaded")
_STATE = np.dtype(
    [(name, np.int64) for name in _COUNTERS + _FIELDS]
    + [("held_since_s", np.float64), ("held_bytes", np.int32, REORDER_DATAGRAMS)]
)


def build_rtp_header(sequence: int, timestamp: int, ssrc: int) -> bytes:
    return struct.pack(
        "!BBHII", 0x80, MP2T_PAYLOAD_TYPE, sequence & 0xFFFF, timestamp & 0xFFFFFFFF, ssrc
    )


class Unwrapper:
    """Joins the payloads of one socket's datagrams, once each and in the order of sending."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        # Until datagrams come out of order, this is untouched and takes no memory.
        self._held = np.empty((REORDER_DATAGRAMS, _MAX_HELD_BYTES), np.uint8)
        self._repeats = np.zeros(1, REPEAT_MEMORY)

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(self._state[name][0]) for name in _COUNTERS}

    def feed(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> np.ndarray:
        """A new array of the bytes in `slots[i, :lengths[i]]`, for each of the int32 `lengths`.

        Datagrams behind a gap are held until it fills, or for REORDER_WAIT_S.
        """
        return _unwrap(slots, lengths, now_s, self._state, self._held, self._repeats)

    def release(self, now_s: float) -> np.ndarray:
        """What has been held long enough, for a socket that has gone quiet."""
        if not self._state["held"][0]:
            return np.empty(0, np.uint8)
        return _unwrap(
            self._held, np.empty(0, np.int32), now_s, self._state, self._held, self._repeats
        )


@inlined
def _u16(datagram: np.ndarray, at: int) -> int:
    """The big-endian number at `at` in uint8[n]."""
    return (datagram[at] & 0xFF) << 8 | datagram[at + 1] & 0xFF


@inlined
def _header(datagram: np.ndarray) -> int:
    """SSRC << 16 | sequence number, or -1 if uint8[n] is not RTP with a transport stream."""
    if len(datagram) < 12 or datagram[0] >> 6 != 2:
        return -1
    payload_type = datagram[1] & 0x7F
    if payload_type != MP2T_PAYLOAD_TYPE and payload_type < 96:
        return -1
    return _u16(datagram, 8) << 32 | _u16(datagram, 10) << 16 | _u16(datagram, 2)


@inlined
def _payload_span(datagram: np.ndarray) -> tuple[int, int]:
    """Start and end in uint8[n]; the start is the greater if the header's lengths do not fit."""
    start, end = 12 + 4 * (datagram[0] & 0x0F), len(datagram)
    if datagram[0] & 0x10:
        start += 4 + (4 * _u16(datagram, start + 2) if start + 4 <= end else 0)
    if datagram[0] & 0x20:
        end -= datagram[end - 1] & 0xFF
    return start, end


@inlined
def _are_neighbours(header: int, other: int) -> bool:
    """Whether two results of `_header` have one sender and near sequence numbers."""
    step = (header - other) & 0xFFFF
    return other >= 0 and header >> 16 == other >> 16 and 0 < min(step, 0x10000 - step) < 16


@inlined
def _holds_whole_packets(payload: np.ndarray) -> bool:
    """Whether uint8[n] starts and ends with a transport packet of some size."""
    for size in (188, 204, 192):
        sync = 4 if size == 192 else 0
        fits = len(payload) > 0 and len(payload) % size == 0
        if fits and payload[sync] == SYNC_BYTE and payload[len(payload) - size + sync] == SYNC_BYTE:
            return True
    return False


@kernel
def _release(
    states: np.ndarray, held: np.ndarray, out: np.ndarray, used: int, give_up: bool
) -> int:
    """Write the held payloads that are next in order; or all of them, counting the gaps.

    They go to `out[used:]`, and the new `used` is returned. Shapes and changes as in `_unwrap`.
    """
    state = states[0]
    while state.held:
        slot = state.expected % REORDER_DATAGRAMS
        length = state.held_bytes[slot] - 1  # 0 marks an empty slot
        if length >= 0:
            copy_bytes(held[slot, :length], out[used:])
            used += length
            state.held_bytes[slot] = 0
            state.held -= 1
        elif give_up:
            state.rtp_lost += 1
        else:
            break
        state.expected = (state.expected + 1) & 0xFFFF
    return used


@inlined
def _is_stray(states: np.ndarray, sequence: int) -> bool:
    """For a number far from the one expected: False once it is clear that the sender restarted.

    It counts the strays in `states`, a _STATE[1].
    """
    state = states[0]
    is_recent = (state.expected - sequence) & 0xFFFF <= REORDER_DATAGRAMS
    confirmed = not is_recent and state.strays and sequence == (state.last_stray + 1) & 0xFFFF
    state.strays += 1
    state.last_stray = sequence
    return not confirmed and state.strays <= REORDER_DATAGRAMS


@kernel
def _order(
    payload: np.ndarray,
    sequence: int,
    now_s: float,
    states: np.ndarray,
    held: np.ndarray,
    out: np.ndarray,
    used: int,
) -> int:
    """Write, hold or drop one uint8[n] payload. The rest is as in `_release`."""
    state = states[0]
    ahead = (sequence - state.expected) & 0xFFFF
    if ahead < _MAX_DROPOUT:
        state.strays = 0
    elif _is_stray(states, sequence):
        state.rtp_duplicates += 1
        return used
    if ahead >= REORDER_DATAGRAMS or (ahead and len(payload) > _MAX_HELD_BYTES):
        used = _release(states, held, out, used, ahead > 0)
        gap = (sequence - state.expected) & 0xFFFF
        state.rtp_lost += gap if gap < _MAX_DROPOUT else 0
        state.rtp_restarts += gap >= _MAX_DROPOUT
    elif ahead:
        slot = sequence % REORDER_DATAGRAMS
        if state.held_bytes[slot]:
            state.rtp_duplicates += 1
            return used
        if not state.held:
            state.held_since_s = now_s
        copy_bytes(payload, held[slot])
        state.held_bytes[slot] = len(payload) + 1
        state.held += 1
        return used
    copy_bytes(payload, out[used:])
    used += len(payload)
    state.expected = (sequence + 1) & 0xFFFF
    if state.held:
        state.rtp_reordered += 1
        state.held_since_s = now_s
        used = _release(states, held, out, used, ahead > 0)
    return used


@inlined
def _preload(memory: np.ndarray) -> int:
    """Bring uint8[n] into the cache. Store the result, or the compiler leaves the reads out."""
    total = 0
    for at in range(0, len(memory), _CACHE_LINE_BYTES):
        total ^= memory[at]
    return total


@kernel
def _unwrap(
    slots: np.ndarray,
    lengths: np.ndarray,
    now_s: float,
    states: np.ndarray,
    held: np.ndarray,
    repeats: np.ndarray,
) -> np.ndarray:
    """The stream in uint8[n, width] `slots` of int32[n] `lengths`, as a new uint8 array.

    It changes `states` (_STATE[1]), `held` (uint8[REORDER_DATAGRAMS, bytes]) and `repeats`.
    """
    state = states[0]
    count, width = min(len(lengths), len(slots)), slots.shape[1]
    room = state.held * held.shape[1]
    for i in range(count):
        room += min(max(np.int64(lengths[i]), 0), width)
    out = np.empty(room, np.uint8)
    used = 0
    state.datagrams += count
    if count >= _WORTH_PRELOADING and not state.is_rtp:
        # Other sockets have pushed it out, and reading it in order is far quicker than by hash.
        state.preloaded = _preload(repeats.view(np.uint8))
    for i in range(count):
        state.truncated_datagrams += lengths[i] > width
        datagram = slots[i, : max(np.int64(lengths[i]), 0)]
        header = _header(datagram)
        start, end = _payload_span(datagram) if header >= 0 else (1, 0)
        payload = datagram[start : max(start, end)]
        is_rtp = header >= 0 and state.is_rtp and header >> 16 == state.ssrc
        # A raw datagram that starts inside a packet can look like RTP, so ask for more.
        if not is_rtp and start <= end:
            following = _header(slots[i + 1, : max(lengths[i + 1], 0)]) if i + 1 < count else -1
            is_rtp = (
                _holds_whole_packets(payload)
                or _are_neighbours(header, state.last_header)
                or _are_neighbours(header, following)
            )
            if is_rtp:
                used = _release(states, held, out, used, is_rtp)
                state.rtp_restarts += state.is_rtp
                state.is_rtp, state.ssrc, state.expected = 1, header >> 16, header & 0xFFFF
        state.last_header = header
        if is_rtp and start <= end:
            state.rtp_datagrams += 1
            used = _order(payload, header & 0xFFFF, now_s, states, held, out, used)
        elif state.is_rtp and (len(datagram) == 0 or datagram[0] != SYNC_BYTE):
            state.rtp_malformed += 1
        elif is_repeat(datagram, now_s, repeats):
            state.duplicate_datagrams += 1
        else:
            if state.is_rtp:
                used = _release(states, held, out, used, state.held > 0)
                state.is_rtp = 0
            copy_bytes(datagram, out[used:])
            used += len(datagram)
    return out[: _release(states, held, out, used, now_s - state.held_since_s >= REORDER_WAIT_S)]
