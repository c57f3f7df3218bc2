"""The arrays that the filter's kernels work on: an index that channels share, and their state."""

from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.distance import POINT, Vectors
from stbfilter.descriptors.metrics import METRIC_COUNT

GROUP = np.dtype(
    [
        # The measure, scaled to integers.
        ("weight", np.int64, METRIC_COUNT),
        ("radius", np.int64),
        ("coarse_weight", np.uint16, METRIC_COUNT),
        ("needs", np.int64),  # a bit for each metric that has a weight
        ("metrics", np.int64),  # how many do
        # The group's views are numbered from 0, the centres of its balls first.
        ("views", np.int64),
        ("balls", np.int64),
        ("first_view", np.int64),
        ("first_ball", np.int64),
        ("first_row", np.int64, METRIC_COUNT),  # in the index's vectors
        ("first_column", np.int64, METRIC_COUNT),  # in a channel's pivot tables
    ],
    align=True,
)
"""The views of all the queries that have one measure."""

BALL = np.dtype([("extent", np.int64), ("first", np.int32), ("end", np.int32)], align=True)
"""Views `first` to `end` lie within `extent` of the centre, the farthest first."""

VIEW = np.dtype(
    [("query", np.int32), ("to_centre", np.int32, METRIC_COUNT), ("combined", np.int64)], align=True
)
"""A view's query, and its distance to its ball's centre: for each metric, and by the measure."""

MOST_SLOTS = 32

STATE = np.dtype(
    [
        ("frame", POINT),
        # Pivots. Each one held has a slot: a row of the pivot tables.
        ("names", np.int64, (METRIC_COUNT, MOST_SLOTS)),
        ("next_slot", np.int64, METRIC_COUNT),
        ("stand_in", POINT, METRIC_COUNT),
        # The pivots whose distance to this frame is known: their slots, and d(f, p) in steps.
        ("known", np.int64, METRIC_COUNT),
        ("known_slot", np.uint8, (METRIC_COUNT, MOST_SLOTS)),
        ("known_steps", np.uint8, (METRIC_COUNT, MOST_SLOTS)),
        # The terms of d^L and d^H for the view in hand, and this frame's distance to a centre.
        ("lower", np.int64, METRIC_COUNT),
        ("upper", np.int64, METRIC_COUNT),
        ("to_centre", np.int64, METRIC_COUNT),
        # The orders in which descriptors are bounded, and computed.
        ("bound_order", np.uint8, METRIC_COUNT),
        ("exact_order", np.uint8, METRIC_COUNT),
        ("distances", np.int64),
        ("for_pivots", np.int64),
        ("for_scores", np.int64),
        ("brute_force", np.int64),
    ],
    align=True,
)

HIT = np.dtype([("frame", np.int32), ("query", np.int32), ("ratio", np.float64)], align=True)


class IndexTables(NamedTuple):
    """The arrays of a filter index, which kernels only read."""

    groups: np.ndarray
    balls: np.ndarray
    reach: np.ndarray
    """For each ball, the largest coarse lower bound that does not exclude it."""
    views: np.ndarray
    vectors: Vectors


class Work(NamedTuple):
    """Room for the work on one frame."""

    passed: np.ndarray
    """A bit for each query; all 0 between frames."""
    best: np.ndarray
    """Distance over radius, for the queries that passed."""
    gaps: np.ndarray
    sums: np.ndarray
