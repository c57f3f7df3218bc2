"""One sequence, aligned with a stream for as long as diagonals point to it.

A track holds its best alignment so far, the peak. When the stream stops agreeing with the peak,
the track closes it and aligns again from the frame after its end, so a repeat is found whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
# By how much a later start, and a longer end, must beat a peak that already spans the sequence.
SHIFT_MARGIN, STRETCH_MARGIN = 1.5, 0.5
WHOLE_PLOT = 1 << 40

_STATE = np.dtype(
    [
        ("frontier", "i8"),  # the next row whose diagonals are to be read
        ("row", "i8"),  # the next row to align; it falls back after an alignment is closed
        ("tick", "i8"),
        ("guided_row", "i8"),  # of the latest diagonals, which span these offsets:
        ("guide_low", "i8"),
        ("guide_high", "i8"),
        ("since_low", "i8"),  # the offsets of all the diagonals since the peak
        ("since_high", "i8"),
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
    """A path through the dot plot of a stream and a sequence."""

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
    known_s: float
    """The time of the stream's frame with which this became known."""


@dataclass(frozen=True, eq=False)
class Sequence:
    """What a stream is aligned with."""

    frames: np.ndarray
    """uint8, of shape (frames, views, size). A frame matches as well as its nearest view."""
    trust: np.ndarray
    """For each frame, how much a mismatch means: 1 as a rule, 0 for a flat frame."""
    scoring: Scoring
    least: int
    """The matching stream frames that make an alignment worth reporting."""
    edge: int = 3
    """The frames at each end that may fall between the stream's."""
    patience: int = MAX_MISSES
    """The rows of disagreement that close an alignment before the sequence's end."""

    @cached_property
    def ends(self) -> tuple[int, int]:
        """An alignment that reaches both of these frames spans the sequence."""
        telling = np.flatnonzero(self.trust)
        return int(telling[0]) + self.edge, int(telling[-1]) + 1 - self.edge


class Track:
    """One sequence's two latest columns, and its peak."""

    def __init__(self, sequence: Sequence) -> None:
        s = sequence
        self._sequence = s.frames, s.trust, s.scoring, (s.least, s.patience), s.ends
        self._columns = np.zeros((2, len(s.frames)), CELL)
        self._peak = np.zeros(1, CELL)
        self._state = np.zeros(1, _STATE)
        self._state["guided_row"] = -WHOLE_PLOT

    def extend(self, window: Window, diagonals: np.ndarray) -> Iterator[Alignment]:
        """Align the window's new rows along their diagonals, reporting as the peak grows."""
        self._state["next_guide"] = 0
        held = self._state, self._peak, self._columns
        while outcome := _extend(held, diagonals, window[:], self._sequence):
            known_s = window.times_s.item(self._state["frontier"].item() - 1 - window.first_row)
            yield self._alignment(outcome == _CLOSED, known_s)

    def close(self, now_s: float) -> Iterator[Alignment]:
        if self._state["reported"][0]:
            yield self._alignment(True, now_s)

    def idle(self, row: int) -> bool:
        """Whether a new track would do just the same from this row on."""
        return bool(self._state["row"][0] < row - LOOK_BACK)

    def _alignment(self, closed: bool, known_s: float) -> Alignment:
        _, distance, _, _, start_s, first, last, matched, skipped = self._peak.item()
        span_s = start_s, self._state["end_s"].item()
        return Alignment(
            *span_s, first, last, matched, skipped, distance / matched, closed, known_s
        )


@inlined
def _read_guides(state: np.void, diagonals: np.ndarray, row: int) -> None:
    """Set the state's guide to the offsets of the latest DIAGONALs up to `row`."""
    while state["next_guide"] < len(diagonals) and diagonals[state["next_guide"]]["row"] <= row:
        diagonal = diagonals[state["next_guide"]]
        low, high = diagonal["low"], diagonal["high"]
        if state["guided_row"] == row:
            low, high = min(low, state["guide_low"]), max(high, state["guide_high"])
        state["guided_row"], state["guide_low"], state["guide_high"] = row, low, high
        state["since_low"] = min(state["since_low"], low)
        state["since_high"] = max(state["since_high"], high)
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
    """Note in the state which cells of a new column are filled, and which are near its best."""
    low, high = band if best >= 0 else (0, 0)
    state["known_low"], state["known_high"] = low, high
    if best >= 0:
        floor = max(column[best]["score"] - DROP, 0)
        while column[low]["score"] <= floor:
            low += 1
        while column[high - 1]["score"] <= floor:
            high -= 1
    state["alive_low"], state["alive_high"] = low, high


