"""Finding repeats, a stretch of one channel at a time.

A stretch is first searched for the motifs that are known. What those do not explain is looked up
in an index of the past, and then joins it. So an advert's thousandth airing costs no more than its
fifth, and the past is read only where the index points.
"""

from collections.abc import Iterator

import numpy as np

from stbfilter.repeats.catalogue import MotifCatalogue
from stbfilter.repeats.index import Lead, PlaceIndex
from stbfilter.repeats.motifs import REMEMBERED, SHORTEST, Motif
from stbfilter.repeats.reel import Aired, Reel, Spell, ticks
from stbfilter.repeats.senses import HEARING, SIGHT, Sense, sense_for
from stbfilter.repeats.twins import EDGE, Twins, align, whole_copies

LONGEST = ticks(150)
"""What is shared for longer is a rerun or a simulcast."""
PAUSE = ticks(12)
"""A rerun may be out of agreement for this long, as under a banner. Findings lag by as much."""
STEP = ticks(900)
"""The most that should be studied at once."""
BITS = 20  # 4 million places, in 64 MB
MAX_LEADS = 500  # followed into the past from one stretch
SAME_MOMENT = ticks(10)  # on two channels, whose delays differ
LOOPED = 0.07  # of a stretch; one that overlaps its own copy by more is a loop
_LOOK_BACK = LONGEST + 3 * PAUSE


def steps(spell: Spell) -> Iterator[Spell]:
    for first in range(spell.first, spell.end, STEP):
        yield Spell(spell.channel, first, min(first + STEP, spell.end))


