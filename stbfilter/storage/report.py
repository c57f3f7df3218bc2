"""Airings by day, channel and filter, always beside the time that was not watched."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from stbfilter.errors import UsageError
from stbfilter.storage.coverage import Gap, channels_between, downtime, first_start, unwatched
from stbfilter.storage.events import Selection
from stbfilter.storage.filter_use import filters_between, seconds_by_cause, unused


class ReportRow(NamedTuple):
    """A channel on which nothing aired that day has a row of zeros, and so has a filter that
    aired nowhere."""

    day: date
    channel: str | None
    filter: str | None
    whole: int
    """Every match of a picture filter counts as whole."""
    partial: int
    aired_s: float
    not_watched_s: float
    """The time in which this channel was not watched, or not for this filter."""
    causes: dict[str, float]
    """`not_watched_s` by cause."""


def time_zone(name: str | None) -> tzinfo | None:
    """None stands for the machine's own zone."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise UsageError(
            f"the time zone '{name}' is unknown; use a name such as Europe/Rome or UTC"
        ) from None


def day_start(day: date, zone: tzinfo | None) -> float:
    return datetime.combine(day, datetime.min.time(), zone).timestamp()


def report(
    db: sqlite3.Connection, selection: Selection, zone: tzinfo | None, now: float | None = None
) -> Iterator[ReportRow]:
    """Rows in order of day, channel and filter, with the filters that did not air last in a day.

    An airing belongs to the day on which it began. Days before the first start are left out.
    """
    now = time.time() if now is None else now
    first_event = db.execute("SELECT min(start) FROM events").fetchone()[0]
    began = min((t for t in (first_start(db), first_event) if t is not None), default=now)
    since = day_start(datetime.fromtimestamp(began, zone).date(), zone)
    since = max(since, since if selection.since is None else selection.since)
    until = min(now + 60, now + 60 if selection.until is None else selection.until)
    if since >= until:
        return
    channels = [selection.channel] if selection.channel else channels_between(db, since, until)
    day = datetime.fromtimestamp(since, zone).date()
    while (start := max(day_start(day, zone), since)) < min(until, now):
        end = min(day_start(day + timedelta(days=1), zone), until)
        airings = _airings(db, selection._replace(since=start, until=end))
        end = min(end, now)
        gaps = unwatched(db, {*channels, *airings}, start, end, now)
        for channel in sorted(gaps):
            for counts in airings.get(channel) or [(selection.filter, 0, 0, 0.0)]:
                yield ReportRow(
                    day, channel, *counts, *_lost(db, gaps[channel], counts[0], start, end)
                )
        if not selection.filter:
            aired = {counts[0] for rows in airings.values() for counts in rows}
            away = gaps[selection.channel] if selection.channel else downtime(db, start, end, now)
            for name in filters_between(db, start, end):
                if name not in aired:
                    lost = _lost(db, away, name, start, end)
                    yield ReportRow(day, selection.channel, name, 0, 0, 0.0, *lost)
        day += timedelta(days=1)


def _airings(
    db: sqlite3.Connection, selection: Selection
) -> dict[str, list[tuple[str | None, int, int, float]]]:
    where, values = selection.sql()
    # The + keeps SQLite from walking a whole index just to save itself the sorting.
    query = f"""
        SELECT channel, filter, sum(whole IS NOT 0), sum(whole IS 0), total(end - start)
        FROM events WHERE {where} GROUP BY +channel, +filter ORDER BY +channel, +filter
    """
    airings = defaultdict(list)
    for row in db.execute(query, values):
        airings[row[0]].append(row[1:])
    return airings


def _lost(
    db: sqlite3.Connection, gaps: list[Gap], filter_name: str | None, since: float, until: float
) -> tuple[float, dict[str, float]]:
    causes = seconds_by_cause(gaps, unused(db, filter_name, since, until) if filter_name else [])
    return sum(causes.values()), causes
