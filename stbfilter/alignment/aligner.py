"""A library of sequences, and a stream's alignments with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from stbfilter.alignment.diagonals import DIAGONAL, Diagonals
from stbfilter.alignment.track import HISTORY, WHOLE_PLOT, Alignment, Sequence, Track, Window
from stbfilter.alignment.tree import Tree, entries_of
from stbfilter.alignment.words import WordTable

BATCH = 1024  # rows looked up at once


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

    def dots(self, vectors: np.ndarray) -> np.ndarray:
        return self.tree.dots(vectors, self.radius)

    def updated(self, sequences: Mapping[int, Sequence]) -> Library:
        """A library of just these sequences. A number always means the same sequence."""
        added = [
            entries_of(number, sequence.frames, sequence.trust == 0, self.run_tolerance)
            for number, sequence in sequences.items()
            if number not in self.sequences
        ]
        removed = self.sequences.keys() - sequences.keys()
        return Library(self.rate_hz, self.radius, self.tree.updated(added, removed), sequences)


class SoundLibrary:
    """The same for sequences of sound, whose `radius` is in bits."""

    def __init__(self, rate_hz: float, radius: int, sequences: Mapping[int, Sequence]) -> None:
        self.rate_hz, self.radius, self.sequences = rate_hz, radius, sequences
        self._table = WordTable.of({number: each.frames for number, each in sequences.items()})

    def dots(self, vectors: np.ndarray) -> np.ndarray:
        return self._table.dots(vectors, self.radius)

    def updated(self, sequences: Mapping[int, Sequence]) -> SoundLibrary:
        return SoundLibrary(self.rate_hz, self.radius, sequences)


AnyLibrary = Library | SoundLibrary


class Aligner:
    """One stream's state. Its results do not depend on how the frames are cut into batches."""

    def __init__(self, library: AnyLibrary, exhaustive: bool = False) -> None:
        self._library, self._exhaustive = library, exhaustive
        self._tracks: dict[int, Track] = {}
        self._diagonals = Diagonals()
        self._window = _NO_WINDOW

    def feed(
        self, vectors: np.ndarray, blank: np.ndarray, times_s: np.ndarray
    ) -> Iterator[tuple[int, Alignment]]:
        """Take the next frames, in order of time. Yield sequence numbers with alignments."""
        for start in range(0, len(vectors), BATCH):
            batch = slice(start, start + BATCH)
            first_new = self._append(vectors[batch], blank[batch], times_s[batch])
            yield from self._align(self._guides(first_new))

    def use(self, library: AnyLibrary) -> Iterator[tuple[int, Alignment]]:
        """Change to an updated library, closing alignments with sequences that it lacks."""
        self._library = library
        yield from self._close(self._tracks.keys() - library.sequences.keys())

    def flush(self) -> Iterator[tuple[int, Alignment]]:
        """Close everything. What is fed next is a new stream."""
        yield from self._close(set(self._tracks))
        self._diagonals, self._window = Diagonals(), _NO_WINDOW

    def _append(self, vectors: np.ndarray, blank: np.ndarray, times_s: np.ndarray) -> int:
        # The odd phase keeps the times of common frame rates away from rounding boundaries.
        ticks = (times_s * self._library.rate_hz + 0.513).astype(np.int64)
        first_row, *arrays = self._window
        held = len(self._window.ticks)
        dropped = max(held - HISTORY, 0)
        pairs = zip(arrays, (vectors, blank, times_s, ticks), strict=True)
        joined = [np.concatenate((old[dropped:], new) if held else (new,)) for old, new in pairs]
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
        dots = library.dots(window.vectors[first_new:])
        if not len(dots):
            return {}
        ticks = window.ticks[first_new:]
        found = self._diagonals.follow(dots, ticks, first_row, library.radius)
        numbers = found["sequence"]
        return {number: found[numbers == number] for number in set(numbers.tolist())}

    def _align(self, guides: dict[int, np.ndarray]) -> Iterator[tuple[int, Alignment]]:
        end_row = self._window.first_row + len(self._window.ticks)
        for number in sorted(guides.keys() | self._tracks.keys()):
            track = self._tracks.pop(number, None) or Track(self._library.sequences[number])
            for alignment in track.extend(self._window, guides.get(number, _NO_GUIDES)):
                yield number, alignment
            if not track.idle(end_row):
                self._tracks[number] = track

    def _close(self, numbers: set[int]) -> Iterator[tuple[int, Alignment]]:
        for number in sorted(numbers):
            for alignment in self._tracks.pop(number).close(self._window.times_s.item(-1)):
                yield number, alignment


_NO_GUIDES = np.zeros(0, DIAGONAL)
_NO_WINDOW = Window(0, np.zeros((0, 0), np.uint8), np.zeros(0, bool), np.zeros(0), np.zeros(0, int))
