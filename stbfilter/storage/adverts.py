"""Where the adverts are in a recording. In doubt, a stretch is left for the viewer to see."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

from stbfilter.config.filters import FilterConfig
from stbfilter.storage.endings import Finished
from stbfilter.storage.events import Selection, all_events
from stbfilter.storage.repeats import RepeatAiring, aired_between, airings_of

SHORTEST_REPEAT_S = 7.0
"""A shorter repeat may be one of the programme's scenes that a trailer has borrowed."""
_SEAM_S = 1.5  # adverts that are no further apart are one break
_SHORTEST_S = 1.0
_LONGEST_TITLES_S = 600.0
_LONGEST_FILE_S = 86400.0


class _Interval(NamedTuple):
    """From one time to a later one."""

    start: float
    end: float


def breaks_in(
    db: sqlite3.Connection, ended: Finished, filters: Mapping[str, FilterConfig]
) -> list[_Interval]:
    """In order and apart, in seconds from the start of the file."""
    recording = ended.recording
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
    repeats = aired_between(db, recording.channel, recording.start, recording.end)
    foreign = {
        repeat
        for repeat in {each.repeat for each in repeats}
        if any(
            not any(_is_during(db, airing, one) for one in programmes)
            for airing in airings_of(db, repeat)
        )
    }
    adverts += [
        _Interval(each.start - recording.start, each.end - recording.start)
        for each in repeats
        if each.repeat in foreign and each.end - each.start >= SHORTEST_REPEAT_S
    ]
    free = list(_between(sorted(kept)))
    parts = (
        _Interval(max(advert.start, room.start), min(advert.end, room.end))
        for advert in _joined(adverts)
        for room in free
    )
    return [part for part in parts if part.end - part.start >= _SHORTEST_S]


def _is_during(db: sqlite3.Connection, airing: RepeatAiring, programme: FilterConfig) -> bool:
    """Whether it aired in a showing of the programme, even one that was not recorded."""
    query = """
        SELECT 1 FROM recordings CROSS JOIN endings USING (id) WHERE deleted IN (0, 1)
        AND channel = ? AND start BETWEEN ? AND ? AND end > ? AND filter = ?
    """
    times = airing.start - _LONGEST_FILE_S, airing.end, airing.start
    if db.execute(query, (airing.channel, *times, programme.name)).fetchone():
        return True
    near = Selection(
        filters=(programme.name, programme.until or programme.name),
        channels=(airing.channel,),
        since=airing.start - programme.after_s - _LONGEST_TITLES_S,
        until=airing.end + programme.before_s,
    )
    ends = airing.start
    for event in all_events(db, near):
        if event.held == "coverage":
            continue
        if event.filter == programme.name:
            ends = event.end + programme.after_s
        else:
            ends = min(ends, event.end)
    return ends > airing.start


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
