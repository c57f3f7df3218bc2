"""Local alignment (Yeh and Cheng, equation 1), one stream frame at a time.

Each cell carries a summary of its path, so there is no trace-back and only two columns are kept.
The stream's clock ticks once for each frame of the sequence; it may skip ticks between frames.
"""

from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.distance import chi_square, sad
from stbfilter.descriptors.simd import count_bits
from stbfilter.jit import borrowing_kernel, inlined, kernel

L1, CHI_SQUARE, HAMMING = range(3)


class Scoring(NamedTuple):
    """A pair of frames scores v = 1 - distance / limit, which is the paper's c - d over c."""

    limit: float
    measure: int = L1
    mismatch: float = 0.7
    """The most that a pair of frames can cost."""
    drift: float = 0.55
    """For slipping one frame. Above 0.5, stretching a still scene never pays."""
    insertion: float = 0.8
    """For a stream frame that the sequence does not have."""
    cut: float = 3.0
    """For deleting any number of the sequence's frames."""


CELL = np.dtype(
    [
        ("score", "f4"),
        ("distance", "f4"),  # summed over the matching pairs, as a share of the limit
        ("start_row", "i8"),  # the stream's first and last matching frames,
        ("end_row", "i8"),
        ("start_s", "f8"),
        ("first", "i4"),  # and the sequence's
        ("last", "i4"),
        ("matched", "i4"),
        ("skipped", "i4"),  # frames of the sequence that were cut or did not match
    ]
)


@inlined
def _hamming(a: np.ndarray, b: np.ndarray) -> int:
    """How many bits of two uint8 rows differ."""
    total = 0
    for i in range(len(a)):
        total += count_bits(a[i] ^ b[i])
    return total


@inlined
def _relative_distance(vector: np.ndarray, views: np.ndarray, scoring: Scoring) -> float:
    """From a vector to the nearest of a frame's (views, size), as a share of the limit."""
    least = np.inf
    for view in range(len(views)):
        if scoring.measure == CHI_SQUARE:
            least = min(least, chi_square(vector, views[view]))
        elif scoring.measure == HAMMING:
            least = min(least, _hamming(vector, views[view]))
        else:
            least = min(least, sad(vector, views[view]))
    return least / scoring.limit


@inlined
def _score_at(column: np.ndarray, low: int, high: int, frame: int) -> float:
    """The score of a column's cell, or 0 outside the part from `low` to `high` that was filled."""
    return column[frame]["score"] if low <= frame < high else 0.0


@borrowing_kernel
def advance(
    before: np.ndarray,
    known: tuple[int, int],
    column: np.ndarray,
    band: tuple[int, int],
    step: int,
    shown: tuple[np.ndarray, bool, int, float],
    frames: np.ndarray,
    trust: np.ndarray,
    scoring: Scoring,
) -> int:
    """Fill `band` of a column from the `known` part of the one before, `step` ticks earlier.

    Columns are CELLs, one for each of the sequence's `frames`. `shown` is the stream's frame: its
    vector, whether it is blank, its row and its time.

    A mismatch costs in proportion to the `trust` in the sequence's frame. With a trust of 0, or
    a blank stream frame, a pair is no evidence either way. Returns the best cell, or -1.
    """
    (low, high), (vector, blank, row, time_s) = known, shown
    best, best_score = -1, 0.0
    leader, leader_score, seen = -1, 0.0, low  # the best cell that a cut could start from
    for frame in range(band[0], band[1]):
        straight = frame - step
        while seen < min(straight - 1, high):
            if before[seen]["score"] > leader_score:
                leader, leader_score = seen, before[seen]["score"]
            seen += 1
        source, score, skipped = straight, _score_at(before, low, high, straight), 0
        for slipped in (straight - 1, straight + 1):
            if _score_at(before, low, high, slipped) - scoring.drift > score:
                source, score = slipped, before[slipped]["score"] - scoring.drift
        if leader_score - scoring.cut > score:
            source, score, skipped = leader, leader_score - scoring.cut, straight - leader

        neutral = blank or trust[frame] == 0
        distance = 1.0 if neutral else _relative_distance(vector, frames[frame], scoring)
        gain, fresh = max(1 - distance, -scoring.mismatch), score <= 0
        if gain <= 0:
            gain *= trust[frame]
            skipped += step * (trust[frame] == 1)
        score += gain
        if _score_at(before, low, high, frame) - scoring.insertion > score:
            source, score = frame, before[frame]["score"] - scoring.insertion
            gain, fresh, skipped = 0.0, False, 0

        cell = column[frame]
        if score <= 0:
            cell["score"] = 0
            continue
        if fresh:
            cell["start_row"], cell["start_s"], cell["first"] = row, time_s, frame
            cell["distance"], cell["matched"], cell["skipped"] = 0, 0, 0
        else:
            column[frame] = before[source]
        cell["score"] = score
        cell["skipped"] += skipped
        if gain > 0:
            cell["end_row"], cell["last"] = row, frame
            cell["distance"] += distance
            cell["matched"] += 1
        if score > best_score:
            best, best_score = frame, score
    return best


@kernel
def best_score(
    vectors: np.ndarray, frames: np.ndarray, low: int, high: int, scoring: Scoring
) -> float:
    """The best local alignment of two whole sequences, on the offsets from low to high."""
    columns, trust = np.zeros((2, len(frames)), CELL), np.ones(len(frames))
    known, peak = (0, 0), 0.0
    for row in range(len(vectors)):
        before, column = columns[row % 2], columns[1 - row % 2]
        band = (max(row + low, 0), min(row + high + 1, len(frames)))
        shown = vectors[row], False, row, 0.0
        best = advance(before, known, column, band, 1, shown, frames, trust, scoring)
        known = band
        if best >= 0:
            peak = max(peak, column[best]["score"])
    return peak
