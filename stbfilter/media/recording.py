"""Pictures and sound from any part of a recording, without reading what comes before."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.video.stream import VideoStream

from stbfilter.errors import StbfilterError
from stbfilter.media.frames import DECODER_OPTIONS
from stbfilter.media.runs import Run, find_runs
from stbfilter.media.video import open_regular

SAMPLE_RATE_HZ = 48_000

_LOOK_BACK_S = (1.5, 5, 15)  # how far before the wanted time to try for a key frame
_MUX_SKEW_S = 1.5  # how much later than its picture a sound may come in the stream
_MAX_DRIFT_SAMPLES = SAMPLE_RATE_HZ // 50


class Shown(NamedTuple):
    time_s: float
    frame: av.VideoFrame
    pixel_aspect: av.AVRational


class Excerpt(NamedTuple):
    """The packets that cover some seconds of one run."""

    video: VideoStream
    audio: AudioStream | None
    packets: list[av.Packet]
    offset_s: float
    """Added to a time stamp, gives the time in the recording."""

    def pictures(self) -> Iterator[Shown]:
        decoder = self.video.codec_context
        decoder.options = dict(DECODER_OPTIONS)
        decoder.thread_count, decoder.thread_type = 2, "AUTO"
        for time_s, frame in self._decoded(self.video):
            yield Shown(time_s, frame, decoder.sample_aspect_ratio or av.AVRational(1))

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
                        yield frame.pts / 90_000 + self.offset_s, frame


class Recording:
    """A transport stream of one programme. Times are seconds from its first picture."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with open_regular(path) as file:
            self._runs = find_runs(file)
        if not self._runs:
            raise StbfilterError("there is no picture yet, or the video is scrambled")
        self.duration_s = self._runs[-1].end_s

    def excerpts(self, start_s: float, end_s: float) -> Iterator[Excerpt]:
        """Each begins at a key frame, so often early. It is valid until the next is taken."""
        for run in self._runs:
            if run.start_s < end_s and start_s < run.end_s:
                with self._open(run) as container:
                    if container and (excerpt := _excerpt(container, run, start_s, end_s)):
                        yield excerpt

    def picture_at(self, time_s: float) -> Shown:
        """The picture at that time or, where it is damaged, one near it."""
        time_s = max(0, min(time_s, self.duration_s - 0.2))
        for span_s in (0.2, 5):
            shown = None
            for excerpt in self.excerpts(time_s, time_s + span_s):
                for shown in excerpt.pictures():
                    if shown.time_s >= time_s - 0.01:
                        return shown
            if shown:
                return shown
        raise StbfilterError("no picture can be decoded there; the video is damaged or scrambled")

    @contextmanager
    def _open(self, run: Run) -> Iterator[InputContainer | None]:
        with open_regular(self._path) as file:
            try:
                container = av.open(_Window(file, run), "r", "mpegts", DECODER_OPTIONS)
            except av.FFmpegError:
                yield None
                return
            with container:
                yield container


def _excerpt(container: InputContainer, run: Run, start_s: float, end_s: float) -> Excerpt | None:
    videos = [s for s in container.streams.video if s.codec_context and s.start_time is not None]
    if not videos:
        return None
    video = videos[0]
    sounds = (s for s in container.streams.audio if s.codec_context and s.codec_context.rate)
    audio = next(sounds, None)
    offset_s = run.start_s - (video.start_time or 0) / 90_000
    first, last = (round((time_s - offset_s) * 90_000) for time_s in (start_s, end_s))
    for look_back_s in _LOOK_BACK_S:
        with suppress(av.FFmpegError):  # too short to seek in
            container.seek(first - round(look_back_s * 90_000), stream=video, any_frame=True)
        packets = list(_read(container, video, audio, last))
        keys = [
            index
            for index, packet in enumerate(packets)
            if packet.stream_index == video.index
            and packet.is_keyframe
            and packet.pts is not None
            and packet.pts <= first
        ]
        if keys or start_s - look_back_s < run.start_s:
            break
    skipped = keys[-1] if keys else 0
    sound = [packet for packet in packets[:skipped] if packet.stream_index != video.index]
    return Excerpt(video, audio, sound + packets[skipped:], offset_s)


def _read(
    container: InputContainer, video: VideoStream, audio: AudioStream | None, last: int
) -> Iterator[av.Packet]:
    """Packets until those that are shown at the time stamp `last`."""
    late = 0.0
    # IndexError: a stream that appears in mid-file.
    with suppress(av.FFmpegError, IndexError):
        for packet in container.demux(*filter(None, (video, audio))):
            is_video = packet.stream_index == video.index
            if is_video and packet.dts is not None:
                late = (packet.dts - last) / 90_000
            if late > _MUX_SKEW_S:
                return
            if packet.size and not (is_video and late > 0.1):
                yield packet


class _Window(io.RawIOBase):
    """A run's bytes, as a file of their own."""

    def __init__(self, file: BinaryIO, run: Run) -> None:
        self._descriptor = file.fileno()
        self._first = run.first_byte
        self._size = run.end_byte - run.first_byte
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
