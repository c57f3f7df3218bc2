"""When and where each filter was in use, so that a zero never stands for time it did not watch.

A span runs on through the receiver's downtime, which `coverage` accounts for.
"""

import json
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from stbfilter.status import Medium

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
    scopes: Mapping[str, Scope]
    """Any filter that is not named is not in use."""
    id: int = 0

    def save(self, db: sqlite3.Connection) -> None:
        query = "SELECT filter, cause, channels, needs FROM filter_spans WHERE end IS NULL"
        before = set(db.execute(query))
        after = {
            (name, cause, channels and json.dumps(sorted(channels)), needs)
            for name, (cause, channels, needs) in self.scopes.items()
        }
        db.executemany(
            "UPDATE filter_spans SET end = max(start, ?) WHERE filter = ? AND end IS NULL",
            ((self.since, name) for name, *_ in before - after),
        )
        db.executemany(
            "INSERT INTO filter_spans (start, filter, cause, channels, needs) VALUES (?,?,?,?,?)",
            ((self.since, *row) for row in after - before),
        )


class HeldFilterUse(FilterUse):
    """One under a clock that is behind. It would change the past, so it waits to be redated."""

    def save(self, db: sqlite3.Connection) -> None:
        db.execute(
            "INSERT INTO held_filter_use VALUES (?,?)", (self.since, json.dumps(self.scopes))
        )


def release_held(db: sqlite3.Connection, now: float) -> None:
    """Call it when the clock is no longer behind."""
    if held := db.execute("SELECT * FROM held_filter_use ORDER BY rowid").fetchall():
        # If the clock was right after all, the one before it was ahead.
        db.execute("UPDATE filter_spans SET start = min(start, ?1), end = min(end, ?1)", (now,))
        db.execute("DELETE FROM held_filter_use")
    for since, scopes in held:
        FilterUse(since, {name: Scope(*s) for name, s in json.loads(scopes).items()}).save(db)


def filters_between(db: sqlite3.Connection, since: float, until: float) -> list[str]:
    """The filters that were in use or broken in that time, or that have searched it since."""
    query = """
        SELECT DISTINCT filter FROM filter_spans WHERE start < ?2 AND coalesce(end, ?2) > ?1
        UNION SELECT filter FROM sought WHERE coalesce(stopped, ?2) > ?1
        AND search IN (SELECT search FROM searched_spans WHERE end > ?1 AND start < ?2)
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
