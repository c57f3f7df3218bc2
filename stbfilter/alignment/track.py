"""One sequence, aligned with a stream for as long as diagonals point to it.

A track holds its best alignment so far, the peak. When the stream stops agreeing with the peak,
the track closes it and aligns again from the frame after its end, so a repeat is found whole.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stbfilter.alignment.smith_waterman import CELL, Scoring, advance
from stbfilter.jit import borrowing_kernel, inlined

LOOK_BACK = 50  # rows aligned before the diagonal that wakes a track
MAX_MISSES = 10  # rows of disagreement that close an alignment
MAX_WAIT_S = 10.0  # the same, when the stream is blank or absent
HISTORY = 96  # rows that a track may go back
MARGIN = 8  # offsets aligned on each side of the diagonals
DROP = 4.0  # cells this far below the best no longer hold the band open
REPORT_EVERY = 5  # matching frames
WHOLE_PLOT = 1 << 40

_STATE = np.dtype(
    [
        ("frontier", "i8"),  # the next row whose diagonals are to be read
        ("row", "i8"),  # the next row to align; it falls back after an alignment is closed
        ("tick", "i8"),
        ("guided_row", "i8"),  # of the latest diagonals, which span these offsets:
        ("guide_low", "i8"),
        ("guide_high", "i8"),
        ("known_low", "i8"),  # the frames of the latest column that were filled,
        ("known_high", "i8"),
        ("alive_low", "i8"),  # and those near its best
        ("alive_high", "i8"),
        ("misses", "i8"),
        ("reported", "i8"),  # the peak's matching frames at its last report
        ("end_s", "f8"),  # of the peak
        ("next_guide", "i8"),
    ]
)
_CAUGHT_UP, _GREW, _CLOSED = range(3)


class Window(NamedTuple):
    """The latest frames of a stream, the first of which is row `first_row`."""

    first_row: int
    vectors: np.ndarray
    blank: np.ndarray
    times_s: np.ndarray
    ticks: np.ndarray


class Alignment(NamedTuple):
    start_s: float
    end_s: float
    """The times of the stream's first and last matching frames."""
    first: int
    last: int
    """The sequence's first and last matching frames."""
    matched: int
    skipped: int
    distance: float
    """The mean over matching frames, as a share of the limit."""
    closed: bool


class Track:
    def __init__(self, frames: np.ndarray, trust: np.ndarray, scoring: Scoring, least: int) -> None:
        """Alignments of fewer than `least` matching frames are not reported."""
        self._sequence = (frames, trust, scoring, least)
        self._columns = np.zeros((2, len(frames)), CELL)
        self._peak = np.zeros(1, CELL)
        self._state = np.zeros(1, _STATE)
        self._state["guided_row"] = -WHOLE_PLOT

    def extend(self, window: Window, diagonals: np.ndarray) -> Iterator[Alignment]:
        """Align the window's new rows along their diagonals, reporting as the peak grows."""
        self._state["next_guide"] = 0
        while outcome := _extend(
            self._state, self._peak, self._columns, diagonals, *window, *self._sequence
        ):
            yield self._alignment(closed=outcome == _CLOSED)

    def close(self) -> Iterator[Alignment]:
        if self._state["reported"][0]:
            yield self._alignment(closed=True)

    def idle(self, row: int) -> bool:
        """Whether a new track would do just the same from this row on."""
        return bool(self._state["row"][0] < row - LOOK_BACK)

    def _alignment(self, closed: bool) -> Alignment:
        _, distance, _, _, start_s, first, last, matched, skipped = self._peak.item()
        end_s = self._state["end_s"].item()
        return Alignment(start_s, end_s, first, last, matched, skipped, distance / matched, closed)


