"""MPEG-7 Edge Histogram: the shares of five kinds of edge in 4x4 sub-images, 3 bits each."""

import math

import numpy as np

from stbfilter.jit import inlined, kernel

LEVELS = np.array(
    [
        [10867, 57915, 99526, 144849, 195573, 260504, 358031, 530128],  # vertical
        [12266, 69934, 125879, 182307, 243396, 314563, 411728, 564319],  # horizontal
        [4193, 25852, 46860, 68519, 93286, 123490, 161505, 228960],  # 45 degrees
        [4174, 25924, 46232, 67163, 89655, 115391, 151904, 217745],  # 135 degrees
        [6778, 51667, 108650, 166257, 224226, 285691, 356375, 450972],  # no direction
    ],
    np.int32,
)
"""The share that each code stands for, in millionths."""

USED_SIZE = 150
"""The distance is over 80 local bins, 65 semi-global ones and 5 global ones."""
EXPANDED_SIZE = 160
"""Those, then zeros to fill a vector register."""

_EDGE_THRESHOLD = 11
_SEMI_GLOBAL = np.array(
    [[column + 4 * row for row in range(4)] for column in range(4)]
    + [[column + 4 * row for column in range(4)] for row in range(4)]
    + [[corner, corner + 1, corner + 4, corner + 5] for corner in (0, 2, 8, 10, 5)],
    np.uint8,
)


def extract(rgb: np.ndarray) -> np.ndarray:
    height, width, _ = rgb.shape
    half_block = max(1, math.isqrt(width * height // 1100) // 2)
    codes = np.zeros(80, np.uint8)
    _extract(rgb.ravel(), height, width, half_block, codes)
    return codes


@kernel
def _extract(pixels: np.ndarray, height: int, width: int, half: int, codes: np.ndarray) -> None:
    """Fill the 80 zeroed `codes` from flat RGB bytes, in blocks that are 2 `half` pixels wide."""
    edges = np.zeros((16, 6), np.int64)  # the sixth kind is "no edge"
    halves = np.empty((2, width), np.int32)
    for y in range(0, height - 2 * half + 1, 2 * half):
        _sum_grey_rows(pixels, y, half, halves[0])
        _sum_grey_rows(pixels, y + half, half, halves[1])
        for x in range(0, width - 2 * half + 1, 2 * half):
            edges[4 * (4 * y // height) + 4 * x // width, _edge_kind(halves, x, half)] += 1
    for part in range(16):
        blocks = 0
        for kind in range(6):
            blocks += edges[part, kind]
        for kind in range(5):
            for code in range(7):
                twice_midway = LEVELS[kind, code] + LEVELS[kind, code + 1]
                codes[5 * part + kind] += 2_000_000 * edges[part, kind] > twice_midway * blocks


@inlined
def _sum_grey_rows(pixels: np.ndarray, top: int, rows: int, sums: np.ndarray) -> None:
    """Set `sums`, which is as long as the picture is wide, to each column's grey over some rows."""
    for x in range(len(sums)):
        sums[x] = 0
    for y in range(top, top + rows):
        row = pixels[3 * y * len(sums) :]
        for x in range(len(sums)):
            # The plain mean of R, G and B, as in the reference software: not luma.
            total = np.uint16(row[3 * x] + row[3 * x + 1] + row[3 * x + 2])
            sums[x] += total // np.uint16(3)


@inlined
def _edge_kind(halves: np.ndarray, left: int, half: int) -> int:
    """The strongest edge of a block, or 5 for none, from the (2, width) sums of its halves.

    Strengths are squared to keep them whole.
    """
    p = q = r = s = 0
    for x in range(left, left + half):
        p, q = p + halves[0, x], q + halves[0, x + half]
        r, s = r + halves[1, x], s + halves[1, x + half]
    strengths = (
        (p + r - q - s) ** 2,
        (p + q - r - s) ** 2,
        2 * (p - s) ** 2,
        2 * (q - r) ** 2,
        4 * (p - q - r + s) ** 2,
    )
    best, strongest = 5, (_EDGE_THRESHOLD * half * half) ** 2 - 1
    for kind in range(5):
        if strengths[kind] > strongest:
            best, strongest = kind, strengths[kind]
    return best


@inlined
def expand(codes: np.ndarray, vector: np.ndarray) -> None:
    """From 80 codes, write the 150 values whose L1 is the reference's distance times 16,000,000."""
    for kind in range(5):
        total = 0
        for part in range(16):
            level = LEVELS[kind, codes[5 * part + kind] & 7]
            vector[5 * part + kind] = 16 * level
            total += level
        for group in range(13):
            four = 0
            for k in range(4):
                four += vector[5 * _SEMI_GLOBAL[group, k] + kind]
            vector[80 + 5 * group + kind] = four >> 2
        vector[145 + kind] = 5 * total
