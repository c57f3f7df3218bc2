"""A proof clip: one airing alone as an MP4, with its channel and time under the picture."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from stbfilter.errors import StbfilterError
from stbfilter.media import playback
from stbfilter.media.caption import Caption
from stbfilter.media.recording import SAMPLE_RATE_HZ, Playable

_STEP_S = 10  # how much is held in memory at once
_RADIO_SIZE = (640, 120)
_BLACK, _NO_COLOUR = 16, 128
_SEAM_S = 0.5  # how much a file that is still being written may lack


class ProofFile(NamedTuple):
    """A recording that holds some of the airing."""

    path: Path
    offset_s: float
    """How far into it the clip begins. It is negative if the file begins later."""
    open: bool


class ProofOrder(NamedTuple):
    """All that a clip is made from."""

    channel: str
    start: float
    """Unix time."""
    length_s: float
    files: tuple[ProofFile, ...]
    zone: tzinfo | None = None
    languages: tuple[str, ...] = ()


class _Portion(NamedTuple):
    """Some pictures of the clip that come from one file, or that no file has."""

    source: Playable | None
    start_s: float
    pictures: int


def write_proof(order: ProofOrder, target: Path) -> None:
    """What was not recorded is black and silent, so that the clock stays true."""
    sources = [Playable(file.path, order.languages) for file in order.files]
    last = order.files[-1]
    if last.open and sources[-1].duration_s - last.offset_s < order.length_s - _SEAM_S:
        raise StbfilterError("the airing is still being written; try again in a few seconds")
    size, rate_hz = _format(sources[0], max(0, order.files[0].offset_s))
    caption, number = Caption(order.channel, *size), 0

    @lru_cache(1)
    def band(second: int) -> np.ndarray:
        moment = datetime.fromtimestamp(second).astimezone(order.zone)
        return caption.luma(f"{moment:%Y-%m-%d %H:%M:%S %Z}")

    with av.open(str(target), "w", "mp4", container_options={"movflags": "faststart"}) as output:
        video = playback.add_video(output, (size[0], size[1] + caption.height), rate_hz)
        audio = playback.add_audio(output)
        for stretch in _stretches(order, sources, rate_hz):
            sound = _sound(stretch, rate_hz)
            sound.pts = number * SAMPLE_RATE_HZ // rate_hz
            output.mux(audio.encode(sound))
            for planes in _pictures(stretch, size, rate_hz):
                frame = _above(planes, band(int(order.start + number / rate_hz)))
                frame.pts, frame.time_base = number, Fraction(1, rate_hz)
                output.mux(video.encode(frame))
                number += 1
        output.mux([*video.encode(None), *audio.encode(None)])


def _format(source: Playable, at_s: float) -> tuple[tuple[int, int], int]:
    if source.is_sound_only:
        return _RADIO_SIZE, playback.rate_for(None)
    rates_hz = [playback.rate_for(passage.video) for passage in source.passages(at_s, at_s + 1)]
    size = playback.display_size(source.picture_at(at_s))
    return size, rates_hz[0] if rates_hz else playback.rate_for(None)


def _stretches(order: ProofOrder, sources: list[Playable], rate_hz: int) -> Iterator[_Portion]:
    """Where files overlap, the earlier one serves."""
    total, done = max(1, int(order.length_s * rate_hz)), 0
    for file, source in zip(order.files, sources, strict=True):
        for giver, until_s in (None, 0), (source, source.duration_s):
            until = min(total, round((until_s - file.offset_s) * rate_hz))
            while done < until:
                count = min(until - done, _STEP_S * rate_hz)
                yield _Portion(giver, file.offset_s + done / rate_hz, count)
                done += count
    if not done:
        raise StbfilterError("the recording ends before this airing begins")


def _sound(stretch: _Portion, rate_hz: int) -> av.AudioFrame:
    source, start_s, count = stretch
    if source:
        return playback.sound_frame(source.sound(start_s, count / rate_hz))
    return playback.sound_frame(np.zeros((2, count * SAMPLE_RATE_HZ // rate_hz), np.float32))


def _pictures(stretch: _Portion, size: tuple[int, int], rate_hz: int) -> Iterator[np.ndarray]:
    """Each is the three planes of 4:2:0, end to end."""
    source, start_s, count = stretch
    if source and not source.is_sound_only:
        for frame in playback.steady_frames(source, start_s, count, rate_hz, size):
            yield frame.to_ndarray().ravel()
    else:
        pixels = size[0] * size[1]
        black = np.repeat(np.array([_BLACK, _NO_COLOUR], np.uint8), [pixels, pixels // 2])
        yield from [black] * count


def _above(planes: np.ndarray, band: np.ndarray) -> av.VideoFrame:
    pixels = len(planes) * 2 // 3
    luma, blue, red = np.split(planes, [pixels, pixels + pixels // 4])
    grey = np.full(band.size // 4, _NO_COLOUR, np.uint8)
    joined = np.concatenate([luma, band.ravel(), blue, grey, red, grey])
    return av.VideoFrame.from_ndarray(joined.reshape(-1, band.shape[1]), "yuv420p")