@inlined
def _read_guides(state: np.void, diagonals: np.ndarray, row: int) -> None:
    while state["next_guide"] < len(diagonals) and diagonals[state["next_guide"]]["row"] <= row:
        diagonal = diagonals[state["next_guide"]]
        low, high = diagonal["low"], diagonal["high"]
        if state["guided_row"] == row:
            low, high = min(low, state["guide_low"]), max(high, state["guide_high"])
        state["guided_row"], state["guide_low"], state["guide_high"] = row, low, high
        state["next_guide"] += 1


@inlined
def _band(state: np.void, tick: int, length: int) -> tuple[int, int]:
    """The frames that the diagonals point to, and those that good paths are about to reach."""
    low, high = state["guide_low"] + tick - MARGIN, state["guide_high"] + tick + MARGIN
    if state["alive_low"] < state["alive_high"]:
        low = min(low, state["alive_low"])
        high = max(high, state["alive_high"] + tick - state["tick"] + MARGIN)
    return max(low, 0), min(high + 1, length)


@inlined
def _remember(state: np.void, column: np.ndarray, band: tuple[int, int], best: int) -> None:
    low, high = band if best >= 0 else (0, 0)
    state["known_low"], state["known_high"] = low, high
    if best >= 0:
        floor = max(column[best]["score"] - DROP, 0)
        while column[low]["score"] <= floor:
            low += 1
        while column[high - 1]["score"] <= floor:
            high -= 1
    state["alive_low"], state["alive_high"] = low, high


@borrowing_kernel
def _extend(
    states: np.ndarray,
    peaks: np.ndarray,
    columns: np.ndarray,
    diagonals: np.ndarray,
    first_row: int,
    vectors: np.ndarray,
    blank: np.ndarray,
    times_s: np.ndarray,
    ticks: np.ndarray,
    frames: np.ndarray,
    trust: np.ndarray,
    scoring: Scoring,
    least: int,
) -> int:
    """Align rows until there is something to report. A further call goes on from there."""
    state, peak = states[0], peaks[0]
    while True:
        if state["row"] >= state["frontier"]:
            if peak["score"] <= 0 and state["frontier"] - state["guided_row"] > MAX_MISSES:
                if state["next_guide"] == len(diagonals):
                    return _CAUGHT_UP
                state["frontier"] = diagonals[state["next_guide"]]["row"]
                state["row"] = max(state["row"], state["frontier"] - LOOK_BACK, first_row)
            if state["frontier"] == first_row + len(vectors):
                return _CAUGHT_UP
            _read_guides(state, diagonals, state["frontier"])
            state["frontier"] += 1
        row = state["row"]
        at = row - first_row

        if peak["score"] > 0 and (
            state["misses"] >= MAX_MISSES
            or times_s[at] - state["end_s"] > MAX_WAIT_S
            or row - peak["end_row"] >= HISTORY - LOOK_BACK + MAX_MISSES
        ):
            reported = state["reported"]
            state["row"], peak["score"] = max(peak["end_row"] + 1, first_row), 0
            state["known_high"] = state["alive_high"] = state["misses"] = state["reported"] = 0
            if reported:
                return _CLOSED
            continue

        column, band = columns[row % 2], _band(state, ticks[at], len(frames))
        best = advance(
            columns[1 - row % 2],
            (state["known_low"], state["known_high"]),
            column,
            band,
            ticks[at] - state["tick"],
            vectors[at],
            blank[at],
            row,
            times_s[at],
            frames,
            trust,
            scoring,
        )
        _remember(state, column, band, best)
        state["row"], state["tick"] = row + 1, ticks[at]
        agrees = best >= 0 and column[best]["end_row"] == row
        if agrees and column[best]["score"] > peak["score"]:
            peaks[0], state["end_s"], state["misses"] = column[best], times_s[at], 0
            due = state["reported"] + REPORT_EVERY if state["reported"] else least
            if peak["matched"] >= due:
                state["reported"] = peak["matched"]
                return _GREW
        elif agrees and column[best]["start_row"] == peak["start_row"]:
            state["misses"] = 0
        elif not blank[at] or peak["last"] >= len(frames) - 3:
            state["misses"] += 1
