"""Clip filters: when an alignment is an airing, and what part of the clip aired."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stbfilter.alignment.aligner import Aligner, Library, Sequence
from stbfilter.alignment.smith_waterman import Scoring
from stbfilter.alignment.track import Alignment
from stbfilter.alignment.tree import Tree
from stbfilter.descriptors.catalog import DESCRIPTION, LAYOUT_NORM, S_FRAMES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipDescriptor, ClipFilter
from stbfilter.metadata.sframe import lacks_evidence


class Calibration(NamedTuple):
    limit: float
    """The distance at which two frames stop matching: the paper's constant c."""
    chi_square: bool
    dot_radius: int
    """About the same distance, as the L1 that the vocabulary tree uses."""


CALIBRATIONS: dict[ClipDescriptor, Calibration] = {
    "layout": Calibration(0.85 * LAYOUT_NORM, False, int(0.8 * LAYOUT_NORM)),
    "markov": Calibration(0.35, True, 900),
}
STILL_DISTANCE = {"strict": 0.4, "normal": 0.55, "loose": 0.68}
"""The largest mean distance, as a share of the limit, at which a still scene counts as aired."""
MOVING_BONUS = 0.1  # a chance likeness does not follow a scene as it changes

SHORTEST_S = 2.4  # of matching S-frames; an extract of 3 s has that at any phase
EDGE_FRAMES = 3  # at each end of a clip, which may fall between S-frames
MISSING_S, MISSING_SHARE = 0.7, 0.03  # what a whole airing may lack
SPEED_CHANGE = 0.1
FLEETING_TRUST = 0.15
_STEP = CLIP_FRAMES_PER_S // S_FRAMES_PER_S


def empty_library(descriptor: ClipDescriptor) -> Library:
    tree = Tree.empty(DESCRIPTION[descriptor].itemsize)
    return Library(CLIP_FRAMES_PER_S, CALIBRATIONS[descriptor].dot_radius, tree, {})


class Clip:
    """A clip filter, ready to be aligned."""

    def __init__(self, definition: ClipFilter) -> None:
        self.definition = definition
        example = definition.example
        self._calibration = CALIBRATIONS[example.descriptor]
        # Where neighbouring frames do not match, one that is shown between them may not either.
        jolts = self._change(1) > 1
        trust = np.where(jolts | np.roll(jolts, -1), FLEETING_TRUST, 1.0) * ~example.flat
        self._evidence = np.concatenate([[0], np.cumsum(trust)])
        least = min(SHORTEST_S * S_FRAMES_PER_S, 0.8 * (~example.flat).sum() / _STEP)
        scoring = Scoring(self._calibration.limit, self._calibration.chi_square)
        self.sequence = Sequence(example.frames, trust, scoring, int(least))

    def has_aired(self, alignment: Alignment) -> bool:
        travelled = self._travel[alignment.last] - self._travel[alignment.first]
        moving = min(travelled * alignment.matched * _STEP / self._span(alignment) / 4, 1)
        still = STILL_DISTANCE[self.definition.sensitivity]
        allowed = still + MOVING_BONUS * moving
        # The shortest alignments are the likeliest to be chance, so they must be close.
        weight = alignment.matched * (1 - alignment.distance) / self.sequence.least
        return bool(alignment.distance <= allowed and weight >= 1.1 - still)

    def airing(self, key: int, alignment: Alignment) -> Airing:
        duration_s = self.definition.example.duration_s
        first, last = alignment.first, alignment.last
        first_s, last_s = first / CLIP_FRAMES_PER_S, last / CLIP_FRAMES_PER_S
        # A cut lies half a period from an S-frame, on average. The clip's own ends are known.
        half_s = 0.5 / S_FRAMES_PER_S
        total = self._evidence.item(-1)
        head, tail = self._evidence.item(first), total - self._evidence.item(last + 1)
        before_s = first_s if head <= EDGE_FRAMES else half_s
        after_s = duration_s - last_s if tail <= EDGE_FRAMES else half_s
        missing = min(alignment.skipped + self._missing_ends(alignment, head, tail), total)
        tolerated = min(max(MISSING_S * CLIP_FRAMES_PER_S, MISSING_SHARE * total), total / 5)
        return Airing(
            key,
            self.definition.name,
            start_s=max(alignment.start_s - before_s, min(alignment.start_s, 0.0)),
            end_s=alignment.end_s + after_s,
            score=1 - alignment.distance,
            final=alignment.closed,
            clip_start_s=first_s - before_s,
            clip_end_s=last_s + after_s,
            coverage=1 - missing / total,
            whole=missing <= tolerated,
        )

    def _missing_ends(self, alignment: Alignment, head: float, tail: float) -> float:
        """How much of the evidence before and after an alignment did not air."""
        # A still scene that is played faster looks as though its ends were cut off.
        if head + tail <= SPEED_CHANGE * self._evidence[-1] + 2 * _STEP:
            head *= self._travel.item(alignment.first) > 0.5
            tail *= self._travel.item(-1) - self._travel.item(alignment.last) > 0.5
        return sum(end for end in (head, tail) if end > EDGE_FRAMES)

    @staticmethod
    def _span(alignment: Alignment) -> int:
        return max(alignment.last - alignment.first, alignment.matched * _STEP)

    @cached_property
    def _travel(self) -> np.ndarray:
        """How much the clip has changed by each frame; a wholly new picture counts as 1."""
        reach = CLIP_FRAMES_PER_S // 2
        return np.cumsum((self._change(reach) - 0.2).clip(0, 1) / reach)  # 0.2 is coding noise

    def _change(self, reach: int) -> np.ndarray:
        """Each frame's distance from the one `reach` before it, in dot radii."""
        example = self.definition.example
        vectors = example.frames[:, 0].astype(np.int16)
        earlier = np.maximum(np.arange(len(vectors)) - reach, 0)
        change = np.abs(vectors - vectors[earlier]).sum(1) / self._calibration.dot_radius
        change[example.flat | example.flat[earlier]] = 0
        return change


