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


DESCRIPTION = np.dtype(
    [
        ("layout", np.uint8, 128),
        ("scalable_color", np.int16, 64),
        ("color_structure", np.uint8, 64),
        ("edge_histogram", np.uint8, 80),
        ("markov", np.uint8, 288),
        ("sound", np.uint32, WORDS_PER_S_FRAME),
        ("flat", np.bool_),  # black, a plain slate or colour bars: no evidence either way
    ],
    align=True,
)

LAYOUT_NORM = 2048
"""The L1 distance of every layout vector from the neutral one, which is 128 throughout."""
