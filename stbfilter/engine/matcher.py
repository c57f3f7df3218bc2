"""One channel's S-frames in, airings of every kind of filter out."""

import itertools

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION, S_FRAMES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.clips import ClipEvents
from stbfilter.engine.examples import ClipExample, ClipFilter, PictureExample, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.pictures import PictureEvents
from stbfilter.filtering.measure import preset
from stbfilter.filtering.stream import Counts
from stbfilter.metadata.sframe import ALL_PRESENT, SFRAME


class Matcher:
    def __init__(self, filters: FilterSet, channel: str = "") -> None:
        keys = itertools.count(1)
        self._pictures = PictureEvents(filters.pictures, channel, keys)
        self._clips = [
            ClipEvents(each, channel, keys, filters.exhaustive) for each in filters.clips
        ]

    @property
    def counts(self) -> Counts:
        return self._pictures.counts

    def feed(self, frames: np.ndarray) -> list[Airing]:
        """Take an SFRAME array whose times follow those fed before."""
        if not len(frames):
            return []
        airings = self._pictures.feed(frames)
        for clips in self._clips:
            airings += clips.feed(frames)
        return airings

    def flush(self) -> list[Airing]:
        """End every open event: the stream is over, or the signal is lost."""
        return self._pictures.flush() + [each for clips in self._clips for each in clips.flush()]

    def use(self, filters: FilterSet) -> list[Airing]:
        """Change to other filters, ending the open events of those that are gone."""
        airings = self._pictures.use(filters.pictures)
        for events, clips in zip(self._clips, filters.clips, strict=True):
            airings += events.use(clips)
        return airings


def warm_up() -> None:
    """Match made-up frames, so that no kernel is left to compile when a real match comes."""
    frames = np.zeros(200, SFRAME)
    frames["time_s"], frames["present"] = np.arange(len(frames)) / S_FRAMES_PER_S, ALL_PRESENT
    layouts = np.random.default_rng(0).integers(
        96, 160, (200, DESCRIPTION["layout"].itemsize), "u1"
    )
    frames["description"]["layout"] = layouts
    clip = ClipExample("", "layout", layouts.repeat(2, 0)[:, None].copy(), np.zeros(400, bool))
    picture = PictureExample(frames["description"][:2].copy())
    filters = FilterSet([ClipFilter("clip", clip), PictureFilter("still", picture, preset("copy"))])
    Matcher(filters).feed(frames)
