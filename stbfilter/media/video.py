"""Pictures from a video file of any kind that FFmpeg's libraries read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from stbfilter.descriptors.catalog import Picture
from stbfilter.errors import StbfilterError
from stbfilter.media.decoding import Decoder
from stbfilter.media.frames import DECODER_OPTIONS, MAX_FRAME_PIXELS, Converter

MAX_DURATION_S = 7 * 24 * 3600

_MAX_STEP_S = 10  # in a broadcast format, a longer step between pictures is a jump of the clock
_MAX_READ_ERRORS = 100  # in a row
_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg draws text files as video
# No protocol has this name, so a playlist or a reference inside a file can open nothing.
_NO_OTHER_INPUT = {"protocol_whitelist": "none"}


class VideoInfo(NamedTuple):
    duration_s: float | None
    """As the file states it, which a damaged file may do wrongly."""
    width: int
    height: int
    frame_rate_hz: float | None
    codec: str
    container: str


class _Timed(NamedTuple):
    time_s: float
    frame: av.VideoFrame
    pixel_aspect: av.AVRational


def open_regular(path: Path | str) -> BinaryIO:
    """Open a file under no name, so that only its content says what it is."""
    try:
        if not Path(path).is_file():
            Path(path).stat()
            raise StbfilterError(f"{path} is not a file; name a video or picture file")
        return os.fdopen(os.open(path, os.O_RDONLY), "rb")
    except OSError as error:
        raise StbfilterError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def open_video(path: Path | str) -> Iterator[tuple[InputContainer, VideoStream]]:
    """A file and its main video stream. The file cannot lead to any other file or address."""
    with open_regular(path) as file:
        try:
            container = av.open(
                file, "r", options=DECODER_OPTIONS, container_options=_NO_OTHER_INPUT
            )
        except (av.FFmpegError, OSError) as error:
            raise StbfilterError(
                f"{path} is not a video, or its header is missing or damaged; check that it plays"
            ) from error
        with container:
            yield container, _main_stream(container, path)


def probe(path: Path | str) -> VideoInfo:
    with open_video(path) as (container, stream):
        duration_s = None
        if stream.duration and stream.time_base:
            duration_s = float(stream.duration * stream.time_base)
        elif container.duration:
            duration_s = container.duration / av.time_base
        rate_hz = float(stream.guessed_rate) if stream.guessed_rate else None
        codec = stream.codec_context
        return VideoInfo(
            duration_s, codec.width, codec.height, rate_hz, codec.name, container.format.name
        )


def read_pictures(path: Path | str, rate_hz: float) -> Iterator[tuple[float, Picture]]:
    """The frame nearest each tick, once, with its own time counted from the first picture."""
    converter = Converter()
    found = False
    with open_video(path) as (container, stream):
        for time_s, frame, pixel_aspect in _nearest(_timed_frames(container, stream), rate_hz):
            if time_s > MAX_DURATION_S:
                raise StbfilterError(f"{path} runs for over {MAX_DURATION_S // 3600} h; split it")
            try:
                picture = converter.picture(frame, pixel_aspect)
            except av.FFmpegError:
                continue  # a damaged header can state a size or format that nothing scales
            found = True
            yield time_s, picture
    if not found:
        raise StbfilterError(
            f"{path} has no picture that can be decoded; it may be scrambled, damaged, cut short "
            "or larger than 8K"
        )


def clock_may_jump(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def _main_stream(container: InputContainer, path: Path | str) -> VideoStream:
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None
        and stream.codec_context.name not in _TEXT_CODECS
        and not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise StbfilterError(f"{path} holds no video in a known format; check that it plays")
    stream = max(streams, key=lambda each: each.codec_context.width * each.codec_context.height)
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        raise StbfilterError(f"{path} is {width}x{height}, which is larger than 8K; scale it down")
    return stream


def _nearest(frames: Iterator[_Timed], rate_hz: float) -> Iterator[_Timed]:
    """A frame is the nearest to every tick between the midpoints with its two neighbours."""
    held = next(frames, None)
    if held is None:
        return
    tick = 0
    for following in frames:
        midpoint = (held.time_s + following.time_s) / 2 * rate_hz + 1e-6  # ties go to the earlier
        if tick <= midpoint:
            yield held
            tick = int(midpoint) + 1
        held = following
    if tick <= held.time_s * rate_hz + 1e-6:
        yield held


def _timed_frames(container: InputContainer, stream: VideoStream) -> Iterator[_Timed]:
    """Frames on a timeline that starts at 0 and runs on through wraps and jumps."""
    decoder = stream.codec_context
    # The container's pixel shape overrides the codec's, which may change along a broadcast.
    stated = stream.sample_aspect_ratio
    override = stated if stated != decoder.sample_aspect_ratio else None
    may_jump = clock_may_jump(container)
    stamped_in_decoding_order = container.format.name == "avi"
    unit_s = float(stream.time_base or 0)
    period_s = 1 / float(stream.guessed_rate or 25)
    time_s, offset_s = -period_s, None
    for frame in _frames(container, stream):
        stamp = frame.dts if stamped_in_decoding_order else frame.pts
        step_s = period_s
        if stamp is not None:
            stated_s = -1 if offset_s is None else stamp * unit_s + offset_s - time_s
            if stated_s > 0 and (stated_s <= _MAX_STEP_S or not may_jump):
                step_s = stated_s
            elif stated_s > -0.5 and stated_s <= 0:
                continue  # stamps out of order: the timeline is already past this frame
            else:
                offset_s = time_s + step_s - stamp * unit_s
        time_s += step_s
        yield _Timed(time_s, frame, override or decoder.sample_aspect_ratio)


def _frames(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    stream.codec_context.thread_type = "AUTO"
    decoder = Decoder(stream.codec_context)
    for packet in _packets(container, stream):
        yield from decoder.decode(packet)
    yield from decoder.decode(None)


def _packets(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    errors = 0
    while errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(stream):
                if packet.size:  # an empty one would end decoding
                    errors = 0
                    yield packet
            return
        except (av.FFmpegError, IndexError):  # IndexError: a stream that appears in mid-file
            errors += 1
