"""One channel's S-frames in, airings of every kind of filter out."""

import itertools
from math import inf

import numpy as np

from stbfilter.alignment.words import STRIDE
from stbfilter.descriptors.catalog import DESCRIPTION, S_FRAMES_PER_S, WORDS_PER_S_FRAME
from stbfilter.engine.airing import Airing
from stbfilter.engine.clips import Claimer
from stbfilter.engine.contest import Contests
from stbfilter.engine.examples import ClipExample, ClipFilter, PictureExample, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.looks import Look, Verdict
from stbfilter.engine.pictures import PictureRuns
from stbfilter.filtering.measure import preset
from stbfilter.filtering.stream import Counts
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT, SFRAME


class Matcher:
    """Matches one channel.

    Whoever says that it `can_look` must answer its `looks`, since final reports wait for that.
    Otherwise airings stand as they matched, and are marked as not checked.
    """

    def __init__(self, filters: FilterSet, channel: str = "", can_look: bool = False) -> None:
        self._can_look = can_look
        keys = itertools.count(1)
        self.filters, self.channel = filters, channel
        self._pictures = PictureRuns(filters.pictures, channel, keys)
        self._clips = [Claimer(each, channel, keys, filters.exhaustive) for each in filters.clips]
        self._contests = Contests(keys)

    @property
    def counts(self) -> Counts:
        return self._pictures.counts

    @property
    def descriptors(self) -> frozenset[str]:
        """The names of those that some filter reads."""
        return self.filters.descriptors

    @property
    def held_from_s(self) -> float:
        """The earliest moment whose pictures a close look may yet need; infinity if none."""
        asked = (look.start_s for part in (self._pictures, self._contests) for look in part.looks)
        held_s = min(self._pictures.held_from_s, self._contests.held_from_s, *asked)
        return held_s if self._can_look else inf

    def feed(self, frames: np.ndarray) -> list[Airing]:
        """Take an SFRAME array whose times follow those fed before."""
        if not len(frames):
            return []
        if "sound" in self.filters.descriptors:
            self._contests.log.feed(frames)
        self._contests.has_pictures = frames["present"].item(-1) != PRESENT["sound"]
        claims = [claim for clips in self._clips for claim in clips.feed(frames)]
        return self._completed(self._pictures.feed(frames) + self._contests.take(claims))

    def looks(self) -> list[Look]:
        """The close looks that have become due. Each must be answered through `settle`."""
        looks = self._pictures.looks + self._contests.looks
        self._pictures.looks, self._contests.looks = [], []
        return looks

    def settle(self, key: int, verdict: Verdict | None) -> list[Airing]:
        """Take the answer to a look. With None, the airing stands and is marked as not checked."""
        return self._pictures.settle(key, verdict) + self._contests.settle(key, verdict)

    def flush(self) -> list[Airing]:
        """End every open airing: the stream is over, or the signal is lost."""
        claims = [claim for clips in self._clips for claim in clips.flush()]
        return self._completed(self._pictures.flush() + self._contests.take(claims))

    def use(self, filters: FilterSet) -> list[Airing]:
        """Change to other filters, ending the open airings of those that are gone."""
        self.filters = filters
        changes = zip(self._clips, filters.clips, strict=True)
        claims = [claim for events, clips in changes for claim in events.use(clips)]
        return self._completed(self._pictures.use(filters.pictures) + self._contests.take(claims))

    def _completed(self, airings: list[Airing]) -> list[Airing]:
        for look in () if self._can_look else self.looks():
            airings += self.settle(look.key, None)
        return airings


def warm_up() -> None:
    """Match made-up frames, so that no kernel is left to compile when a real match comes."""
    frames = np.zeros(200, SFRAME)
    frames["time_s"], frames["present"] = np.arange(len(frames)) / S_FRAMES_PER_S, ALL_PRESENT
    layouts = np.random.default_rng(0).integers(
        96, 160, (200, DESCRIPTION["layout"].itemsize), "u1"
    )
    frames["description"]["layout"] = layouts
    frames["description"]["sound"] = words = layouts.view(np.uint32)[:, :WORDS_PER_S_FRAME]
    pictures = layouts.repeat(2, 0)[:, None].copy()
    clip = ClipExample("", "layout", pictures, np.zeros(400, bool), words.ravel().repeat(STRIDE))
    picture = PictureExample(frames["description"][:2].copy())
    filters = FilterSet([ClipFilter("clip", clip), PictureFilter("still", picture, preset("copy"))])
    Matcher(filters).feed(frames)
