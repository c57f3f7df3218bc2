"""Pictures and sound from any part of a file, without reading what comes before."""

import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.video.stream import VideoStream

from stbfilter.errors import StbfilterError
from stbfilter.media.containers import MediaFile, open_media, open_regular
from stbfilter.media.frames import DECODER_OPTIONS
from stbfilter.media.runs import find_runs

SAMPLE_RATE_HZ = 48_000

_LOOK_BACK_S = (1.5, 5, 15)  # how far before the wanted time to try for a key frame
_MUX_SKEW_S = 1.5  # how much later than its picture a sound may come in the stream
_REORDERING_S = 0.1
_MAX_DRIFT_SAMPLES = SAMPLE_RATE_HZ // 50


class OnScreen(NamedTuple):
    """A decoded picture, and when it is on the screen."""

    time_s: float
    frame: av.VideoFrame
    pixel_aspect: av.AVRational


class _Unbroken(NamedTuple):
    """A stretch of a file in which the clock does not jump."""

    start_s: float
    end_s: float
    bytes: range


class Passage(NamedTuple):
    """The packets that cover some seconds in which the clock does not jump."""

    video: VideoStream | None
    audio: AudioStream | None
    packets: list[av.Packet]
    offset_s: float
    """Added to a time stamp, gives the time in the file."""

    def pictures(self) -> Iterator[OnScreen]:
        if not self.video:
            return
        decoder = self.video.codec_context
        decoder.options = dict(DECODER_OPTIONS)
        decoder.thread_count, decoder.thread_type = 2, "AUTO"
        for time_s, frame in self._decoded(self.video):
            yield OnScreen(time_s, frame, decoder.sample_aspect_ratio or av.AVRational(1))

    def mix_into(self, stereo: np.ndarray, start_s: float) -> None:
        """Write the sound into float32 samples, shaped (2, n), that begin at `start_s`."""
        kind, cursor = None, -SAMPLE_RATE_HZ * 10**6
        for time_s, frame in self._decoded(self.audio) if self.audio else ():
            # Broadcasts switch between stereo and 5.1 at every advert break.
            if kind != (kind := (frame.format.name, frame.layout.name, frame.rate)):
                resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE_HZ)
            stated = round((time_s - start_s) * SAMPLE_RATE_HZ)
            cursor = stated if abs(stated - cursor) > _MAX_DRIFT_SAMPLES else cursor
            with suppress(av.FFmpegError):
                for part in resampler.resample(frame):
                    samples = part.to_ndarray()[:, max(0, -cursor) :]
                    place = stereo[:, max(0, cursor) :][:, : samples.shape[1]]
                    place[:] = samples[:, : place.shape[1]]
                    cursor += part.samples

    def _decoded(self, stream: VideoStream | AudioStream) -> Iterator[tuple[float, Any]]:
        own = [packet for packet in self.packets if packet.stream_index == stream.index]
        for packet in [*own, None]:
            with suppress(av.FFmpegError):  # damage costs its own frames only
                for frame in stream.codec_context.decode(packet):
                    if frame.pts is not None:
                        yield frame.pts * _tick_s(stream) + self.offset_s, frame


class Playable:
    """A transport stream of one programme. Times count from its first picture, or radio's sound.

    Its sound is the track in one of `languages`, or else the first.
    """

    def __init__(self, path: Path, languages: Collection[str] = ()) -> None:
        self._path, self._languages = path, languages
        self._parts = self._find_parts()
        self.duration_s = self._parts[-1].end_s

    @cached_property
    def is_sound_only(self) -> bool:
        with self._open(self._parts[0]) as media:
            return media is not None and media.video is None

    def passages(self, start_s: float, end_s: float) -> Iterator[Passage]:
        """Each begins at a key frame, so often early. It is valid until the next is taken."""
        for part in self._parts:
            if part.start_s < end_s and start_s < part.end_s:
                with self._open(part) as media:
                    if media and (found := _passage(media, part, start_s, end_s)):
                        yield found

    def sound(self, start_s: float, length_s: float) -> np.ndarray:
        """Stereo samples, shaped (2, n)."""
        stereo = np.zeros((2, round(length_s * SAMPLE_RATE_HZ)), np.float32)
        for passage in self.passages(start_s, start_s + length_s):
            passage.mix_into(stereo, start_s)
        return stereo

    def picture_at(self, time_s: float) -> OnScreen:
        """The picture at that time or, where it is damaged, one near it."""
        time_s = max(0, min(time_s, self.duration_s - 0.2))
        for span_s in (0.2, 5):
            shown = None
            for passage in self.passages(time_s, time_s + span_s):
                for shown in passage.pictures():
                    if shown.time_s >= time_s - 0.01:
                        return shown
            if shown:
                return shown
        raise StbfilterError("no picture can be decoded there; the video is damaged or scrambled")

    def _find_parts(self) -> list[_Unbroken]:
        with open_regular(self._path) as file:
            runs = find_runs(file)
        if not runs:
            raise StbfilterError("there is no picture or sound yet, or it is scrambled")
        return [
            _Unbroken(run.start_s, run.end_s, range(run.first_byte, run.end_byte)) for run in runs
        ]

    @contextmanager
    def _open(self, part: _Unbroken) -> Iterator[MediaFile | None]:
        with open_regular(self._path) as file:
            try:
                container = av.open(_Window(file, part.bytes), "r", "mpegts", DECODER_OPTIONS)
            except av.FFmpegError:
                yield None
                return
            with container:
                yield MediaFile(container, _video(container), _audio(container, self._languages))


