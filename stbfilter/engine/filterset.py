"""All the filters, indexed once for every channel."""

import copy
from collections.abc import Iterable

from stbfilter.engine.clips import SENSES, Clips
from stbfilter.engine.examples import ClipFilter, Filter, PictureFilter
from stbfilter.engine.pictures import Pictures


class FilterSet:
    """It never changes, so a thread can make the next one while channels use this one."""

    def __init__(
        self,
        filters: Iterable[Filter] = (),
        exhaustive: bool = False,
        described: Iterable[str] = (),
    ) -> None:
        """The descriptors that are `described` are computed even if no filter reads them."""
        self.exhaustive, self._described = exhaustive, frozenset(described)
        self.pictures = Pictures([], exhaustive)
        self.clips = [Clips(sense) for sense in SENSES]
        self._update(list(filters))

    def updated(self, filters: Iterable[Filter]) -> FilterSet:
        """A set of just these filters. Airings of the clips that it keeps go on unbroken."""
        updated = copy.copy(self)
        updated._update(list(filters))
        return updated

    def _update(self, filters: list[Filter]) -> None:
        pictures = [each for each in filters if isinstance(each, PictureFilter)]
        if pictures != self.pictures.definitions:
            self.pictures = Pictures(pictures, self.exhaustive)
        clips = [each for each in filters if isinstance(each, ClipFilter)]
        self.clips = [old.updated(clips) for old in self.clips]
        weighed = (name for each in pictures for name in each.measure.weights)
        self.descriptors = self._described.union(
            weighed, (c.sense for c in self.clips if c.numbered)
        )
        """The names of those that are needed."""
