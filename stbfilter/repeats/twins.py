"""The stretches that two reels share along a lead, by Smith-Waterman alignment."""

from typing import NamedTuple

import numpy as np

from stbfilter.alignment.smith_waterman import CELL, Scoring, advance
from stbfilter.jit import kernel
from stbfilter.repeats.index import Lead
from stbfilter.repeats.reel import Reel, ticks
from stbfilter.repeats.senses import SIGHT, Sense
from stbfilter.repeats.sound import sound_goes_on

LEAST_MATCHED = ticks(2)
MARGIN = 4  # ticks aligned on each side of a lead
OVERHANG = ticks(5)
MAX_WAIT = ticks(10)  # for an alignment to grow, whatever is shown
EDGE = ticks(1)
"""By how much the edges of two airings of one thing may seem to differ."""


class Twins(NamedTuple):
    """The two sides of an alignment."""

    ours: Reel
    theirs: Reel
    distance: float

    def are_copies(self, sense: Sense) -> bool:
        is_in_step = abs(len(self.ours.moments) - len(self.theirs.moments)) <= EDGE
        return is_in_step and sense.is_copy(self.ours.moments, self.theirs.moments, self.distance)


def align(sense: Sense, ours: Reel, theirs: Reel, lead: Lead) -> list[Twins]:
    """In order of time."""
    phases = sense.phases
    vectors, is_evidence = (each[::phases].copy() for each in sense.vectors(ours.moments))
    frames, is_telling = sense.vectors(theirs.moments)
    if not (is_evidence.any() and is_telling.any()):
        return []
    trust = sense.trust(frames) * is_telling
    shift = ours.first - theirs.first
    offsets = (lead.low + shift - MARGIN) * phases, (lead.high + shift + MARGIN) * phases
    shown, sequence = (vectors, ~is_evidence), (frames[:, None].copy(), trust)
    cells = _peaks(shown, sequence, offsets, phases, sense.patience, sense.scoring)
    found = []
    for _, distance, start_row, end_row, _, first, last, matched, _ in cells.tolist():
        starts, ends = (start_row, first // phases), (end_row + 1, last // phases + 1)
        before, after = _overhangs(ours, theirs, starts, ends) if sense is SIGHT else (0, 0)
        parts = (
            reel.part(reel.first + start - before, reel.first + end + after)
            for reel, start, end in zip((ours, theirs), starts, ends, strict=True)
        )
        found.append(Twins(next(parts), next(parts), distance / matched))
    return found


def _overhangs(
    ours: Reel, theirs: Reel, starts: tuple[int, int], ends: tuple[int, int]
) -> tuple[int, int]:
    """How far the same sound runs on before and after the rows whose pictures align.

    A first or last shot may fail to match, being blank, or dark enough to pass for a border.
    """
    known = min(ends[0] - starts[0], ends[1] - starts[1], OVERHANG)
    sounds = ours.moments["sound"], theirs.moments["sound"]
    early = [each[: at + known][::-1, ::-1] for each, at in zip(sounds, starts, strict=True)]
    late = [each[at - known :] for each, at in zip(sounds, ends, strict=True)]
    before, after = (
        sound_goes_on(one[: known + OVERHANG], other[: known + OVERHANG], known)
        if min(len(one), len(other)) > known + EDGE // 2
        else 0
        for one, other in (early, late)
    )
    # Sound that runs on longer than a shot is a neighbour's, whose music aired there twice.
    return before * (before < OVERHANG - EDGE), after * (after < OVERHANG - EDGE)


def whole_copies(sense: Sense, reel: Reel, template: np.ndarray, lead: Lead) -> list[int]:
    """The ticks at which all of a template begins, along a lead from a reel to it."""
    near = reel.part(-lead.high - 2 * EDGE, len(template) - lead.low + 2 * EDGE)
    return [
        twins.ours.first - twins.theirs.first
        for twins in align(sense, near, Reel(0, template), lead)
        if twins.theirs.first < EDGE
        and len(template) - twins.theirs.end < EDGE
        and twins.are_copies(sense)
    ]


@kernel
def _peaks(
    shown: tuple[np.ndarray, np.ndarray],
    sequence: tuple[np.ndarray, np.ndarray],
    offsets: tuple[int, int],
    step: int,
    patience: int,
    scoring: Scoring,
) -> np.ndarray:
    """The last CELL of each alignment between the lowest and the highest offset, in order.

    `shown` has (rows, size) vectors and which are blank; `sequence` has (frames, 1, size) and the
    trust in each. A track's band would follow good paths, and so stray to where a channel is
    aligned with itself. This one stays put.
    """
    (vectors, blank), (frames, trust) = shown, sequence
    columns = np.zeros((2, len(frames)), CELL)
    peaks = np.zeros(len(vectors) // LEAST_MATCHED + 1, CELL)
    count = row = misses = 0
    known = (0, 0)
    while row < len(vectors) or peaks[count]["score"] > 0:
        peak = peaks[count]
        is_over = row == len(vectors) or misses >= patience or row - peak["end_row"] > MAX_WAIT
        if peak["score"] > 0 and is_over:
            row, misses, known = peak["end_row"] + 1, 0, (0, 0)
            count += peak["matched"] >= LEAST_MATCHED
            peaks[count]["score"] = 0
            continue
        before, column = columns[row % 2], columns[1 - row % 2]
        band = max(row * step + offsets[0], 0), min(row * step + offsets[1] + 1, len(frames))
        frame = vectors[row], blank[row], row, 0.0
        best = advance(before, known, column, band, step, frame, frames, trust, scoring)
        agrees = best >= 0 and column[best]["end_row"] == row
        is_another = agrees and peak["score"] > 0 and column[best]["start_row"] > peak["end_row"]
        if is_another and column[best]["score"] > peak["score"]:
            misses = patience
        elif agrees and column[best]["score"] > peak["score"]:
            peaks[count], misses = column[best], 0
        elif not (agrees or blank[row]):
            misses += 1
        known, row = band, row + 1
    return peaks[:count]
