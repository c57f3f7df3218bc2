"""The Markov stationary colour feature, as Yeh and Cheng use it for clips.

Each quarter of the picture has an initial and a stationary distribution over 36 HSV colours.
A share p is kept as round(63 sqrt(p)): six bits, finest where chi-square is most sensitive.
"""

import numpy as np

from stbfilter.descriptors.hue import F, hexcone, quotient
from stbfilter.jit import inlined, kernel

COLOURS = 36
DISTRIBUTIONS = 8
FULL_CODE = 63


def extract(rgb: np.ndarray) -> np.ndarray:
    """Quarters in reading order; for each, the initial distribution and then the stationary."""
    codes = np.empty(DISTRIBUTIONS * COLOURS, np.uint8)
    _extract(rgb.ravel(), rgb.shape[0], rgb.shape[1], codes)
    return codes


@kernel
def _extract(pixels: np.ndarray, height: int, width: int, codes: np.ndarray) -> None:
    """Fill the 288 `codes` from flat RGB bytes of a picture of this size."""
    colours = np.empty(height * width, np.uint8)
    for i in range(len(colours)):
        colours[i] = _colour(pixels, i)
    for quarter in range(4):
        top, bottom = quarter // 2 * height // 2, (quarter // 2 + 1) * height // 2
        left, right = quarter % 2 * width // 2, (quarter % 2 + 1) * width // 2
        pairs = _neighbour_pairs(colours, width, top, bottom, left, right)
        # With C = pairs + its transpose, the initial distribution is C's diagonal. C is
        # symmetric, so the chain's stationary distribution is simply its row sums.
        diagonal, row_sums = np.zeros(COLOURS, np.int64), np.zeros(COLOURS, np.int64)
        trace = 0
        for i in range(COLOURS):
            diagonal[i] = pairs[i, i]
            trace += pairs[i, i]
            for j in range(COLOURS):
                row_sums[i] += pairs[i, j] + pairs[j, i]
        _encode(diagonal if trace else row_sums, codes, 2 * quarter * COLOURS)
        _encode(row_sums, codes, (2 * quarter + 1) * COLOURS)


@inlined
def _colour(pixels: np.ndarray, index: int) -> np.int32:
    """Black, six greys, white, then 7 hues x 2 saturations x 2 values."""
    top, spread, n = hexcone(pixels, index)
    hue = F(0)
    for edge_degrees in (22, 45, 70, 155, 186, 278):
        hue += F(F(60) * n > F(edge_degrees) * spread)
    hue = F(0) if F(60) * n > F(330) * spread else hue
    colour = F(8) + F(4) * hue + F(2) * F(F(20) * spread > F(13) * top) + F(top > 178)
    grey = min(F(7), quotient(F(10) * top, F(255)) - F(1))
    return np.int32(F(0) if top < 51 else grey if F(5) * spread < top else colour)


@inlined
def _neighbour_pairs(
    colours: np.ndarray, width: int, top: int, bottom: int, left: int, right: int
) -> np.ndarray:
    """A 36x36 count of the horizontal and vertical pairs in a region of the flat `colours`."""
    pairs = np.zeros((COLOURS, COLOURS), np.int32)
    for y in range(top, bottom):
        row, below = colours[y * width + left :], colours[(y + 1) * width + left :]
        for x in range(right - left - 1):
            pairs[row[x], row[x + 1]] += 1
        for x in range(right - left if y + 1 < bottom else 0):
            pairs[row[x], below[x]] += 1
    return pairs


@kernel
def _encode(counts: np.ndarray, codes: np.ndarray, start: int) -> None:
    """Write the shares of 36 `counts`, in six bits each, into `codes` from `start` on."""
    total = 0
    for count in counts:
        total += count
    for i in range(COLOURS):
        codes[start + i] = int(FULL_CODE * np.sqrt(counts[i] / total) + 0.5)
