"""Searching the history: the first test, then the ordinary matcher over the stretches that pass."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from stbfilter.engine.airing import Airing
from stbfilter.engine.examples import ClipFilter, Filter, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.looks import Look
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.matching import Matching
from stbfilter.engine.sounds import Soundtrack
from stbfilter.history.folder import History
from stbfilter.history.sieve import Sieve, can_sift
from stbfilter.history.spans import Need, Span, clipped, merged

MARGIN_S = 12.0
"""Matched on each side of an airing, so that the matcher is in the state that it had live."""
LONGEST_RIVAL_S = 600.0
"""Of a rival that is longer, this much on each side of an airing is enough to win it."""
_WINDOW_S = 600.0  # of frames that are unpacked at once
_ON_AIR_S = 30.0  # the same, past a stretch's end


class Finding(NamedTuple):
    """An airing in the history. Its times are UTC."""

    channel: str
    airing: Airing
    versions: tuple[str, ...] = ()
    """If only a close look could settle it, the filters that it would have chosen among."""

    @property
    def is_unsettled(self) -> bool:
        """Also for a logo or a card, which the layout confuses with its lookalikes."""
        return bool(self.versions) or (self.airing.whole is None and self.airing.checked is False)


def can_search(definition: Filter) -> bool:
    """Whether it needs nothing but what the history keeps."""
    if isinstance(definition, PictureFilter):
        return {name for name, weight in definition.measure.weights.items() if weight} == {"layout"}
    return definition.example.descriptor == "layout" or not len(definition.example.frames)


def need_of(definition: Filter) -> Need:
    if isinstance(definition, PictureFilter):
        return "picture"
    if not len(definition.example.frames):
        return "sound"
    return None if Soundtrack.can_find(definition.example) else "picture"


def length_s(definition: Filter) -> float:
    return definition.example.duration_s if isinstance(definition, ClipFilter) else 0.0


class Searcher:
    """Looks for the `wanted` filters, which compete with each other and with the `rivals`."""

    def __init__(self, wanted: Sequence[Filter], rivals: Sequence[Filter] = ()) -> None:
        self._wanted = list(wanted)
        self._rivals = [
            each
            for each in rivals
            if isinstance(each, ClipFilter) and not each.independent and can_search(each)
        ]
        self._sifted = [each for each in wanted if isinstance(each, ClipFilter) and can_sift(each)]
        self._sieve = Sieve(self._sifted) if self._sifted else None
        self._unsifted = [each for each in wanted if not can_sift(each)]
        self._own = FilterSet(wanted)
        self._reach_s = max(map(length_s, wanted), default=0) + MARGIN_S
        self._files = {each.name: each.example.file for each in (*wanted, *self._rivals)}

    def find(self, history: History, channel: str, within: Span) -> list[Finding]:
        """The airings that start in that time and that a wanted filter fits, in order.

        Where a rival wins one, it is given under the rival's name. So is a twin's.
        """
        since, until = within
        around = since - self._reach_s, until + self._reach_s
        stretches = self._stretches(history, channel, around)
        found = [
            one for each in stretches for one in self._match(history, channel, each, self._own)
        ]
        if self._rivals and found:
            found = list(self._contested(history, channel, found))
        found = [each for each in found if since <= each.airing.start_s < until]
        return sorted(found, key=lambda each: (each.airing.start_s, each.airing.filter))

    @cached_property
    def _everyone(self) -> FilterSet:
        return self._own.updated([*self._wanted, *self._rivals])

    def _stretches(self, history: History, channel: str, around: Span) -> list[Span]:
        spans: list[Span] = []
        takes_all = any(each.watches(channel) for each in self._unsifted)
        if not (takes_all or any(each.watches(channel) for each in self._sifted)):
            return []
        for segment in history.segments(channel, *around):
            if not len(records := segment.records()):
                continue
            first, last = segment.spans(records)
            if takes_all:
                spans.append((first[0] - MARGIN_S, last[-1] + MARGIN_S))
            elif self._sieve:
                for record, number in zip(*self._sieve.passing(records), strict=True):
                    if self._sifted[number].watches(channel):
                        reach_s = length_s(self._sifted[number]) + MARGIN_S
                        spans.append((first[record] - reach_s, last[record] + reach_s))
        return clipped(merged(spans), around)

    def _contested(self, history: History, channel: str, alone: list[Finding]) -> Iterator[Finding]:
        """Match the stretches of these findings again, with the rivals."""
        reach_s = min(max(map(length_s, self._rivals)), LONGEST_RIVAL_S) + MARGIN_S
        spans = merged((each.airing.start_s, each.airing.end_s) for each in alone)
        for stretch in merged((start - reach_s, end + reach_s) for start, end in spans):
            inside = clipped(spans, stretch)
            for finding in self._match(history, channel, stretch, self._everyone):
                if clipped(inside, (finding.airing.start_s, finding.airing.end_s)):
                    yield finding

    def _match(
        self, history: History, channel: str, stretch: Span, filters: FilterSet
    ) -> Iterator[Finding]:
        """What is on the air at the stretch's end is followed until it is over."""
        matching = Matching(Matcher(filters, channel, can_look=True))
        (start, end), on_air = stretch, set[int]()
        while start < end or on_air:
            stop = min(start + _WINDOW_S, end) if start < end else start + _ON_AIR_S
            matching.feed(frames := history.frames(channel, start, stop))
            if not len(frames):
                matching.flush()
            for finding in self._settled(matching, channel):
                if finding.airing.final:
                    on_air.discard(finding.airing.key)
                    yield finding
                elif finding.airing.start_s < end:
                    on_air.add(finding.airing.key)
            start = stop
        matching.flush()
        yield from (each for each in self._settled(matching, channel) if each.airing.final)

    def _settled(self, matching: Matching, channel: str) -> Iterator[Finding]:
        """The airings so far. With no video left, each look is answered with a shrug."""
        yield from (Finding(channel, airing) for airing in matching.take_airings())
        for look in matching.take_looks(float("inf")):
            matching.settle(look.key, None)
            for airing in matching.take_airings():
                yield Finding(channel, airing, self._versions(look, airing))

    def _versions(self, look: Look, airing: Airing) -> tuple[str, ...]:
        files = {subject.file for subject in look.subjects}
        others = [name for name in airing.resembles if self._files[name] in files]
        return (airing.filter, *others) if others else ()
