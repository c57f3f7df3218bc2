"""Giving S-frames the words of their sound, which may come before or after their pictures."""

from collections import deque
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from stbfilter.descriptors.catalog import (
    DESCRIPTION,
    S_FRAMES_PER_S,
    SAMPLES_PER_S,
    WORDS_PER_S,
    WORDS_PER_S_FRAME,
)
from stbfilter.descriptors.sound import REACH, words_at
from stbfilter.engine.coded import MAX_SOUND_LAG_S, Described
from stbfilter.media.sampler import CELL_TICKS
from stbfilter.media.sound import TICKS_PER_SAMPLE, Samples
from stbfilter.metadata.sframe import PRESENT
from stbfilter.ts.clock import PTS_HZ, pts_step

_MOMENTS = np.arange(WORDS_PER_S_FRAME) * (SAMPLES_PER_S // WORDS_PER_S)
_AHEAD = int(_MOMENTS[-1]) + REACH  # samples that an S-frame needs after its own time
_MAX_WAIT_TICKS = MAX_SOUND_LAG_S * PTS_HZ
_MAX_STRETCHES = 64
_MAX_MENDED = SAMPLES_PER_S // S_FRAMES_PER_S  # a longer gap or overlap starts a new stretch
_EARLY = SAMPLES_PER_S // 10  # a stretch also serves an S-frame this little before its start


class _Stretch:
    """Sound on one unbroken clock. Samples are numbered from its start, and old ones let go."""

    def __init__(self, pts: int) -> None:
        self.pts = pts
        self.first = self.end = 0  # of the samples held
        self.served = -_EARLY  # S-frames up to here have had their words
        self._parts: list[np.ndarray] = []

    def index_of(self, pts: int) -> int:
        # Measured from the end, since a stretch can outlast the range of the stamps.
        end_pts = self.pts + round(self.end * TICKS_PER_SAMPLE)
        return self.end + round(pts_step(end_pts, pts) / TICKS_PER_SAMPLE)

    def extend(self, samples: Samples) -> bool:
        """False if they do not belong here."""
        gap = self.index_of(samples.pts) - self.end
        if abs(gap) > _MAX_MENDED:
            return False
        values = np.pad(samples.values, (gap, 0)) if gap > 0 else samples.values[-gap:]
        self._parts.append(values)
        self.end += len(values)
        return True

    def words(self, indices: list[int]) -> np.ndarray:
        """A row of words for the S-frame at each index."""
        moments = (np.array(indices)[:, None] - self.first + _MOMENTS).ravel()
        held = self._held()
        return words_at(held, moments.clip(0, len(held))).reshape(len(indices), -1)

    def forget_before(self, index: int) -> None:
        if index > self.first:
            self._parts, self.first = [self._held()[index - self.first :]], index

    def _held(self) -> np.ndarray:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]


class Joiner:
    """Holds S-frames and sound until they meet. S-frames leave in the order that they came.

    At least `lead_s` of sound is kept for pictures that are yet to come.
    """

    def __init__(self, lead_s: int = 15) -> None:
        self._lead = lead_s * SAMPLES_PER_S
        self._waiting: deque[tuple[Described, int]] = deque()  # each with the ticks when it came
        self._stretches: deque[_Stretch] = deque()
        self._pts: int | None = None
        self._ticks = self._heard_ticks = 0  # of video so far, and when sound last came

    @property
    def held_pts(self) -> int | None:
        return self._waiting[0][0].pts if self._waiting else None

    def add_pictures(self, s_frames: list[Described]) -> None:
        for s_frame in s_frames:
            step = 0 if self._pts is None else pts_step(self._pts, s_frame.pts)
            self._ticks += step if 0 <= step <= _MAX_WAIT_TICKS else CELL_TICKS  # or it jumped
            self._pts = s_frame.pts
            self._waiting.append((s_frame, self._ticks))

    def add_sound(self, sound: Iterable[Samples]) -> None:
        """Call this after `add_pictures`, where both come from the same span of input."""
        for samples in sound:
            self._heard_ticks = self._ticks
            if not (self._stretches and self._stretches[-1].extend(samples)):
                self._stretches.append(_Stretch(samples.pts))
                self._stretches[-1].extend(samples)

    def joined(self, may_wait: bool) -> list[Described]:
        """The S-frames that have their sound, or have waited long enough for it."""
        overdue_ticks = self._ticks - _MAX_WAIT_TICKS
        may_wait &= self._heard_ticks > overdue_ticks  # a dead sound stream must not delay them all
        placed = []
        while self._waiting:
            s_frame, ticks = self._waiting[0]
            stretch, index = self._find(s_frame.pts)
            if may_wait and ticks > overdue_ticks and self._is_due(stretch, index):
                break
            self._waiting.popleft()
            placed.append((s_frame, stretch, index))
            if stretch:
                stretch.served = index
                while self._stretches[0] is not stretch:
                    self._stretches.popleft()
        return self._with_words(placed)

    def radio(self, may_wait: bool) -> list[Described]:
        """An S-frame of sound alone for the start of each cell that the sound has passed."""
        placed = []
        for stretch in self._stretches:
            is_open = may_wait and stretch is self._stretches[-1]
            after_pts = stretch.pts + round(max(stretch.served + 1, 0) * TICKS_PER_SAMPLE)
            pts = after_pts + -after_pts % CELL_TICKS
            while (index := stretch.index_of(pts)) < stretch.end - _AHEAD * is_open:
                placed.append((Described(pts, np.zeros(1, DESCRIPTION)[0], 0), stretch, index))
                stretch.served, pts = index, pts + CELL_TICKS
        while len(self._stretches) > 1:
            self._stretches.popleft()
        return self._with_words(placed)

    def _find(self, pts: int) -> tuple[_Stretch | None, int]:
        """Stamps come again after a jump, so take the oldest sound that is not used up."""
        for stretch in self._stretches:
            if stretch.served < (index := stretch.index_of(pts)) < stretch.end:
                return stretch, index
        return None, 0

    def _is_due(self, stretch: _Stretch | None, index: int) -> bool:
        """Whether more of the first waiting S-frame's sound may yet come."""
        if not self._stretches:
            return True
        newest = self._stretches[-1]
        if stretch:
            return stretch is newest and index + _AHEAD > stretch.end
        # Unless it lies in a gap that the sound has just left behind.
        index = newest.index_of(self._waiting[0][0].pts)
        return not (newest.served == -_EARLY and -self._lead < index < 0)

    def _with_words(
        self, placed: Iterable[tuple[Described, _Stretch | None, int]]
    ) -> list[Described]:
        done: list[Described] = []
        for stretch, group in groupby(placed, lambda each: each[1]):
            s_frames, _, indices = zip(*group, strict=True)
            if stretch is None:
                done += s_frames
                continue
            for s_frame, words in zip(s_frames, stretch.words(list(indices)), strict=True):
                s_frame.description["sound"] = words
                done.append(s_frame._replace(present=s_frame.present | PRESENT["sound"]))
        self._forget()
        return done

    def _forget(self) -> None:
        while len(self._stretches) > _MAX_STRETCHES:
            self._stretches.popleft()
        for stretch in self._stretches:
            if stretch.end - stretch.served > 2 * self._lead:  # seldom, as it copies the rest
                stretch.served = stretch.end - self._lead
            stretch.forget_before(stretch.served - REACH)
