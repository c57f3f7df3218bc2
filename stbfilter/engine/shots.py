"""A clip's pictures: when an alignment with them is an airing, and what part of the clip aired."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from stbfilter.alignment.aligner import Library
from stbfilter.alignment.smith_waterman import CHI_SQUARE, L1, Scoring
from stbfilter.alignment.track import Alignment, Sequence
from stbfilter.alignment.tree import Tree
from stbfilter.descriptors.catalog import DESCRIPTION, LAYOUT_NORM, S_FRAMES_PER_S
from stbfilter.engine.claims import Extent
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipDescriptor, ClipExample
from stbfilter.filtering.measure import Sensitivity


class Calibration(NamedTuple):
    """The scale of one descriptor."""

    limit: float
    """The distance at which two frames stop matching: the paper's constant c."""
    measure: int
    dot_radius: int
    """About the same distance, as the L1 that the vocabulary tree uses."""


CALIBRATIONS: dict[ClipDescriptor, Calibration] = {
    "layout": Calibration(0.85 * LAYOUT_NORM, L1, int(0.8 * LAYOUT_NORM)),
    "markov": Calibration(0.35, CHI_SQUARE, 900),
}
STILL_DISTANCE = {"strict": 0.4, "normal": 0.55, "loose": 0.68}
"""The largest mean distance, as a share of the limit, at which a still scene counts as aired."""
MOVING_BONUS = 0.1  # a chance likeness does not follow a scene as it changes

MOVING_CHANGES = 4  # wholly new pictures, which earn all of that bonus
SHORTEST_S = 2.4  # of matching S-frames; an extract of 3 s has that at any phase
SHORTEST_SHARE = 0.8  # the same, of a clip that is shorter
CLOSE_ENOUGH = 1.1  # less the still distance: the score that the shortest alignment must average
EDGE_FRAMES = 3  # at each end of a clip, which may fall between S-frames
MISSING_S, MISSING_SHARE, MOST_MISSING = 0.7, 0.03, 0.2  # what a whole airing may lack
SPEED_CHANGE = 0.1
FLEETING_TRUST = 0.15  # in a frame that is unlike its neighbours
NOISE = 0.2  # the change, in dot radii, that coding alone makes in half a second
MOTIONLESS = 0.5  # of a wholly new picture
_STEP = CLIP_FRAMES_PER_S // S_FRAMES_PER_S


def empty_library(descriptor: ClipDescriptor) -> Library:
    tree = Tree.empty(DESCRIPTION[descriptor].itemsize)
    return Library(CLIP_FRAMES_PER_S, CALIBRATIONS[descriptor].dot_radius, tree, {})


class Shots:
    """A clip's pictures, ready to be aligned."""

    def __init__(self, example: ClipExample) -> None:
        self._example = example
        self._calibration = CALIBRATIONS[example.descriptor]
        # Where neighbouring frames do not match, one that is shown between them may not either.
        jolts = self._change(1) > 1
        trust = np.where(jolts | np.roll(jolts, -1), FLEETING_TRUST, 1.0) * ~example.flat
        self._evidence = np.concatenate([[0], np.cumsum(trust)])
        least = min(SHORTEST_S * S_FRAMES_PER_S, SHORTEST_SHARE * (~example.flat).sum() / _STEP)
        scoring = Scoring(self._calibration.limit, self._calibration.measure)
        self.sequence = Sequence(example.frames, trust, scoring, int(least), EDGE_FRAMES)

    def fits(self, alignment: Alignment, sensitivity: Sensitivity) -> bool:
        """Whether the pictures are too like the clip's for chance."""
        travelled = self._travel[alignment.last] - self._travel[alignment.first]
        followed = travelled * alignment.matched * _STEP / self._span(alignment)
        still = STILL_DISTANCE[sensitivity]
        allowed = still + MOVING_BONUS * min(followed / MOVING_CHANGES, 1)
        # The shortest alignments are the likeliest to be chance, so they must be close.
        weight = alignment.matched * (1 - alignment.distance) / self.sequence.least
        return bool(alignment.distance <= allowed and weight >= CLOSE_ENOUGH - still)

    suffices = fits

    def extent(self, alignment: Alignment) -> Extent:
        first, last = alignment.first, alignment.last
        first_s, last_s = first / CLIP_FRAMES_PER_S, last / CLIP_FRAMES_PER_S
        # A cut lies half a period from an S-frame, on average. The clip's own ends are known.
        half_s = 0.5 / S_FRAMES_PER_S
        total = self._evidence.item(-1)
        head, tail = self._evidence.item(first), total - self._evidence.item(last + 1)
        before_s = first_s if head <= EDGE_FRAMES else half_s
        after_s = self._example.duration_s - last_s if tail <= EDGE_FRAMES else half_s
        missing = min(alignment.skipped + self._missing_ends(alignment, head, tail), total)
        tolerated = max(MISSING_S * CLIP_FRAMES_PER_S, MISSING_SHARE * total)
        return Extent(
            max(alignment.start_s - before_s, min(alignment.start_s, 0.0)),
            alignment.end_s + after_s,
            first_s - before_s,
            last_s + after_s,
            1 - missing / total,
            missing <= min(tolerated, MOST_MISSING * total),
        )

    def _missing_ends(self, alignment: Alignment, head: float, tail: float) -> float:
        """How much of the evidence before and after an alignment did not air."""
        # A still scene that is played faster looks as though its ends were cut off.
        if head + tail <= SPEED_CHANGE * self._evidence[-1] + 2 * _STEP:
            head *= self._travel.item(alignment.first) > MOTIONLESS
            tail *= self._travel.item(-1) - self._travel.item(alignment.last) > MOTIONLESS
        return sum(end for end in (head, tail) if end > EDGE_FRAMES)

    @staticmethod
    def _span(alignment: Alignment) -> int:
        return max(alignment.last - alignment.first, alignment.matched * _STEP)

    @cached_property
    def _travel(self) -> np.ndarray:
        """How much the clip has changed by each frame; a wholly new picture counts as 1."""
        reach = CLIP_FRAMES_PER_S // 2
        return np.cumsum((self._change(reach) - NOISE).clip(0, 1) / reach)

    def _change(self, reach: int) -> np.ndarray:
        """Each frame's distance from the one `reach` before it, in dot radii."""
        example = self._example
        vectors = example.frames[:, 0].astype(np.int16)
        earlier = np.maximum(np.arange(len(vectors)) - reach, 0)
        change = np.abs(vectors - vectors[earlier]).sum(1) / self._calibration.dot_radius
        change[example.flat | example.flat[earlier]] = 0
        return change
