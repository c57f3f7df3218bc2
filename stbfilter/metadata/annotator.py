"""The sender's half of Falchi's pivoted stream (figure 3, and "Exploiting multiple pivots")."""

import zlib
from collections.abc import Mapping

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.descriptors.distance import POINT, distance, points_of
from stbfilter.descriptors.metrics import METRIC_COUNT, METRICS, UNITS
from stbfilter.jit import borrowing_kernel
from stbfilter.metadata import wire
from stbfilter.metadata.sframe import ALL_PRESENT, MAX_PIVOTS, THRESHOLDS, sframe_dtype

# For each value of `present`: an S-frame has no pivots for a descriptor that it lacks.
_PIVOT_MASKS = (np.arange(256)[:, None] >> np.arange(METRIC_COUNT) & 1).astype(np.uint8) * 0xFF


class Annotator:
    """Numbers one programme's S-frames, and elects pivots among them for each descriptor."""

    def __init__(
        self, thresholds: Mapping[str, float] = THRESHOLDS, pivots: int = MAX_PIVOTS
    ) -> None:
        self._thresholds = np.array([thresholds[name] * UNITS[name] for name in METRICS], np.int64)
        # The last S-frame that could be a pivot; its list of pivots carries over to the next.
        self._last = np.zeros(1, sframe_dtype(max(pivots, MAX_PIVOTS)))
        self._pivots = np.zeros((METRIC_COUNT, pivots), POINT)
        self._sequence = 0

    def annotate(self, description: np.void, present: int = ALL_PRESENT) -> bytes:
        """The next S-frame as a KLV item."""
        return wire.encode(self.sframe(description, 0.0, present)[0])

    def heartbeat(self) -> bytes:
        """An item that keeps the stream alive while there is no picture."""
        return wire.encode_heartbeat(self._sequence)

    def sframe(self, description: np.void, time_s: float, present: int = ALL_PRESENT) -> np.ndarray:
        """The next S-frame as the wire would deliver it, in an array of one."""
        if description["flat"] or not present & ALL_PRESENT:
            frames = np.zeros_like(self._last)
        else:
            self._elect(description, present)
            frames = self._last.copy()
            frames["pivot_count"] &= _PIVOT_MASKS[present]
        frame = frames[0]
        frame["time_s"], frame["sequence"] = time_s, self._sequence
        frame["present"], frame["description"] = present, description
        self._sequence = (self._sequence + 1) % 2**32
        return frames

    def _elect(self, description: np.void, present: int) -> None:
        # A name holds a checksum of the pivot's own values, so it means the same vector after
        # a wrap, a restart or a switch to another head-end, where a number alone would not.
        number = self._sequence % 2**16 << 32
        names = np.array([number | zlib.crc32(description[name].tobytes()) for name in METRICS])
        point = points_of(np.array([description], DESCRIPTION))
        elected = _elect(point, present, names, self._thresholds, self._pivots, self._last)
        for metric in range(METRIC_COUNT):
            if elected >> metric & 1:
                # As bytes, since numpy copies records field by field.
                pivots = self._pivots[metric].view(np.uint8)
                pivots[POINT.itemsize :] = pivots[: -POINT.itemsize]
                pivots[: POINT.itemsize] = point.view(np.uint8)


@borrowing_kernel
def _elect(
    points: np.ndarray,
    present: int,
    names: np.ndarray,
    thresholds: np.ndarray,
    pivots: np.ndarray,
    frames: np.ndarray,
) -> int:
    """Bring the pivot lists of `frames[0]` up to date for `points[0]`, in the metrics present.

    `names` and `thresholds` have an entry for each metric, and `pivots` a row, newest first.
    Returns a bit for each metric that elects the frame; the caller adds it to `pivots`.
    """
    frame, elected = frames[0], 0
    for i in range(METRIC_COUNT):
        if not present >> i & 1:
            continue
        count = np.int64(frame["pivot_count"][i])
        for k in range(count):
            frame["pivot_distance"][i, k] = distance(i, points[0], pivots[i, k])
        if count == 0 or frame["pivot_distance"][i, 0] > thresholds[i]:
            elected |= 1 << i
            frame["pivot_count"][i] = min(count + 1, pivots.shape[1])
            for k in range(frame["pivot_count"][i] - 1, 0, -1):
                frame["pivot_name"][i, k] = frame["pivot_name"][i, k - 1]
                frame["pivot_distance"][i, k] = frame["pivot_distance"][i, k - 1]
            frame["pivot_name"][i, 0], frame["pivot_distance"][i, 0] = names[i], 0
    return elected
