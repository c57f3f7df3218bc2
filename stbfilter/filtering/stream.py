"""One channel's S-frames against all the picture filters."""

from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.distance import Vectors, locate
from stbfilter.descriptors.metrics import METRIC_COUNT
from stbfilter.descriptors.simd import lowest_bit
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.pivots import NO_PIVOT, follow_pivots
from stbfilter.filtering.ranges import brute_force, range_query
from stbfilter.filtering.tables import HIT, MOST_SLOTS, STATE, IndexTables, Work
from stbfilter.jit import borrowing_kernel, inlined

_PIVOTS_HELD = 1  # more save distances, but cost time
_SPARE_HITS = 4096


class Counts(NamedTuple):
    """Distance computations, each on one descriptor."""

    distances: int = 0
    brute_force: int = 0
    """How many comparing every frame with every view would have taken."""
    for_pivots: int = 0
    """The part of `distances` that went from new pivots to the filters."""
    for_scores: int = 0
    """The part that only scored frames which the inclusion test had already passed."""

    @property
    def cost(self) -> float:
        """Falchi's rho: the share of brute force that it took to decide which frames pass."""
        return (self.distances - self.for_scores) / max(self.brute_force, 1)


class StreamFilter:
    """Follows a stream's pivots. `pivots` is how many to hold for each descriptor."""

    def __init__(self, index: FilterIndex, pivots: int = _PIVOTS_HELD) -> None:
        slots = 0 if index.exhaustive else min(max(pivots, 1), MOST_SLOTS)
        self._index = index
        self._steps = np.zeros((slots, index.columns), np.uint8)
        self._state = np.zeros(1, STATE)
        self._state["names"] = NO_PIVOT
        self._state["bound_order"] = self._state["exact_order"] = range(METRIC_COUNT)
        self._passed = np.zeros(index.query_count // 64 + 1, np.int64)

    @property
    def counts(self) -> Counts:
        return Counts(*(int(self._state[name][0]) for name in Counts._fields))

    def feed(self, frames: np.ndarray) -> np.ndarray:
        """The HITs of an SFRAME array, by frame and then query; `ratio` is distance over radius.

        A flat frame passes nothing, nor does a frame pass a filter whose descriptor it lacks.
        """
        index = self._index
        if not index.columns:
            return np.empty(0, HIT)
        frames = np.ascontiguousarray(frames)
        best = np.empty(index.query_count)
        gaps = np.empty(index.most_balls, np.uint8)
        sums = np.empty(index.most_balls + 64, np.uint16)
        hits = np.empty(index.query_count + _SPARE_HITS, HIT)
        # Plain tuples, which numba takes in faster than named ones.
        tables, room = index.tables[:], (self._passed, best, gaps, sums)
        found, done = [], 0
        while done < len(frames):
            done, count = _feed(frames, done, tables, self._state, self._steps, room, hits)
            found.append(hits[:count].tobytes())
        return np.frombuffer(b"".join(found), HIT)


@borrowing_kernel
def _feed(
    frames: np.ndarray,
    start: int,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Vectors],
    states: np.ndarray,
    steps: np.ndarray,
    room: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    hits: np.ndarray,
) -> tuple[int, int]:
    """Filter SFRAMEs from `start` while `hits` has room. Returns the next frame, and the hits.

    `tables` and `room` are the fields of IndexTables and Work. `states[0]` and `steps` are the
    channel's memory of its pivots, which this brings up to date.
    """
    index, work = IndexTables(*tables), Work(*room)
    count = 0
    for number in range(start, len(frames)):
        if len(hits) - count < len(work.best):
            return number, count
        if not frames[number]["description"]["flat"]:
            _filter(frames[number], index, states[0], steps, work)
            count = _collect(number, work, hits, count)
    return len(frames), count


@inlined
def _filter(
    frame: np.void, index: IndexTables, state: np.void, steps: np.ndarray, work: Work
) -> None:
    """Judge one SFRAME by each group whose descriptors it has, noting in `work` what passes.

    `steps` has a row for each pivot held and a column for each centre; no rows means brute force.
    """
    locate(frame["description"], state["frame"])
    present, followed = np.int64(frame["present"]), 0
    for g in range(len(index.groups)):
        group = index.groups[g]
        if group["needs"] & ~present:
            continue
        state["brute_force"] += group["views"] * group["metrics"]
        if len(steps) == 0:
            brute_force(group, index, state, work)
            continue
        for metric in range(METRIC_COUNT):
            if (group["needs"] & ~followed) >> metric & 1:
                follow_pivots(metric, frame, index, state, steps)
        followed |= group["needs"]
        range_query(group, index, state, steps, work)


@inlined
def _collect(frame: int, work: Work, hits: np.ndarray, count: int) -> int:
    """Move the queries that passed from `work` to `hits[count:]`, and give the new count."""
    for word in range(len(work.passed)):
        while work.passed[word]:
            query = 64 * word + lowest_bit(work.passed[word])
            work.passed[word] &= work.passed[word] - 1
            hit = hits[count]
            hit["frame"], hit["query"], hit["ratio"] = frame, query, work.best[query]
            count += 1
    return count
