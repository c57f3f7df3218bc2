"""Tries a filter on the history, for as long as someone will wait for it."""

import time
from math import inf
from pathlib import Path
from typing import NamedTuple

from stbfilter.config.engine import engine_filter
from stbfilter.config.filters import FilterConfig
from stbfilter.history.folder import History
from stbfilter.history.search import MARGIN_S, Finding, Searcher, can_search, need_of
from stbfilter.history.segment import SEGMENT_S
from stbfilter.history.spans import held
from stbfilter.media.examples import load_example

PATIENCE_S = 15
MAX_FINDINGS = 1000


class HistoryTried(NamedTuple):
    """What a trial found, newest first."""

    findings: list[Finding]
    searched_s: float
    is_complete: bool


def try_on_history(
    config: FilterConfig, channels: tuple[str, ...], folder: Path, cache_dir: Path
) -> HistoryTried | None:
    """Goes back in time. None if the filter needs descriptors that the history does not keep."""
    definition = engine_filter(config, load_example(config.spec, cache_dir))
    if not can_search(definition):
        return None
    history, searcher = History(folder), Searcher([definition])
    slices = {
        ((segment.start_utc + after_s) // SEGMENT_S, channel)
        for channel in channels or history.channels()
        for segment in history.segments(channel)
        for after_s in (-MARGIN_S, 0, SEGMENT_S)
    }
    findings: list[Finding] = []
    searched_s, deadline_s, left = 0.0, inf, sorted(slices)
    while left and time.monotonic() < deadline_s and len(findings) < MAX_FINDINGS:
        number, channel = left.pop()
        within = number * SEGMENT_S, (number + 1) * SEGMENT_S
        findings += searcher.find(history, channel, within)
        searched_s += sum(b - a for a, b in held(history, channel, within, need_of(definition)))
        if searched_s:  # the first search may have had to compile
            deadline_s = min(deadline_s, time.monotonic() + PATIENCE_S)
    findings.sort(key=lambda each: -each.airing.start_s)
    return HistoryTried(findings, searched_s, not left)
