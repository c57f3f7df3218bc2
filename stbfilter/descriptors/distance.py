"""Distances between descriptors.

The metric ones are L1 distances between integer vectors, so no bound on them suffers rounding.
`metrics.UNITS` converts them to the units of the MPEG-7 reference software.
"""

import numpy as np

from stbfilter.descriptors.edge_histogram import EXPANDED_SIZE, expand
from stbfilter.descriptors.markov import DISTRIBUTIONS, FULL_CODE
from stbfilter.descriptors.metrics import COLOR_STRUCTURE, LAYOUT, SCALABLE_COLOR
from stbfilter.descriptors.simd import l1_at
from stbfilter.jit import inlined, kernel

POINT = np.dtype(
    [
        ("layout", np.uint8, 128),
        ("scalable_color", np.int16, 64),
        ("color_structure", np.uint8, 64),
        ("edge_histogram", np.int32, EXPANDED_SIZE),
    ],
    align=True,
)
"""A picture as a point of the four metric spaces: the vectors that L1 is taken between."""


@inlined
def sad(a: np.ndarray, b: np.ndarray) -> int:
    """The L1 distance between two contiguous uint8 rows whose length is a multiple of 32."""
    if len(a) == 128:
        return l1_at(a, 0, b, 0, 128)
    total = 0
    for start in range(0, len(a), 32):
        total += l1_at(a, start, b, start, 32)
    return total


@inlined
def chi_square(a: np.ndarray, b: np.ndarray) -> float:
    """Between Markov features, as a mean over their distributions: 0 to 2. It is no metric."""
    total = np.int32(0)
    for i in range(len(a)):
        p, q = np.float32(a[i]) * np.float32(a[i]), np.float32(b[i]) * np.float32(b[i])
        # Whole terms, since a sum of integers can be vectorised and one of floats cannot.
        total = np.int32(total + np.int32((p - q) * (p - q) / max(p + q, np.float32(1))))
    return float(total) / (FULL_CODE * FULL_CODE * DISTRIBUTIONS)


@inlined
def distance(metric: int, a: np.void, b: np.void) -> int:
    """d_i(a, b) between two POINT records."""
    if metric == LAYOUT:
        return l1_at(a["layout"], 0, b["layout"], 0, 128)
    if metric == SCALABLE_COLOR:
        return l1_at(a["scalable_color"], 0, b["scalable_color"], 0, 64)
    if metric == COLOR_STRUCTURE:
        return l1_at(a["color_structure"], 0, b["color_structure"], 0, 64)
    return l1_at(a["edge_histogram"], 0, b["edge_histogram"], 0, EXPANDED_SIZE)


Vectors = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Many pictures, with one contiguous array of rows for each metric."""


@inlined
def row_distance(metric: int, vectors: Vectors, row: int, point: np.void) -> int:
    """d_i between a row of `vectors` and a POINT record."""
    if metric == LAYOUT:
        return l1_at(vectors[0], row * 128, point["layout"], 0, 128)
    if metric == SCALABLE_COLOR:
        return l1_at(vectors[1], row * 64, point["scalable_color"], 0, 64)
    if metric == COLOR_STRUCTURE:
        return l1_at(vectors[2], row * 64, point["color_structure"], 0, 64)
    return l1_at(vectors[3], row * EXPANDED_SIZE, point["edge_histogram"], 0, EXPANDED_SIZE)


@inlined
def take_row(metric: int, vectors: Vectors, row: int, point: np.void) -> None:
    """Copy one metric's row of `vectors` into a POINT record."""
    if metric == LAYOUT:
        _copy(vectors[0][row], point["layout"])
    elif metric == SCALABLE_COLOR:
        _copy(vectors[1][row], point["scalable_color"])
    elif metric == COLOR_STRUCTURE:
        _copy(vectors[2][row], point["color_structure"])
    else:
        _copy(vectors[3][row], point["edge_histogram"])


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Fill `target` from a row of the same length, without making an array."""
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def locate(description: np.void, point: np.void) -> None:
    """Fill a POINT record from a DESCRIPTION record."""
    for i in range(128):
        point["layout"][i] = description["layout"][i]
    for i in range(64):
        point["scalable_color"][i] = description["scalable_color"][i]
        point["color_structure"][i] = description["color_structure"][i]
    expand(description["edge_histogram"], point["edge_histogram"])


def points_of(descriptions: np.ndarray) -> np.ndarray:
    """The POINT of each element of a DESCRIPTION array."""
    points = np.zeros(len(descriptions), POINT)
    _locate_all(np.ascontiguousarray(descriptions), points)
    return points


@kernel
def _locate_all(descriptions: np.ndarray, points: np.ndarray) -> None:
    """Fill n POINT records from n DESCRIPTION records."""
    for i in range(len(points)):
        locate(descriptions[i], points[i])


def distances(name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One descriptor's distances between POINT arrays, which broadcast against each other."""
    return np.abs(a[name].astype(np.int32) - b[name]).sum(axis=-1)
