"""Counts of airings for the metrics, in which every name costs the reader a series."""

from collections import Counter
from collections.abc import Mapping

MAX_PAIRS = 10_000
"""Of a channel and a filter, over the whole receiver."""
OTHERS = ""
"""Stands for the filters that came after the bound was reached. No filter has this name."""


class AiringTally:
    """Airings by channel and filter. A pair keeps its place, so no count ever falls."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = {}
        self._pairs = 0

    def of(self, channel: str) -> Mapping[str, int]:
        return dict(self._counts.get(channel, {}))

    def add(self, channel: str, filter_name: str) -> None:
        counts = self._counts.setdefault(channel, Counter())
        if filter_name not in counts and self._pairs < MAX_PAIRS:
            counts[filter_name] = 0
            self._pairs += 1
        counts[filter_name if filter_name in counts else OTHERS] += 1

    def forget(self, channel: str) -> None:
        self._pairs -= len(self._counts.pop(channel, {}).keys() - {OTHERS})
