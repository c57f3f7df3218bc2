"""The shapes of pictures and of their descriptions. Importing this compiles nothing."""

from typing import NamedTuple

import numpy as np

PICTURE_WIDTH, PICTURE_HEIGHT = 320, 180
S_FRAMES_PER_S = 5

SAMPLES_PER_S = 8000
"""Of the mono sound that is fingerprinted."""
WORDS_PER_S = 25
WORDS_PER_S_FRAME = WORDS_PER_S // S_FRAMES_PER_S
"""Word k of an S-frame describes the sound k / WORDS_PER_S seconds after the S-frame's time."""
NO_SOUND = 0
"""The word for silence or a steady tone."""


class Picture(NamedTuple):
    """A whole upright frame, bars and all, as picture preparation takes it."""

    rgb: np.ndarray
    """Full-range uint8, C-contiguous, stretched to (PICTURE_HEIGHT, PICTURE_WIDTH, 3)."""
    aspect: float
    """Width over height, as it is displayed."""


LAYOUT_NORM = 2048
"""The L1 distance of every layout vector from the neutral one, which is 128 throughout."""


class Descriptor(NamedTuple):
    """How one descriptor is held, sent and compared."""

    name: str
    dtype: type[np.integer]
    tag: int
    """Of its field on the wire."""
    bits: tuple[int, ...]
    """The width on the wire of each of its values."""
    unit: int | None = None
    """For a metric, the integer distance that stands for 1 in the units of Falchi's paper."""


_COLOR_BITS = (
    *(9, 9, 8, 9, 7, 7, 7, 8, 6, 7, 6, 7, 7, 7, 7, 7),
    *(4, 5, 3, 6, 5, 6, 5, 7, 5, 6, 5, 7, 5, 6, 6, 7),
    *(3, 3, 3, 5, 3, 3, 5, 5, 5, 4, 5, 5, 5, 5, 5, 5),
    *(5, 3, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 6, 5),
)

CATALOG = (
    Descriptor("layout", np.uint8, 0x01, (8,) * 128, LAYOUT_NORM),
    Descriptor("scalable_color", np.int16, 0x02, _COLOR_BITS, 1),
    Descriptor("color_structure", np.uint8, 0x03, (8,) * 64, 255),
    Descriptor("edge_histogram", np.uint8, 0x04, (3,) * 80, 16_000_000),
    Descriptor("markov", np.uint8, 0x05, (6,) * 288),
    Descriptor("sound", np.uint32, 0x06, (32,) * WORDS_PER_S_FRAME),
)
"""Every descriptor, the metrics first."""

DESCRIPTION = np.dtype(
    [
        *((each.name, each.dtype, len(each.bits)) for each in CATALOG),
        ("flat", np.bool_),  # black, a plain slate or colour bars: no evidence either way
    ],
    align=True,
)
