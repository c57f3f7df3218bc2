"""Repeats that are already known, indexed so that their airings are found at one look."""

from collections.abc import Iterator

import numpy as np

from stbfilter.repeats.index import Lead, PlaceIndex
from stbfilter.repeats.reel import Reel
from stbfilter.repeats.senses import HEARING, SIGHT, sense_for
from stbfilter.repeats.twins import MARGIN, align, whole_copies

BITS = 18
MAX_LEADS = 400  # followed in one reel
_SPARE = 64  # templates removed before the index is worth making again


class Templates:
    """Each is the MOMENTs of one airing, under the number of its repeat."""

    def __init__(self) -> None:
        self.moments: dict[int, np.ndarray] = {}
        self._index_afresh()

    def add(self, number: int, moments: np.ndarray) -> None:
        self.moments[number] = moments
        sense = sense_for(moments)
        self._indexes[sense].add(number, 0, sense.anchors(moments))

    def remove(self, number: int) -> None:
        del self.moments[number]
        self._removed += 1
        if self._removed > len(self.moments) + _SPARE:
            self._index_afresh()

    def airings(self, reel: Reel) -> Iterator[tuple[int, int, int]]:
        """The number, first tick and end of each whole airing. One may be given twice."""
        sense = sense_for(reel.moments)
        for lead in self._leads(reel):
            template = self.moments[lead.owner]
            for first in whole_copies(sense, reel, template, lead):
                yield lead.owner, first, first + len(template)

    def beginnings(self, reel: Reel) -> Iterator[tuple[int, int]]:
        """The number and first tick of each airing that has begun in a reel, or seems to have."""
        sense = sense_for(reel.moments)
        for lead in self._leads(reel):
            if -lead.low < reel.first - MARGIN:
                continue  # It began earlier, as most have.
            for twins in align(sense, reel, Reel(0, self.moments[lead.owner]), lead):
                if (first := twins.ours.first - twins.theirs.first) >= reel.first:
                    yield lead.owner, first

    def like(self, moments: np.ndarray) -> set[int]:
        """The numbers of those that may have something in common with these."""
        return {lead.owner for lead in self._leads(Reel(0, moments))}

    def _leads(self, reel: Reel) -> list[Lead]:
        sense = sense_for(reel.moments)
        leads = self._indexes[sense].leads(reel.first, sense.probes(reel.moments))
        return [each for each in leads if each.owner in self.moments][:MAX_LEADS]

    def _index_afresh(self) -> None:
        self._indexes = {sense: PlaceIndex(BITS, sense.tolerance) for sense in (SIGHT, HEARING)}
        self._removed = 0
        for number, moments in list(self.moments.items()):
            self.add(number, moments)
