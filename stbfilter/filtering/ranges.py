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
from stbfilter.filtering.tables import IndexTables, Work
from stbfilter.jit import as_int, inlined


@inlined
def range_query(
    group: np.void, index: IndexTables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    """Note in `work` each query of the group that the frame in `state` passes.

    The pivots' bounds exclude most balls, and only the others have distances computed.
    """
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
def brute_force(group: np.void, index: IndexTables, state: np.void, work: Work) -> None:
    """Equation 3 for every view of the group, noting in `work` the queries that pass."""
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
def _offer(group: np.void, view: int, distance: int, index: IndexTables, work: Work) -> None:
    """Pass the view's query if the distance is within the radius, keeping its best view."""
    if distance <= group["radius"]:
        query = as_int(index.views[group["first_view"] + view]["query"])
        ratio = distance / group["radius"]
        seen = work.passed[query >> 6] >> (query & 63) & 1
        work.best[query] = min(work.best[query], ratio) if seen else ratio
        work.passed[query >> 6] |= 1 << (query & 63)


@inlined
def _one_descriptor(
    group: np.void, ball: int, index: IndexTables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    """Figure 4, for a ball that the exclusion test has left. Notes in `work` what passes."""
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
        from_view = as_int(index.views[group["first_view"] + view]["to_centre"][metric])
        if weight * (to_centre - from_view) > radius:
            return  # the rest lie nearer the centre, so their d^L is larger still
        if weight * lower_bound(from_view, to_centre) <= radius:
            state["distances"] += 1
            state["for_scores"] += weight * upper_bound(from_view, to_centre) <= radius
            exact = row_distance(metric, index.vectors, row + view, state["frame"])
            _offer(group, view, weight * exact, index, work)


@inlined
def _combined(
    group: np.void, ball: int, index: IndexTables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    """The paper's "Combining descriptors", for a ball that the exclusion test has left."""
    members, radius = index.balls[group["first_ball"] + ball], group["radius"]
    lower = upper = 0
    for metric in range(METRIC_COUNT):
        weight = group["weight"][metric]
        if weight:
            low, high = centre_bounds(metric, group, ball, state, steps)
            state["lower"][metric], state["upper"][metric] = low, high
            lower, upper = lower + weight * low, upper + weight * high
    distance = _tighten(group, ball, lower, upper, radius + members["extent"], index, state)
    if distance > radius + members["extent"]:
        return
    _offer(group, ball, distance, index, work)
    for metric in range(METRIC_COUNT):
        state["to_centre"][metric] = state["lower"][metric]
    for view in range(members["first"], members["end"]):
        member = index.views[group["first_view"] + view]
        if distance - member["combined"] > radius:
            return
        lower, upper = _bound_from_centre(group, member, state)
        _offer(group, view, _tighten(group, view, lower, upper, radius, index, state), index, work)


@inlined
def _bound_from_centre(group: np.void, view: np.void, state: np.void) -> tuple[int, int]:
    """Build d^L and d^H a descriptor at a time, stopping as soon as the partial d^L exceeds r."""
    lower = upper = 0
    previous, previous_term = -1, 0
    for position in range(METRIC_COUNT):
        metric = state["bound_order"][position]
        weight = group["weight"][metric]
        if weight:
            from_view, to_centre = as_int(view["to_centre"][metric]), state["to_centre"][metric]
            low, high = lower_bound(from_view, to_centre), upper_bound(from_view, to_centre)
            state["lower"][metric], state["upper"][metric] = low, high
            lower, upper = lower + weight * low, upper + weight * high
            if lower > group["radius"]:
                _adapt(state["bound_order"], previous, position, weight * low > previous_term)
                break
            previous, previous_term = position, weight * low
    return lower, upper


@inlined
def _tighten(
    group: np.void,
    view: int,
    lower: int,
    upper: int,
    limit: int,
    index: IndexTables,
    state: np.void,
) -> int:
    """Put exact distances in place of the bounds, one at a time, while d^L is within `limit`.

    Returns d^L. If that is within `limit` it is the distance, and `state.lower` has its terms.
    """
    if lower > limit:
        return lower
    previous, previous_gain = -1, 0
    for position in range(METRIC_COUNT):
        metric = as_int(state["exact_order"][position])
        weight = group["weight"][metric]
        if weight:
            state["distances"] += 1
            state["for_scores"] += upper <= group["radius"]  # the inclusion test
            row = group["first_row"][metric] + view
            exact = row_distance(metric, index.vectors, row, state["frame"])
            gain = weight * (exact - state["lower"][metric])
            lower, upper = lower + gain, upper - weight * (state["upper"][metric] - exact)
            state["lower"][metric] = exact
            if lower > limit:
                _adapt(state["exact_order"], previous, position, gain > previous_gain)
                break
            previous, previous_gain = position, gain
    return lower


@inlined
def _adapt(order: np.ndarray, previous: int, last: int, last_gave_more: bool) -> None:
    """Swap the last two descriptors of an exclusion if the first did less to bring it about."""
    if previous >= 0 and last_gave_more:
        order[previous], order[last] = order[last], order[previous]
