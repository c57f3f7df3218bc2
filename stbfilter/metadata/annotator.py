"""The sender's half of Falchi's pivoted stream (figure 3, and "Exploiting multiple pivots")."""

import zlib
from collections.abc import Mapping

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.descriptors.distance import POINT, distance, locate
from stbfilter.descriptors.metrics import METRIC_COUNT, METRICS, UNITS
from stbfilter.jit import kernel
from stbfilter.metadata import wire
from stbfilter.metadata.sframe import ALL_PRESENT, MAX_PIVOTS, sframe_dtype

THRESHOLDS = {"layout": 0.4, "scalable_color": 150, "color_structure": 2, "edge_histogram": 6}
"""s_i, in the paper's units: a frame farther than this from the last pivot is the next one."""
PIVOTS = 4
"""k: how many of the last pivots a frame gives its distance to."""


class Annotator:
    """Numbers one programme's S-frames, and elects pivots among them for each descriptor."""

    def __init__(self, thresholds: Mapping[str, float] = THRESHOLDS, pivots: int = PIVOTS) -> None:
        self._thresholds = np.array([thresholds[name] * UNITS[name] for name in METRICS], np.int64)
        # The last S-frame that could be a pivot; its list of pivots carries over to the next.
        self._last = np.zeros(1, sframe_dtype(max(pivots, MAX_PIVOTS)))
        self._pivots = np.zeros((METRIC_COUNT, pivots), POINT)
        self._point = np.zeros(1, POINT)
        self._sequence = 0

    def annotate(self, description: np.void) -> bytes:
        """The next S-frame as a KLV item."""
        return wire.encode(self.sframe(description, 0.0)[0])

    def heartbeat(self) -> bytes:
        """An item that keeps the stream alive while there is no picture."""
        return wire.encode_heartbeat(self._sequence)

    def sframe(self, description: np.void, time_s: float) -> np.ndarray:
        """The next S-frame as the wire would deliver it, in an array of one."""
        if description["flat"]:
            frames = np.zeros_like(self._last)
        else:
            self._elect(description)
            frames = self._last.copy()
        frame = frames[0]
        frame["time_s"], frame["sequence"] = time_s, self._sequence
        frame["present"], frame["description"] = ALL_PRESENT, description
        self._sequence = (self._sequence + 1) % 2**32
        return frames

    def _elect(self, description: np.void) -> None:
        # A name holds a checksum of the pivot's own values, so it means the same vector after
        # a wrap, a restart or a switch to another head-end, where a number alone would not.
        number = self._sequence % 2**16 << 32
        names = np.array([number | zlib.crc32(description[name].tobytes()) for name in METRICS])
        described = np.array([description], DESCRIPTION)
        _elect(described, names, self._thresholds, self._point, self._pivots, self._last)


@kernel
def _elect(
    described: np.ndarray,
    names: np.ndarray,
    thresholds: np.ndarray,
    points: np.ndarray,
    pivots: np.ndarray,
    frames: np.ndarray,
) -> None:
    point, frame = points[0], frames[0]
    locate(described[0], point)
    for i in range(METRIC_COUNT):
        count = np.int64(frame["pivot_count"][i])
        if count == 0 or distance(i, point, pivots[i, 0]) > thresholds[i]:
            count = min(count + 1, pivots.shape[1])
            for k in range(count - 1, 0, -1):
                pivots[i, k] = pivots[i, k - 1]
                frame["pivot_name"][i, k] = frame["pivot_name"][i, k - 1]
            pivots[i, 0], frame["pivot_name"][i, 0] = point, names[i]
            frame["pivot_count"][i] = count
        for k in range(count):
            frame["pivot_distance"][i, k] = distance(i, point, pivots[i, k])
