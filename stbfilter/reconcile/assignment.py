"""Pairs the bookings of one spot on one channel with its airings."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A pair outweighs any flaw, and a flaw any distance in seconds.
_PAIR, _FLAW = 1e9, 1e6


class Slot(NamedTuple):
    """When an airing was due, and the earliest and latest starts that would serve."""

    due: float
    earliest: float
    latest: float


def assign(
    slots: Sequence[Slot], starts: Sequence[float], flawed: Sequence[bool]
) -> list[tuple[int, int]]:
    """The indices of slots and airings: the most pairs, then the fewest flawed, then the nearest.

    Both are in order of time. Pairs that cross can always be swapped at no loss, so this is the
    alignment of two sequences, and only the band of airings within each slot needs working out.
    """
    times, worth = np.array(starts), _PAIR - _FLAW * np.array(flawed)
    best = np.zeros(len(starts) + 1)  # for the slots so far, with the first n airings
    bands, reached = [], 0
    for due, earliest, latest in slots:
        low, high = bisect_left(starts, earliest), bisect_right(starts, latest)
        best[reached + 1 : high + 1] = best[reached]
        reached = high
        without = best[low + 1 : high + 1]
        paired = best[low:high] + worth[low:high] - np.abs(times[low:high] - due)
        now = np.maximum.accumulate(np.maximum(without, paired))
        bands.append((low, np.flatnonzero((paired > without) & (paired == now)), now > without))
        without[:] = now
    pairs, left = [], len(starts)
    for index in reversed(range(len(slots))):
        low, choices, gains = bands[index]
        if (usable := min(left - low, len(gains))) > 0 and gains[usable - 1]:
            left = low + int(choices[choices < usable][-1])
            pairs.append((index, left))
    return pairs[::-1]
