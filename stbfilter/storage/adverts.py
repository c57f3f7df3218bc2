"""Where the adverts are in a recording. In doubt, a stretch is left for the viewer to see."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

from stbfilter.config.filters import FilterConfig
from stbfilter.storage.endings import Finished

_SEAM_S = 1.5  # adverts that are no further apart are one break
_SHORTEST_S = 1.0


class _Interval(NamedTuple):
    """From one time to a later one."""

    start: float
    end: float


def breaks_in(
    db: sqlite3.Connection, ended: Finished, filters: Mapping[str, FilterConfig]
) -> list[_Interval]:
    """In order and apart, in seconds from the start of the file."""
    names = {ended.filter, *(e.filter for e in ended.events if e.held != "coverage")}
    programmes = [
        one
        for name in names
        if (one := filters.get(name)) and (one.is_titles or name == ended.filter)
    ]
    own = {name for one in programmes for name in (one.name, one.until)}
    adverts, kept = [], []
    for event in ended.events:
        start_s = ended.offsets_s[event.id]
        interval = _Interval(start_s, start_s + event.end - event.start)
        if event.filter in own:
            kept.append(interval)
        elif event.coverage is not None:  # a picture, such as a logo, may lie over the programme
            adverts.append(interval)
    free = list(_between(sorted(kept)))
    parts = (
        _Interval(max(advert.start, room.start), min(advert.end, room.end))
        for advert in _joined(adverts)
        for room in free
    )
    return [part for part in parts if part.end - part.start >= _SHORTEST_S]


def _joined(intervals: Iterable[_Interval]) -> list[_Interval]:
    joined: list[_Interval] = []
    for each in sorted(intervals):
        if joined and each.start - joined[-1].end <= _SEAM_S:
            joined[-1] = _Interval(joined[-1].start, max(joined[-1].end, each.end))
        else:
            joined.append(each)
    return joined


def _between(intervals: Iterable[_Interval]) -> Iterator[_Interval]:
    """What these leave of the file. They come in order. Some of the rest may be empty."""
    start_s = 0.0
    for each in intervals:
        yield _Interval(start_s, each.start)
        start_s = max(start_s, each.end)
    yield _Interval(start_s, inf)
