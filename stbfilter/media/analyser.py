"""The one path from video and sound to S-frames, for the head-end, plain channels and files."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION, Picture
from stbfilter.descriptors.describe import describe
from stbfilter.engine.coded import (
    ALL_DESCRIPTORS,
    DECODABLE_SOUND,
    DECODABLE_VIDEO,
    CodedRun,
    Described,
    Purpose,
)
from stbfilter.media.frames import Converter
from stbfilter.media.intra import IntraDecoder
from stbfilter.media.joiner import Joiner
from stbfilter.media.positions import Positions
from stbfilter.media.sampler import CELL_TICKS, Sampler
from stbfilter.media.sound import Downmixer, SoundDecoder
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT, SKIMMED
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP

_BATCH_S = 3  # of decoded input, whose sound is fingerprinted at once
_MAX_HOLD_S = 600  # a frame comes only when its end is known, which is after all its sound


class Analyser:
    """Analyses one programme, a run at a time. Damage never raises."""

    def __init__(self) -> None:
        self.errors = 0
        """Coded pictures that could not be decoded."""
        self._video_codec: str | None = None
        self._sound_codec: str | None = None
        self._sampler: Sampler | None = None
        self._decoder: SoundDecoder | None = None
        self._joiner = Joiner()
        self._positions = Positions()

    @property
    def held_pts(self) -> int | None:
        """That of the first S-frame that waits for its sound."""
        return self._joiner.held_pts

    def analyse(self, run: CodedRun) -> list[Described]:
        """The S-frames that are now complete, in order. The others come with later runs."""
        done = self._follow_codecs(run)
        if run.video_codec in DECODABLE_VIDEO:
            self._see(run.video_codec, run)
        if self._decoder:
            self._joiner.add_sound(self._decoder.feed(run.sound, run.last))
        may_wait = self._decoder is not None and not run.last
        done += self._joiner.joined(may_wait) if run.video_codec else self._radio(run, may_wait)
        if run.last:
            self._video_codec = self._sound_codec = self._sampler = self._decoder = None
            self._joiner, self._positions = Joiner(), Positions()
        return done

    def finish(self, descriptors: frozenset[str] = ALL_DESCRIPTORS) -> list[Described]:
        """End as a last run would."""
        return self.analyse(
            CodedRun(self._video_codec, (), self._sound_codec, (), True, descriptors)
        )

    def _follow_codecs(self, run: CodedRun) -> list[Described]:
        """New video ends all that came before. New sound leaves the pictures alone."""
        done = []
        if run.video_codec != self._video_codec:
            done = self.finish(run.descriptors)
            self._video_codec = run.video_codec
        if run.sound_codec != self._sound_codec:
            if self._decoder:
                self._joiner.add_sound(self._decoder.feed((), is_last=True))
            self._sound_codec, self._decoder = run.sound_codec, None
            if run.sound_codec in DECODABLE_SOUND:
                self._decoder = SoundDecoder(run.sound_codec)
        return done

    def _see(self, codec: str, run: CodedRun) -> None:
        sampler = self._sampler = self._sampler or Sampler(codec)
        errors = sampler.errors
        for unit in run.video:
            self._positions.add(unit)
            self._add(sampler.feed(unit.payload, unit.pts), run)
        if run.last:
            self._add(sampler.flush(), run)
        self.errors += sampler.errors - errors

    def _add(self, pictures: Iterable[tuple[int, Picture]], run: CodedRun) -> None:
        for pts, picture in pictures:
            s_frame = _described(pts, picture, run.descriptors)
            self._joiner.add_pictures([s_frame._replace(position=self._positions.of_picture(pts))])

    def _radio(self, run: CodedRun, may_wait: bool) -> list[Described]:
        for unit in run.sound:
            self._positions.add(unit)
        return [
            each._replace(pts=each.pts % PTS_WRAP, position=self._positions.of_moment(each.pts))
            for each in self._joiner.radio(may_wait)
        ]


class _KeyAnalyser(Analyser):
    """The same for runs that scout."""

    _intra: IntraDecoder | None = None

    def _see(self, codec: str, run: CodedRun) -> None:
        intra = self._intra or IntraDecoder(codec)
        self._intra = None if run.last else intra
        for unit in run.video:
            pts = unit.pts or 0
            if picture := intra.picture(unit.payload) if unit.payload else None:
                _, description, present, _ = _described(pts, picture, run.descriptors)
            else:
                description, present = np.zeros(1, DESCRIPTION)[0], 0
            s_frame = Described(pts, description, present | SKIMMED, unit.position)
            self._joiner.add_pictures([s_frame])


class ChannelAnalyser:
    """Takes runs of every purpose, for a programme that may be skimmed."""

    def __init__(self) -> None:
        self.errors = 0
        self._full, self._keys = Analyser(), _KeyAnalyser()

    def analyse(self, run: CodedRun) -> list[Described]:
        if run.purpose is Purpose.SCOUT:
            return self._keys.analyse(run)
        if run.purpose is Purpose.END_SCOUTING:
            self._keys = _KeyAnalyser()
            return []
        if run.purpose is Purpose.END_DECODING:
            self._full = Analyser()
            return []
        errors, done = self._full.errors, self._full.analyse(run)
        self.errors += self._full.errors - errors
        return done


class FrameAnalyser:
    """The same S-frames from a file whose frames the caller decodes, and gives in its order.

    An S-frame's `pts` is its time in ticks of PTS_HZ, and does not wrap.
    """

    def __init__(
        self, has_video: bool, has_sound: bool, descriptors: frozenset[str] = ALL_DESCRIPTORS
    ) -> None:
        self._has_sound, self._descriptors = has_sound, descriptors
        self._converter, self._downmixer = Converter(), Downmixer()
        self._joiner = Joiner(_MAX_HOLD_S)
        self._release = self._joiner.joined if has_video else self._joiner.radio
        self._next_cell = 0
        self._unreleased_s = 0.0  # of pictures and of sound, taken since the last batch

    def picture(
        self,
        frame: av.VideoFrame,
        start_s: float,
        end_s: float,
        pixel_aspect: av.AVRational | None = None,
    ) -> Iterator[Described]:
        """Take a frame that is shown from `start_s` until `end_s`.

        As in a broadcast, a cell's S-frame is the first picture shown in it. A frame that is
        held through whole cells stands for each of them.
        """
        start, end = round(start_s * PTS_HZ), round(end_s * PTS_HZ)
        first = max(start // CELL_TICKS, self._next_cell)
        cells = range(first, max(start // CELL_TICKS + 1, end // CELL_TICKS))
        if not cells:
            return
        try:
            picture = self._converter.picture(frame, pixel_aspect)
        except av.FFmpegError:  # damage can state a format that nothing scales
            return
        _, description, present, _ = _described(start, picture, self._descriptors)
        self._next_cell = cells.stop
        for cell in cells:
            pts = max(start, cell * CELL_TICKS)
            self._joiner.add_pictures([Described(pts, description.copy(), present)])
            yield from self._batch(CELL_TICKS / PTS_HZ)

    def sound(self, frame: av.AudioFrame, time_s: float) -> list[Described]:
        self._downmixer.feed(frame, round(time_s * PTS_HZ))
        return self._batch(frame.samples / (frame.sample_rate or 1))

    def finish(self) -> list[Described]:
        self._downmixer.interrupt()
        self._joiner.add_sound(self._downmixer.take())
        return self._release(may_wait=False)

    def _batch(self, taken_s: float) -> list[Described]:
        self._unreleased_s += taken_s
        if self._unreleased_s < _BATCH_S:
            return []
        self._unreleased_s = 0.0
        self._joiner.add_sound(self._downmixer.take())
        return self._release(may_wait=self._has_sound)


def _described(pts: int, picture: Picture, descriptors: frozenset[str]) -> Described:
    present = sum(PRESENT[name] for name in descriptors | {"layout"}) & ALL_PRESENT
    return Described(pts, describe(picture, descriptors), present)
