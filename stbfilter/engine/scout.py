"""The generous test of skimming: which S-frames hint at an airing, and when it may have begun."""

from math import inf

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.clips import Clips
from stbfilter.engine.examples import CLIP_FRAMES_PER_S
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.shots import SHORTEST_S
from stbfilter.filtering.stream import StreamFilter
from stbfilter.metadata.sframe import lacks_evidence

PICTURE_SHARE, SOUND_SHARE = 0.875, 0.7
"""Of a dot's radius, to start full analysis. 99% of an airing's pictures lie within that, and
beyond it chance dots grow tenfold. Sound only backs the pictures up."""
_UNSOUGHT_S = 12.0  # between pictures that only show that the video is there


class Scout:
    """Tests one channel's S-frames against the filters that need its pictures."""

    def __init__(self, filters: FilterSet, channel: str) -> None:
        self.filters = filters
        self._clips = [(each, wanted) for each in filters.clips if (wanted := _seen(each, channel))]
        pictures = filters.pictures.definitions
        self._queries = [n for n, each in enumerate(pictures) if each.watches(channel)]
        self._pictures = StreamFilter(filters.pictures.index)
        chosen = (clips.numbered[number][0] for clips, wanted in self._clips for number in wanted)
        self._is_loose = any(each.sensitivity == "loose" for each in chosen)
        shortest_s = [
            clips.library.sequences[number].least / S_FRAMES_PER_S
            for clips, wanted in self._clips
            if clips.sense != "sound"
            for number in wanted
        ]
        self.reach_s = min(shortest_s, default=SHORTEST_S if self._queries else _UNSOUGHT_S)
        """Scouted pictures that are further apart could have a whole airing between them."""

    def beginnings_s(self, frames: np.ndarray, is_generous: bool = False) -> np.ndarray:
        """For each SFRAME, the earliest start of an airing that it hints at; infinity if none."""
        times_s, found_s = frames["time_s"], np.full(len(frames), inf)
        share = 1 if is_generous or self._is_loose else PICTURE_SHARE
        shown = np.flatnonzero(~lacks_evidence(frames, "layout"))
        for clips, wanted in self._clips:
            sense, library = clips.sense, clips.library
            if sense == "sound":
                rows, radius = np.arange(len(frames)), SOUND_SHARE * library.radius
            elif len(shown):
                rows, radius = shown, share * library.radius
            else:
                continue
            dots = library.dots(frames["description"][sense][rows].view(np.uint8))
            if len(dots):
                dots = dots[(dots["distance"] <= radius) & np.isin(dots["sequence"], wanted)]
                at = rows[dots["row"]]
                into_s = dots["last"] / library.rate_hz + 1 / CLIP_FRAMES_PER_S
                np.minimum.at(found_s, at, times_s[at] - into_s)
        if self._queries and len(shown) and len(hits := self._pictures.feed(frames[shown])):
            at = shown[hits["frame"][np.isin(hits["query"], self._queries)]]
            found_s[at] = np.minimum(found_s[at], times_s[at])
        return found_s


def _seen(clips: Clips, channel: str) -> list[int]:
    """The numbers of the filters that have pictures, and watch the channel."""
    return [
        number
        for number, (definition, _) in clips.numbered.items()
        if len(definition.example.frames) and definition.watches(channel)
    ]