class PlayableExample(Playable):
    """A file of any format, taken to have one clock."""

    def _find_parts(self) -> list[_Unbroken]:
        with open_media(self._path) as media:
            if not media.duration_s:
                raise StbfilterError("the file does not say how long it is, so it cannot be played")
            return [_Unbroken(0, media.duration_s, range(0))]

    @contextmanager
    def _open(self, part: _Unbroken) -> Iterator[MediaFile | None]:
        with open_media(self._path) as media:
            yield media


def _passage(media: MediaFile, part: _Unbroken, start_s: float, end_s: float) -> Passage | None:
    container, video, audio = media
    leader = video or audio
    if not leader:
        return None
    tick_s = _tick_s(leader)
    offset_s = part.start_s - (leader.start_time or 0) * tick_s
    first, last = (round((time_s - offset_s) / tick_s) for time_s in (start_s, end_s))
    for look_back_s in _LOOK_BACK_S:
        with suppress(av.FFmpegError):  # too short to seek in
            target = first - round(look_back_s / tick_s)
            if media.clock_may_jump:  # a broadcast format, with no index of key frames
                container.seek(target, stream=leader, any_frame=True)
            else:
                container.seek(max(target, leader.start_time or 0), stream=leader)
        packets = list(_read(container, leader, audio, last))
        keys = [
            index
            for index, packet in enumerate(packets)
            if packet.stream_index == leader.index
            and packet.is_keyframe
            and packet.pts is not None
            and packet.pts <= first
        ]
        if keys or start_s - look_back_s < part.start_s:
            break
    skipped = keys[-1] if keys and video else 0
    sound = [packet for packet in packets[:skipped] if packet.stream_index != leader.index]
    return Passage(video, audio, sound + packets[skipped:], offset_s)


def _tick_s(stream: VideoStream | AudioStream) -> float:
    return float(stream.time_base or 1)


def _video(container: InputContainer) -> VideoStream | None:
    videos = (s for s in container.streams.video if s.codec_context and s.start_time is not None)
    return next(videos, None)


def _audio(container: InputContainer, languages: Collection[str]) -> AudioStream | None:
    tracks = [s for s in container.streams.audio if s.codec_context and s.codec_context.rate]
    return min(tracks, key=lambda track: track.language not in languages, default=None)


def _read(
    container: InputContainer,
    leader: VideoStream | AudioStream,
    audio: AudioStream | None,
    last: int,
) -> Iterator[av.Packet]:
    """Packets until those that are played at the leader's time stamp `last`."""
    late_s = 0.0
    # IndexError: a stream that appears in mid-file.
    with suppress(av.FFmpegError, IndexError):
        for packet in container.demux(*filter(None, (leader, audio))):
            leads = packet.stream_index == leader.index
            if leads and packet.dts is not None:
                late_s = (packet.dts - last) * _tick_s(leader)
            if late_s > _MUX_SKEW_S:
                return
            if packet.size and not (leads and late_s > _REORDERING_S):
                yield packet


class _Window(io.RawIOBase):
    """Some of a file's bytes, as a file of their own."""

    def __init__(self, file: BinaryIO, positions: range) -> None:
        self._descriptor = file.fileno()
        self._first = positions.start
        self._size = len(positions)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        size = max(0, min(size, self._size - self._position))
        data = os.pread(self._descriptor, size, self._first + self._position)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position
