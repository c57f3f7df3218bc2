"""The repeats of air that is all at hand, such as that of some files."""

from collections import defaultdict
from collections.abc import Mapping

from stbfilter.repeats.catalogue import MotifCatalogue, MotifNews
from stbfilter.repeats.finder import PAUSE, RepeatFinder, steps
from stbfilter.repeats.reel import Reel, Spell


class RepeatTally:
    """Every airing that the news has told of."""

    def __init__(self) -> None:
        self._airings: defaultdict[int, dict[Spell, bool]] = defaultdict(dict)
        self._compounds: dict[int, bool] = {}

    def take(self, news: MotifNews) -> None:
        for (number, spell), is_own in news.airings.items():
            self._airings[number][spell] = is_own
        self._compounds |= news.compounds
        for number in news.spent:
            self._airings.pop(number, None)

    def repeats(self) -> dict[int, list[Spell]]:
        """The airings of each, by its number; the repeat with the most comes first."""
        own = {
            number: sorted(spell for spell, is_own in airings.items() if is_own)
            for number, airings in self._airings.items()
            if not self._compounds.get(number)
        }
        ranked = sorted(own, key=lambda number: (-len(own[number]), number))
        return {number: own[number] for number in ranked if len(own[number]) > 1}


def repeats_in(reels: Mapping[str, Reel]) -> list[list[Spell]]:
    """The reels are by channel, each on a clock of its own."""
    catalogue, tally = MotifCatalogue(), RepeatTally()
    finder = RepeatFinder(
        lambda spell: reels[spell.channel].part(spell.first, spell.end),
        catalogue,
        shares_clock=False,
    )
    for channel, reel in reels.items():
        for spell in steps(Spell(channel, reel.first, reel.end + PAUSE + 1)):
            finder.study(spell)
            tally.take(catalogue.take_news())
    return list(tally.repeats().values())
