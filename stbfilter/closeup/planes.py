"""Arithmetic on grey pictures, which are float32 arrays of shape (height, width)."""

import numpy as np

from stbfilter.jit import inlined, kernel


def shrunk(plane: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of `factor` pixels a side."""
    rows = plane.reshape(-1, factor, plane.shape[1]).sum(1, np.float32)
    means = rows.reshape(-1, factor) @ np.full(factor, factor**-2, np.float32)
    return means.reshape(len(rows), -1)


def highest(plane: np.ndarray, size: int) -> np.ndarray:
    """The most of each square of `size` pixels a side."""
    for _ in range(2):
        plane = np.ascontiguousarray(plane.reshape(-1, size, plane.shape[1]).max(1).T)
    return plane


def spread(plane: np.ndarray, reach: int, combine: np.ufunc) -> np.ndarray:
    """For each pixel, all those within `reach` of it, reduced by a maximum or a minimum."""
    for axis in (0, 1):
        source, plane = plane.swapaxes(0, axis), plane.copy()
        lines = plane.swapaxes(0, axis)
        for step in range(1, reach + 1):
            combine(lines[step:], source[:-step], out=lines[step:])
            combine(lines[:-step], source[step:], out=lines[:-step])
    return plane


def sampled(plane: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The plane at these fractional rows and columns. Its edges are repeated."""
    return _interpolate(np.ascontiguousarray(plane, np.float32), rows, columns)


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


@kernel
def _interpolate(plane: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A new plane of (len(rows), len(columns)), blended linearly at those float64 places."""
    (height, width), count = plane.shape, len(columns)
    result, line = np.empty((len(rows), count), np.float32), np.empty(width, np.float32)
    lefts, shares = np.empty(count, np.uint32), np.empty(count, np.float32)
    for x in range(count):
        lefts[x], shares[x] = _between(columns[x], width)
    for y in range(len(rows)):
        top, share = _between(rows[y], height)
        upper, lower, row = plane[top], plane[top + 1], result[y]
        for x in range(width):
            line[x] = upper[x] + share * (lower[x] - upper[x])
        rights = line[1:]
        for x in range(count):
            row[x] = line[lefts[x]] + shares[x] * (rights[lefts[x]] - line[lefts[x]])
    return result


@inlined
def _between(at: float, size: int) -> tuple[int, np.float32]:
    """The first of the two pixels that a place is nearest, and the share of the second."""
    first = min(max(int(at), 0), size - 2)
    return first, np.float32(min(max(at - first, 0.0), 1.0))
