"""One channel's S-frames on their way to the disk, dated and cut down to what is kept."""

from math import inf
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.history.blocks import BLOCK_ROWS
from stbfilter.metadata.sframe import SFRAME

WAIT_S = 52.0
"""For a block to fill, after which a short one is written."""
MAX_ROWS = 600 * S_FRAMES_PER_S
"""That wait for a disk that hangs. Later ones are lost."""
SLIP_S = 0.2  # of UTC against the timeline, that is followed
STEP_S = 2.0  # the same backwards, beyond which it is a new beginning and no correction
_DATING_S = 0.1  # a multiple of this leaves frames in the phase with clips that they had live


def _kept_bytes() -> np.ndarray:
    marked = np.zeros(1, SFRAME)
    description = marked["description"]
    for field in (marked["time_s"], marked["present"], *map(description.__getitem__, _FIELDS)):
        field.view(np.uint8)[...] = 1
    return np.flatnonzero(marked.view(np.uint8))


_FIELDS = ("layout", "sound", "flat")
_KEPT_BYTES = _kept_bytes()


class Parcel(NamedTuple):
    """Frames that are due to be written."""

    rows: bytearray
    offsets: list[tuple[int, float]]
    """From each of these rows on, how far UTC is ahead of the timeline."""

    def frames(self) -> np.ndarray:
        """As SFRAMEs that are timed in UTC. Those that a correction set back are left out."""
        rows = np.frombuffer(self.rows, np.uint8).reshape(-1, len(_KEPT_BYTES))
        raw = np.zeros((len(rows), SFRAME.itemsize), np.uint8)
        raw[:, _KEPT_BYTES] = rows
        times = raw.view(SFRAME)["time_s"][:, 0]
        firsts, offsets_s = np.array(self.offsets).T
        times += offsets_s[np.searchsorted(firsts, np.arange(len(times)), "right") - 1]
        return raw[times >= np.maximum.accumulate(times)].view(SFRAME)[:, 0]


class Backlog:
    """Taking a frame costs a few microseconds, since that is done on the event loop."""

    def __init__(self) -> None:
        self._rows = bytearray()
        self._offsets = [(0, inf)]
        self._since_s = inf

    def has_stepped(self, offset_s: float) -> bool:
        return abs(offset_s - self._offsets[-1][1]) > STEP_S

    def add(self, frames: np.ndarray, offset_s: float, now_s: float) -> None:
        """UTC is `offset_s` ahead of their times. `now_s` is on a steady clock."""
        count = len(self._rows) // len(_KEPT_BYTES)
        if count >= MAX_ROWS:
            return
        if abs(offset_s - self._offsets[-1][1]) > SLIP_S:
            self._offsets.append((count, round(offset_s / _DATING_S) * _DATING_S))
        self._since_s = min(self._since_s, now_s)
        raw = np.frombuffer(frames.tobytes(), np.uint8).reshape(len(frames), -1)
        self._rows += raw.take(_KEPT_BYTES, 1).data

    def take(self, now_s: float = inf) -> Parcel | None:
        """Whole blocks or, once the oldest frame has waited long enough, everything."""
        count = len(self._rows) // len(_KEPT_BYTES)
        is_all = now_s == inf or (count < BLOCK_ROWS and now_s - self._since_s > WAIT_S)
        if not (taken := count if is_all else count - count % BLOCK_ROWS):
            return None
        parcel = Parcel(self._rows[: taken * len(_KEPT_BYTES)], self._offsets)
        del self._rows[: len(parcel.rows)]
        standing = [offset_s for row, offset_s in self._offsets if row <= taken][-1]
        self._offsets = [(0, standing), *((r - taken, o) for r, o in self._offsets if r > taken)]
        self._since_s = now_s - (count - taken) / S_FRAMES_PER_S if count > taken else inf
        return parcel
