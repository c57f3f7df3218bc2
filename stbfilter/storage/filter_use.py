"""When and where each filter was in use, so that a zero never stands for time it did not watch.

A span runs on through the receiver's downtime, which `coverage` accounts for.
"""

import json
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from stbfilter.status import Medium
from stbfilter.storage.gaps import Gap, by_cause, in_either, uncovered

NOT_IN_USE = "filter not in use"
BAD_EXAMPLE = "example unusable"


class Scope(NamedTuple):
    """What a filter watches."""

    cause: str | None = None
    """Why it watches nothing."""
    channels: tuple[str, ...] | None = None
    """None means every channel."""
    needs: Medium | None = None
    """What it cannot match without. None if either will do."""


class FilterSpan(NamedTuple):
    """A stretch of time in which a filter kept one scope."""

    start: float
    end: float
    scope: Scope


class FilterUse(NamedTuple):
    """The filters from a moment on. A newer one replaces one that still waits to be saved."""

    since: float
    scopes: Mapping[str, Scope | None]
    """Any filter that is not named is not in use."""
    id: int = 0

    def save(self, db: sqlite3.Connection) -> None:
        query = "SELECT filter, cause, channels, needs FROM filter_spans WHERE end IS NULL"
        before = set(db.execute(query))
        after = {
            (name, cause, channels and json.dumps(sorted(channels)), needs)
            for name, (cause, channels, needs) in (
                (n, s or Scope()) for n, s in self.scopes.items()
            )
        }
        db.executemany(
            "UPDATE filter_spans SET end = max(start, ?) WHERE filter = ? AND end IS NULL",
            ((self.since, name) for name, *_ in before - after),
        )
        db.executemany(
            "INSERT INTO filter_spans (start, filter, cause, channels, needs) VALUES (?,?,?,?,?)",
            ((self.since, *row) for row in after - before),
        )


def filters_between(db: sqlite3.Connection, since: float, until: float) -> list[str]:
    """The filters that were in use or broken in that time."""
    query = """
        SELECT DISTINCT filter FROM filter_spans WHERE start < ?2 AND coalesce(end, ?2) > ?1
        ORDER BY filter
    """
    return [name for (name,) in db.execute(query, (since, until))]


def filter_spans(db: sqlite3.Connection, name: str, since: float, until: float) -> list[FilterSpan]:
    """A filter's spans in order, cut to the period."""
    query = """
        SELECT max(start, ?2), min(coalesce(end, ?3), ?3), cause, channels, needs FROM filter_spans
        WHERE filter = ?1 AND start < ?3 AND coalesce(end, ?3) > ?2 ORDER BY start
    """
    return [
        FilterSpan(start, end, Scope(cause, channels and tuple(json.loads(channels)), needs))
        for start, end, cause, channels, needs in db.execute(query, (name, since, until))
    ]


def unused(db: sqlite3.Connection, name: str, since: float, until: float) -> list[Gap]:
    spans = ((a, b, scope.cause) for a, b, scope in filter_spans(db, name, since, until))
    return list(uncovered(spans, since, until, NOT_IN_USE))


def seconds_by_cause(channel_gaps: list[Gap], filter_gaps: list[Gap]) -> dict[str, float]:
    return by_cause(in_either(channel_gaps, filter_gaps))
