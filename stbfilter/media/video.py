"""A file's decoded pictures and sound, on one timeline."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
from av.stream import Stream
from av.video.stream import VideoStream

from stbfilter.descriptors.catalog import Picture
from stbfilter.errors import StbfilterError
from stbfilter.media.containers import MediaFile, open_media, packets
from stbfilter.media.decoding import Decoder
from stbfilter.media.frames import Converter
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP, Timeline

MAX_DURATION_S = 7 * 24 * 3600

_MAX_EARLY_S = 0.05  # a frame may stand for a tick this long before it is shown
_MAX_SKEW_S = 10  # sound that leaps farther from the pictures is damaged, or beyond a jump
_MAX_EARLY_SOUNDS = 1000  # frames that are kept while the first picture is awaited


class VideoInfo(NamedTuple):
    """What a file says of its main video."""

    duration_s: float | None
    width: int
    height: int
    frame_rate_hz: float | None
    codec: str
    container: str


class Shown(NamedTuple):
    """A frame, and when it is on the screen."""

    time_s: float
    end_s: float
    frame: av.VideoFrame
    pixel_aspect: av.AVRational


class Heard(NamedTuple):
    """A frame of sound, and when it begins."""

    time_s: float
    frame: av.AudioFrame


def video_of(media: MediaFile, path: Path | str) -> VideoStream:
    if media.video is None:
        raise StbfilterError(f"{path} holds no video, only sound; use it as a sound")
    return media.video


def probe(path: Path | str) -> VideoInfo:
    with open_media(path) as media:
        stream = video_of(media, path)
        rate_hz = float(stream.guessed_rate) if stream.guessed_rate else None
        names = stream.codec_context.name, media.container.format.name
        return VideoInfo(
            media.duration_s,
            stream.codec_context.width,
            stream.codec_context.height,
            rate_hz,
            *names,
        )


def read_pictures(path: Path | str, rate_hz: float) -> Iterator[tuple[float, Picture]]:
    """The picture at each tick, with its time counted from the first picture."""
    converter = Converter()
    found = False
    with open_media(path) as media:
        for each in play(MediaFile(media.container, video_of(media, path), None), path, rate_hz):
            # A damaged header can state a size or format that nothing scales.
            with suppress(av.FFmpegError):
                if isinstance(each, Shown):
                    yield each.time_s, converter.picture(each.frame, each.pixel_aspect)
                    found = True
    if not found:
        raise undecodable_error(path)


def undecodable_error(path: Path | str) -> StbfilterError:
    return StbfilterError(
        f"{path} has no picture that can be decoded; it may be scrambled, damaged, cut short "
        "or larger than 8K"
    )


def play(media: MediaFile, path: Path | str, rate_hz: float) -> Iterator[Shown | Heard]:
    """All the sound, and the frame that is shown at each tick.

    A frame comes with its own time, or with the tick's once it has been held for long.
    """
    tick = 0
    for each in timed_frames(media, path):
        if isinstance(each, Heard):
            yield each
            continue
        early_s = min((each.end_s - each.time_s) / 2, _MAX_EARLY_S)
        while tick <= (each.end_s - early_s) * rate_hz + 1e-6:  # ties go to the earlier frame
            is_near = tick / rate_hz - each.time_s <= _MAX_EARLY_S + 1e-6
            yield each if is_near else each._replace(time_s=tick / rate_hz)
            tick += 1


def timed_frames(media: MediaFile, path: Path | str) -> Iterator[Shown | Heard]:
    """Every frame, timed from the first picture, or from the first sound if there is no video."""
    held: Shown | None = None
    for each in _stamped_frames(media):
        if each.time_s > MAX_DURATION_S:
            raise StbfilterError(f"{path} runs for over {MAX_DURATION_S // 3600} h; split it")
        if isinstance(each, Heard):
            yield each
        elif held is None or each.time_s > held.time_s:
            if held:
                yield held._replace(end_s=each.time_s)
            held = each
    if held:
        yield held._replace(end_s=min(held.end_s, MAX_DURATION_S))


class FileClock:
    """Times one stream's stamps by the rule that broadcasts follow."""

    def __init__(self, media: MediaFile, stream: Stream) -> None:
        self._timeline = Timeline()
        self._unit_s = float(stream.time_base or 0)
        self._period_s = 1 / float(getattr(stream, "guessed_rate", None) or 25)
        # Outside broadcast formats a long step is a frame that is held, and no jump.
        self._held_ticks = 0 if media.clock_may_jump else PTS_WRAP
        self._stamp_s = -self._period_s
        self.shift_s = 0.0
        """What turns a stamp of any stream into a time, as of the last frame."""

    def time_s(self, stamp: int | None) -> float:
        """Of the next frame in order of display."""
        self._stamp_s = self._stamp_s + self._period_s if stamp is None else stamp * self._unit_s
        pts = round(self._stamp_s * PTS_HZ) % PTS_WRAP
        time_s = self._timeline.advance(pts, pts, clock_run=self._held_ticks)
        self.shift_s = time_s - self._stamp_s
        return time_s


def _stamped_frames(media: MediaFile) -> Iterator[Shown | Heard]:
    video, audio = media.video, media.audio
    lead = video or audio
    assert lead is not None
    clock = FileClock(media, lead)
    stamped_in_decoding_order = media.container.format.name == "avi"
    # The container's pixel shape overrides the codec's, which may change along a broadcast.
    stated = video.sample_aspect_ratio if video else None
    override = stated if video and stated != video.codec_context.sample_aspect_ratio else None
    sounds: deque[av.AudioFrame] = deque(maxlen=_MAX_EARLY_SOUNDS)
    last: Shown | None = None
    sound_s = 0.0  # where the sound has got to
    for frame in _frames(media):
        if isinstance(frame, av.AudioFrame):
            sounds.append(frame)
        elif video:
            time_s = clock.time_s(frame.dts if stamped_in_decoding_order else frame.pts)
            if last and last.time_s < time_s:  # or else its stamp was damaged
                yield last
            end_s = time_s + (frame.duration or 0) * float(video.time_base or 0)
            last = Shown(time_s, end_s, frame, override or video.codec_context.sample_aspect_ratio)
        while audio and sounds and (last or not video):
            sound = sounds.popleft()
            if sound.pts is not None and last:
                at_s = sound.pts * float(audio.time_base or 0) + clock.shift_s
                is_astray = min(abs(at_s - last.time_s), abs(at_s - sound_s)) > _MAX_SKEW_S
                sound_s = sound_s if is_astray else at_s
            elif sound.pts is not None:
                sound_s = clock.time_s(sound.pts)
            yield Heard(sound_s, sound)
            sound_s += sound.samples / (sound.sample_rate or 1)
    if last:
        yield last


def _frames(media: MediaFile) -> Iterator[av.VideoFrame | av.AudioFrame]:
    video, audio = media.video, media.audio
    decoder = None
    if video:
        video.codec_context.thread_type = "AUTO"
        decoder = Decoder(video.codec_context)
    for packet in packets(media.container, [stream for stream in (video, audio) if stream]):
        if decoder and packet.stream is video:
            yield from decoder.decode(packet)
        elif audio:
            with suppress(av.FFmpegError):
                yield from audio.codec_context.decode(packet)
    if decoder:
        yield from decoder.decode(None)