class RepeatFinder:
    """With `shares_clock`, a tick is the same moment on every channel, as it is not in files."""

    def __init__(self, aired: Aired, catalogue: MotifCatalogue, shares_clock: bool) -> None:
        self.catalogue = catalogue
        self._aired, self._shares_clock = aired, shares_clock
        self._past = {sense: PlaceIndex(BITS, sense.tolerance) for sense in (SIGHT, HEARING)}
        self._owners: dict[str, int] = {}
        self._channels = [""]

    def study(self, spell: Spell) -> None:
        """Take a channel's next spell. What ends in its last PAUSE is left for the one after."""
        reel = self._aired(Spell(spell.channel, spell.first - _LOOK_BACK, spell.end))
        catalogue = self.catalogue
        due = range(spell.first - PAUSE, spell.end - PAUSE)
        is_new = np.ones(len(reel.moments), bool)
        found = catalogue.templates.airings(reel)
        known = [(catalogue.motifs[number], first, end) for number, first, end in found]
        for motif, first, end in known:
            if catalogue.is_habitual(motif):
                is_new[max(first - reel.first, 0) : end - reel.first] = False
        # Only now, or airings of a part could make it a habit before their whole was seen.
        for motif, first, end in known:
            if end in due:
                catalogue.add(motif, Spell(spell.channel, first, end))
        self._index(spell, reel, is_new)
        shared = self._shared(spell.channel, reel, is_new, due)
        for channel, twins in sorted(shared, key=lambda each: -len(each[1].ours.moments)):
            ours = Spell(spell.channel, twins.ours.first, twins.ours.end)
            theirs = Spell(channel, twins.theirs.first, twins.theirs.end)
            self._note(twins.ours.moments, [theirs, ours])
        for motif, ruling in catalogue.review():
            for first, end in ruling.rests:
                self._split_off(motif, first, end)

    def recall(self, spell: Spell) -> None:
        """Index a spell that an earlier finder studied."""
        reel = self._aired(spell)
        self._index(spell, reel, np.ones(len(reel.moments), bool))

    def _index(self, spell: Spell, reel: Reel, is_new: np.ndarray) -> None:
        if spell.channel not in self._owners:
            self._owners[spell.channel] = len(self._channels)
            self._channels.append(spell.channel)
        sense = sense_for(reel.moments)
        is_wanted = is_new & (np.arange(reel.first, reel.end) >= spell.first)
        anchors = sense.anchors(reel.moments).where(is_wanted)
        self._past[sense].add(self._owners[spell.channel], reel.first, anchors)

    def _shared(
        self, channel: str, reel: Reel, is_new: np.ndarray, due: range
    ) -> Iterator[tuple[str, Twins]]:
        """What the reel has in common with the past, and with which channel's."""
        sense = sense_for(reel.moments)
        leads = self._past[sense].leads(reel.first, sense.probes(reel.moments).where(is_new))
        leads = [each for each in leads if each.end > due.start - 2 * PAUSE]
        for lead in [each for each in leads if self._is_earlier(channel, each)][:MAX_LEADS]:
            other = self._channels[lead.owner]
            for chain in self._chains(sense, reel, lead):
                is_rerun = chain[-1].ours.end - chain[0].ours.first > LONGEST
                for twins in chain if chain[-1].ours.end in due and not is_rerun else ():
                    length, overlap = len(twins.ours.moments), twins.theirs.end - twins.ours.first
                    is_loop = other == channel and overlap > min(EDGE, LOOPED * length)
                    if length >= SHORTEST and not is_loop and twins.are_copies(sense):
                        yield other, twins

    def _is_earlier(self, channel: str, lead: Lead) -> bool:
        if self._channels[lead.owner] == channel:
            return lead.high <= -SHORTEST
        return not self._shares_clock or abs(lead.high) > SAME_MOMENT

    def _chains(self, sense: Sense, reel: Reel, lead: Lead) -> list[list[Twins]]:
        """The alignments along a lead, grouped where they follow each other closely."""
        for reach in (2 * PAUSE, _LOOK_BACK):
            ours = reel.part(lead.first - reach, lead.end + reach)
            there = Spell(self._channels[lead.owner], ours.first + lead.low, ours.end + lead.high)
            chains: list[list[Twins]] = []
            for twins in align(sense, ours, self._aired(there), lead):
                if not chains or twins.ours.first - chains[-1][-1].ours.end >= PAUSE:
                    chains.append([])
                chains[-1].append(twins)
            # Any other is another lead's, and may have been cut off where the reading ended.
            chains = [
                c for c in chains if c[0].ours.first <= lead.end and c[-1].ours.end >= lead.first
            ]
            if not chains or (
                chains[0][0].ours.first > lead.first - PAUSE
                and chains[-1][-1].ours.end < lead.end + PAUSE
            ):
                break
        return chains

    def _note(self, template: np.ndarray, airings: list[Spell]) -> None:
        """Add these to the motif that has one of them, or else to a new one."""
        catalogue = self.catalogue
        known = next(filter(None, map(catalogue.timetable.motif_at, airings)), None)
        known = known or catalogue.copy_of(template)
        motif = known or catalogue.create(template)
        if len(motif.airings) == REMEMBERED:  # these may be airings that it no longer remembers
            return
        found = [*airings, *(() if known else self._in_past(template, airings))]
        # The same goes for a longer motif, without whose airing a part would seem to be alone.
        longer = [catalogue.motifs[n] for n in catalogue.templates.like(template)]
        forgetful = {
            each.number
            for each in longer
            if len(each.airings) == REMEMBERED and each.length > motif.length + EDGE
        }
        for spell in found:
            is_placed = not forgetful or catalogue.timetable.holders(motif, spell)
            if is_placed or not self._is_part_of(forgetful, spell):
                catalogue.add(motif, spell)

    def _in_past(self, template: np.ndarray, known: list[Spell]) -> Iterator[Spell]:
        """The other airings of a template."""
        sense = sense_for(template)
        for lead in self._past[sense].leads(0, sense.probes(template))[: 2 * REMEMBERED]:
            there = Spell(self._channels[lead.owner], lead.low, lead.high + len(template))
            if all(2 * there.overlap(spell) < len(template) for spell in known):
                back = lead._replace(low=-lead.high, high=-lead.low)
                reel = self._aired(there.widened(2 * EDGE))
                for first in whole_copies(sense, reel, template, back):
                    yield Spell(there.channel, first, first + len(template))

    def _is_part_of(self, numbers: set[int], spell: Spell) -> bool:
        around = self.catalogue.templates.airings(self._aired(spell.widened(LONGEST)))
        return any(
            number in numbers and first <= spell.first + EDGE and end >= spell.end - EDGE
            for number, first, end in around
        )

    def _split_off(self, compound: Motif, first: int, end: int) -> None:
        """Make a motif of what is left of a compound."""
        spells = [Spell(at.channel, at.first + first, at.first + end) for at in compound.airings]
        template = self.catalogue.templates.moments[compound.number][first:end]
        if sense_for(template).is_telling(template):
            self._note(template, spells)
