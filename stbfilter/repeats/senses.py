"""What repeats are found by: pictures, or sound on a channel that has none."""

from typing import NamedTuple, Protocol

import numpy as np

from stbfilter.alignment.smith_waterman import HAMMING, L1, Scoring
from stbfilter.descriptors.catalog import LAYOUT_NORM, NO_SOUND, WORDS_PER_S_FRAME
from stbfilter.descriptors.distance import sad
from stbfilter.descriptors.layout import NEUTRAL
from stbfilter.engine.shots import FLEETING_TRUST
from stbfilter.jit import kernel
from stbfilter.repeats.reel import ticks
from stbfilter.repeats.sound import (
    CLOSE_SOUND,
    LEAST_HEARD_WORDS,
    OTHER_SOUND,
    SOUND_LIMIT,
    sound_error,
)

NEVER = 1e6  # the price of a cut: a shorter cut is another repeat

SAME_PICTURE = int(0.5 * LAYOUT_NORM)  # a speaker's movements stay within this
MOVED = int(0.3 * LAYOUT_NORM)  # from one anchor to the next
ANCHOR_TICKS = ticks(0.8)
FEWEST_PICTURES, MANY_PICTURES = 3, 6
"""A studio's few cameras now and then cut in the same rhythm twice, but not through many."""
CLOSE_PICTURES = 0.5  # the greatest mean distance of an alignment, as a share of the limit

# Neighbouring cells tend to agree, so a key takes cells that lie far apart.
_CELLS = np.arange(64) * 37 % 128


class MomentKeys(NamedTuple):
    """What the index knows moments by."""

    rows: np.ndarray
    keys: np.ndarray
    checks: np.ndarray
    """uint32, like the keys. Of a copy, few of their bits differ."""

    def where(self, wanted: np.ndarray) -> MomentKeys:
        """Those of the rows that a mask picks."""
        return MomentKeys(*(each[wanted[self.rows]] for each in self))


class Sense(Protocol):
    """How MOMENTs are indexed, aligned and judged."""

    phases: int
    """How many places an alignment can tell apart in one tick."""
    scoring: Scoring
    patience: int
    """The ticks of disagreement that end an alignment."""
    tolerance: int
    """The bits in which a copy's check may differ."""

    def vectors(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A uint8 row for each phase of each moment, and whether it is any evidence."""

    def trust(self, vectors: np.ndarray) -> np.ndarray:
        """How much it means if each of those rows does not match, up to 1."""

    def anchors(self, moments: np.ndarray) -> MomentKeys:
        """The few codes that are indexed."""

    def probes(self, moments: np.ndarray) -> MomentKeys:
        """All the codes that are looked up."""

    def is_telling(self, moments: np.ndarray) -> bool:
        """Whether enough happens in these for them to be a repeat."""

    def is_copy(self, ours: np.ndarray, theirs: np.ndarray, distance: float) -> bool:
        """Whether two stretches that align at this mean distance are one thing aired twice."""


class Sight:
    """The layouts, with sound to settle what they leave in doubt."""

    phases, patience, tolerance = 1, ticks(3), 4
    scoring = Scoring(0.45 * LAYOUT_NORM, L1, drift=0.9, cut=NEVER)

    def vectors(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return moments["layout"].copy(), moments["has_detail"].copy()

    def trust(self, vectors: np.ndarray) -> np.ndarray:
        """In wild motion, two airings are sampled at moments that look nothing alike."""
        jolts = np.abs(np.diff(vectors.astype(np.int16), axis=0)).sum(1) > self.scoring.limit
        return np.where(np.append(jolts, False) | np.append(False, jolts), FLEETING_TRUST, 1.0)

    def anchors(self, moments: np.ndarray) -> MomentKeys:
        return self.probes(moments).where(_changes(*self.vectors(moments)))

    def probes(self, moments: np.ndarray) -> MomentKeys:
        rows = np.flatnonzero(moments["has_detail"])
        signs = np.packbits(moments["layout"].take(_CELLS, 1)[rows] > NEUTRAL, axis=1)
        return MomentKeys(rows, *signs.view(np.uint32).T.copy())

    def is_telling(self, moments: np.ndarray) -> bool:
        return _count_pictures(*self.vectors(moments)) > 1

    def is_copy(self, ours: np.ndarray, theirs: np.ndarray, distance: float) -> bool:
        pictures = min(_count_pictures(*self.vectors(each)) for each in (ours, theirs))
        if distance > CLOSE_PICTURES or pictures <= 1:
            return False
        if pictures >= MANY_PICTURES:
            return True
        error = sound_error(ours["sound"], theirs["sound"])
        return pictures >= FEWEST_PICTURES if error is None else error < OTHER_SOUND


class Hearing:
    """The words of sound."""

    phases, patience, tolerance = WORDS_PER_S_FRAME, ticks(1.6), 8
    scoring = Scoring(SOUND_LIMIT * 32 * phases, HAMMING, mismatch=0.3, drift=0.3, cut=NEVER)

    def vectors(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        words = np.pad(moments["sound"].ravel(), (0, self.phases))
        frames = np.lib.stride_tricks.sliding_window_view(words, self.phases)[:-1].copy()
        return frames.view(np.uint8), np.count_nonzero(frames, 1) > self.phases // 2

    def trust(self, vectors: np.ndarray) -> np.ndarray:
        return np.ones(len(vectors))

    def anchors(self, moments: np.ndarray) -> MomentKeys:
        return self._codes(moments, 2 * self.phases)

    def probes(self, moments: np.ndarray) -> MomentKeys:
        return self._codes(moments, 1)

    def is_telling(self, moments: np.ndarray) -> bool:
        return bool(np.count_nonzero(moments["sound"]) >= LEAST_HEARD_WORDS)

    def is_copy(self, ours: np.ndarray, theirs: np.ndarray, distance: float) -> bool:
        error = sound_error(ours["sound"], theirs["sound"])
        return distance * SOUND_LIMIT <= CLOSE_SOUND and error is not None and error <= SOUND_LIMIT

    def _codes(self, moments: np.ndarray, step: int) -> MomentKeys:
        words, later = moments["sound"].ravel(), self.phases // 2
        at = np.arange(0, len(words) - later, step)
        at = at[(words[at] != NO_SOUND) & (words[at + later] != NO_SOUND)]
        return MomentKeys(at // self.phases, words[at], words[at + later])


SIGHT: Sense = Sight()
HEARING: Sense = Hearing()


def sense_for(moments: np.ndarray) -> Sense:
    return SIGHT if moments["has_picture"].any() else HEARING


@kernel
def _changes(layouts: np.ndarray, has_detail: np.ndarray) -> np.ndarray:
    """Which of (n, 128) layouts are anchors: those that have moved on from the anchor before."""
    is_anchor, last = np.zeros(len(layouts), np.bool_), -1
    for row in range(len(layouts)):
        is_due = last < 0 or (
            row - last >= ANCHOR_TICKS and sad(layouts[row], layouts[last]) > MOVED
        )
        if has_detail[row] and is_due:
            is_anchor[row], last = True, row
    return is_anchor


@kernel
def _count_pictures(layouts: np.ndarray, has_detail: np.ndarray) -> int:
    """How many of (n, 128) layouts are all unlike each other, counting up to MANY_PICTURES."""
    kept, count = np.zeros(MANY_PICTURES, np.int64), 0
    for row in range(len(layouts)):
        is_new = has_detail[row] and count < MANY_PICTURES
        for other in range(count):
            is_new = is_new and sad(layouts[row], layouts[kept[other]]) > SAME_PICTURE
        if is_new:
            kept[count] = row
            count += 1
    return count
