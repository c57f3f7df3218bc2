"""Finding packets of 188, 192 or 204 bytes in a stream that is cut anywhere, or damaged."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stbfilter.jit import borrowing_kernel, inlined
from stbfilter.ts.packet import PACKET_BYTES, SYNC_BYTE

SIZES = (188, 204, 192)
LOCK_PACKETS = 5  # TR 101 290, 1.1
_LOCK_BYTES = LOCK_PACKETS * max(SIZES) + 4
_STATE = np.dtype(
    [(name, np.int64) for name in ("stride", "locked", "sync_losses", "skipped_bytes")]
)
_NOTHING = np.empty(0, np.uint8)


class Framer:
    """Chunks in, packets out. A writable array is not copied, so do not reuse its memory."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._state["stride"] = PACKET_BYTES
        self._rest = _NOTHING

    @property
    def size(self) -> int:
        """Bytes from one packet to the next."""
        return int(self._state["stride"][0])

    @property
    def prefix(self) -> int:
        """Bytes before each packet: the arrival time stamp of the 192-byte form."""
        return 4 if self.size == 192 else 0

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(self._state[name][0]) for name in ("sync_losses", "skipped_bytes")}

    def feed(self, chunk: bytes | np.ndarray, final: bool = False) -> np.ndarray:
        """The (n, 188) packets that `chunk` completes. `final` marks the end of the stream."""
        data, syncs, plain = self._find(chunk, final)
        if plain >= 0:
            return data[:plain].reshape(-1, PACKET_BYTES)
        return sliding_window_view(data, PACKET_BYTES)[syncs]

    def feed_whole(self, chunk: bytes | np.ndarray, final: bool = False) -> np.ndarray:
        """As `feed`, but rows of `size` bytes, each with its packet at `prefix`."""
        data, syncs, plain = self._find(chunk, final)
        size = self.size
        if plain == 0 or (plain > 0 and size == PACKET_BYTES):
            return data[:plain].reshape(-1, size)
        # The margins serve packets that came before a change of size.
        return sliding_window_view(np.pad(data, 16), size)[syncs + 16 - self.prefix]

    def _find(self, chunk: bytes | np.ndarray, final: bool) -> tuple[np.ndarray, np.ndarray, int]:
        data = chunk if isinstance(chunk, np.ndarray) else np.frombuffer(chunk, np.uint8)
        if len(self._rest) or not data.flags.writeable:
            data = np.concatenate((self._rest, data))
        syncs = np.empty(len(data) // PACKET_BYTES, np.int64)
        count, used, plain = _frame(data, final, self._state, syncs)
        self._rest = data[used:].copy() if used < len(data) else _NOTHING
        return data, syncs[:count], plain


@inlined
def _prefix(size: int) -> int:
    """Bytes before the sync byte, in packets of this size."""
    return 4 if size == 192 else 0


@inlined
def _is_chain(data: np.ndarray, start: int, size: int) -> bool:
    """Whether packets follow each other from `start`, for long enough or to the very end."""
    count = min(LOCK_PACKETS, (len(data) - start) // size)
    if count < 2 and start + size != len(data):
        return False
    for i in range(count):
        sync = start + i * size + _prefix(size)
        if data[sync] != SYNC_BYTE:
            return False
    return count > 0


@inlined
def _search(data: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """The start and size of the first chain in first..last; else `last` and 0."""
    for start in range(first, last):
        if data[start] != SYNC_BYTE and data[min(start + 4, len(data) - 1)] != SYNC_BYTE:
            continue
        for size in SIZES:
            if _is_chain(data, start, size):
                # A high byte of the time stamp can stay at 0x47 for many packets. Two bytes
                # on is more likely the low byte of a PID.
                for later in range(4 if size == 192 else 0, 0, -1):
                    if later != 2 and _is_chain(data, start + later, size):
                        return start + later, size
                return start, size
    return last, 0


@borrowing_kernel
def _frame(
    data: np.ndarray, final: bool, states: np.ndarray, syncs: np.ndarray
) -> tuple[int, int, int]:
    """Fill `syncs`. Return their count, the bytes used, and the length of the packets if they
    lie end to end from byte 0, else -1."""
    state = states[0]
    at = count = 0
    while True:
        size = state.stride
        while state.locked and at + size <= len(data):
            if data[at + _prefix(size)] == SYNC_BYTE:
                syncs[count] = at + _prefix(size)
                count += 1
                at += size
            else:
                state.locked = 0
                state.sync_losses += 1
        if state.locked:
            break
        # If the last packet was cut short, the next one starts inside it.
        first = at - size + 5 if count else at
        last = max(len(data) - (PACKET_BYTES - 1 if final else _LOCK_BYTES), first)
        start, found = _search(data, first, last)
        if found and start < at:
            is_whole = start >= syncs[count - 1] + PACKET_BYTES  # only its trailer is missing
            count -= not is_whole
            at = start if is_whole else at - size
        state.skipped_bytes += max(start - at, 0)
        at = max(start, at)
        if not found:
            break
        state.stride = found
        state.locked = 1
    if final:
        state.skipped_bytes += len(data) - at
        state.locked = 0
        at = len(data)
    plain = count == 0 or syncs[count - 1] == (count - 1) * PACKET_BYTES
    return count, at, count * PACKET_BYTES if plain else -1
