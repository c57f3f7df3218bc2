"""Converts parts of a file to what every browser plays: H.264 and AAC in fragmented MP4."""

import io
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path

import av
import av.filter
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.video.stream import VideoStream

from stbfilter.media.recording import SAMPLE_RATE_HZ, OnScreen, Playable

VIDEO_TYPE = 'video/mp4; codecs="avc1.42c01f, mp4a.40.2"'
SOUND_TYPE = 'audio/mp4; codecs="mp4a.40.2"'
SEGMENT_S = 3.2
"""A whole number of AAC frames, and of pictures at both rates, so segments join with no gap."""
MAX_HEIGHT = 576

_AAC_FRAME = 1024
_RUN_UP = 2 * _AAC_FRAME  # AAC frames overlap, so the encoder must hear both neighbours
_RUN_UP_S = _RUN_UP / SAMPLE_RATE_HZ
_MAX_WIDTH = 1024
_BT709 = 1  # H.273, table 4


def segment_count(duration_s: float) -> int:
    """A last scrap of under a quarter of a second is left out."""
    return max(1, math.ceil((duration_s - 0.25) / SEGMENT_S))


def convert_segment(source: Playable, index: int) -> bytes:
    """A file of its own that starts at time 0. Damage shows as a held picture, and silence."""
    start_s = index * SEGMENT_S
    data = io.BytesIO()
    flags = {"movflags": "empty_moov+default_base_moof+frag_custom+skip_trailer"}
    with av.open(data, "w", "mp4", container_options=flags) as output:
        _write(output, source, start_s, min(SEGMENT_S, source.duration_s - start_s), True)
    return data.getvalue()


def cut_clip(source: Playable, start_s: float, length_s: float, target: Path) -> None:
    """Write some seconds as an MP4 file, with the pictures and the sound that there are."""
    has_sound = any(passage.audio for passage in source.passages(start_s, start_s + 1))
    with av.open(str(target), "w", "mp4") as output:
        _write(output, source, start_s, length_s, has_sound)


def as_displayed(pictures: Iterable[OnScreen], size: tuple[int, int]) -> Iterator[av.VideoFrame]:
    """Deinterlaced and scaled frames, each with its time in milliseconds as its `pts`."""

    def kind(shown: OnScreen) -> tuple[int, int, str]:
        return shown.frame.width, shown.frame.height, shown.frame.format.name

    for (width, height, pixels), alike in groupby(pictures, kind):
        graph, unit = av.filter.Graph(), Fraction(1, 1000)
        graph.threads = 1
        graph.link_nodes(
            graph.add_buffer(None, width, height, av.VideoFormat(pixels), time_base=unit),
            graph.add("yadif", "deint=interlaced"),
            graph.add("scale", f"{size[0]}:{size[1]}:out_color_matrix=bt709:out_range=tv"),
            graph.add("format", "yuv420p"),
            graph.add("settb", "1/1000"),
            graph.add("buffersink"),
        ).configure()
        for shown in chain(alike, [None]):
            if shown:
                shown.frame.pts, shown.frame.time_base = round(shown.time_s * 1000), unit
            graph.vpush(shown.frame if shown else None)
            yield from _ready(graph)


def steady_frames(
    source: Playable, start_s: float, count: int, rate_hz: int, size: tuple[int, int]
) -> Iterator[av.VideoFrame]:
    """Exactly `count` of them. Damage shows as a held picture."""
    passages = source.passages(start_s, start_s + count / rate_hz)
    shown = _from((each for passage in passages for each in passage.pictures()), start_s)
    first = next(shown, None) or _black(start_s)
    return _at_ticks(as_displayed(chain([first], shown), size), start_s, count, rate_hz)


def rate_for(video: VideoStream | None) -> int:
    """Pictures a second, after conversion."""
    return 30 if video and round(float(video.guessed_rate or 25)) % 25 else 25


def display_size(shown: OnScreen, max_height: int = MAX_HEIGHT) -> tuple[int, int]:
    """Even numbers of square pixels."""
    width, height = shown.frame.width * float(shown.pixel_aspect), shown.frame.height
    scale = min(1, max_height / height, _MAX_WIDTH / width)
    return 2 * max(8, round(width * scale / 2)), 2 * max(8, round(height * scale / 2))


def _ready(graph: av.filter.Graph) -> Iterator[av.VideoFrame]:
    try:
        while True:
            yield graph.vpull()
    except av.BlockingIOError, av.EOFError:
        return


