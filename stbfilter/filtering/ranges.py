"""Falchi's range queries for one frame: on one descriptor (figure 4), and on several combined.

A ball's centre is judged like a query whose radius is larger by the ball's extent. A view that
passes the inclusion test still has its distance computed, for its score; that is counted apart.
"""

import numpy as np

from stbfilter.descriptors.distance import row_distance
from stbfilter.descriptors.metrics import METRIC_COUNT
from stbfilter.descriptors.simd import at_most, lowest_bit
from stbfilter.filtering.bounds import lower_bound, upper_bound
from stbfilter.filtering.pivots import centre_bounds, sum_lower_bounds
from stbfilter.filtering.tables import Tables, Work
from stbfilter.jit import inlined

_EXCLUDED = 2**62


@inlined
def range_query(
    group: np.void, index: Tables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    sum_lower_bounds(group, state, steps, work)
    for block in range(0, group["balls"], 64):
        # The exclusion test, for 64 balls at a time.
        left = at_most(work.sums, block, index.reach, group["first_ball"] + block)
        if group["balls"] - block < 64:
            left &= ~(-1 << group["balls"] - block)
        while left:
            ball = block + lowest_bit(left)
            left &= left - 1
            if group["metrics"] == 1:
                _one_descriptor(group, ball, index, state, steps, work)
            else:
                _combined(group, ball, index, state, steps, work)


@inlined
def brute_force(group: np.void, index: Tables, state: np.void, work: Work) -> None:
    """Equation 3 for every view."""
    for view in range(group["views"]):
        total = 0
        for metric in range(METRIC_COUNT):
            if group["weight"][metric]:
                row = group["first_row"][metric] + view
                exact = row_distance(metric, index.vectors, row, state["frame"])
                total += group["weight"][metric] * exact
        _offer(group, view, total, index, work)
    state["distances"] += group["views"] * group["metrics"]


@inlined
def _offer(group: np.void, view: int, distance: int, index: Tables, work: Work) -> None:
    """Pass the view's query if the distance is within the radius, keeping its best view."""
    if distance <= group["radius"]:
        query = np.int64(index.views[group["first_view"] + view]["query"])
        ratio = distance / group["radius"]
        seen = work.passed[query >> 6] >> (query & 63) & 1
        work.best[query] = min(work.best[query], ratio) if seen else ratio
        work.passed[query >> 6] |= 1 << (query & 63)


@inlined
def _one_descriptor(
    group: np.void, ball: int, index: Tables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    """Figure 4, for a ball that the exclusion test has left."""
    metric = lowest_bit(group["needs"])
    weight, radius, row = group["weight"][metric], group["radius"], group["first_row"][metric]
    members = index.balls[group["first_ball"] + ball]
    to_centre = row_distance(metric, index.vectors, row + ball, state["frame"])
    state["distances"] += 1
    if weight * to_centre > radius + members["extent"]:
        return
    state["for_scores"] += weight * centre_bounds(metric, group, ball, state, steps)[1] <= radius
    _offer(group, ball, weight * to_centre, index, work)
    for view in range(members["first"], members["end"]):
        from_view = np.int64(index.views[group["first_view"] + view]["to_centre"][metric])
        if weight * lower_bound(from_view, to_centre) <= radius:
            state["distances"] += 1
            state["for_scores"] += weight * upper_bound(from_view, to_centre) <= radius
            exact = row_distance(metric, index.vectors, row + view, state["frame"])
            _offer(group, view, weight * exact, index, work)


@inlined
def _combined(
    group: np.void, ball: int, index: Tables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    """The paper's "Combining descriptors", for a ball that the exclusion test has left."""
    members = index.balls[group["first_ball"] + ball]
    for metric in range(METRIC_COUNT):
        bounds = (0, 0)
        if group["weight"][metric]:
            bounds = centre_bounds(metric, group, ball, state, steps)
        state["lower"][metric], state["upper"][metric] = bounds
    distance = _tighten(group, ball, group["radius"] + members["extent"], index, state)
    if distance == _EXCLUDED:
        return
    _offer(group, ball, distance, index, work)
    for metric in range(METRIC_COUNT):
        state["to_centre"][metric] = state["lower"][metric]
    for view in range(members["first"], members["end"]):
        if _bound_from_centre(group, index.views[group["first_view"] + view], state):
            _offer(group, view, _tighten(group, view, group["radius"], index, state), index, work)


@inlined
def _bound_from_centre(group: np.void, view: np.void, state: np.void) -> bool:
    """Build d^L and d^H a descriptor at a time. False as soon as the partial d^L exceeds r."""
    partial, previous, previous_term = 0, -1, 0
    for position in range(METRIC_COUNT):
        metric = state["bound_order"][position]
        if group["weight"][metric]:
            from_view, to_centre = np.int64(view["to_centre"][metric]), state["to_centre"][metric]
            state["lower"][metric] = lower_bound(from_view, to_centre)
            state["upper"][metric] = upper_bound(from_view, to_centre)
            term = group["weight"][metric] * state["lower"][metric]
            partial += term
            if partial > group["radius"]:
                _adapt(state["bound_order"], previous, position, term > previous_term)
                return False
            previous, previous_term = position, term
    return True


@inlined
def _tighten(group: np.void, view: int, limit: int, index: Tables, state: np.void) -> int:
    """Put exact distances in place of the bounds, one at a time, while d^L is within `limit`.

    Returns the combined distance, with its terms left in `state.lower`, or _EXCLUDED.
    """
    lower = upper = 0
    for metric in range(METRIC_COUNT):
        lower += group["weight"][metric] * state["lower"][metric]
        upper += group["weight"][metric] * state["upper"][metric]
    if lower > limit:
        return _EXCLUDED
    previous, previous_gain = -1, 0
    for position in range(METRIC_COUNT):
        metric = state["exact_order"][position]
        weight = group["weight"][metric]
        if weight:
            state["distances"] += 1
            state["for_scores"] += upper <= group["radius"]  # the inclusion test
            row = group["first_row"][metric] + view
            exact = row_distance(metric, index.vectors, row, state["frame"])
            gain = weight * (exact - state["lower"][metric])
            lower += gain
            upper -= weight * (state["upper"][metric] - exact)
            state["lower"][metric] = exact
            if lower > limit:
                _adapt(state["exact_order"], previous, position, gain > previous_gain)
                return _EXCLUDED
            previous, previous_gain = position, gain
    return lower


@inlined
def _adapt(order: np.ndarray, previous: int, last: int, last_gave_more: bool) -> None:
    """Swap the last two descriptors of an exclusion if the first did less to bring it about."""
    if previous >= 0 and last_gave_more:
        order[previous], order[last] = order[last], order[previous]
