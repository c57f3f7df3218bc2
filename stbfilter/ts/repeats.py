"""Telling a raw datagram that the network delivered twice from one that was sent twice.

Raw UDP has no sequence numbers, and a sound stream repeats itself: null packets, stuffing and
silence make identical datagrams. Those carry no time stamp, and continue their PIDs' counters.
"""

import numpy as np

from stbfilter.jit import as_int, borrowing_kernel, inlined
from stbfilter.ts.packet import NULL_PID, PACKET_BYTES, PCR_FLAG, PID_COUNT, SYNC_BYTE

MEMORY_S = 2.0
"""How much later a copy is still known, if under about 500 other datagrams came between."""
_SETS, _WAYS = 256, 8
_WEIGHTS = np.random.default_rng(0).integers(0, 2**32, 512, np.uint32) | np.uint32(1)
_MIX = 0x1E3779B97F4A7C15
_SEEN = 0x10

REPEAT_MEMORY = np.dtype(
    [
        ("digests", np.int64, (_SETS, _WAYS)),
        ("came_s", np.float64, (_SETS, _WAYS)),
        ("was_doubled", np.uint8, (_SETS, _WAYS)),
        ("oldest_way", np.uint8, _SETS),
        ("counters", np.uint8, PID_COUNT),
        ("doubling_until_s", np.float64),
    ],
    align=True,
)


@inlined
def _digest(datagram: np.ndarray) -> int:
    """A hash of all the whole words in uint8[n], as a weighted sum that the compiler vectorises."""
    words = datagram[: len(datagram) & ~3].view(np.uint32)
    total = np.uint64(len(datagram))
    for first in range(0, len(words), len(_WEIGHTS)):
        block = words[first : first + len(_WEIGHTS)]
        for i in range(len(block)):
            total += np.uint64(block[i]) * np.uint64(_WEIGHTS[i])
        total *= np.uint64(_MIX)
    return as_int(total)


@inlined
def _grid(datagram: np.ndarray) -> tuple[int, int]:
    """Where the first packet starts in uint8[n], and the packets' size. Past the end if none."""
    length = len(datagram)
    for size in (PACKET_BYTES, 204, 192):
        start = 4 if size == 192 else 0
        if length % size == 0 and datagram[start] == SYNC_BYTE:
            return start, size
    for start in range(min(PACKET_BYTES, length)):
        at = start
        while at < length and datagram[at] == SYNC_BYTE:
            at += PACKET_BYTES
        if at >= length:
            return start, PACKET_BYTES
    return length, PACKET_BYTES


@inlined
def _pid(datagram: np.ndarray, at: int) -> int:
    """The PID of the packet that starts at `at` in uint8[n]."""
    return (datagram[at + 1] & 0x1F) << 8 | datagram[at + 2] & 0xFF


@inlined
def _is_stamped(datagram: np.ndarray, at: int) -> bool:
    """Whether the packet at `at` in uint8[n] has a PCR, or starts a PES packet with a PTS."""
    has_field = datagram[at + 3] & 0x20 != 0
    pes = at + (5 + as_int(datagram[at + 4]) if has_field else 4)
    if has_field and datagram[at + 4] and datagram[at + 5] & PCR_FLAG:
        return True
    if not datagram[at + 1] & 0x40 or pes + 8 > min(len(datagram), at + PACKET_BYTES):
        return False
    is_pes = datagram[pes] == 0 and datagram[pes + 1] == 0 and datagram[pes + 2] == 1
    return is_pes and datagram[pes + 7] & 0xC0 in (0x80, 0xC0) and datagram[pes + 3] >= 0xC0


@inlined
def _weigh(datagram: np.ndarray, counters: np.ndarray) -> tuple[bool, bool, bool]:
    """For uint8[n]: whether it holds more than nulls, is stamped, and breaks the `counters`."""
    start, size = _grid(datagram)
    has_content = is_stamped = breaks = False
    for at in range(start, len(datagram) - 5, size):
        pid = _pid(datagram, at)
        if pid == NULL_PID:
            continue
        has_content, is_stamped = True, is_stamped or _is_stamped(datagram, at)
        is_first = True
        for earlier in range(start, at, size):
            is_first = is_first and _pid(datagram, earlier) != pid
        if is_first and datagram[at + 3] & 0x10 and counters[pid]:
            breaks = breaks or (datagram[at + 3] - counters[pid]) & 0x0F != 1
    return has_content, is_stamped, breaks


@borrowing_kernel
def is_repeat(datagram: np.ndarray, now_s: float, memories: np.ndarray) -> bool:
    """Whether to drop uint8[n]. One that is kept is noted in `memories`, a REPEAT_MEMORY[1]."""
    if len(datagram) < PACKET_BYTES:
        return False
    memory, digest = memories[0], _digest(datagram)
    row, way = digest >> 56 & _SETS - 1, -1
    for other in range(_WAYS):
        if memory.digests[row, other] == digest:
            way = other
    if way < 0:
        way = as_int(memory.oldest_way[row])
        memory.oldest_way[row] = (way + 1) % _WAYS
    elif now_s - memory.came_s[row, way] < MEMORY_S:
        has_content, is_stamped, breaks = _weigh(datagram, memory.counters)
        if is_stamped:
            memory.doubling_until_s = now_s + MEMORY_S
        # A late copy continues the counters by chance, one time in 16.
        is_expected = now_s < memory.doubling_until_s and not memory.was_doubled[row, way]
        if has_content and (is_stamped or breaks or is_expected):
            memory.was_doubled[row, way] = True
            return True
    memory.digests[row, way], memory.came_s[row, way] = digest, now_s
    memory.was_doubled[row, way] = False
    start, size = _grid(datagram)
    for at in range(start, len(datagram) - 3, size):
        if datagram[at + 3] & 0x10:
            memory.counters[_pid(datagram, at)] = _SEEN | datagram[at + 3] & 0x0F
    return False
