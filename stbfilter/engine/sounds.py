"""An example's sound: when an alignment with it is an airing, and whether an airing sounded so."""

from collections import deque
from collections.abc import Sequence as Several

import numpy as np

from stbfilter.alignment.aligner import SoundLibrary
from stbfilter.alignment.smith_waterman import HAMMING, Scoring
from stbfilter.alignment.track import Alignment, Sequence
from stbfilter.alignment.words import FRAME_BYTES, STRIDE, frames_of
from stbfilter.descriptors.catalog import NO_SOUND, S_FRAMES_PER_S, WORDS_PER_S, WORDS_PER_S_FRAME
from stbfilter.engine.claims import Claim, Extent, Pair
from stbfilter.engine.examples import CLIP_WORDS_PER_S, ClipExample
from stbfilter.filtering.measure import Sensitivity
from stbfilter.metadata.sframe import PRESENT

# These are shares of bits that differ. Through a broadcast the same sound has 0.04 to 0.16, the
# same music under other words 0.26 to 0.49, and anything else 0.5.
LIMIT = 0.32  # at which two frames stop matching
MEAN_ERROR = {"strict": 0.16, "normal": 0.2, "loose": 0.24}  # of an airing
DIFFERENT = 0.36  # of an airing's worst passage
SAME_MUSIC = 0.45

SHORTEST_S = 2.4
LEAST_SOUND_S = 1.0  # in an example
# Adverts share jingles and library music, so sound alone must match this share, or this long.
ENOUGH_SHARE, ENOUGH_S, ENOUGH_BESIDE_PICTURES_S = 0.6, 8.0, 20.0
MOST_REPLACED = 0.25  # of the stretch that matches
SHORTEST_EXTRACT_S = 3.6
MISSING_S, MISSING_SHARE = 0.7, 0.03  # what a whole airing may lack
PATIENCE = 4 * S_FRAMES_PER_S  # a sentence may have been replaced

PASSAGE_S, LIP_SYNC_S = 1.2, 0.7
MUTE_SHARE = 0.3  # of an example's sound; less silence than this may be faint passages
CUT_S, PITCH_SPEED = 0.3, 0.02
LOG_S = 600

_BITS = 8 * FRAME_BYTES
_STEP = CLIP_WORDS_PER_S // S_FRAMES_PER_S
_FRAME_S = (WORDS_PER_S_FRAME - 1) / WORDS_PER_S
_SCORING = Scoring(LIMIT * _BITS, HAMMING, mismatch=0.3, drift=0.08)

EMPTY_SOUND_LIBRARY = SoundLibrary(CLIP_WORDS_PER_S, int(0.28 * _BITS), {})


def is_hushed(frames: np.ndarray) -> np.ndarray:
    """Which SFRAMEs came without sound, or mostly with silence."""
    return np.count_nonzero(frames["description"]["sound"], 1) <= WORDS_PER_S_FRAME // 2


