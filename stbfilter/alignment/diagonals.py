"""From dots to the diagonals worth aligning (Yeh and Cheng, figure 4), a frame at a time.

A diagonal is named by its offset: the sequence's frame minus the stream's tick. Where a
sequence stands still, a dot covers a range of frames, and so a range of offsets.
"""

import numpy as np

from stbfilter.jit import inlined, kernel

MAX_OPEN = 1024  # diagonals followed at once
SHORTEST = 3  # dots; shorter diagonals are dropped
TOP = 8  # diagonals of one sequence that are aligned
SLACK = 2  # offsets that a diagonal may wander from one dot to the next
PATIENCE = 4  # rows without a dot that end a diagonal
LINK_REACH = 300  # offsets that a link may cross
LINK_PENALTY, LINK_PENALTY_PER_OFFSET = 0.5, 0.005
LEAST_SCORE = 0.4

DIAGONAL = np.dtype(
    [
        ("row", "i8"),  # of its latest dot
        ("low", "i8"),
        ("high", "i8"),
        ("sequence", "i4"),
        ("length", "i4"),
        ("score", "f4"),  # with what it took over from the diagonal that it is linked to
        ("gain", "f4"),  # of its latest dot
    ]
)


class Diagonals:
    """The open diagonals between one stream and every sequence."""

    def __init__(self) -> None:
        self._open = np.zeros(MAX_OPEN, DIAGONAL)
        self._count = 0

    def follow(
        self, dots: np.ndarray, ticks: np.ndarray, first_row: int, radius: int
    ) -> np.ndarray:
        """Take the dots of the next rows. Return, row by row, the diagonals to align along."""
        if not len(dots):
            return self._open[:0]
        self._count, kept = _follow(self._open, self._count, dots, ticks, first_row, radius)
        return kept


@inlined
def _close_ended(diagonals: np.ndarray, count: int, row: int) -> int:
    """Drop the first `count` DIAGONALs that have had no dot lately. Returns how many are left."""
    kept = 0
    for at in range(count):
        if row - diagonals[at]["row"] <= PATIENCE:
            diagonals[kept] = diagonals[at]
            kept += 1
    return kept


@inlined
def _add_dot(
    diagonals: np.ndarray, count: int, sequence: int, row: int, low: int, high: int, gain: float
) -> int:
    """Step (a): extend the dot's diagonal. Or open one, linked to an earlier one: step (d)."""
    inherited = 0.0
    for at in range(count):
        diagonal = diagonals[at]
        if diagonal["sequence"] != sequence:
            continue
        gap = max(low - diagonal["high"], diagonal["low"] - high)
        if gap <= SLACK:
            if diagonal["row"] == row:
                low, high = min(low, diagonal["low"]), max(high, diagonal["high"])
                gain = max(gain, diagonal["gain"])
                diagonal["score"] -= diagonal["gain"]
            else:
                diagonal["length"] += 1
            diagonal["score"] += gain
            diagonal["row"], diagonal["gain"] = row, gain
            diagonal["low"], diagonal["high"] = low, high
            return count
        if gap <= LINK_REACH and diagonal["row"] < row and diagonal["length"] >= SHORTEST:
            penalty = LINK_PENALTY + gap * LINK_PENALTY_PER_OFFSET
            inherited = max(inherited, diagonal["score"] - penalty)
    if count == MAX_OPEN:
        return count
    diagonal = diagonals[count]
    diagonal["sequence"], diagonal["row"], diagonal["length"] = sequence, row, 1
    diagonal["low"], diagonal["high"] = low, high
    diagonal["score"], diagonal["gain"] = inherited + gain, gain
    return count + 1


@inlined
def _worth_aligning(diagonals: np.ndarray, count: int, at: int) -> bool:
    """Steps (b) and (c): long enough, and among the best of its sequence."""
    diagonal = diagonals[at]
    if diagonal["length"] < SHORTEST or diagonal["score"] < LEAST_SCORE:
        return False
    better = 0
    for other in range(count):
        if diagonals[other]["sequence"] == diagonal["sequence"]:
            better += diagonals[other]["score"] > diagonal["score"]
    return better < TOP


@kernel
def _follow(
    diagonals: np.ndarray,
    count: int,
    dots: np.ndarray,
    ticks: np.ndarray,
    first_row: int,
    radius: int,
) -> tuple[int, np.ndarray]:
    """Add DOTs, in order of row, to the `count` open DIAGONALs, which change.

    `ticks` has the tick of each row. Returns the new count, and the diagonals worth aligning.
    """
    kept = np.empty(len(dots), DIAGONAL)
    found = at = 0
    while at < len(dots):
        index = dots[at]["row"]
        row, tick = first_row + index, ticks[index]
        count = _close_ended(diagonals, count, row)
        while at < len(dots) and dots[at]["row"] == index:
            dot = dots[at]
            low, high, gain = dot["first"] - tick, dot["last"] - tick, 1 - dot["distance"] / radius
            count = _add_dot(diagonals, count, dot["sequence"], row, low, high, gain)
            at += 1
        for number in range(count):
            if diagonals[number]["row"] == row and _worth_aligning(diagonals, count, number):
                kept[found] = diagonals[number]
                found += 1
    return count, kept[:found]
