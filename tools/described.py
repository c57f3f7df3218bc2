"""The shared footage as S-frames, described once and kept for benchmarks and experiments."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION, S_FRAMES_PER_S
from stbfilter.filtering.index import Query
from stbfilter.filtering.measure import Measure
from stbfilter.media.examples import picture_views
from stbfilter.media.video import read_pictures
from stbfilter.metadata.annotator import Annotator
from tools.bench.row import CACHE, SHARED


@dataclass(frozen=True)
class Footage:
    """Each array but `layouts` has one entry an S-frame, the videos one after another."""

    descriptions: np.ndarray
    sources: np.ndarray
    """The name of the video."""
    changes: np.ndarray
    """The mean change of the pixels since the S-frame before, 0 to 255."""
    view_ends: np.ndarray
    layouts: np.ndarray
    """Each frame's views as an example, which end at `view_ends`."""

    def examples(self, count: int, among: np.ndarray | bool = True) -> np.ndarray:
        """The numbers of frames chosen at random, none of them flat."""
        usable = np.flatnonzero(~self.descriptions["flat"] & among)
        return np.random.default_rng(0).choice(usable, count, replace=False)

    def queries(self, frames: Iterable[int], measure: Measure) -> list[Query]:
        return [(self._views(frame, measure), measure) for frame in frames]

    def _views(self, frame: int, measure: Measure) -> np.ndarray:
        if "layout" not in measure.weights:
            return self.descriptions[frame : frame + 1]
        layouts = self.layouts[self.view_ends[frame - 1] if frame else 0 : self.view_ends[frame]]
        views = self.descriptions[frame : frame + 1].repeat(len(layouts))
        views["layout"] = layouts
        return views


@cache
def footage() -> Footage:
    path = CACHE / "described.npz"
    if not path.exists():
        print("Describing the footage; this takes about two minutes, once.", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path, **vars(_describe()))
    with np.load(path) as arrays:
        return Footage(**dict(arrays) | {"descriptions": arrays["descriptions"].view(DESCRIPTION)})


def _describe() -> Footage:
    descriptions, sources, changes, layouts = bytearray(), [], [], []
    for video in sorted((SHARED / "data" / "footage").glob("*.mp4")):
        before = None
        for _, picture in read_pictures(video, S_FRAMES_PER_S):
            views, pixels = picture_views(picture), picture.rgb[::4, ::4].astype(np.int16)
            descriptions += views[:1].tobytes()
            sources.append(video.stem)
            changes.append(255 if before is None else np.abs(pixels - before).mean())
            layouts.append(views["layout"].copy())
            before = pixels
    return Footage(
        np.frombuffer(descriptions, np.uint8),
        np.array(sources),
        np.array(changes),
        np.cumsum([len(views) for views in layouts]),
        np.concatenate(layouts),
    )


def annotated(descriptions: np.ndarray, annotator: Annotator | None = None) -> np.ndarray:
    """The SFRAMEs that a head-end would send."""
    annotator = annotator or Annotator()
    frames = [annotator.sframe(d, i / S_FRAMES_PER_S) for i, d in enumerate(descriptions)]
    return np.frombuffer(bytearray().join(frame.tobytes() for frame in frames), frames[0].dtype)
