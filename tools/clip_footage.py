"""The shared footage as clip examples, described once and kept.

There are only 36 minutes of it, so it is also described upside down, on its side and as a
negative. That gives five times as many real clips again, none of which ever airs.
"""

import pickle
import sys
from functools import cache

import numpy as np
from PIL import Image

from stbfilter.descriptors.catalog import Picture
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipExample, ClipFilter
from stbfilter.media.examples import REVISION, frame_views
from stbfilter.media.video import read_pictures
from tools.bench.row import CACHE, SHARED

TURNS = (0, 180, 90)
Described = tuple[np.ndarray, np.ndarray]


@cache
def videos(degrees: int) -> dict[str, Described]:
    """Each video's frames, and which are flat."""
    path = CACHE / f"clip-footage-{REVISION}.pickle"
    if not path.exists():
        print("Describing the footage as clips; this takes three minutes, once.", file=sys.stderr)
        described = {turn: {} for turn in TURNS}
        for video in sorted((SHARED / "data" / "footage").glob("*.mp4")):
            pictures = list(read_pictures(video, CLIP_FRAMES_PER_S))
            for turn in TURNS:
                views = [frame_views([_turned(picture, turn)], "layout") for _, picture in pictures]
                described[turn][video.stem] = tuple(map(np.array, zip(*views, strict=True)))
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(described))
    return pickle.loads(path.read_bytes())[degrees]


def cut(name: str, described: Described, seconds: float) -> list[ClipFilter]:
    """Consecutive clips, less those that are mostly flat."""
    frames, flat = described
    length = round(seconds * CLIP_FRAMES_PER_S)
    parts = {
        f"{name} {start / CLIP_FRAMES_PER_S:g}": slice(start, start + length)
        for start in range(0, len(frames) - length + 1, length)
    }
    return [
        ClipFilter(key, ClipExample(key, "layout", frames[part], flat[part]))
        for key, part in parts.items()
        if flat[part].mean() < 0.5
    ]


def never_aired(seconds: float = 10) -> list[ClipFilter]:
    """Over a thousand clips, in a fixed random order."""
    clips = []
    for turn in TURNS:
        frames, flat = map(np.concatenate, zip(*videos(turn).values(), strict=True))
        # The layout of a negative is the negated layout.
        clips += cut(f"negative, turned {turn},", (-frames, flat), seconds)
        clips += cut(f"turned {turn},", (frames, flat), seconds) if turn else []
    return [clips[i] for i in np.random.default_rng(0).permutation(len(clips))]


def _turned(picture: Picture, degrees: int) -> Picture:
    image = Image.fromarray(picture.rgb)
    return picture._replace(rgb=np.array(image.rotate(degrees, expand=True).resize(image.size)))
