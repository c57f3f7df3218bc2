"""Counting packets and their damage (TR 101 290, 1.4 and 2.1), and dropping the unwanted."""

from collections.abc import Iterable

import numpy as np

from stbfilter.jit import borrowing_kernel
from stbfilter.ts.packet import (
    DISCONTINUITY_FLAG,
    NULL_PID,
    PID_COUNT,
    adaptation_flags,
    counter_at,
    has_error,
    is_scrambled,
    pid_at,
)

_COUNTERS = (
    "packets",
    "null_packets",
    "scrambled_packets",
    "transport_errors",
    "continuity_errors",
)
_PACKETS, _NULLS, _SCRAMBLED, _TRANSPORT_ERRORS, _CONTINUITY_ERRORS = range(5)
_SEEN = 0x10
_KEPT_SHARE = 0.9


class Monitor:
    """Counts the packets of one multiplex, in all and by PID."""

    def __init__(self) -> None:
        self._counts = np.zeros(len(_COUNTERS), np.int64)
        self._by_pid = np.zeros((PID_COUNT, 2), np.int64)  # packets with payload: clear, scrambled
        self._counters = np.zeros(PID_COUNT, np.uint8)
        self._unwanted = np.zeros(PID_COUNT, np.bool_)

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(_COUNTERS, self._counts.tolist(), strict=True))

    def traffic(self, pid: int) -> tuple[int, int]:
        """How many clear and how many scrambled packets have brought payload on a PID."""
        return self._by_pid.item(pid, 0), self._by_pid.item(pid, 1)

    def drop(self, pids: Iterable[int]) -> None:
        """Set the PIDs that are unwanted, as null packets always are."""
        self._unwanted[:] = False
        self._unwanted[list(pids)] = True

    def feed(self, packets: np.ndarray) -> np.ndarray:
        """Count `packets`, and return them without those marked as corrupt. The unwanted go too,
        unless they are too few to be worth copying the rest."""
        keep = np.empty(len(packets), np.bool_)
        must_copy = _inspect(
            packets, self._unwanted, self._counters, self._by_pid, self._counts, keep
        )
        return packets.compress(keep, 0) if must_copy else packets


@borrowing_kernel
def _inspect(
    packets: np.ndarray,
    unwanted: np.ndarray,
    counters: np.ndarray,
    by_pid: np.ndarray,
    counts: np.ndarray,
    keep: np.ndarray,
) -> bool:
    """Add (n, 188) packets to `counts` and `by_pid`, and follow each PID's `counters`.

    Sets `keep` for each row, and returns whether so many go that the rest should be copied.
    """
    kept, has_corrupt = 0, False
    counts[_PACKETS] += len(packets)
    for row in range(len(packets)):
        pid = pid_at(packets, row)
        keep[row] = False
        if has_error(packets, row):
            has_corrupt = True
            counts[_TRANSPORT_ERRORS] += 1
            continue
        if pid == NULL_PID:
            counts[_NULLS] += 1
            continue
        if packets[row, 3] & 0x10:
            counter = counter_at(packets, row)
            if counters[pid] and (counter - counters[pid]) & 0x0F > 1:
                counts[_CONTINUITY_ERRORS] += (
                    not adaptation_flags(packets, row) & DISCONTINUITY_FLAG
                )
            counters[pid] = _SEEN | counter
            by_pid[pid, 1 if is_scrambled(packets, row) else 0] += 1
            counts[_SCRAMBLED] += is_scrambled(packets, row)
        keep[row] = not unwanted[pid]
        kept += keep[row]
    return has_corrupt or kept < _KEPT_SHARE * len(packets)
