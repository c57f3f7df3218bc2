"""The repeats of air that is all at hand, such as that of some files."""

from collections import defaultdict
from collections.abc import Mapping

from stbfilter.repeats.catalogue import MotifCatalogue, MotifNews
from stbfilter.repeats.finder import PAUSE, RepeatFinder, steps
from stbfilter.repeats.reel import Reel, Span


class RepeatTally:
    """Every airing that the news has told of."""

    def __init__(self) -> None:
        self._airings: defaultdict[int, dict[Span, bool]] = defaultdict(dict)
        self._compounds: dict[int, bool] = {}

    def take(self, news: MotifNews) -> None:
        for (number, span), is_own in news.airings.items():
            self._airings[number][span] = is_own
        self._compounds |= news.compounds
        for number in news.spent:
            self._airings.pop(number, None)

    def repeats(self) -> dict[int, list[Span]]:
        """The airings of each, by its number; the repeat with the most comes first."""
        own = {
            number: sorted(span for span, is_own in airings.items() if is_own)
            for number, airings in self._airings.items()
            if not self._compounds.get(number)
        }
        ranked = sorted(own, key=lambda number: (-len(own[number]), number))
        return {number: own[number] for number in ranked if len(own[number]) > 1}


def repeats_in(reels: Mapping[str, Reel]) -> list[list[Span]]:
    """The reels are by channel, each on a clock of its own."""
    catalogue, tally = MotifCatalogue(), RepeatTally()
    finder = RepeatFinder(
        lambda span: reels[span.channel].part(span.first, span.end), catalogue, shares_clock=False
    )
    for channel, reel in reels.items():
        for span in steps(Span(channel, reel.first, reel.end + PAUSE + 1)):
            finder.study(span)
            tally.take(catalogue.take_news())
    return list(tally.repeats().values())
