"""Tiny generated footage. A part is `(seed, seconds)` or `(seed, seconds, start_s)` of a scene."""

from functools import cache

import numpy as np
from PIL import Image

from stbfilter.demo.footage import Scene, write_video

SIZE = (320, 180)
BLACK = None
"""In place of a seed: black frames."""


@cache
def scene(seed, size=SIZE):
    return Scene(seed, size)


def picture(seed, time_s=0.0, size=SIZE):
    """One RGB frame."""
    if seed is BLACK:
        return np.zeros((size[1], size[0], 3), np.uint8)
    return scene(seed, size).picture(time_s)


def frames(parts, fps=25, size=SIZE):
    for seed, seconds, *start in parts:
        for index in range(round(seconds * fps)):
            yield picture(seed, sum(start) + float(index / fps), size)


def video(path, parts, fps=25, size=SIZE, **options):
    """Write parts as .ts, .mp4 and so on. `mux_options={"muxrate": "1000000"}` adds nulls."""
    return write_video(path, frames(parts, fps, size), fps, **options)


def still(path, seed, time_s=0.0, size=SIZE):
    """Write one frame as .jpg, .png and so on."""
    Image.fromarray(picture(seed, time_s, size)).save(path, quality=92)
    return path


def tune(seed, seconds):
    """Mono float32 sound at 8 kHz: chords that change ten times a second."""
    pitches_hz = np.random.default_rng(seed).uniform(250, 3200, (round(seconds * 10), 24))
    turns = np.cumsum(pitches_hz.repeat(800, 0) / 8000, 0)
    return (np.sin(2 * np.pi * turns).mean(1)).astype(np.float32)
