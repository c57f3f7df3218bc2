"""The receiver's half of the pivoted stream: d(q, p) for the pivots it holds, and their bounds."""

import numpy as np

from stbfilter.descriptors.distance import distance, locate, row_distance
from stbfilter.descriptors.metrics import LAYOUT, METRIC_COUNT, METRICS, UNITS
from stbfilter.filtering.bounds import LONGEST, bounds_from_steps, in_steps
from stbfilter.filtering.tables import IndexTables, Work
from stbfilter.jit import as_int, inlined
from stbfilter.metadata.sframe import THRESHOLDS

NO_PIVOT = -1
_STAND_IN = -2
_THRESHOLDS = np.array([int(THRESHOLDS[name] * UNITS[name]) for name in METRICS])


@inlined
def follow_pivots(
    metric: int, frame: np.void, index: IndexTables, state: np.void, steps: np.ndarray
) -> None:
    """Hold the frame's newest pivot, and note its distance to every pivot that is held.

    If the newest one never arrived (a late join, a loss), a frame that did stands in for it:
    a still picture may bring no new pivot for hours.
    """
    names, slots = state["names"][metric], len(steps)
    count = min(frame["pivot_count"][metric], frame["pivot_name"].shape[1])
    state["known"][metric] = 0
    if count == 0 or _slot_of(frame["pivot_name"][metric, 0], names, slots) < 0:
        is_pivot = count > 0 and frame["pivot_distance"][metric, 0] == 0
        slot = -1 if is_pivot else _slot_of(_STAND_IN, names, slots)
        to_pivot = LONGEST[metric]
        if slot >= 0:
            to_pivot = distance(metric, state["frame"], state["stand_in"][metric])
            state["distances"] += 1
        else:
            slot = state["next_slot"][metric]
            state["next_slot"][metric] = (slot + 1) % slots
        if to_pivot > _THRESHOLDS[metric]:
            to_pivot = 0
            names[slot] = frame["pivot_name"][metric, 0] if is_pivot else _STAND_IN
            _measure_centres(metric, index, state, steps[slot])
            if not is_pivot:
                locate(frame["description"], state["stand_in"][metric])
        if not is_pivot:
            _know(metric, slot, to_pivot, state)
    for k in range(count):
        slot = _slot_of(frame["pivot_name"][metric, k], names, slots)
        if slot >= 0 and state["known"][metric] < slots:
            _know(metric, slot, as_int(frame["pivot_distance"][metric, k]), state)


@inlined
def _slot_of(name: int, names: np.ndarray, slots: int) -> int:
    """Which of the first `slots` names is this pivot's, or -1."""
    for slot in range(slots):
        if names[slot] == name:
            return slot
    return -1


@inlined
def _know(metric: int, slot: int, to_pivot: int, state: np.void) -> None:
    """Add the frame's distance to the pivot in `slot` to those that `state` knows."""
    k = state["known"][metric]
    state["known_slot"][metric, k] = slot
    state["known_steps"][metric, k] = in_steps(metric, to_pivot)
    state["known"][metric] = k + 1


@inlined
def _measure_centres(metric: int, index: IndexTables, state: np.void, steps: np.ndarray) -> None:
    """d(q, p) from the frame, as the new pivot, to every ball's centre, into one row of `steps`."""
    for g in range(len(index.groups)):
        group = index.groups[g]
        if group["weight"][metric]:
            # The layout has by far the most views, so it gets a loop with no branch in it.
            if metric == LAYOUT:
                _fill_column(LAYOUT, group, index, state["frame"], steps)
            else:
                _fill_column(metric, group, index, state["frame"], steps)
            state["distances"] += group["balls"]
            state["for_pivots"] += group["balls"]


@inlined
def _fill_column(
    metric: int, group: np.void, index: IndexTables, pivot: np.void, steps: np.ndarray
) -> None:
    """Write a POINT's distance to each of a group's centres into its row of `steps`."""
    row, column = group["first_row"][metric], steps[group["first_column"][metric] :]
    for ball in range(group["balls"]):
        column[ball] = in_steps(metric, row_distance(metric, index.vectors, row + ball, pivot))


@inlined
def sum_lower_bounds(group: np.void, state: np.void, steps: np.ndarray, work: Work) -> None:
    """The combined d^L of all the group's centres at once, coarsely, into `work.sums`."""
    balls, gaps, sums = group["balls"], work.gaps, work.sums
    for ball in range(balls):
        sums[ball] = 0
    for metric in range(METRIC_COUNT):
        weight = group["coarse_weight"][metric]
        if weight == 0:
            continue
        for ball in range(balls):
            gaps[ball] = 0
        for k in range(state["known"][metric]):
            column = steps[state["known_slot"][metric, k]][group["first_column"][metric] :]
            to_pivot = state["known_steps"][metric, k]
            for ball in range(balls):
                gap = np.uint8(max(column[ball], to_pivot) - min(column[ball], to_pivot))
                gaps[ball] = max(gaps[ball], gap)
        for ball in range(balls):
            sums[ball] += weight * gaps[ball]


@inlined
def centre_bounds(
    metric: int, group: np.void, ball: int, state: np.void, steps: np.ndarray
) -> tuple[int, int]:
    """The tightest d^L and d^H that the known pivots give for one centre."""
    lower, upper = 0, LONGEST[metric]
    for k in range(state["known"][metric]):
        to_centre = steps[state["known_slot"][metric, k], group["first_column"][metric] + ball]
        to_frame = state["known_steps"][metric, k]
        low, high = bounds_from_steps(metric, as_int(to_centre), as_int(to_frame))
        lower, upper = max(lower, low), min(upper, high)
    return lower, upper