def _write(
    output: OutputContainer, source: Playable, start_s: float, length_s: float, with_sound: bool
) -> None:
    if not with_sound:
        _write_video(output, source, start_s, length_s, None)
        return
    audio = add_audio(output)
    samples = math.ceil(round(length_s * SAMPLE_RATE_HZ) / _AAC_FRAME) * _AAC_FRAME + 2 * _RUN_UP
    if source.is_sound_only:
        sound = source.sound(start_s - _RUN_UP_S, samples / SAMPLE_RATE_HZ)
    else:
        sound = np.zeros((2, samples), np.float32)
        _write_video(output, source, start_s, length_s, sound)
    _write_sound(output, audio, sound)


def _write_video(
    output: OutputContainer,
    source: Playable,
    start_s: float,
    length_s: float,
    sound: np.ndarray | None,
) -> None:
    """Also fills `sound`, which comes from the same packets."""
    source_rates_hz = []

    def pictures() -> Iterator[OnScreen]:
        for passage in source.passages(start_s, start_s + length_s + _RUN_UP_S):
            if passage.video:
                source_rates_hz.append(rate_for(passage.video))
            if sound is not None:
                passage.mix_into(sound, start_s - _RUN_UP_S)
            yield from _from(passage.pictures(), start_s)

    shown = pictures()
    first = next(shown, None) or _black(start_s)
    rate_hz = source_rates_hz[0] if source_rates_hz else rate_for(None)
    size = display_size(first)
    video, frames = add_video(output, size, rate_hz), as_displayed(chain([first], shown), size)
    count = math.ceil(length_s * rate_hz - 1e-6)
    for number, frame in enumerate(_at_ticks(frames, start_s, count, rate_hz)):
        frame.pts, frame.time_base = number, Fraction(1, rate_hz)
        frame.pict_type = av.video.frame.PictureType.NONE
        output.mux(video.encode(frame))
    output.mux(video.encode(None))
    for _ in shown:  # a later run may still hold sound
        pass


def _from(pictures: Iterator[OnScreen], start_s: float) -> Iterator[OnScreen]:
    """Leaves out those that are gone by `start_s`. A file may hold one picture for seconds."""
    held: list[OnScreen] = []
    for shown in pictures:
        if shown.time_s > start_s:
            yield from chain(held, [shown], pictures)
            return
        held = [shown]
    yield from held


def _at_ticks(
    frames: Iterator[av.VideoFrame], start_s: float, count: int, rate_hz: int
) -> Iterator[av.VideoFrame]:
    """The frame that is on the screen at each tick."""
    current, following = next(frames), next(frames, None)
    for tick in range(count):
        while following and (following.pts or 0) < 1000 * (start_s + (tick + 0.5) / rate_hz):
            current, following = following, next(frames, None)
        yield current


def _black(time_s: float) -> OnScreen:
    frame = av.VideoFrame.from_ndarray(np.zeros((180, 320, 3), np.uint8), format="rgb24")
    return OnScreen(time_s, frame, av.AVRational(1))


def add_video(output: OutputContainer, size: tuple[int, int], rate_hz: int) -> VideoStream:
    options = {"preset": "ultrafast", "crf": "25", "maxrate": "4M", "bufsize": "4M"}
    video = output.add_stream("libx264", rate_hz, options)
    assert isinstance(video, VideoStream)
    video.codec_context.width, video.codec_context.height = size
    video.codec_context.thread_count = 1
    video.codec_context.colorspace = _BT709
    return video


def add_audio(output: OutputContainer) -> AudioStream:
    audio = output.add_stream("aac", SAMPLE_RATE_HZ, {"aac_coder": "fast"}, layout="stereo")
    audio.codec_context.bit_rate = 128_000
    return audio


def sound_frame(sound: np.ndarray) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.nan_to_num(sound).clip(-1, 1), "fltp", "stereo")
    frame.rate, frame.pts, frame.time_base = SAMPLE_RATE_HZ, 0, Fraction(1, SAMPLE_RATE_HZ)
    return frame


def _write_sound(output: OutputContainer, audio: AudioStream, sound: np.ndarray) -> None:
    frame = sound_frame(sound)
    for packet in audio.encode(frame) + audio.encode(None):
        if packet.pts is not None and _RUN_UP <= packet.pts < frame.samples - _RUN_UP:
            packet.pts = packet.dts = packet.pts - _RUN_UP
            output.mux(packet)
