"""When each filter was in use, so that a broken or late one never looks like a quiet day.

A span runs on through the receiver's downtime, which `coverage` accounts for.
"""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from stbfilter.storage.coverage import Gap, uncovered

NOT_IN_USE = "filter not in use"
BAD_EXAMPLE = "example unusable"


class FilterUse(NamedTuple):
    """The filters from a moment on. A newer one replaces one that still waits to be saved."""

    since: float
    causes: Mapping[str, str | None]
    """None for a filter that matches. Any that is not named is not in use."""
    id: int = 0

    def save(self, db: sqlite3.Connection) -> None:
        before = set(db.execute("SELECT filter, cause FROM filter_spans WHERE end IS NULL"))
        db.executemany(
            "UPDATE filter_spans SET end = max(start, ?) WHERE filter = ? AND end IS NULL",
            ((self.since, name) for name, _ in before - self.causes.items()),
        )
        db.executemany(
            "INSERT INTO filter_spans VALUES (?, ?, NULL, ?)",
            ((name, self.since, cause) for name, cause in self.causes.items() - before),
        )


def filters_between(db: sqlite3.Connection, since: float, until: float) -> list[str]:
    """The filters that were in use or broken in that time."""
    query = """
        SELECT DISTINCT filter FROM filter_spans WHERE start < ?2 AND coalesce(end, ?2) > ?1
        ORDER BY filter
    """
    return [name for (name,) in db.execute(query, (since, until))]


def unused(db: sqlite3.Connection, name: str, since: float, until: float) -> list[Gap]:
    """A filter's gaps in order, cut to the period."""
    query = """
        SELECT start, coalesce(end, ?3), cause FROM filter_spans
        WHERE filter = ?1 AND start < ?3 AND coalesce(end, ?3) > ?2 ORDER BY start
    """
    return list(uncovered(db.execute(query, (name, since, until)), since, until, NOT_IN_USE))


def seconds_by_cause(channel_gaps: list[Gap], filter_gaps: list[Gap]) -> dict[str, float]:
    """The time in either kind of gap. Where they overlap, the channel's cause stands."""
    gaps = list(channel_gaps)
    for start, end, cause in filter_gaps:
        gaps += uncovered(((gap.start, gap.end, None) for gap in channel_gaps), start, end, cause)
    seconds: dict[str, float] = {}
    for start, end, cause in gaps:
        seconds[cause] = seconds.get(cause, 0) + end - start
    return seconds
