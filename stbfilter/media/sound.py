"""Sound of any codec, rate and channel layout, as the mono samples that are fingerprinted."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, cast

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext

from stbfilter.descriptors.catalog import SAMPLES_PER_S
from stbfilter.media.units import UnitCutter
from stbfilter.ts.clock import PTS_HZ, pts_step
from stbfilter.ts.pes import Pes

TICKS_PER_SAMPLE = PTS_HZ / SAMPLES_PER_S

JITTER_TICKS = PTS_HZ // 20  # stamps this near the count of samples are careless, not a gap
# A short filter will do: nothing above 3 kHz is fingerprinted, so it has until 5 kHz to fall.
_RESAMPLING = {"filter_size": "12"}
_DECODERS = {"mp3": "mp3float"}  # faster than the one of that name
_DECODING = {codec: {"downmix": "mono"} for codec in ("ac3", "eac3")}  # before the transform
_LOUDEST = 100  # times full scale
_HELD_SAMPLES = 1 << 16  # resampling costs more by the call than by the sample


class Samples(NamedTuple):
    """Unbroken mono float32 sound at SAMPLES_PER_S."""

    pts: int
    values: np.ndarray


class Downmixer:
    """Turns decoded frames into Samples, through gaps and changes of rate or layout."""

    def __init__(self) -> None:
        self._done: list[Samples] = []
        self._form: tuple[str, str, int] | None = None
        self._held, self._resampler = av.AudioFifo(), av.AudioResampler()
        self._taken_pts: float | None = None  # where the next frame should begin
        self._given_pts = 0.0  # where the resampler's next output does

    def feed(self, frame: av.AudioFrame, pts: int | None) -> None:
        """A frame without a stamp follows the one before it."""
        form = frame.format.name, frame.layout.name, frame.sample_rate
        if pts is not None and not self._continues(pts):
            self.interrupt()
            self._taken_pts = pts
        if self._taken_pts is None or not frame.sample_rate:
            return
        if form != self._form:
            self._resample(is_last=True)
            self._form, self._given_pts = form, self._taken_pts
            self._held = av.AudioFifo()
            self._resampler = av.AudioResampler(
                "flt", "mono", SAMPLES_PER_S, options=_RESAMPLING, threads=1
            )
        frame.pts = None  # or the queue would insist on stamps without jitter
        self._held.write(frame)
        self._taken_pts += frame.samples * PTS_HZ / frame.sample_rate
        if self._held.samples > _HELD_SAMPLES:
            self._resample()

    def interrupt(self) -> None:
        """Sound was lost here, or has ended. What follows is placed by its own stamp."""
        self._resample(is_last=True)
        self._form = self._taken_pts = None

    def take(self) -> list[Samples]:
        """The sound since the last call."""
        self._resample()
        done, self._done = self._done, []
        return done

    def _continues(self, pts: int) -> bool:
        expected = self._taken_pts
        return expected is not None and abs(pts_step(round(expected), pts)) <= JITTER_TICKS

    def _resample(self, is_last: bool = False) -> None:
        if self._form is None:
            return
        with suppress(av.FFmpegError):  # damage can state a layout that nothing mixes
            if held := self._held.read():
                self._give(self._resampler.resample(held))
            if is_last:
                self._give(self._resampler.resample(None))

    def _give(self, frames: list[av.AudioFrame]) -> None:
        for frame in frames:
            values = np.frombuffer(memoryview(frame.planes[0]), np.float32, frame.samples)
            # Damage can decode to anything, and one infinity would spoil every word near it.
            values = np.where(np.abs(values) < _LOUDEST, values, np.float32(0))
            self._done.append(Samples(round(self._given_pts), values))
            self._given_pts += frame.samples * TICKS_PER_SAMPLE


class SoundDecoder:
    """Decodes the PES packets of one sound stream. Damage never raises."""

    def __init__(self, codec: str) -> None:
        self._cutter = UnitCutter(codec)
        decoder = _DECODERS.get(codec, codec)
        self._context = cast(AudioCodecContext, av.CodecContext.create(decoder, "r"))
        self._context.thread_count, self._context.options = 1, dict(_DECODING.get(codec, {}))
        self._downmixer = Downmixer()

    def feed(self, units: Iterable[Pes], is_last: bool) -> list[Samples]:
        for unit in units:
            self._decode(self._cutter.feed(unit.payload, unit.pts))
            if unit.damaged:
                self._interrupt()
        if is_last:
            self._interrupt()
        return self._downmixer.take()

    def _interrupt(self) -> None:
        self._decode(self._cutter.flush())
        self._downmixer.interrupt()

    def _decode(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            pts = packet.pts
            try:
                frames = self._context.decode(packet)
            except av.FFmpegError:
                self._downmixer.interrupt()
                continue
            for frame in frames:
                self._downmixer.feed(frame, pts)
                pts = None
