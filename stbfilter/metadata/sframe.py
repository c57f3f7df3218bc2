"""The shape of an S-frame, as it leaves the wire. Importing this compiles nothing."""

import numpy as np

from stbfilter.descriptors.catalog import CATALOG, DESCRIPTION
from stbfilter.descriptors.metrics import METRIC_COUNT

PRESENT = {each.name: 1 << position for position, each in enumerate(CATALOG)}
"""The bit of each descriptor in an S-frame's `present`."""
ALL_PRESENT = sum(PRESENT.values()) - PRESENT["sound"]
"""The bits of all that describe the picture."""
SKIMMED = 0x80
"""A further bit, which is never sent: the channel is skimmed, so the S-frame may lack a picture."""

THRESHOLDS = {"layout": 0.4, "scalable_color": 150, "color_structure": 2, "edge_histogram": 6}
"""s_i, in the paper's units: a frame farther than this from the last pivot is the next one."""

MAX_PIVOTS = 4
"""k: a frame gives its distance to this many of the last pivots, which is all that fit."""


def sframe_dtype(pivots: int) -> np.dtype:
    return np.dtype(
        [
            ("time_s", np.float64),
            ("sequence", np.uint32),
            ("present", np.uint8),
            ("description", DESCRIPTION),
            # For each metric, newest first. A distance of 0 says that this frame is the pivot.
            ("pivot_count", np.uint8, METRIC_COUNT),
            ("pivot_name", np.int64, (METRIC_COUNT, pivots)),
            ("pivot_distance", np.uint32, (METRIC_COUNT, pivots)),
        ],
        align=True,
    )


SFRAME = sframe_dtype(MAX_PIVOTS)


def lacks_evidence(frames: np.ndarray, descriptor: str) -> np.ndarray:
    """Which SFRAMEs are flat, or came without the descriptor."""
    return frames["description"]["flat"] | (frames["present"] & PRESENT[descriptor] == 0)
