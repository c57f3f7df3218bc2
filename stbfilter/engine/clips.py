"""Clip and sound filters: their index, and the claims that they make on one channel."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from stbfilter.alignment.aligner import Aligner, AnyLibrary
from stbfilter.alignment.track import Alignment
from stbfilter.engine.claims import Claim, Pair
from stbfilter.engine.examples import ClipDescriptor, ClipFilter
from stbfilter.engine.shots import Shots, empty_library
from stbfilter.engine.sounds import EMPTY_SOUND_LIBRARY, Soundtrack, is_hushed
from stbfilter.metadata.sframe import lacks_evidence

Sense = ClipDescriptor | Literal["sound"]
"""What an alignment is made on."""
SENSES: tuple[Sense, ...] = ("layout", "markov", "sound")


class Clips:
    """Every filter that can be found by one sense, indexed. It never changes."""

    def __init__(self, sense: Sense) -> None:
        self.sense = sense
        self.library: AnyLibrary = EMPTY_SOUND_LIBRARY if sense == "sound" else empty_library(sense)
        self.numbered: dict[int, tuple[ClipFilter, Shots | Soundtrack]] = {}
        self._next_number = 0

    def updated(self, definitions: Iterable[ClipFilter]) -> Clips:
        """A filter keeps its number, and so its alignments, while its name and example stay."""
        known = {_identity(old): (n, judge) for n, (old, judge) in self.numbered.items()}
        clips = Clips(self.sense)
        clips._next_number = self._next_number
        for definition in filter(self._serves, definitions):
            if _identity(definition) in known:
                number, judge = known[_identity(definition)]
            else:
                kind = Soundtrack if self.sense == "sound" else Shots
                number, judge = clips._next_number, kind(definition.example)
                clips._next_number += 1
            clips.numbered[number] = definition, judge
        sequences = {number: judge.sequence for number, (_, judge) in clips.numbered.items()}
        is_same = sequences.keys() == self.numbered.keys()
        clips.library = self.library if is_same else self.library.updated(sequences)
        return clips

    def _serves(self, definition: ClipFilter) -> bool:
        example = definition.example
        if self.sense == "sound":
            return Soundtrack.can_find(example)
        return example.descriptor == self.sense and len(example.frames) > 0


def _identity(definition: ClipFilter) -> tuple[str, str]:
    return definition.name, definition.example.digest


class Claimer:
    """One channel's claims by one sense."""

    def __init__(self, clips: Clips, channel: str, keys: Iterator[int], exhaustive: bool) -> None:
        self._clips, self._channel, self._keys = clips, channel, keys
        self._aligner = Aligner(clips.library, exhaustive)
        self._open: dict[int, Claim] = {}

    def feed(self, frames: np.ndarray) -> list[Claim]:
        if not self._clips.numbered:
            return []
        sense = self._clips.sense
        blank = is_hushed(frames) if sense == "sound" else lacks_evidence(frames, sense)
        return self.align(frames["description"][sense].view(np.uint8), blank, frames["time_s"])

    def align(self, vectors: np.ndarray, blank: np.ndarray, times_s: np.ndarray) -> list[Claim]:
        return self._claims(self._aligner.feed(vectors, blank, times_s))

    def flush(self) -> list[Claim]:
        return self._claims(self._aligner.flush())

    def use(self, clips: Clips) -> list[Claim]:
        """Change to other filters, ending the claims of those that no longer watch the channel."""
        # Numbers agree only where one set was updated from the other.
        before = self._clips.numbered
        related = all(clips.numbered.get(n, old)[1] is old[1] for n, old in before.items())
        claims = [] if related else self.flush()
        claims += self._claims(self._aligner.use(clips.library))
        self._clips = clips
        gone = [n for n in self._open if not clips.numbered[n][0].watches(self._channel)]
        return claims + [replace(self._open.pop(number), final=True) for number in gone]

    def _claims(self, alignments: Iterable[tuple[int, Alignment]]) -> list[Claim]:
        claims = []
        for number, alignment in alignments:
            definition, judge = self._clips.numbered[number]
            before = self._open.pop(number, None)
            sensitivity = definition.sensitivity
            if before or (definition.watches(self._channel) and judge.fits(alignment, sensitivity)):
                claims.append(self._claim(definition, judge, alignment, before))
                if not alignment.closed:
                    self._open[number] = claims[-1]
        return claims

    def _claim(
        self,
        definition: ClipFilter,
        judge: Shots | Soundtrack,
        alignment: Alignment,
        before: Claim | None,
    ) -> Claim:
        rate_hz, sensitivity = self._clips.library.rate_hz, definition.sensitivity
        return Claim(
            key=before.key if before else next(self._keys),
            filter=definition.name,
            score=1 - alignment.distance,
            final=alignment.closed,
            **judge.extent(alignment)._asdict(),
            definition=definition,
            by_sound=self._clips.sense == "sound",
            confirmed=bool(before and before.confirmed) or judge.suffices(alignment, sensitivity),
            first=Pair(alignment.start_s, alignment.first / rate_hz),
            last=Pair(alignment.end_s, alignment.last / rate_hz),
            known_s=alignment.known_s,
        )
