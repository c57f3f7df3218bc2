"""Picture filters: passing S-frames, merged into events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.descriptors.markov import COLOURS, FULL_CODE
from stbfilter.engine.airing import Airing
from stbfilter.engine.examples import PictureFilter
from stbfilter.engine.looks import Look, Subject, Verdict
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.stream import Counts, StreamFilter

MERGE_GAP_S = 2.0
REPORT_EVERY_S = 1.0
GRAPHIC_COLOURS, GRAPHIC_SHARE = 3, 0.8
"""So few colours fill this much of a logo or a card. The layout confuses those, so they are
reported only after a close look."""
SETTLING_S = 0.6  # a graphic may fade in, so its look waits for the best frame of this long
NEW_PICTURE = 0.03  # a change of ratio that shows that a refused graphic has given way to another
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


def _graphic_file(definition: PictureFilter) -> str | None:
    """The example's file, if its matches need a close look."""
    if definition.measure.weights.keys() != {"layout"}:
        return None
    shares = (definition.example.views[0]["markov"].reshape(-1, COLOURS)[1::2] / FULL_CODE) ** 2
    is_graphic = np.sort(shares.mean(0))[-GRAPHIC_COLOURS:].sum() >= GRAPHIC_SHARE
    return definition.example.file if is_graphic else None


@dataclass(slots=True)
class _Passing:
    """Frames in a row that pass one filter."""

    key: int
    name: str
    first_s: float
    last_s: float
    best_s: float
    ratio: float
    doubt: str | None
    """The file to compare it with, until a close look has been."""
    checked: bool | None = None
    is_refused: bool = False
    is_over: bool = False
    reported_s: float = -inf

    def report(self) -> list[Airing]:
        """If one is due."""
        is_due = self.is_over or self.last_s - self.reported_s >= REPORT_EVERY_S
        if self.doubt or self.is_refused or not is_due:
            return []
        self.reported_s = self.last_s
        start_s = max(self.first_s - _HALF_PERIOD_S, min(self.first_s, 0.0))
        span = self.key, self.name, start_s, self.last_s + _HALF_PERIOD_S
        return [
            Airing(*span, 1 - self.ratio, self.is_over, best_s=self.best_s, checked=self.checked)
        ]


class PictureRuns:
    """One channel's runs of passing frames."""

    def __init__(self, pictures: Pictures, channel: str, keys: Iterator[int]) -> None:
        self.looks: list[Look] = []
        """Those that have not been handed out."""
        self._pictures, self._channel, self._keys = pictures, channel, keys
        self._filter = StreamFilter(pictures.index)
        self._earlier_counts = Counts()
        self._open: dict[str, _Passing] = {}
        self._waiting: dict[int, _Passing] = {}

    @property
    def counts(self) -> Counts:
        return Counts(*map(sum, zip(self._earlier_counts, self._filter.counts, strict=True)))

    @property
    def held_from_s(self) -> float:
        return min((run.first_s for run in self._open.values() if run.doubt), default=inf)

    def feed(self, frames: np.ndarray) -> list[Airing]:
        hits = self._filter.feed(frames)
        if not len(hits) and not self._open:
            return []
        airings, times_s = [], frames["time_s"].tolist()
        for frame, query, ratio in hits.tolist():
            definition, time_s = self._pictures.definitions[query], times_s[frame]
            run = self._open.get(definition.name)
            if run and (time_s - run.last_s > MERGE_GAP_S or self._is_other_graphic(run, ratio)):
                airings += self._end(run.name)
                run = None
            if run:
                run.last_s = time_s
                run.ratio, run.best_s = min((run.ratio, run.best_s), (ratio, time_s))
                if time_s - run.first_s >= SETTLING_S:
                    self._ask(run)
            elif definition.watches(self._channel):
                named, doubt = (next(self._keys), definition.name), _graphic_file(definition)
                self._open[definition.name] = _Passing(*named, time_s, time_s, time_s, ratio, doubt)
        for run in list(self._open.values()):
            is_over = times_s[-1] - run.last_s > MERGE_GAP_S
            airings += self._end(run.name) if is_over else run.report()
        return airings

    def settle(self, key: int, verdict: Verdict | None) -> list[Airing]:
        run = self._waiting.pop(key, None)
        if run is None:
            return []
        run.doubt, run.checked = None, verdict is not None
        run.is_refused = bool(verdict and verdict.difference)
        return run.report()

    def flush(self) -> list[Airing]:
        return [airing for name in list(self._open) for airing in self._end(name)]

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
        return [airing for name in gone for airing in self._end(name)]

    def _is_other_graphic(self, run: _Passing, ratio: float) -> bool:
        """A better match may be the real thing, right after its lookalike."""
        return run.is_refused and ratio < run.ratio - NEW_PICTURE

    def _end(self, name: str) -> list[Airing]:
        run = self._open.pop(name)
        run.is_over = True
        self._ask(run)
        return run.report()

    def _ask(self, run: _Passing) -> None:
        if run.doubt and run.key not in self._waiting:
            self._waiting[run.key] = run
            self.looks.append(Look(run.key, run.best_s, run.best_s, (Subject(run.doubt),)))
