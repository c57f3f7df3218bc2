"""MPEG-7 Scalable Color: 64 Haar coefficients of an HSV histogram, no bitplane discarded."""

import numpy as np

from stbfilter.descriptors.hue import F, hexcone, quotient
from stbfilter.jit import kernel

# fmt: off
_FOUR_BIT_STEPS = np.array([1, 3, 10, 22, 41, 67, 102, 145, 198, 262, 336, 422, 520, 630, 753])
_HAAR_STRIDES = np.array([1, 16, 64, 2, 32, 128, 4, 8])
_ORDER = np.array([
    0, 4, 8, 12, 32, 36, 40, 44, 128, 132, 136, 140, 160, 164, 168, 172,
    2, 6, 10, 14, 34, 38, 42, 46, 130, 134, 138, 142, 162, 166, 170, 174,
    64, 66, 68, 70, 72, 74, 76, 78, 96, 98, 100, 102, 104, 106, 108, 110,
    192, 194, 196, 198, 200, 202, 204, 206, 224, 226, 228, 230, 232, 234, 236, 238,
])
_OFFSET = np.array([
    217, -71, -27, -54, -8, -14, -22, -29, -6, -13, -11, -22, -9, -14, -19, -22,
    0, -1, 0, -2, 1, -5, 0, 0, 2, -2, -2, 0, 3, -5, -1, 4,
    0, 0, 0, -1, 0, 0, -1, -2, -1, -1, -1, -3, -1, -2, -4, -5,
    -1, 0, -2, -2, -2, -3, -3, 0, 0, 0, 0, 2, -1, 0, 3, 3,
])
LIMIT = np.array([
    255, 255, 127, 255, 63, 63, 63, 127, 31, 63, 31, 63, 63, 63, 63, 63,
    7, 15, 3, 31, 15, 31, 15, 63, 15, 31, 15, 63, 15, 31, 31, 63,
    3, 3, 3, 15, 3, 3, 15, 15, 15, 7, 15, 15, 15, 15, 15, 15,
    15, 3, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 31, 15,
])
"""The largest magnitude of each coefficient."""
# fmt: on


def extract(rgb: np.ndarray) -> np.ndarray:
    coefficients = np.empty(64, np.int16)
    _extract(rgb.ravel(), coefficients)
    return coefficients


@kernel
def _extract(pixels: np.ndarray, coefficients: np.ndarray) -> None:
    """Fill the 64 `coefficients` from flat RGB bytes: a histogram, then its Haar transform."""
    bins = _histogram(pixels)
    for i in range(256):
        eleven_bits = int(2047 * bins[i] / (len(pixels) // 3) + 0.49999)
        bins[i] = 0
        for step in _FOUR_BIT_STEPS:
            bins[i] += step <= eleven_bits
    done = 0
    for stride in _HAAR_STRIDES:
        done |= stride
        for i in range(256):
            if i & done == 0:
                bins[i], bins[i + stride] = bins[i] + bins[i + stride], bins[i + stride] - bins[i]
    for k in range(64):
        coefficients[k] = max(-LIMIT[k], min(LIMIT[k], bins[_ORDER[k]] - _OFFSET[k]))


@kernel
def _histogram(pixels: np.ndarray) -> np.ndarray:
    """Count flat RGB bytes into 256 bins: 4 values x 4 saturations x 16 hues."""
    labels = np.empty(len(pixels) // 3, np.uint8)
    for i in range(len(labels)):
        top, spread, n = hexcone(pixels, i)
        # The reference software puts a hue of exactly 0 in the last bin.
        hue = F(15) if (n == 0) & (spread > 0) else quotient(F(255) * n, F(96) * spread)
        saturation = quotient(F(255) * spread, F(64) * top)
        labels[i] = np.int32(F(64) * quotient(top, F(64)) + F(16) * saturation + hue)
    bins = np.zeros(256, np.int64)
    for label in labels:
        bins[label] += 1
    return bins