@inlined
def _take_row(state: np.void, is_resting: bool, diagonals: np.ndarray, window: Window) -> bool:
    """Move the state's frontier on by a row, if the window has one.

    A track with no peak and no recent diagonal leaps to the next diagonal, and looks back.
    """
    if is_resting and state["frontier"] - state["guided_row"] > MAX_MISSES:
        if state["next_guide"] == len(diagonals):
            return False
        state["frontier"] = diagonals[state["next_guide"]]["row"]
        state["row"] = max(state["row"], state["frontier"] - LOOK_BACK, window.first_row)
    if state["frontier"] == window.first_row + len(window.vectors):
        return False
    _read_guides(state, diagonals, state["frontier"])
    state["frontier"] += 1
    return True


@inlined
def _is_over(state: np.void, peak: np.void, time_s: float, patience: int) -> bool:
    """Whether the peak CELL has waited too long for the stream to agree with it again."""
    return (
        state["misses"] >= patience
        or time_s - state["end_s"] > MAX_WAIT_S
        or state["row"] - peak["end_row"] >= HISTORY - LOOK_BACK + MAX_MISSES
    )


@inlined
def _replaces(cell: np.void, peak: np.void, ends: tuple[int, int]) -> bool:
    """Whether a CELL is a better account of the airing that the peak CELL stands for.

    A still scene that airs again and again fits at any shift, give or take the noise. So a peak
    that spans the sequence does not give way for a trifle.
    """
    spans = peak["score"] > 0 and peak["first"] <= ends[0] and peak["last"] >= ends[1]
    margin = SHIFT_MARGIN if cell["start_row"] > peak["start_row"] else STRETCH_MARGIN
    return cell["score"] > peak["score"] + (margin if spans else 0.0)


@borrowing_kernel
def _extend(
    held: tuple[np.ndarray, np.ndarray, np.ndarray],
    diagonals: np.ndarray,
    stream: tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    sequence: tuple[np.ndarray, np.ndarray, Scoring, tuple[int, int], tuple[int, int]],
) -> int:
    """Align rows until there is something to report. A further call goes on from there.

    `held` is the track's _STATE (1), peak CELL (1) and columns of CELL (2, frames), all of which
    change. `stream` has the fields of a Window, and `diagonals` are the DIAGONALs of its new rows.
    """
    states, peaks, columns = held
    frames, trust, scoring, (least, patience), ends = sequence
    state, peak, window = states[0], peaks[0], Window(*stream)
    while state["row"] < state["frontier"] or _take_row(
        state, peak["score"] <= 0, diagonals, window
    ):
        row = state["row"]
        at = row - window.first_row
        tick, time_s, blank = window.ticks[at], window.times_s[at], window.blank[at]
        allowed = patience if peak["last"] < ends[1] else MAX_MISSES
        if peak["score"] > 0 and _is_over(state, peak, time_s, allowed):
            # Go back to the row after the peak, which may begin the next airing.
            reported = state["reported"]
            state["row"], peak["score"] = max(peak["end_row"] + 1, window.first_row), 0
            state["known_high"] = state["alive_high"] = state["misses"] = state["reported"] = 0
            state["guide_low"], state["guide_high"] = state["since_low"], state["since_high"]
            if reported:
                return _CLOSED
            continue

        before, known = columns[1 - row % 2], (state["known_low"], state["known_high"])
        column, band = columns[row % 2], _band(state, tick, len(frames))
        shown = window.vectors[at], blank, row, time_s
        best = advance(
            before, known, column, band, tick - state["tick"], shown, frames, trust, scoring
        )
        _remember(state, column, band, best)
        state["row"], state["tick"] = row + 1, tick

        agrees = best >= 0 and column[best]["end_row"] == row
        if agrees and _replaces(column[best], peak, ends):
            if state["reported"] and column[best]["start_row"] > peak["end_row"]:
                state["misses"] = allowed  # that is another airing, so this one is over
                continue
            peaks[0], state["end_s"], state["misses"] = column[best], time_s, 0
            state["since_low"], state["since_high"] = state["guide_low"], state["guide_high"]
            due = state["reported"] + REPORT_EVERY if state["reported"] else least
            if peak["matched"] >= due:
                state["reported"] = peak["matched"]
                return _GREW
        elif agrees and column[best]["start_row"] == peak["start_row"]:
            state["misses"] = 0
        elif not blank or peak["last"] >= ends[1]:
            state["misses"] += 1
    return _CAUGHT_UP