class Soundtrack:
    """An example's sound, ready to be aligned."""

    def __init__(self, example: ClipExample) -> None:
        frames = frames_of(example.words)
        trust = (np.count_nonzero(frames.view(np.uint32)[:, 0], 1) > WORDS_PER_S_FRAME // 2) * 1.0
        self._heard_s = np.concatenate([[0], np.cumsum(trust)]) / CLIP_WORDS_PER_S
        self._total_s, self._duration_s = self._heard_s.item(-1), example.duration_s
        self._has_pictures = len(example.frames) > 0
        least = max(int(min(SHORTEST_S, ENOUGH_SHARE * self._total_s) * S_FRAMES_PER_S), 3)
        self.sequence = Sequence(frames, trust, _SCORING, least, 2 * _STEP, PATIENCE)

    @staticmethod
    def can_find(example: ClipExample) -> bool:
        words = example.words
        heard = (words[: -2 * STRIDE] != NO_SOUND) & (words[STRIDE:-STRIDE] != NO_SOUND)
        heard &= words[2 * STRIDE :] != NO_SOUND
        return bool(heard.sum() >= 0.8 * LEAST_SOUND_S * CLIP_WORDS_PER_S)

    def fits(self, alignment: Alignment, sensitivity: Sensitivity) -> bool:
        """Whether it is the same sound, rather than the same music under other words."""
        return alignment.distance * LIMIT <= MEAN_ERROR[sensitivity]

    def suffices(self, alignment: Alignment, sensitivity: Sensitivity) -> bool:
        """Whether so much of the sound aired that it was this example's."""
        longest_s = ENOUGH_BESIDE_PICTURES_S if self._has_pictures else ENOUGH_S
        needed_s = min(ENOUGH_SHARE * self._total_s, longest_s)
        is_long = alignment.matched / S_FRAMES_PER_S >= needed_s
        is_unbroken = alignment.skipped <= MOST_REPLACED * (alignment.last - alignment.first)
        return is_long and is_unbroken and self.fits(alignment, sensitivity)

    def extent(self, alignment: Alignment) -> Extent:
        first_s, last_s = alignment.first / CLIP_WORDS_PER_S, alignment.last / CLIP_WORDS_PER_S
        head_s = self._heard_s.item(alignment.first)
        tail_s = max(self._total_s - self._heard_s.item(alignment.last) - _FRAME_S, 0.0)
        tolerated_s = min(max(MISSING_S, MISSING_SHARE * self._total_s), self._total_s / 3)
        before_s = first_s if head_s <= tolerated_s else 0.0
        after_s = self._duration_s - last_s if tail_s <= tolerated_s else _FRAME_S
        # Sound that was replaced still took its time. Only what took none was cut.
        cut_s = (1 - MISSING_SHARE) * (last_s - first_s) - (alignment.end_s - alignment.start_s)
        missing_s = sum(part_s for part_s in (head_s, tail_s, cut_s) if part_s > tolerated_s)
        return Extent(
            max(alignment.start_s - before_s, min(alignment.start_s, 0.0)),
            alignment.end_s + after_s,
            first_s - before_s,
            last_s + after_s,
            max(1 - missing_s / self._total_s, 0.0),
            not missing_s,
        )


class SoundLog:
    """A channel's recent words."""

    def __init__(self) -> None:
        self._batches: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque()

    def feed(self, frames: np.ndarray) -> None:
        times_s, words = frames["time_s"].copy(), frames["description"]["sound"].copy()
        self._batches.append((times_s, words, frames["present"].copy()))
        while self._batches[0][0].item(-1) < times_s.item(0) - LOG_S:
            self._batches.popleft()

    def worst_error(self, claim: Claim, pairs: Several[Pair]) -> float | None:
        """The share of bits that differ in the passage of a claim that is least like its example.

        `pairs` say where in the example each moment is. None if there is no telling.
        """
        example = claim.definition.example.words
        times_s, words = self._between(claim.start_s + LIP_SYNC_S, claim.end_s - LIP_SYNC_S)
        if not (len(example) and len(words)):
            return None
        known_s, offsets_s = np.array([(pair.time_s, pair.offset_s) for pair in pairs]).T
        offsets = np.interp(times_s, known_s, offsets_s)
        expected = _words_at(example, times_s + offsets) != NO_SOUND
        if expected.sum() < PASSAGE_S * WORDS_PER_S:
            return None
        if np.mean(words[expected] == NO_SOUND) > MUTE_SHARE:
            return 0.5
        errors, size = [], round(PASSAGE_S * WORDS_PER_S)
        for start in range(0, len(words) - size + 1, size // 3):
            part = slice(start, start + size)
            around = np.abs(known_s - times_s[part].mean()) <= PASSAGE_S + 1
            if around.any() and np.ptp(offsets_s[around]) < CUT_S:
                errors += _least_error(example, times_s[part] + offsets[part].mean(), words[part])
        # Played at another speed, sound may have another pitch, which changes every word.
        steps_s = np.diff(offsets_s)
        drift_s = abs(steps_s[np.abs(steps_s) < CUT_S].sum())
        is_pitched = drift_s > max(CUT_S, PITCH_SPEED * claim.length_s)
        return None if not errors or (is_pitched and min(errors) > LIMIT) else max(errors)

    def is_extract(self, claim: Claim) -> bool:
        """Whether a short claim is a piece of a sound filter, and not just its music or jingle.

        Beside a real extract the air has nothing in common with the rest of the example.
        """
        example = claim.definition.example
        if len(example.frames) or claim.last.time_s - claim.first.time_s < SHORTEST_EXTRACT_S:
            return False
        begins_s = -claim.first.offset_s
        times_s, words = self._between(begins_s, begins_s + example.duration_s)
        theirs = _words_at(example.words, times_s - begins_s)
        is_beside = np.abs(times_s - (claim.start_s + claim.end_s) / 2) > claim.length_s / 2 + CUT_S
        errors, is_heard = np.bitwise_count(words ^ theirs) / 32, theirs != NO_SOUND
        inside, beside = errors[is_heard & ~is_beside], errors[is_heard & is_beside]
        is_alone = len(beside) < SHORTEST_S * WORDS_PER_S or beside.mean() > SAME_MUSIC
        return bool(is_alone and (inside > DIFFERENT).sum() < MOST_REPLACED * len(inside))

    def _between(self, start_s: float, end_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The times and words of all the sound that came."""
        near = [batch for batch in self._batches if batch[0].item(-1) >= start_s - 1]
        if not near:
            return np.zeros(0), np.zeros(0, np.uint32)
        times_s, words, present = map(np.concatenate, zip(*near, strict=True))
        times_s = times_s[:, None] + np.arange(WORDS_PER_S_FRAME) / WORDS_PER_S
        kept = (
            (start_s <= times_s) & (times_s <= end_s) & (present & PRESENT["sound"] != 0)[:, None]
        )
        return times_s[kept], words[kept]


def _words_at(example: np.ndarray, clip_s: np.ndarray) -> np.ndarray:
    places = np.round(clip_s * CLIP_WORDS_PER_S).astype(np.intp)
    return example.take(places, mode="clip") * ((places >= 0) & (places < len(example)))


def _least_error(example: np.ndarray, clip_s: np.ndarray, words: np.ndarray) -> list[float]:
    """At the best of the shifts that lip-sync allows; nothing if either is mostly silent."""
    shifts_s = np.arange(-LIP_SYNC_S, LIP_SYNC_S, 1 / CLIP_WORDS_PER_S)
    theirs = _words_at(example, clip_s + shifts_s[:, None])
    heard = (theirs != NO_SOUND) & (words != NO_SOUND)
    counts = heard.sum(1)
    if counts.min() < len(words) / 3:
        return []
    return [float(((np.bitwise_count(theirs ^ words) * heard).sum(1) / counts).min() / 32)]
