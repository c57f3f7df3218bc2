"""Which of the stretches that aired twice are repeats, and which are only neighbours or parts.

A motif is any stretch that aired twice: an advert, two adverts that met twice, or the half that a
long and a short cut share. Each collects all its airings, and is judged again as they come, by how
those lie within each other's. So the order in which things first aired does not matter.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stbfilter.repeats.reel import Span, ticks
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
    airings: deque[Span] = field(default_factory=deque)


class Verdict(NamedTuple):
    """What a motif's airings show it to be."""

    is_compound: bool = False
    is_spent: bool = False
    """It is a compound beyond doubt, and need not be followed any more."""
    rests: tuple[tuple[int, int], ...] = ()
    """The ticks of a compound that none of its parts covers, where they could be a repeat."""


class Schedule:
    """Where the motifs' latest airings lie."""

    def __init__(self) -> None:
        self._pages: defaultdict[tuple[str, int], list[tuple[Motif, Span]]] = defaultdict(list)

    def add(self, motif: Motif, span: Span) -> bool:
        """False if the motif has that airing already."""
        if any(other is motif and at.overlap(span) > EDGE for other, at in self.around(span)):
            return False
        if len(motif.airings) == REMEMBERED:
            self._remove(motif, motif.airings.popleft())
        motif.airings.append(span)
        for page in _pages(span):
            self._pages[page].append((motif, span))
        return True

    def remove(self, motif: Motif) -> None:
        for span in motif.airings:
            self._remove(motif, span)

    def around(self, span: Span) -> list[tuple[Motif, Span]]:
        """The airings that overlap a span."""
        near = (each for page in _pages(span) for each in self._pages.get(page, ()))
        return list(dict.fromkeys(each for each in near if each[1].overlap(span)))

    def motif_at(self, span: Span) -> Motif | None:
        """The one that has an airing with these edges."""
        fits = (m for m, at in self.around(span) if _is_within(at, span) and _is_within(span, at))
        return next(fits, None)

    def holders(self, motif: Motif, span: Span) -> list[Motif]:
        """The longer motifs that an airing is a part of."""
        return [m for m, at in self.around(span) if _is_longer(m, motif) and _is_within(span, at)]

    def is_own(self, motif: Motif, span: Span) -> bool:
        """Whether an airing is no part of a longer repeat's."""
        holders = self.holders(motif, span)
        return all(holder.is_compound for holder in holders)

    def times_alone(self, motif: Motif) -> int:
        return sum(not self.holders(motif, span) for span in motif.airings)

    def judge(self, motif: Motif) -> Verdict:
        """A motif comes apart where a part of it also airs alone, and not just by a rare mishap."""
        together, places = len(motif.airings), {}
        for span in motif.airings:
            for part, at in self.around(span):
                if _is_longer(motif, part) and _is_within(at, span):
                    places[part, (at.first - span.first) // EDGE] = at.first - span.first
        alone = {part: self.times_alone(part) for part, _ in places}
        parts = {
            (first, first + part.length): alone[part]
            for (part, _), first in places.items()
            if alone[part] >= min(together / 2, HABIT)
        }
        gaps = list(_gaps(sorted(parts), motif.length))
        is_certain = min(parts.values(), default=0) >= HABIT
        if motif.is_kept:
            return Verdict()
        if len(parts) > 1 and not gaps:
            return Verdict(True, is_certain)
        if parts and (rests := _long(gaps)):
            # What has always followed the same part is the rest of a longer cut.
            return Verdict(True, False, rests) if together <= HABIT else Verdict()
        # Its edge may be a scrap of its neighbours, such as an end card that two of them share.
        scraps = [self._scraps(span) for span in motif.airings]
        head, tail = map(min, zip(*scraps, strict=True))
        if head or tail:
            return Verdict(True, False, _long([(head, motif.length - tail)]))
        # A part that is only a little shorter was clipped, unless it is the more usual.
        is_padded = max(parts.values(), default=0) > together
        return Verdict(is_padded, is_padded and is_certain)

    def _scraps(self, span: Span) -> tuple[int, int]:
        """How many ticks at the head and tail of an airing belong to airings that reach beyond."""
        head = tail = 0
        for other, at in self.around(span):
            is_across = not (_is_within(at, span) or _is_within(span, at) or other.is_compound)
            if is_across and (shared := at.overlap(span)) > EDGE:
                head = max(head, shared * (at.first < span.first))
                tail = max(tail, shared * (at.end > span.end))
        return head, tail

    def _remove(self, motif: Motif, span: Span) -> None:
        for page in _pages(span):
            self._pages[page].remove((motif, span))
            if not self._pages[page]:
                del self._pages[page]


def _pages(span: Span) -> list[tuple[str, int]]:
    return [(span.channel, page) for page in range(span.first // _PAGE, span.end // _PAGE + 1)]


def _is_within(inner: Span, outer: Span) -> bool:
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
