"""Snapshots, thumbnails and playback."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from stbfilter.media import playback
from stbfilter.media.playback import as_displayed, display_size
from stbfilter.media.recording import Playable, PlayableExample
from stbfilter.memory_file import memory_file

THUMBNAIL_HEIGHT = 288
SNAPSHOT_HEIGHT = 432
WAVEFORM_S = 3.0

_WAVEFORM_BARS, _BAR_PIXELS = 64, 8
_GROUND, _BAR = (23, 32, 51), (127, 171, 255)
_QUIETEST_FULL_BAR = 0.02  # so that hiss is not drawn as loud as speech


class Plan(NamedTuple):
    """How a file divides into segments for a browser."""

    duration_s: float
    segment_s: float
    segments: int
    media_type: str


def snapshot(stream: bytes) -> bytes:
    """The first picture, which needs no other to be decoded."""
    with as_recording(stream) as recording:
        return _displayed(recording, 0, SNAPSHOT_HEIGHT)


def look_back(stream: bytes, at_s: float) -> bytes:
    with as_recording(stream) as recording:
        return _displayed(recording, at_s, THUMBNAIL_HEIGHT)


def thumbnail(path: Path, at_s: float) -> bytes:
    return _displayed(Playable(path), at_s, THUMBNAIL_HEIGHT)


def plan_playback(path: Path, is_example: bool) -> Plan:
    source = PlayableExample(path) if is_example else Playable(path)
    segments = playback.segment_count(source.duration_s)
    duration_s = min(source.duration_s, segments * playback.SEGMENT_S)
    media_type = playback.SOUND_TYPE if source.is_sound_only else playback.VIDEO_TYPE
    return Plan(duration_s, playback.SEGMENT_S, segments, media_type)


def segment(path: Path, is_example: bool, index: int) -> bytes | None:
    source = PlayableExample(path) if is_example else Playable(path)
    exists = index < playback.segment_count(source.duration_s)
    return playback.convert_segment(source, index) if exists else None


def waveform(source: Playable, start_s: float, length_s: float) -> Image.Image:
    """Stands in for a picture where there is only sound."""
    length_s = max(0.1, min(length_s, source.duration_s - start_s))
    parts = np.array_split(source.sound(start_s, length_s).mean(axis=0), _WAVEFORM_BARS)
    levels = np.nan_to_num([part.std() for part in parts])
    reach = 0.01 + 0.7 * levels / max(levels.max(), _QUIETEST_FULL_BAR)
    bars = np.abs(np.linspace(-1, 1, THUMBNAIL_HEIGHT))[:, None, None] < reach[:, None]
    bars = (bars & (np.arange(_BAR_PIXELS) < _BAR_PIXELS * 0.6)).reshape(THUMBNAIL_HEIGHT, -1, 1)
    return Image.fromarray(np.where(bars, _BAR, _GROUND).astype(np.uint8))


@contextmanager
def as_recording(stream: bytes, languages: Collection[str] = ()) -> Iterator[Playable]:
    with memory_file(stream) as file:
        yield Playable(Path(f"/proc/self/fd/{file.fileno()}"), languages)


def as_jpeg(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=82)
    return data.getvalue()


def _displayed(source: Playable, at_s: float, max_height: int) -> bytes:
    if source.is_sound_only:
        return as_jpeg(waveform(source, max(0, at_s - WAVEFORM_S / 2), WAVEFORM_S))
    shown = source.picture_at(at_s)
    return as_jpeg(next(as_displayed([shown], display_size(shown, max_height))).to_image())
