"""Snapshots, thumbnails and playback."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from stbfilter.media import playback
from stbfilter.media.playback import as_displayed, display_size
from stbfilter.media.recording import Playable, Shown

THUMBNAIL_HEIGHT = 288
SNAPSHOT_HEIGHT = 432


class Plan(NamedTuple):
    duration_s: float
    segment_s: float
    segments: int
    media_type: str


def snapshot(stream: bytes) -> bytes:
    """The first picture, which needs no other to be decoded."""
    with as_recording(stream) as recording:
        return _displayed(recording.picture_at(0), SNAPSHOT_HEIGHT)


def look_back(stream: bytes, ago_s: float) -> bytes | None:
    with as_recording(stream) as recording:
        at_s = recording.duration_s - ago_s
        return _displayed(recording.picture_at(at_s), THUMBNAIL_HEIGHT) if at_s > -0.5 else None


def thumbnail(path: Path, at_s: float) -> bytes:
    return _displayed(Playable(path).picture_at(at_s), THUMBNAIL_HEIGHT)


def plan_playback(path: Path) -> Plan:
    duration_s = Playable(path).duration_s
    segments = playback.segment_count(duration_s)
    duration_s = min(duration_s, segments * playback.SEGMENT_S)
    return Plan(duration_s, playback.SEGMENT_S, segments, playback.VIDEO_TYPE)


def segment(path: Path, index: int) -> bytes | None:
    recording = Playable(path)
    exists = index < playback.segment_count(recording.duration_s)
    return playback.convert_segment(recording, index) if exists else None


@contextmanager
def as_recording(stream: bytes) -> Iterator[Playable]:
    with os.fdopen(os.memfd_create("stream"), "wb") as file:
        file.write(stream)
        file.flush()
        yield Playable(Path(f"/proc/self/fd/{file.fileno()}"))


def as_jpeg(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=82)
    return data.getvalue()


def _displayed(shown: Shown, max_height: int) -> bytes:
    return as_jpeg(next(as_displayed([shown], display_size(shown, max_height))).to_image())
