"""An exact index over the picture filters, which Falchi's paper leaves as future work.

Views that lie close together form a ball. The stream's pivots bound a frame's distance to each
ball's centre; within a ball that survives, the centre is the pivot for the other views.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import cast

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.descriptors.distance import POINT, Vectors, points_of
from stbfilter.descriptors.metrics import METRICS, UNITS
from stbfilter.filtering.balls import distances_between, gather
from stbfilter.filtering.bounds import LONGEST, STEP_BITS
from stbfilter.filtering.measure import Measure
from stbfilter.filtering.tables import BALL, GROUP, VIEW, IndexTables

Query = tuple[np.ndarray, Measure]
"""A DESCRIPTION array of views, and the measure by which any of them may pass."""

_UNRELATED = np.array([1.4, 630, 9, 13.5]) * list(UNITS.values())
"""The median distance between unrelated pictures, for each metric."""
BALL_EXTENT = 0.45
"""A ball's largest extent, as a share of the room between the radius and unrelated pictures.
Larger balls are fewer, but harder to exclude."""


class FilterIndex:
    """Immutable, so channels and threads can share it. `exhaustive` turns all pruning off."""

    def __init__(self, queries: Sequence[Query], exhaustive: bool = False) -> None:
        self.query_count = len(queries)
        self.exhaustive = exhaustive
        by_measure = defaultdict(list)
        for number, (views, measure) in enumerate(queries):
            if len(views):
                by_measure[measure].append((number, views))
        parts = [_group(measure, members, exhaustive) for measure, members in by_measure.items()]
        self.tables = _join(parts)
        groups = self.tables.groups
        self.columns = int(groups["balls"] @ groups["metrics"])
        """The distances that a channel keeps for one pivot of every metric."""
        self.most_balls = int(groups["balls"].max(initial=0))


def _group(
    measure: Measure, queries: list[tuple[int, np.ndarray]], exhaustive: bool
) -> IndexTables:
    """The tables of the numbered queries that share a measure."""
    groups = np.zeros(1, GROUP)
    group = groups[0]
    weights, radius = _in_integers(measure)
    vectors = _vectors([views for _, views in queries], weights)
    numbers = np.repeat([number for number, _ in queries], [len(views) for _, views in queries])
    rows = np.arange(len(numbers))
    unrelated = _UNRELATED @ weights
    extent = int(BALL_EXTENT * max(unrelated - radius, unrelated / 5))
    centres = rows if exhaustive else gather(vectors, len(rows), weights, extent)
    views = np.zeros(len(rows), VIEW)
    views["query"] = numbers
    views["to_centre"] = distances_between(vectors, rows, centres, weights)
    views["combined"] = views["to_centre"] @ weights
    # Centres first, then each ball's other views.
    order = np.lexsort((-views["combined"], centres, centres != rows))
    views = views.take(order)
    balls = _balls(centres[order], views["combined"])
    group["weight"], group["radius"] = weights, radius
    group["needs"] = (weights > 0) @ (1 << np.arange(len(weights)))
    group["metrics"] = np.count_nonzero(weights)
    group["views"], group["balls"] = len(views), len(balls)
    group["coarse_weight"], reach = _coarse(weights, radius + balls["extent"])
    vectors = cast(Vectors, tuple(array[order] if len(array) else array for array in vectors))
    return IndexTables(groups, balls, reach, views, vectors)


def _in_integers(measure: Measure) -> tuple[np.ndarray, int]:
    """Weights for the integer distances, and the radius, as large as 64-bit sums allow."""
    weights = [Fraction(measure.weights.get(name, 0)) / UNITS[name] for name in METRICS]
    scale = 2**60 / sum(w * int(longest) for w, longest in zip(weights, LONGEST, strict=True))
    # The margin lets a distance equal to the radius pass although 0.1, say, is inexact in binary.
    radius = Fraction(measure.radius) * scale * Fraction(1 + 1e-12)
    return np.array([int(w * scale) for w in weights]), max(1, min(int(radius), 2**60))


def _vectors(views: list[np.ndarray], weights: np.ndarray) -> Vectors:
    """The views' vectors, with no rows for a metric that has no weight."""

    def rows(name: str) -> np.ndarray:
        if name == "edge_histogram":
            joined = np.frombuffer(bytearray().join(v.tobytes() for v in views), DESCRIPTION)
            return np.ascontiguousarray(points_of(joined)[name])
        return np.concatenate([v[name] for v in views])

    none = np.zeros(0, POINT)
    vectors = (rows(name) if w else none[name] for name, w in zip(METRICS, weights, strict=True))
    return cast(Vectors, tuple(vectors))


def _balls(centres: np.ndarray, to_centre: np.ndarray) -> np.ndarray:
    """The balls of views that are in index order."""
    _, ball_of_view, sizes = np.unique(centres, return_inverse=True, return_counts=True)
    balls = np.zeros(len(sizes), BALL)
    balls["end"] = len(balls) + np.cumsum(sizes - 1)
    balls["first"] = balls["end"] - (sizes - 1)
    np.maximum.at(balls["extent"], ball_of_view, to_centre)
    return balls


def _coarse(weights: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights for distances in steps, and limits to match, for sums that fit in 16 bits.

    Weights round down and limits up, and each limit allows for the step lost in rounding.
    """
    per_step = weights << STEP_BITS
    unit = per_step.sum() // 256 + 1
    coarse = per_step // unit
    return coarse, np.minimum(limits // unit + coarse.sum() + 1, 2**16 - 1).astype(np.uint16)


def _join(parts: list[IndexTables]) -> IndexTables:
    def joined(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
        return _aligned(b"".join(array.tobytes() for array in arrays), dtype)

    def starts(sizes: np.ndarray) -> np.ndarray:
        return np.cumsum(sizes, axis=0) - sizes

    groups = joined([part.groups for part in parts], GROUP)
    used = groups["weight"] > 0
    groups["first_view"], groups["first_ball"] = starts(groups["views"]), starts(groups["balls"])
    groups["first_row"] = starts(used * groups["views"][:, None])
    groups["first_column"] = starts((used * groups["balls"][:, None]).ravel()).reshape(used.shape)
    vectors = tuple(
        joined([part.vectors[i] for part in parts], POINT[name]) for i, name in enumerate(METRICS)
    )
    return IndexTables(
        groups,
        joined([part.balls for part in parts], BALL),
        # `at_most` reads 64 at a time.
        np.concatenate([*(part.reach for part in parts), np.zeros(64, np.uint16)]),
        joined([part.views for part in parts], VIEW),
        cast(Vectors, vectors),
    )


def _aligned(data: bytes, dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(len(data) + 64, np.uint8)
    start = -room.ctypes.data % 64
    room[start : start + len(data)] = np.frombuffer(data, np.uint8)
    return np.ndarray(len(data) // dtype.itemsize, dtype, room, start)
