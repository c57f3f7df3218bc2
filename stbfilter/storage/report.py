"""Airings by day, channel and filter, always beside the time that was not watched."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from stbfilter.errors import UsageError
from stbfilter.storage.coverage import Gap, channels_between, first_start, unwatched
from stbfilter.storage.events import Selection


class ReportRow(NamedTuple):
    """A channel on which nothing aired that day has one row, with counts of 0."""

    day: date
    channel: str
    filter: str | None
    whole: int
    """Every match of a picture filter counts as whole."""
    partial: int
    aired_s: float
    not_watched_s: float
    """For the channel and the day, so it is the same in each of their rows."""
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
    """Rows in order of day, channel and filter. Each day is worked out when it is reached.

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
        gaps = unwatched(db, {*channels, *airings}, start, end, now)
        for channel in sorted(gaps):
            causes = _seconds_by_cause(gaps[channel])
            not_watched_s = sum(causes.values())
            for counts in airings.get(channel) or [(selection.filter, 0, 0, 0.0)]:
                yield ReportRow(day, channel, *counts, not_watched_s, causes)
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


def _seconds_by_cause(gaps: list[Gap]) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for start, end, cause in gaps:
        seconds[cause] = seconds.get(cause, 0) + end - start
    return seconds
