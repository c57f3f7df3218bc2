"""Arithmetic on grey pictures, which are float32 arrays of shape (height, width)."""

from collections.abc import Callable

import numpy as np

from stbfilter.jit import kernel


def shrunk(plane: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of `factor` pixels a side."""
    return pooled(plane.astype(np.float32), factor, np.add) / factor**2


def pooled(plane: np.ndarray, size: int, combine: Callable[..., np.ndarray]) -> np.ndarray:
    """Each square of `size` pixels a side, reduced by a function of two arrays."""
    for _ in range(2):
        result = plane[::size]
        for start in range(1, size):
            result = combine(result, plane[start::size])
        plane = result.T
    return np.ascontiguousarray(plane)


def spread(plane: np.ndarray, reach: int, combine: Callable[..., np.ndarray]) -> np.ndarray:
    """For each pixel, all those within `reach` of it, reduced by a function of two arrays."""
    for _ in range(2):
        padded = np.pad(plane, ((reach, reach), (0, 0)), "edge")
        for start in (*range(reach), *range(reach + 1, 2 * reach + 1)):
            plane = combine(plane, padded[start : start + len(plane)])
        plane = np.ascontiguousarray(plane.T)
    return plane


def blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    reach = max(round(2.5 * sigma), 1)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    return _convolve(np.ascontiguousarray(plane, np.float32), weights / weights.sum())


def detail(plane: np.ndarray) -> np.ndarray:
    """Edges and texture, with the strongest tamed so that a bright logo outweighs nothing."""
    return np.tanh((blurred(plane, 0.8) - blurred(plane, 3)) / 12)


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Between two planes of `detail`, from -1 to 1."""
    return float(np.vdot(a, b) / np.sqrt(np.vdot(a, a) * np.vdot(b, b) + 1e-3))


@kernel
def _convolve(plane: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A new plane, filtered down and across by an odd number of weights. Its edges are repeated."""
    (height, width), reach = plane.shape, len(weights) // 2
    result, line = np.zeros_like(plane), np.empty(width + 2 * reach, np.float32)
    for y in range(height):
        line[:] = 0
        inner = line[reach:]
        for k in range(len(weights)):
            row = plane[min(max(y + k - reach, 0), height - 1)]
            for x in range(width):
                inner[x] += weights[k] * row[x]
        line[:reach], line[reach + width :] = inner[0], inner[width - 1]
        for k in range(len(weights)):
            shifted, row = line[k:], result[y]
            for x in range(width):
                row[x] += weights[k] * shifted[x]
    return result
