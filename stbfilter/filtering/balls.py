"""Gathers views that lie close together into balls, so that one distance can exclude them all."""

import numpy as np

from stbfilter.descriptors.distance import POINT, Vectors, row_distance, take_row
from stbfilter.descriptors.metrics import METRIC_COUNT
from stbfilter.jit import borrowing_kernel, inlined

_PART = 2048  # views compared all with all; more are first split, which keeps the time n log n


def gather(vectors: Vectors, count: int, weights: np.ndarray, extent: int) -> np.ndarray:
    """For each view, the view that is its ball's centre, no farther away than `extent`."""
    centres = np.empty(count, np.int64)
    point = np.zeros(1, POINT)
    parts = [np.arange(count)]
    while parts:
        rows = parts.pop()
        if len(rows) > _PART:
            parts += _halves(vectors, rows, weights)
        else:
            _choose_centres(vectors, rows, weights, extent, point, np.empty_like(rows), centres)
    return centres


def distances_between(
    vectors: Vectors, a: np.ndarray, b: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each weighted metric's own distance, unweighted, between rows a[i] and b[i]."""
    distances = np.zeros((len(a), METRIC_COUNT), np.int64)
    _measure(vectors, a, b, weights, np.zeros(1, POINT), distances)
    return distances


def _halves(vectors: Vectors, rows: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Split by which of two distant views each is nearer to."""

    def distances_to(position: np.intp) -> np.ndarray:
        pole = np.full_like(rows, rows[position])
        return distances_between(vectors, rows, pole, weights) @ weights

    to_first = distances_to(np.intp(len(rows) // 2))
    leaning = to_first - distances_to(to_first.argmax())
    nearer = np.zeros(len(rows), bool)
    nearer[np.argpartition(leaning, len(rows) // 2)[: len(rows) // 2]] = True
    return [rows[nearer], rows[~nearer]]


@borrowing_kernel
def _measure(
    vectors: Vectors,
    a: np.ndarray,
    b: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill the (n, METRIC_COUNT) `distances` between rows a[i] and b[i]; `points` is scratch."""
    for i in range(len(a)):
        for metric in range(METRIC_COUNT):
            if weights[metric]:
                if i == 0 or b[i] != b[i - 1]:
                    take_row(metric, vectors, b[i], points[0])
                distances[i, metric] = row_distance(metric, vectors, a[i], points[0])


@borrowing_kernel
def _choose_centres(
    vectors: Vectors,
    rows: np.ndarray,
    weights: np.ndarray,
    extent: int,
    points: np.ndarray,
    chosen: np.ndarray,
    centres: np.ndarray,
) -> None:
    """Each view joins the nearest centre so far or, if none is within `extent`, becomes one.

    Sets `centres[row]` for each of `rows`. `points` and `chosen`, as long as `rows`, are scratch.
    """
    count = 0
    for row in rows:
        for metric in range(METRIC_COUNT):
            if weights[metric]:
                take_row(metric, vectors, row, points[0])
        centres[row], nearest = row, extent + 1
        for centre in chosen[:count]:
            distance = _distance_below(vectors, centre, points[0], weights, nearest)
            if distance < nearest:
                centres[row], nearest = centre, distance
        if centres[row] == row:
            chosen[count] = row
            count += 1


@inlined
def _distance_below(
    vectors: Vectors, row: int, point: np.void, weights: np.ndarray, limit: int
) -> int:
    """The weighted distance from a row to a POINT, or a part of it that already reaches `limit`."""
    total = 0
    for metric in range(METRIC_COUNT):
        if weights[metric] and total < limit:
            total += weights[metric] * row_distance(metric, vectors, row, point)
    return total
