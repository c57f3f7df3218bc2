"""Going through the history for repeats, from wherever each channel had got to."""

from collections.abc import Iterator, Mapping
from math import inf

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.history.folder import History
from stbfilter.history.segment import HistorySegment
from stbfilter.history.spans import held
from stbfilter.repeats.catalogue import MotifCatalogue
from stbfilter.repeats.finder import PAUSE, STEP, RepeatFinder, steps
from stbfilter.repeats.reel import Reel, Spell, reel_of, ticks

UNWRITTEN_S = 180
"""The history of a channel that is still being watched is no further behind than this."""
_CLOCK_ERROR = ticks(3600)


class HistorySurvey:
    """`studied` says how far an earlier survey had got with each channel, in Unix time."""

    def __init__(
        self, history: History, catalogue: MotifCatalogue, studied: Mapping[str, float]
    ) -> None:
        self._history = history
        self._finder = RepeatFinder(self._aired, catalogue, shares_clock=True)
        self._studied = {channel: ticks(until) for channel, until in studied.items()}

    def recall(self, total_s: float) -> Iterator[None]:
        """Index about that much of what was last studied, yielding between steps."""
        for channel, end in self._studied.items():
            first = end - ticks(total_s / len(self._studied))
            for start_s, end_s in held(self._history, channel, Spell(channel, first, end).seconds):
                for spell in steps(Spell(channel, ticks(start_s), ticks(end_s))):
                    self._finder.recall(spell)
                    yield

    def study(self, now: float = inf) -> Iterator[Spell]:
        """Study what is new, a step of each channel in turn, and yield each step.

        Without the time, no more history is expected, and nothing is left open for it.
        """
        channels = self._history.channels()
        while channels:
            for channel in list(channels):
                spell = self._next(channel, now)
                if spell:
                    self._finder.study(spell)
                    self._studied[channel] = spell.end
                    yield spell
                if not spell or (spell.length < STEP and spell.seconds[1] > now - UNWRITTEN_S):
                    channels.remove(channel)

    def _next(self, channel: str, now: float) -> Spell | None:
        studied = self._studied.get(channel)
        since = -inf if studied is None else (studied - PAUSE) / S_FRAMES_PER_S
        for segment in self._history.segments(channel, since):
            if extent := _extent(segment):
                first = extent.first if studied is None else max(studied, extent.first)
                is_over = extent.seconds[1] < now - UNWRITTEN_S
                end = min(first + STEP, extent.end + (PAUSE + 1) * is_over)
                if first < end:
                    return Spell(channel, first, end)
        latest = next(filter(None, map(_extent, self._history.segments(channel)[::-1])), None)
        if latest and studied is not None and studied > latest.end + _CLOCK_ERROR:
            # The clock was ahead, and the history has since been dated again.
            return Spell(channel, latest.end - 1, latest.end)
        return None

    def _aired(self, spell: Spell) -> Reel:
        frames = self._history.frames(spell.channel, *spell.widened(1).seconds)
        return reel_of(frames, spell.first, spell.end)


def _extent(segment: HistorySegment) -> Spell | None:
    starts, ends = segment.spans(segment.records())
    return Spell(segment.channel, ticks(starts[0]), ticks(ends[-1]) + 1) if len(ends) else None
