"""Which of the stretches that aired twice are repeats, and which are only neighbours or parts.

A motif is any stretch that aired twice: an advert, two adverts that met twice, or the half that a
long and a short cut share. Each collects all its airings, and is judged again as they come, by how
those lie within each other's. So the order in which things first aired does not matter.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from stbfilter.repeats.reel import Spell, ticks
from stbfilter.repeats.twins import EDGE

SHORTEST = ticks(4.4)  # a spot of 5 s, less its edges
REMEMBERED = 16  # a motif is judged by this many of its latest airings
HABIT = 4  # airings that cannot be put down to chance
_PAGE = ticks(120)


@dataclass(eq=False)
class Motif:
    """A stretch that aired at least twice."""

    number: int
    length: int
    is_kept: bool = False
    """A person has named or hidden it, so it stays as it is."""
    is_compound: bool = False
    """It is neighbours that happened to meet, so its parts are listed in its place."""
    airings: deque[Spell] = field(default_factory=deque)


class Ruling(NamedTuple):
    """What a motif's airings show it to be."""

    is_compound: bool = False
    is_spent: bool = False
    """It is a compound beyond doubt, and need not be followed any more."""
    rests: tuple[tuple[int, int], ...] = ()
    """The ticks of a compound that none of its parts covers, where they could be a repeat."""


class Timetable:
    """Where the motifs' latest airings lie."""

    def __init__(self) -> None:
        self._pages: defaultdict[tuple[str, int], list[tuple[Motif, Spell]]] = defaultdict(list)

    def add(self, motif: Motif, spell: Spell) -> bool:
        """False if the motif has that airing already."""
        if any(other is motif and at.overlap(spell) > EDGE for other, at in self.around(spell)):
            return False
        if len(motif.airings) == REMEMBERED:
            self._remove(motif, motif.airings.popleft())
        motif.airings.append(spell)
        for page in _pages(spell):
            self._pages[page].append((motif, spell))
        return True

    def remove(self, motif: Motif) -> None:
        for spell in motif.airings:
            self._remove(motif, spell)

    def around(self, spell: Spell) -> list[tuple[Motif, Spell]]:
        """The airings that overlap a spell."""
        near = (each for page in _pages(spell) for each in self._pages.get(page, ()))
        return list(dict.fromkeys(each for each in near if each[1].overlap(spell)))

    def motif_at(self, spell: Spell) -> Motif | None:
        """The one that has an airing with these edges."""
        fits = (
            m for m, at in self.around(spell) if _is_within(at, spell) and _is_within(spell, at)
        )
        return next(fits, None)

    def holders(self, motif: Motif, spell: Spell) -> list[Motif]:
        """The longer motifs that an airing is a part of."""
        return [m for m, at in self.around(spell) if _is_longer(m, motif) and _is_within(spell, at)]

    def is_own(self, motif: Motif, spell: Spell) -> bool:
        """Whether an airing is no part of a longer repeat's."""
        holders = self.holders(motif, spell)
        return all(holder.is_compound for holder in holders)

    def times_alone(self, motif: Motif) -> int:
        """Counting up to just past HABIT."""
        alone = (spell for spell in motif.airings if not self.holders(motif, spell))
        return len([*islice(alone, HABIT + 1)])

    def judge(self, motif: Motif) -> Ruling:
        """A motif comes apart where a part of it also airs alone, and not just by a rare mishap."""
        together, places = len(motif.airings), {}
        for spell in motif.airings:
            for part, at in self.around(spell):
                if _is_longer(motif, part) and _is_within(at, spell):
                    places[part, (at.first - spell.first) // EDGE] = at.first - spell.first
        alone = dict.fromkeys((part for part, _ in places), 0)
        for part in alone:
            alone[part] = max(self.times_alone(part), HABIT * self._roams(part))
        parts = {
            (first, first + part.length): alone[part]
            for (part, _), first in places.items()
            if alone[part] >= min(together / 2, HABIT)
        }
        gaps = list(_gaps(sorted(parts), motif.length))
        is_certain = min(parts.values(), default=0) >= HABIT
        if motif.is_kept:
            return Ruling()
        if len(parts) > 1 and not gaps:
            return Ruling(True, is_certain)
        if parts and (rests := _long(gaps)):
            # What has always followed the same part is the rest of a longer cut.
            return Ruling(True, False, rests) if together <= HABIT else Ruling()
        # Its edge may be a scrap of its neighbours, such as an end card that two of them share.
        scraps = [self._scraps(spell) for spell in motif.airings]
        head, tail = map(min, zip(*scraps, strict=True))
        if head or tail:
            return Ruling(True, False, _long([(head, motif.length - tail)]))
        # A part that is only a little shorter was clipped, unless it is the more usual.
        is_padded = max(parts.values(), default=0) > together
        return Ruling(is_padded, is_padded and is_certain)

    def _roams(self, motif: Motif) -> bool:
        """Whether it begins some longer motifs and ends others, as no part of one advert does.

        Where few adverts take turns, each soon has met all the others twice, and is never alone.
        """
        begun, ended = set(), set()
        for spell in motif.airings:
            for other, at in self.around(spell):
                if at.length >= spell.length + SHORTEST and _is_within(spell, at):
                    if spell.first - at.first <= EDGE:
                        begun.add(other)
                    if at.end - spell.end <= EDGE:
                        ended.add(other)
        return min(len(begun), len(ended)) > 1

    def _scraps(self, spell: Spell) -> tuple[int, int]:
        """How many ticks at the head and tail of an airing belong to airings that reach beyond."""
        head = tail = 0
        for other, at in self.around(spell):
            is_across = not (_is_within(at, spell) or _is_within(spell, at) or other.is_compound)
            if is_across and (shared := at.overlap(spell)) > EDGE:
                head = max(head, shared * (at.first < spell.first))
                tail = max(tail, shared * (at.end > spell.end))
        return head, tail

    def _remove(self, motif: Motif, spell: Spell) -> None:
        for page in _pages(spell):
            self._pages[page].remove((motif, spell))
            if not self._pages[page]:
                del self._pages[page]


def _pages(spell: Spell) -> list[tuple[str, int]]:
    return [(spell.channel, page) for page in range(spell.first // _PAGE, spell.end // _PAGE + 1)]


def _is_within(inner: Spell, outer: Spell) -> bool:
    return inner.first >= outer.first - EDGE and inner.end <= outer.end + EDGE


def _is_longer(one: Motif, other: Motif) -> bool:
    """Of two that are as long, the older counts as the longer."""
    return (one.length, -one.number) > (other.length, -other.number)


def _gaps(parts: list[tuple[int, int]], length: int) -> Iterator[tuple[int, int]]:
    reached = 0
    for first, end in [*parts, (length, length)]:
        if first - reached > EDGE:
            yield reached, first
        reached = max(reached, end)


def _long(gaps: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    return tuple((first, end) for first, end in gaps if end - first >= SHORTEST)
