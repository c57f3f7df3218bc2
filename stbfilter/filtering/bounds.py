"""Falchi's bounds on a distance, from the distances of its two ends to a pivot (equation 2)."""

import numpy as np

from stbfilter.jit import inlined

LONGEST = np.array([2**15, 2**16, 2**14, 2**31])
"""No distance of each metric is longer."""

STEP_BITS = np.array([4, 2, 4, 21])
"""A channel keeps its distances to pivots as one byte each, in steps of 2**STEP_BITS."""
MOST_STEPS = 255


@inlined
def lower_bound(query_to_pivot: int, frame_to_pivot: int) -> int:
    """d^L. The exclusion test: a frame with d^L > r does not pass."""
    return abs(query_to_pivot - frame_to_pivot)


@inlined
def upper_bound(query_to_pivot: int, frame_to_pivot: int) -> int:
    """d^H. The inclusion test: a frame with d^H <= r passes."""
    return query_to_pivot + frame_to_pivot


@inlined
def in_steps(metric: int, distance: int) -> int:
    """A distance as the one byte that a channel keeps of it: rounded down, and cut off."""
    return min(distance >> STEP_BITS[metric], MOST_STEPS)


@inlined
def bounds_from_steps(metric: int, query_steps: int, frame_steps: int) -> tuple[int, int]:
    """d^L and d^H from distances that were rounded down, or cut off at MOST_STEPS."""
    lower = max(lower_bound(query_steps, frame_steps) - 1, 0) << STEP_BITS[metric]
    if max(query_steps, frame_steps) == MOST_STEPS:
        return lower, LONGEST[metric]
    return lower, upper_bound(query_steps + 1, frame_steps + 1) << STEP_BITS[metric]
