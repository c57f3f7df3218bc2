"""Reading the part of a clip's or a sound's file that is looked for. This compiles nothing."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np

from stbfilter.descriptors.blank import BlankError, blank_error
from stbfilter.descriptors.catalog import NO_SOUND, SAMPLES_PER_S, Picture
from stbfilter.descriptors.sound import REACH, words_at
from stbfilter.engine.examples import CLIP_WORDS_PER_S
from stbfilter.errors import StbfilterError
from stbfilter.media import masters
from stbfilter.media.containers import MediaFile, open_media
from stbfilter.media.cues import SIGHT, SOUND, TICK_SAMPLES, TICKS_PER_S, SightCues, sound_cues
from stbfilter.media.frames import Converter
from stbfilter.media.grounds import frame_on_grounds
from stbfilter.media.kinds import ExampleSpec, Kept
from stbfilter.media.sound import TICKS_PER_SAMPLE, Downmixer
from stbfilter.media.video import Heard, play, undecodable_error, video_of
from stbfilter.ts.clock import PTS_HZ

MAX_CLIP_S = 4 * 3600
MIN_CLIP_S = 1.0  # of pictures that are not flat, or of sound

_WORDS_PER_TICK = CLIP_WORDS_PER_S // TICKS_PER_S
_MARGIN = math.ceil(REACH / TICK_SAMPLES) * TICK_SAMPLES
_BLOCK = 5 * SAMPLES_PER_S
_LEAST_BYTES_PER_S = 10_000  # of a broadcast
_INTERLEAVING_S = 5  # how far a file may store its sound from its pictures

Progress = Callable[[float], None]
"""Told of each further stretch that has been read, in seconds."""


@dataclass(frozen=True)
class Spot[Seen]:
    """The kept part of a file."""

    frames: list[Seen]
    """What was made of the picture at each tick; empty for a sound."""
    flat: np.ndarray
    words: np.ndarray
    kept: Kept


def read_spot[Seen](
    spec: ExampleSpec,
    see: Callable[[list[Picture]], tuple[Seen, bool]],
    advance: Progress | None = None,
) -> Spot[Seen]:
    """`see` describes a picture on its grounds, and says if it is flat. Raises StbfilterError."""
    first = round((spec.in_s or 0) * TICKS_PER_S)
    seen, sight, track = _read(spec, first, see, advance)
    count = len(seen) if spec.kind == "clip" else track.ticks - first
    if spec.out_s is not None:
        count = round(min(count, spec.out_s * TICKS_PER_S - first))
    if count <= 0 and first:
        raise StbfilterError(f"{spec.path} ends before its 'in' point; set an earlier one")
    if count <= 0 and spec.kind == "clip":
        raise undecodable_error(spec.path)
    words, sound = track.between(first, first + count)
    start, end = _ends(spec, sight[:count], sound)
    words = words[start * _WORDS_PER_TICK : end * _WORDS_PER_TICK]
    if not (masters.programme_sound(sound)[start:end].any() and (words != NO_SOUND).any()):
        words = words[:0]
    spot = Spot(
        [frame for frame, _ in seen[start:end]],
        np.array([flat for _, flat in seen[start:end]], bool),
        words,
        Kept((first + start) / TICKS_PER_S, (first + end) / TICKS_PER_S),
    )
    _refuse_if_empty(spec, spot)
    return spot


def stated_length_s(spec: ExampleSpec) -> float:
    """How much of the file must be read, by its header. Refuses a part that is over the limit."""
    with open_media(spec.path) as media:
        return _stated_length_s(spec, media)


def _stated_length_s(spec: ExampleSpec, media: MediaFile) -> float:
    end_s = min(media.duration_s or 0, math.inf if spec.out_s is None else spec.out_s)
    # A jump of the clock makes a short file state a great length.
    if not media.clock_may_jump or spec.path.stat().st_size > end_s * _LEAST_BYTES_PER_S:
        _refuse_if_long(spec, end_s)
    return end_s


def _refuse_if_long(spec: ExampleSpec, end_s: float) -> None:
    if end_s - (spec.in_s or 0) > MAX_CLIP_S:
        raise StbfilterError(f"{spec.path} runs for over {MAX_CLIP_S // 3600} h; split it")


def _read[Seen](
    spec: ExampleSpec,
    first: int,
    see: Callable[[list[Picture]], tuple[Seen, bool]],
    advance: Progress | None,
) -> tuple[list[tuple[Seen, bool]], np.ndarray, _Fingerprinter]:
    seen: list[tuple[Seen, bool]] = []
    sight, cues, converter, track = [], SightCues(), Converter(), _Fingerprinter()
    out_s, done_s = math.inf if spec.out_s is None else spec.out_s, 0.0
    with open_media(spec.path) as media:
        _stated_length_s(spec, media)
        if spec.kind == "clip":
            video_of(media, spec.path)
        elif media.audio:
            media = media._replace(video=None)
        else:
            raise StbfilterError(f"{spec.path} has no sound track; use it as a clip")
        grounds, last, is_gif = None, None, media.container.format.name == "gif"
        for each in play(media, spec.path, TICKS_PER_S):
            time_s = each.time_s
            if time_s > out_s + _INTERLEAVING_S:
                break
            _refuse_if_long(spec, min(time_s, out_s))
            if advance and time_s > done_s:
                advance(time_s - done_s)
            done_s = max(done_s, time_s)
            if isinstance(each, Heard):
                track.add(each)
            elif round(time_s * TICKS_PER_S) >= first:
                is_held = last is each.frame
                if not is_held:
                    with suppress(av.FFmpegError):  # damage can state a format that nothing scales
                        grounds = frame_on_grounds(each.frame, each.pixel_aspect, converter)
                        described = see(grounds)
                last = each.frame
                if grounds:
                    seen.append(described)
                    sight.append(cues.of(grounds[0], is_held or is_gif))
    track.end()
    return seen, np.array(sight, SIGHT), track


def _ends(spec: ExampleSpec, sight: np.ndarray, sound: np.ndarray) -> tuple[int, int]:
    start, end = 0, len(sound)
    if spec.kind == "clip":
        start = masters.spot_start(sight, sound) if spec.in_s is None else 0
        if spec.out_s is None:
            has_leader = not sight["black"][:start].all() or bool(spec.in_s)
            end = start + masters.spot_end(sight[start:], sound[start:], has_leader)
    elif len(heard := np.flatnonzero(masters.programme_sound(sound))):
        start = int(heard[0]) if spec.in_s is None else start
        end = int(heard[-1]) + 1 if spec.out_s is None else end
    return start, end


def _refuse_if_empty[Seen](spec: ExampleSpec, spot: Spot[Seen]) -> None:
    if spec.kind == "sound":
        if not len(spot.words):
            raise BlankError(
                f"{spec.path} holds only silence or tone, so it would match nothing or "
                "everything; choose speech or music"
            )
        if len(spot.words) < MIN_CLIP_S * CLIP_WORDS_PER_S:
            raise StbfilterError(
                f"{spec.path} has less than {MIN_CLIP_S:g} s of sound; choose a longer example"
            )
    elif spot.flat.all():
        raise blank_error(spec.path)
    elif (~spot.flat).sum() < MIN_CLIP_S * TICKS_PER_S:
        raise StbfilterError(
            f"{spec.path} has less than {MIN_CLIP_S:g} s of pictures with detail, too little for "
            "a clip; choose a longer one, or use a picture filter"
        )


class _Fingerprinter:
    """Turns sound into words and cues as it comes, so that hours of it need little memory."""

    def __init__(self) -> None:
        self._downmixer = Downmixer()
        self._taken_s = 0.0
        self._held = [np.zeros(_MARGIN, np.float32)]
        self._added = self._done = 0  # samples
        self._words, self._cues = [np.zeros(0, np.uint32)], [np.zeros(0, SOUND)]

    @property
    def ticks(self) -> int:
        return self._done // TICK_SAMPLES

    def add(self, heard: Heard) -> None:
        self._downmixer.feed(heard.frame, round(heard.time_s * PTS_HZ))
        if heard.time_s > self._taken_s + _BLOCK / SAMPLES_PER_S:
            self._taken_s = heard.time_s
            self._take()

    def end(self) -> None:
        self._downmixer.interrupt()
        self._take()
        self._append(np.zeros(-self._added % TICK_SAMPLES + _MARGIN, np.float32))
        self._digest()

    def between(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The words and the cues of these ticks. Silence follows the track."""
        lacking = max(end - self.ticks, 0)
        words = np.concatenate([*self._words, np.zeros(lacking * _WORDS_PER_TICK, np.uint32)])
        cues = np.concatenate([*self._cues, np.zeros(lacking, SOUND)])
        return words[start * _WORDS_PER_TICK : end * _WORDS_PER_TICK], cues[start:end]

    def _take(self) -> None:
        for pts, samples in self._downmixer.take():
            gap = round(pts / TICKS_PER_SAMPLE) - self._added
            for start in range(0, gap, _BLOCK):
                self._append(np.zeros(min(gap - start, _BLOCK), np.float32))
            self._append(samples[max(-gap, 0) :])

    def _append(self, samples: np.ndarray) -> None:
        self._held.append(samples)
        self._added += len(samples)
        if self._added - self._done >= _BLOCK:
            self._digest()

    def _digest(self) -> None:
        held = np.concatenate(self._held)
        size = (len(held) - 2 * _MARGIN) // TICK_SAMPLES * TICK_SAMPLES
        if size > 0:
            moments = _MARGIN + np.arange(0, size, SAMPLES_PER_S // CLIP_WORDS_PER_S)
            self._words.append(words_at(held, moments))
            self._cues.append(sound_cues(held[_MARGIN : _MARGIN + size]))
            self._held, self._done = [held[size:]], self._done + size
