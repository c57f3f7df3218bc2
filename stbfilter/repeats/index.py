"""A hash table of fixed size, from the code of a moment to places where one like it aired.

It gives the dots of a dot plot whose other side never stops growing. A look-up costs the same
however much was added, and old places fade: in a full bucket, a new one takes any one's slot.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.simd import count_bits
from stbfilter.jit import as_int, kernel
from stbfilter.repeats.reel import ticks
from stbfilter.repeats.senses import MomentKeys

WAYS = 4  # slots in a bucket, which is then one line of the processor's cache
LEAST_ANCHORS = 2  # on one diagonal
APART = ticks(20)  # between the anchors of one lead
MAX_RUNS = 20_000
WIDEST = 25  # offsets of one lead
MAX_DOTS = 16  # for one code, on average

_SLOT = np.dtype([("check", "u4"), ("owner", "i4"), ("tick", "i8")])  # owner 0: empty


class Lead(NamedTuple):
    """A diagonal worth aligning along. An offset is the owner's tick less the reel's."""

    anchors: int
    owner: int
    low: int
    high: int
    first: int
    end: int
    """The reel's ticks that have dots on it."""


class PlaceIndex:
    """A place is a tick of an owner, which is any number above 0."""

    def __init__(self, bits: int, tolerance: int) -> None:
        self._slots = np.zeros((1 << bits, WAYS), _SLOT)
        self._bits, self._tolerance = bits, tolerance

    def add(self, owner: int, first: int, anchors: MomentKeys) -> None:
        _add(self._slots, owner, first + anchors.rows, anchors.keys, anchors.checks)

    def leads(self, first: int, probes: MomentKeys) -> list[Lead]:
        """The diagonals of a reel that starts at tick `first`, the best supported first."""
        dots = _dots(self._slots, self._bits, self._tolerance, probes.keys, probes.checks)
        ours = first + probes.rows[dots[:, 0]]
        return _joined(_diagonals(dots[:, 1], dots[:, 2], ours)) if len(dots) else []


def _diagonals(owners: np.ndarray, theirs: np.ndarray, ours: np.ndarray) -> list[Lead]:
    """Runs of dots on one offset, those with most anchors first."""
    # Two airings are sampled at different phases, so a dot votes for the next offset too.
    offsets = np.concatenate([theirs - ours, theirs - ours + 1])
    owners, theirs = np.tile(owners, 2), np.tile(theirs, 2)
    order = np.lexsort((theirs, offsets, owners))
    owners, offsets, theirs = owners[order], offsets[order], theirs[order]
    steps = np.diff(theirs)
    is_first = np.append(True, (np.diff(owners) != 0) | (np.diff(offsets) != 0) | (steps > APART))
    starts = np.flatnonzero(is_first)
    anchors = np.add.reduceat(is_first | np.append(True, steps != 0), starts, dtype=int)
    owner, offset, last = owners[starts], offsets[starts], np.maximum.reduceat(theirs, starts)
    runs = np.column_stack([anchors, owner, offset, offset, theirs[starts], last + 1])
    runs[:, 4:] -= offset[:, None]
    runs = runs[anchors >= LEAST_ANCHORS]
    return list(map(Lead._make, runs[np.argsort(-runs[:, 0], kind="stable")][:MAX_RUNS].tolist()))


def _joined(diagonals: list[Lead]) -> list[Lead]:
    """Still shots fit at many offsets in a row. The true one is among those with most anchors."""
    leads: list[Lead] = []
    taken: defaultdict[tuple[int, int], list[tuple[Lead, int]]] = defaultdict(list)
    for one in diagonals:
        beside = (each for step in (-1, 1) for each in taken.get((one.owner, one.low + step), ()))
        touching = (at for other, at in beside if other.first <= one.end and one.first <= other.end)
        at = min(touching, default=len(leads))
        if at == len(leads):
            leads.append(one)
        elif one.anchors == leads[at].anchors and one.high > leads[at].high:
            leads[at] = leads[at]._replace(low=max(leads[at].low, one.high - WIDEST), high=one.high)
        taken[one.owner, one.low].append((one, at))
    return leads


@kernel
def _add(
    slots: np.ndarray, owner: int, ticks: np.ndarray, keys: np.ndarray, checks: np.ndarray
) -> None:
    """Put each place in its key's bucket of the (buckets, WAYS) `slots`."""
    for at in range(len(keys)):
        bucket = slots[as_int(keys[at]) & len(slots) - 1]
        chosen = ((ticks[at] + owner) * 0x9E3779B1 >> 16) % WAYS
        for way in range(WAYS):
            held = bucket[way]
            if not held["owner"] or (held["owner"] == owner and held["tick"] == ticks[at]):
                chosen = way
                break
        slot = bucket[chosen]
        slot["check"], slot["owner"], slot["tick"] = checks[at], owner, ticks[at]


@kernel
def _dots(
    slots: np.ndarray, bits: int, tolerance: int, keys: np.ndarray, checks: np.ndarray
) -> np.ndarray:
    """Rows of (which code, owner, tick): the places whose key is within one bit of a code's."""
    dots, count = np.empty((MAX_DOTS * len(keys), 3), np.int64), 0
    for at in range(len(keys)):
        for flipped in range(bits + 1):
            bucket = (as_int(keys[at]) ^ 1 << flipped) & len(slots) - 1
            for way in range(WAYS):
                slot = slots[bucket, way]
                is_near = count_bits(slot["check"] ^ checks[at]) <= tolerance
                if slot["owner"] and is_near and count < MAX_DOTS * (at + 1):
                    dots[count, 0], dots[count, 1], dots[count, 2] = at, slot["owner"], slot["tick"]
                    count += 1
    return dots[:count]
