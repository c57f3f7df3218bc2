"""Picture filters: passing S-frames, merged into events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.examples import PictureFilter
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.stream import Counts, StreamFilter

MERGE_GAP_S = 2.0
REPORT_EVERY_S = 1.0
_HALF_PERIOD_S = 0.5 / S_FRAMES_PER_S


class Pictures:
    """Every picture filter, indexed. It never changes."""

    def __init__(self, definitions: Iterable[PictureFilter], exhaustive: bool) -> None:
        self.definitions = list(definitions)
        self.named = {definition.name: definition for definition in self.definitions}
        self.index = FilterIndex([(_views(d), d.measure) for d in self.definitions], exhaustive)


def _views(definition: PictureFilter) -> np.ndarray:
    """Views differ only in their layout."""
    views = definition.example.views
    return views if definition.measure.weights.get("layout") else views[:1]


@dataclass(slots=True)
class _Run:
    key: int
    name: str
    first_s: float
    last_s: float
    ratio: float
    reported_s: float = -np.inf

    def airing(self, final: bool) -> Airing:
        self.reported_s = self.last_s
        start_s = max(self.first_s - _HALF_PERIOD_S, min(self.first_s, 0.0))
        end_s = self.last_s + _HALF_PERIOD_S
        return Airing(self.key, self.name, start_s, end_s, 1 - self.ratio, final)


class PictureEvents:
    """One channel's runs of passing frames."""

    def __init__(self, pictures: Pictures, channel: str, keys: Iterator[int]) -> None:
        self._pictures, self._channel, self._keys = pictures, channel, keys
        self._filter = StreamFilter(pictures.index)
        self._earlier_counts = Counts()
        self._open: dict[str, _Run] = {}

    @property
    def counts(self) -> Counts:
        return Counts(*map(sum, zip(self._earlier_counts, self._filter.counts, strict=True)))

    def feed(self, frames: np.ndarray) -> list[Airing]:
        hits = self._filter.feed(frames)
        if not len(hits) and not self._open:
            return []
        airings, times_s = [], frames["time_s"].tolist()
        for frame, query, ratio in hits.tolist():
            definition, time_s = self._pictures.definitions[query], times_s[frame]
            run = self._open.get(definition.name)
            if run and time_s - run.last_s > MERGE_GAP_S:
                airings.append(run.airing(final=True))
                run = None
            if run:
                run.last_s, run.ratio = time_s, min(run.ratio, ratio)
            elif definition.watches(self._channel):
                run = _Run(next(self._keys), definition.name, time_s, time_s, ratio)
                self._open[definition.name] = run
        for run in list(self._open.values()):
            if times_s[-1] - run.last_s > MERGE_GAP_S:
                airings.append(self._open.pop(run.name).airing(final=True))
            elif run.last_s - run.reported_s >= REPORT_EVERY_S:
                airings.append(run.airing(final=False))
        return airings

    def flush(self) -> list[Airing]:
        return [self._open.pop(name).airing(final=True) for name in list(self._open)]

    def use(self, pictures: Pictures) -> list[Airing]:
        """A run goes on under its filter's name, and ends by itself if that no longer passes."""
        if pictures is not self._pictures:
            self._earlier_counts = self.counts
            self._pictures, self._filter = pictures, StreamFilter(pictures.index)
        gone = [
            name
            for name in self._open
            if name not in pictures.named or not pictures.named[name].watches(self._channel)
        ]
        return [self._open.pop(name).airing(final=True) for name in gone]
