"""What workers do. Each worker is a process, so it has the one analyser here to itself."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.engine.examples import ClipDescriptor, ClipExample, PictureExample
from stbfilter.engine.local import VideoRun
from stbfilter.media.analyser import Analyser
from stbfilter.media.examples import load_clip, load_picture, picture_views

_analysers: dict[int, Analyser] = {}


class Analysed(NamedTuple):
    frames: list[tuple[int, np.void]]
    errors: int
    cpu_s: float


def warm_up() -> None:
    noise = np.random.default_rng(0).integers(0, 256, (PICTURE_HEIGHT, PICTURE_WIDTH, 3), np.uint8)
    picture_views(Picture(noise, 16 / 9))


def analyse(runs: list[VideoRun]) -> Analysed:
    started_s, frames, errors = time.process_time(), [], 0
    for stream_type, units, last in runs:
        analyser = _analysers.pop(stream_type, None) or Analyser(stream_type)
        errors -= analyser.errors
        for unit in units:
            frames += analyser.feed(unit.payload, unit.pts)
        if last:
            frames += analyser.flush()
        else:
            _analysers[stream_type] = analyser
        errors += analyser.errors
    return Analysed(frames, errors, time.process_time() - started_s)


def load_example(
    path: Path, descriptor: ClipDescriptor | None, cache_dir: Path
) -> PictureExample | ClipExample:
    """A picture has no descriptor to choose."""
    return load_clip(path, cache_dir, descriptor) if descriptor else load_picture(path, cache_dir)
