"""The motifs that are being followed, within a bound, and the news of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stbfilter.repeats.motifs import HABIT, Motif, Ruling, Timetable
from stbfilter.repeats.reel import Reel, Spell, ticks
from stbfilter.repeats.templates import Templates
from stbfilter.repeats.twins import EDGE

MAX_TICKS = ticks(30 * 3600)
"""Of all templates together: 5,000 adverts, in 80 MB."""
_ROUNDS = 6  # of a review. Rulings can chase each other; what is left waits for the next one
_KEPT_SHARE = 0.95  # of that, after making room


class KnownMotif(NamedTuple):
    """What must be stored of a motif for a later catalogue to go on with it."""

    number: int
    template: np.ndarray
    airings: list[Spell]
    """The latest, oldest first."""
    is_kept: bool = False
    is_compound: bool = False


@dataclass
class MotifNews:
    """What has changed since the news was last taken."""

    templates: dict[int, np.ndarray] = field(default_factory=dict)
    """Of the new motifs."""
    compounds: dict[int, bool] = field(default_factory=dict)
    """Whether each motif that was judged is one. No airing of a compound is listed."""
    airings: dict[tuple[int, Spell], bool] = field(default_factory=dict)
    """Whether each is its motif's own, and not a part of a longer repeat's."""
    spent: set[int] = field(default_factory=set)
    """Motifs that proved to be no repeats."""
    forgotten: set[int] = field(default_factory=set)
    """Those that made room for others."""


class MotifCatalogue:
    """Numbers are never used twice."""

    def __init__(self, known: Iterable[KnownMotif] = (), last_number: int = 0) -> None:
        self.timetable, self.templates = Timetable(), Templates()
        self.motifs: dict[int, Motif] = {}
        self._last_number, self._ticks = last_number, 0
        self._news = MotifNews()
        self._doubted: dict[Motif, None] = {}
        for each in known:
            motif = self._enter(each.number, each.template)
            motif.is_kept, motif.is_compound = each.is_kept, each.is_compound
            for spell in each.airings:
                self.timetable.add(motif, spell)

    def create(self, template: np.ndarray) -> Motif:
        self._last_number += 1
        self._news.templates[self._last_number] = template = template.copy()
        return self._enter(self._last_number, template)

    def copy_of(self, template: np.ndarray) -> Motif | None:
        """The motif that is this one, if there is one."""
        within = (self.motifs[number] for number, _, _ in self.templates.airings(Reel(0, template)))
        return next((each for each in within if each.length >= len(template) - EDGE), None)

    def add(self, motif: Motif, spell: Spell) -> None:
        is_routine = self.is_habitual(motif) and all(
            at.overlap(spell) <= EDGE for _, at in self.timetable.around(spell)
        )
        if self.timetable.add(motif, spell):
            self._news.airings[motif.number, spell] = self.timetable.is_own(motif, spell)
            if not is_routine:
                self._doubt([spell])

    def is_habitual(self, motif: Motif) -> bool:
        """Whether it is so well known that its airings have nothing more to teach."""
        return not motif.is_compound and self.timetable.times_alone(motif) >= HABIT

    def review(self) -> Iterator[tuple[Motif, Ruling]]:
        """Judge the motifs that new airings bear on. The caller may add more meanwhile."""
        judged: dict[Motif, None] = {}
        for _ in range(_ROUNDS):
            doubted, self._doubted = self._doubted, {}
            # A part's airing tells on all that hold it, wherever those aired.
            doubted |= dict.fromkeys([h for each in doubted for h in self._holders(each)])
            for motif in sorted(doubted, key=lambda each: -each.length):
                if motif.number in self.motifs:
                    ruling = self.timetable.judge(motif)
                    if ruling.is_compound != motif.is_compound:
                        judged |= self._neighbours(motif.airings)
                    motif.is_compound, judged[motif] = ruling.is_compound, None
                    yield motif, ruling
                    if ruling.is_spent:
                        self._drop(motif, self._news.spent)
                        self._doubt(motif.airings)
        # Compounds have their parts' anchors too, and may have taken those parts' slots.
        for motif in sorted(judged, key=lambda each: not each.is_compound):
            if motif.number in self.motifs:
                self.templates.add(motif.number, self.templates.moments[motif.number])
                self._tell(motif)
        self._make_room()

    def take_news(self) -> MotifNews:
        news, self._news = self._news, MotifNews()
        return news

    def _enter(self, number: int, template: np.ndarray) -> Motif:
        motif = self.motifs[number] = Motif(number, len(template))
        self.templates.add(number, template)
        self._ticks += motif.length
        return motif

    def _holders(self, motif: Motif) -> list[Motif]:
        return [
            holder for spell in motif.airings for holder in self.timetable.holders(motif, spell)
        ]

    def _neighbours(self, spells: Iterable[Spell]) -> dict[Motif, None]:
        return dict.fromkeys(motif for spell in spells for motif, _ in self.timetable.around(spell))

    def _doubt(self, spells: Iterable[Spell]) -> None:
        self._doubted |= self._neighbours(spells)

    def _tell(self, motif: Motif) -> None:
        self._news.compounds[motif.number] = motif.is_compound
        for spell in motif.airings:
            self._news.airings[motif.number, spell] = self.timetable.is_own(motif, spell)

    def _drop(self, motif: Motif, among: set[int]) -> None:
        among.add(motif.number)
        self.timetable.remove(motif)
        self.templates.remove(motif.number)
        self._ticks -= self.motifs.pop(motif.number).length

    def _make_room(self) -> None:
        """A motif is worth a day's wait for each airing that it has had."""
        if self._ticks <= MAX_TICKS:
            return

        def worth(motif: Motif) -> tuple[bool, int]:
            latest = max((spell.first for spell in motif.airings), default=0)
            return motif.is_kept, latest + len(motif.airings) * ticks(24 * 3600)

        for motif in sorted(self.motifs.values(), key=worth):
            if self._ticks > _KEPT_SHARE * MAX_TICKS:
                self._drop(motif, self._news.forgotten)
