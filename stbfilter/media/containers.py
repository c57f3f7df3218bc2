"""Opening a file of any kind that FFmpeg's libraries read, and choosing its streams."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from stbfilter.errors import StbfilterError
from stbfilter.media.frames import DECODER_OPTIONS, MAX_FRAME_PIXELS

_MAX_READ_ERRORS = 100  # in a row
_SURVEYED_PACKETS = 500
_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg draws text files as video
# No protocol has this name, so a playlist or a reference inside a file can open nothing.
_NO_OTHER_INPUT = {"protocol_whitelist": "none"}


class MediaFile(NamedTuple):
    """An open file with its main streams. It has at least one of the two."""

    container: InputContainer
    video: VideoStream | None
    audio: AudioStream | None

    @property
    def duration_s(self) -> float | None:
        """As the file states it, which a damaged file may do wrongly."""
        stream = self.video or self.audio
        if stream and stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        return self.container.duration / av.time_base if self.container.duration else None

    @property
    def clock_may_jump(self) -> bool:
        return clock_may_jump(self.container)


def clock_may_jump(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def open_regular(path: Path | str) -> BinaryIO:
    """Open a file under no name, so that only its content says what it is."""
    try:
        if not Path(path).is_file():
            Path(path).stat()
            raise StbfilterError(f"{path} is not a file; name a video, picture or sound file")
        return os.fdopen(os.open(path, os.O_RDONLY), "rb")
    except OSError as error:
        raise StbfilterError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def open_media(path: Path | str) -> Iterator[MediaFile]:
    """The file cannot lead to any other file or address."""
    with _opened(path) as container:
        media = MediaFile(container, _main_video(container, path), _main_audio(container))
        if not (media.video or media.audio):
            raise StbfilterError(
                f"{path} holds no video or sound in a known format; check that it plays"
            )
        yield media


def moving_streams(path: Path | str) -> set[int]:
    """The indexes of the video streams that have more than one picture."""
    with _opened(path) as container:
        opening = islice(packets(container, [*container.streams.video]), _SURVEYED_PACKETS)
        counts = Counter(packet.stream_index for packet in opening)
    return {index for index, count in counts.items() if count > 1}


def packets(container: InputContainer, streams: Sequence[Stream]) -> Iterator[av.Packet]:
    """As many as a damaged file yields."""
    errors = 0
    while errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(*streams):
                if packet.size:  # an empty one would end decoding
                    errors = 0
                    yield packet
            return
        except av.FFmpegError, IndexError:  # IndexError: a stream that appears in mid-file
            errors += 1


@contextmanager
def _opened(path: Path | str) -> Iterator[InputContainer]:
    with open_regular(path) as file:
        try:
            container = av.open(
                file, "r", options=DECODER_OPTIONS, container_options=_NO_OTHER_INPUT
            )
        except (av.FFmpegError, OSError) as error:
            raise StbfilterError(
                f"{path} is not a video or sound file, or its header is missing or damaged; "
                "check that it plays"
            ) from error
        with container:
            yield container


def _main_video(container: InputContainer, path: Path | str) -> VideoStream | None:
    """The largest that moves. A cover picture is not always marked as one."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None
        and stream.codec_context.name not in _TEXT_CODECS
        and not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        return None
    moving = moving_streams(path) if len(streams) > 1 else ()
    sizes = {each: (each.codec_context.width, each.codec_context.height) for each in streams}
    stream = max(streams, key=lambda each: (each.index in moving, math.prod(sizes[each])))
    width, height = sizes[stream]
    if width * height > MAX_FRAME_PIXELS:
        raise StbfilterError(f"{path} is {width}x{height}, which is larger than 8K; scale it down")
    return stream


def _main_audio(container: InputContainer) -> AudioStream | None:
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(streams, key=lambda s: bool(s.disposition & Disposition.default), default=None)