class Clips:
    """Every clip filter of one descriptor, indexed. It never changes."""

    def __init__(self, descriptor: ClipDescriptor) -> None:
        self.descriptor = descriptor
        self.library = empty_library(descriptor)
        self.numbered: dict[int, Clip] = {}
        self._next_number = 0

    def updated(self, definitions: Iterable[ClipFilter]) -> "Clips":
        known = {_identity(clip.definition): number for number, clip in self.numbered.items()}
        clips = Clips(self.descriptor)
        clips._next_number = self._next_number
        for definition in definitions:
            if (number := known.get(_identity(definition))) is not None:
                clips.numbered[number] = self.numbered[number]
            elif definition.example.descriptor == self.descriptor:
                clips.numbered[clips._next_number] = Clip(definition)
                clips._next_number += 1
        clips.library = self.library.updated({n: c.sequence for n, c in clips.numbered.items()})
        return clips


def _identity(definition: ClipFilter) -> tuple[object, ...]:
    return definition.name, definition.example.digest, definition.sensitivity, definition.channels


class ClipEvents:
    """One channel's airings of the clips of one descriptor."""

    def __init__(self, clips: Clips, channel: str, keys: Iterator[int], exhaustive: bool) -> None:
        self._clips, self._channel, self._keys = clips, channel, keys
        self._aligner = Aligner(clips.library, exhaustive)
        self._open: dict[int, int] = {}

    def feed(self, frames: np.ndarray) -> list[Airing]:
        if not self._clips.numbered:
            return []
        descriptor = self._clips.descriptor
        vectors, blank = frames["description"][descriptor], lacks_evidence(frames, descriptor)
        return self.align(vectors, blank, frames["time_s"])

    def align(self, vectors: np.ndarray, blank: np.ndarray, times_s: np.ndarray) -> list[Airing]:
        return self._report(self._aligner.feed(vectors, blank, times_s))

    def flush(self) -> list[Airing]:
        return self._report(self._aligner.flush())

    def use(self, clips: Clips) -> list[Airing]:
        # Numbers agree only where one set was updated from the other.
        related = all(clips.numbered.get(n, old) is old for n, old in self._clips.numbered.items())
        airings = [] if related else self.flush()
        airings += self._report(self._aligner.use(clips.library))
        self._clips = clips
        return airings

    def _report(self, alignments: Iterable[tuple[int, Alignment]]) -> list[Airing]:
        airings = []
        for number, alignment in alignments:
            clip = self._clips.numbered[number]
            if number not in self._open:
                if not clip.definition.watches(self._channel) or not clip.has_aired(alignment):
                    continue
                self._open[number] = next(self._keys)
            airings.append(clip.airing(self._open[number], alignment))
            if alignment.closed:
                del self._open[number]
        return airings
