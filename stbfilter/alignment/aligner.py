"""A library of sequences, and a stream's alignments with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from stbfilter.alignment.diagonals import DIAGONAL, Diagonals
from stbfilter.alignment.smith_waterman import Scoring
from stbfilter.alignment.track import HISTORY, WHOLE_PLOT, Alignment, Track, Window
from stbfilter.alignment.tree import Tree, entries_of

BATCH = 1024  # rows looked up at once


@dataclass(frozen=True, eq=False)
class Sequence:
    frames: np.ndarray
    """uint8, of shape (frames, views, size). A frame matches as well as its nearest view."""
    trust: np.ndarray
    """For each frame, how much a mismatch means: 1 as a rule, 0 for a flat frame."""
    scoring: Scoring
    least: int
    """The matching stream frames that make an alignment worth reporting."""


@dataclass(frozen=True)
class Library:
    """Sequences by number. It never changes, so any number of streams and threads can share it."""

    rate_hz: float
    radius: int
    """The L1 distance within which two vectors make a dot."""
    tree: Tree
    sequences: Mapping[int, Sequence]

    @property
    def run_tolerance(self) -> int:
        """How far frames in a row may differ, and yet share one entry of the tree."""
        return self.radius // 3

    def updated(self, sequences: Mapping[int, Sequence]) -> "Library":
        """A library of just these sequences. A number always means the same sequence."""
        added = [
            entries_of(number, sequence.frames, sequence.trust == 0, self.run_tolerance)
            for number, sequence in sequences.items()
            if number not in self.sequences
        ]
        removed = self.sequences.keys() - sequences.keys()
        if not added and not removed:
            return self
        return Library(self.rate_hz, self.radius, self.tree.updated(added, removed), sequences)


class Aligner:
    """One stream's state. Its results do not depend on how the frames are cut into batches."""

    def __init__(self, library: Library, exhaustive: bool = False) -> None:
        self._library, self._exhaustive = library, exhaustive
        self._tracks: dict[int, Track] = {}
        self._diagonals = Diagonals()
        self._window = _empty_window(library)

    def feed(
        self, vectors: np.ndarray, blank: np.ndarray, times_s: np.ndarray
    ) -> Iterator[tuple[int, Alignment]]:
        """Take the next frames, in order of time. Yield sequence numbers with alignments."""
        for start in range(0, len(vectors), BATCH):
            batch = slice(start, start + BATCH)
            first_new = self._append(vectors[batch], blank[batch], times_s[batch])
            yield from self._align(self._guides(first_new))

    def use(self, library: Library) -> Iterator[tuple[int, Alignment]]:
        """Change to an updated library, closing alignments with sequences that it lacks."""
        self._library = library
        yield from self._close(self._tracks.keys() - library.sequences.keys())

    def flush(self) -> Iterator[tuple[int, Alignment]]:
        """Close everything. What is fed next is a new stream."""
        yield from self._close(set(self._tracks))
        self._diagonals, self._window = Diagonals(), _empty_window(self._library)

    def _append(self, vectors: np.ndarray, blank: np.ndarray, times_s: np.ndarray) -> int:
        # The odd phase keeps the times of common frame rates away from rounding boundaries.
        ticks = (times_s * self._library.rate_hz + 0.513).astype(np.int64)
        first_row, *arrays = self._window
        held = len(self._window.ticks)
        dropped = max(held - HISTORY, 0)
        pairs = zip(arrays, (vectors, blank, times_s, ticks), strict=True)
        joined = [np.concatenate((old[dropped:], new)) for old, new in pairs]
        self._window = Window(first_row + dropped, *joined)
        return held - dropped

    def _guides(self, first_new: int) -> dict[int, np.ndarray]:
        """For each sequence, the diagonals to align along in the new rows."""
        window, library = self._window, self._library
        first_row = window.first_row + first_new
        if self._exhaustive:
            whole = np.zeros(len(window.ticks) - first_new, DIAGONAL)
            whole["row"] = first_row + np.arange(len(whole))
            whole["low"], whole["high"] = -WHOLE_PLOT, WHOLE_PLOT
            return dict.fromkeys(library.sequences, whole)
        dots = library.tree.dots(window.vectors[first_new:], library.radius)
        if not len(dots):
            return {}
        ticks = window.ticks[first_new:]
        found = self._diagonals.follow(dots, ticks, first_row, library.radius)
        numbers = found["sequence"]
        return {number: found[numbers == number] for number in set(numbers.tolist())}

    def _align(self, guides: dict[int, np.ndarray]) -> Iterator[tuple[int, Alignment]]:
        end_row = self._window.first_row + len(self._window.ticks)
        for number in sorted(guides.keys() | self._tracks.keys()):
            track = self._tracks.pop(number, None)
            if track is None:
                sequence = self._library.sequences[number]
                track = Track(sequence.frames, sequence.trust, sequence.scoring, sequence.least)
            for alignment in track.extend(self._window, guides.get(number, _NO_GUIDES)):
                yield number, alignment
            if not track.idle(end_row):
                self._tracks[number] = track

    def _close(self, numbers: set[int]) -> Iterator[tuple[int, Alignment]]:
        for number in sorted(numbers):
            for alignment in self._tracks.pop(number).close():
                yield number, alignment


_NO_GUIDES = np.zeros(0, DIAGONAL)


def _empty_window(library: Library) -> Window:
    return Window(
        0, library.tree.vectors[:0].copy(), np.zeros(0, bool), np.zeros(0), np.zeros(0, int)
    )
