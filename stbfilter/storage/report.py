"""Airings by day, channel and filter, always beside the time that was not watched."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta, tzinfo
from typing import NamedTuple

from stbfilter.config.tags import Tagged
from stbfilter.storage.activity import TALLY_SQL, Tally
from stbfilter.storage.coverage import channels_between, first_start
from stbfilter.storage.events import Selection
from stbfilter.storage.filter_use import filters_between
from stbfilter.storage.gaps import Gap, by_cause
from stbfilter.storage.watched import PeriodGaps
from stbfilter.storage.zones import day_of, day_start

_AHEAD_S = 60  # an airing can be dated a little after the moment at which it is stored


class ReportRow(NamedTuple):
    """A channel on which nothing aired that day has a row of zeros, and so has a filter that
    aired nowhere. The counts are those of `Tally`."""

    day: date
    channel: str | None
    filter: str | None
    whole: int
    partial: int
    aired_s: float
    not_watched_s: float
    """The time in which this channel was not watched, or not for this filter. With no channel,
    the time in which the filter watched none."""
    causes: dict[str, float]
    """`not_watched_s` by cause."""
    on_air: int
    differs: int


class ReportCoverage(NamedTuple):
    """How much of a whole report's time was watched."""

    since: float
    """The start of the period, or the receiver's first start if that came later."""
    channel_time_s: float
    """From `since` to the end of the period or the present, times the channels."""
    not_watched: dict[str, float]
    """The seconds of that which any chosen filter did not watch, by cause, the longest first."""


def report(
    db: sqlite3.Connection,
    selection: Selection,
    zone: tzinfo | None,
    now: float | None = None,
    edge_s: float = 0,
    by_tag: Tagged | None = None,
) -> Iterator[ReportRow]:
    """Rows in order of day, channel and filter, with the filters that did not air last in a day.

    An airing belongs to the day on which it began. Time before the first start is left out.
    With `by_tag`, a row's `filter` is a tag, and an airing counts for each of its tags.
    """
    now = time.time() if now is None else now
    since, until = _period(db, selection, now)
    if since >= until:
        return
    channels = selection.channels or channels_between(db, since, until)
    day = day_of(since, zone, edge_s)
    while (start := max(day_start(day, zone, edge_s), since)) < min(until, now):
        end = min(day_start(day + timedelta(days=1), zone, edge_s), until)
        tallies = _tallies(db, selection._replace(since=start, until=end))
        watched = PeriodGaps(db, {*channels, *tallies}, start, end, now)
        listed = sorted({*channels, *tallies})
        if by_tag is None:
            in_use = [] if selection.filters else filters_between(db, start, min(end, now))
            yield from _filter_rows(day, listed, tallies, watched, selection, in_use)
        else:
            yield from _tag_rows(day, listed, tallies, watched, selection, by_tag)
        day += timedelta(days=1)


def _filter_rows(
    day: date,
    channels: list[str],
    tallies: dict[str, dict[str, Tally]],
    watched: PeriodGaps,
    selection: Selection,
    in_use: list[str],
) -> Iterator[ReportRow]:
    for channel in channels:
        counted = dict.fromkeys(sorted(selection.filters), Tally()) | tallies[channel]
        for name, tally in counted.items():
            yield _row(day, channel, name, tally, watched.gaps(channel, name))
        if not counted:
            yield _row(day, channel, None, Tally(), watched.gaps(channel))
    aired = {name for counted in tallies.values() for name in counted}
    for name in in_use:
        if name in aired:
            continue
        for channel in sorted(selection.channels):
            yield _row(day, channel, name, Tally(), watched.gaps(channel, name))
        if not selection.channels:
            yield _row(day, None, name, Tally(), watched.gaps_everywhere(name))


def _tag_rows(
    day: date,
    channels: list[str],
    tallies: dict[str, dict[str, Tally]],
    watched: PeriodGaps,
    selection: Selection,
    tagged: Tagged,
) -> Iterator[ReportRow]:
    chosen = set(selection.filters)
    groups = {tag: [n for n in names if not chosen or n in chosen] for tag, names in tagged.items()}
    for channel in channels:
        for tag, names in groups.items():
            if names:
                counted = [tallies[channel][name] for name in names if name in tallies[channel]]
                total = Tally(*map(sum, zip(*counted, strict=True)))
                yield _row(day, channel, tag, total, watched.gaps_of_any(channel, names))


def report_coverage(
    db: sqlite3.Connection, selection: Selection, now: float | None = None
) -> ReportCoverage:
    now = time.time() if now is None else now
    since, until = _period(db, selection, now)
    until = max(since, min(until, now))
    channels = selection.channels or channels_between(db, since, until)
    watched, seconds = PeriodGaps(db, channels, since, until, now), Counter[str]()
    for channel in channels:
        chosen = selection.filters
        gaps = watched.gaps_of_any(channel, chosen) if chosen else watched.gaps(channel)
        seconds.update(by_cause(gaps))
    return ReportCoverage(since, len(channels) * (until - since), dict(seconds.most_common()))


def _period(db: sqlite3.Connection, selection: Selection, now: float) -> tuple[float, float]:
    began = first_start(db) or now
    since, until = selection.since, selection.until
    return (
        began if since is None else max(since, began),
        now + _AHEAD_S if until is None else min(until, now + _AHEAD_S),
    )


def _tallies(db: sqlite3.Connection, selection: Selection) -> dict[str, dict[str, Tally]]:
    """By channel, then by filter."""
    where, values = selection.sql()
    # The + keeps SQLite from walking a whole index just to save itself the sorting.
    query = f"""
        SELECT channel, filter, {TALLY_SQL}
        FROM events WHERE {where} GROUP BY +channel, +filter ORDER BY +channel, +filter
    """
    tallies: dict[str, dict[str, Tally]] = defaultdict(dict)
    for channel, name, *counts in db.execute(query, values):
        tallies[channel][name] = Tally(*counts)
    return tallies


def _row(
    day: date, channel: str | None, filter: str | None, tally: Tally, gaps: list[Gap]
) -> ReportRow:
    causes = by_cause(gaps)
    lost_s = sum(causes.values())
    return ReportRow(day, channel, filter, not_watched_s=lost_s, causes=causes, **tally._asdict())
