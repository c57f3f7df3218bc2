"""MPEG-7 Color Structure, 64 bins: the share of 8x8 windows in which each HMMD colour occurs."""

import math

import numpy as np

from stbfilter.descriptors.hue import F, hexcone, quotient
from stbfilter.descriptors.simd import count_bits
from stbfilter.jit import inlined, kernel

_WINDOW = 8
_STRIP = 64 - _WINDOW + 1  # the window positions that fit in a word with one bit a pixel

# Each subspace, most colourful first: hues and sums among the 256 cells, then among the 64 bins.
_SUBSPACES = ((16, 4, 8, 1), (16, 4, 8, 2), (16, 4, 4, 4), (4, 8, 4, 4), (1, 32, 1, 8))
_BIN_OF_CELL = np.array(
    [
        first + hue * few_hues // hues * few_sums + level * few_sums // sums
        for first, (hues, sums, few_hues, few_sums) in zip(
            (0, 8, 24, 40, 56), _SUBSPACES, strict=True
        )
        for hue in range(hues)
        for level in range(sums)
    ]
)

# The amplitude's ranges, and the first code of each.
_RANGES = np.array([1e-12, 0.037, 0.08, 0.195, 0.32, 1.0])
_CODES = np.array([1, 26, 46, 81, 116, 256])


def extract(rgb: np.ndarray) -> np.ndarray:
    height, width, _ = rgb.shape
    step = 2 ** max(0, math.floor(math.log2(width * height) / 2 - 7.5))
    samples = rgb[: height // step * step : step, : width // step * step : step]
    codes = np.zeros(64, np.uint8)
    _extract(samples.ravel(), height // step, width // step, codes)
    return codes


@kernel
def _extract(pixels: np.ndarray, height: int, width: int, codes: np.ndarray) -> None:
    """Fill the 64 zeroed `codes` from flat RGB bytes of a picture of this size."""
    cells = np.empty(height * width, np.uint8)
    for i in range(len(cells)):
        cells[i] = _cell(pixels, i)
    counts = _count_windows(cells, height, width)
    windows = (height - _WINDOW + 1) * (width - _WINDOW + 1)
    for i in range(64):
        share = min(counts[i], windows) / windows
        for k in range(5):
            if share >= _RANGES[k]:
                slope = (_CODES[k + 1] - _CODES[k]) / (_RANGES[k + 1] - _RANGES[k])
                codes[i] = min(255, int(_CODES[k] + (share - _RANGES[k]) * slope))


@inlined
def _cell(pixels: np.ndarray, index: int) -> np.int32:
    """One of the 256 HMMD cells. Windows are counted on these even when 64 bins are wanted."""
    top, spread, n = hexcone(pixels, index)
    hue = quotient(F(120) * n + spread, F(2) * spread)
    hue = F(0) if hue == 360 else hue
    total = quotient(F(2) * top - spread + F(1), F(2))
    low, hues, sums, first = F(0), F(1), F(32), F(224)
    if spread >= 6:
        low, hues, sums, first = F(6), F(4), F(8), F(192)
    if spread >= 20:
        low, hues, sums, first = F(20), F(16), F(4), F(128)
    if spread >= 60:
        low, first = F(60), F(64)
    if spread >= 110:
        low, first = F(110), F(0)
    level = min(sums - F(1), quotient((F(2) * total - low) * sums, F(2) * (F(255) - low)))
    return np.int32(first + quotient(hue * hues, F(360)) * sums + level)


@kernel
def _count_windows(cells: np.ndarray, height: int, width: int) -> np.ndarray:
    """For each of 64 bins, the windows that hold its cells, of which `cells` has one a pixel.

    The picture is taken in strips, each as a bitmap a cell with a word a row.
    """
    counts = np.zeros(64, np.int64)
    bitmaps = np.zeros((256, height), np.uint64)
    present = np.zeros(256, np.bool_)
    for left in range(0, width - _WINDOW + 1, _STRIP):
        columns = min(64, width - left)
        for y in range(height):
            for x in range(columns):
                cell = cells[np.uint64(y * width + left + x)]
                bitmaps[cell, y] |= np.uint64(1) << np.uint64(x)
                present[cell] = True
        positions = np.uint64((1 << (columns - _WINDOW + 1)) - 1)
        for cell in range(256):
            if present[cell]:
                counts[_BIN_OF_CELL[cell]] += _drain(bitmaps[cell], positions)
                present[cell] = False
    return counts


@inlined
def _drain(bitmap: np.ndarray, positions: np.uint64) -> int:
    """Count the window positions that cover a set bit, and clear the bitmap."""
    count = 0
    for y in range(len(bitmap) - _WINDOW + 1):
        word = np.uint64(0)
        for row in range(_WINDOW):
            word |= bitmap[y + row]
        word |= word >> np.uint64(1)
        word |= word >> np.uint64(2)
        word |= word >> np.uint64(4)
        count += count_bits(word & positions)
    for y in range(len(bitmap)):
        bitmap[y] = 0
    return count
