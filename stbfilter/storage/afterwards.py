"""Searches of the history: which are owed, how far each has got, and what time they covered.

A search goes forward in time. Its filters are those that were new or changed together or, for a
recording that was added, all of them.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import inf
from typing import Literal, NamedTuple

from stbfilter.storage.eras import WRONG_CLOCK
from stbfilter.storage.gaps import Gap, uncovered

_Need = Literal["picture", "sound"] | None
_Span = tuple[float, float]


class Sought(NamedTuple):
    """A filter as it is searched for. If any of this changes, it is searched for again."""

    signature: str
    """Of its example and of the settings that decide what matches."""
    needs: _Need
    channels: str | None
    """A JSON list. None means every channel."""


class Search(NamedTuple):
    """One that is not finished."""

    id: int
    channel: str | None
    """None means every channel."""
    since: float
    until: float
    reached: float
    """Every airing that starts before this has been stored."""
    filters: tuple[str, ...]


class SearchSummary(NamedTuple):
    """What a finished search came to."""

    found: int
    """Events that it made, or took over from another filter."""
    searched_s: float
    """Summed over the channels."""
    channels: int


def unsought(db: sqlite3.Connection, filters: Mapping[str, Sought]) -> dict[str, Sought]:
    """Stop searching for whatever is not among these filters, and give those that are new."""
    query = "SELECT filter, signature, needs, channels FROM sought WHERE stopped IS NULL"
    known = {name: Sought(*rest) for name, *rest in db.execute(query)}
    db.executemany(
        "UPDATE sought SET stopped = (SELECT reached FROM searches WHERE id = search) "
        "WHERE filter = ? AND stopped IS NULL",
        ((name,) for name, was in known.items() if filters.get(name) != was),
    )
    db.execute("DELETE FROM sought WHERE stopped <= (SELECT since FROM searches WHERE id = search)")
    db.execute("DELETE FROM searches WHERE id NOT IN (SELECT search FROM sought)")
    db.execute("DELETE FROM searched_spans WHERE search NOT IN (SELECT id FROM searches)")
    return {name: now for name, now in filters.items() if known.get(name) != now}


def begin_search(
    db: sqlite3.Connection, filters: Mapping[str, Sought], within: _Span, channel: str | None = None
) -> None:
    since, until = within
    search = db.execute(
        "INSERT INTO searches (channel, since, until, reached, open) VALUES (?1, ?2, ?3, ?2, ?4)",
        (channel, since, until, since < until),
    ).lastrowid
    rows = ((search, name, *sought) for name, sought in filters.items())
    db.executemany("INSERT INTO sought VALUES (?,?,?,?,?,NULL)", rows)


def open_searches(db: sqlite3.Connection) -> list[Search]:
    """Oldest first."""
    names = "SELECT filter FROM sought WHERE search = ? AND stopped IS NULL ORDER BY filter"
    rows = db.execute("SELECT id, channel, since, until, reached FROM searches WHERE open")
    searches = (
        Search._make((*row, tuple(name for (name,) in db.execute(names, row[:1]))))
        for row in rows.fetchall()
    )
    return [search for search in searches if search.filters]


def note_searched(
    db: sqlite3.Connection,
    search: int,
    channel: str,
    spans: Mapping[_Need, Iterable[_Span]],
    found: int,
) -> None:
    """`spans` say when the history had what filters need. Noting them twice does no harm."""
    db.execute("UPDATE searches SET found = found + ? WHERE id = ?", (found, search))
    extend = """
        UPDATE searched_spans SET end = max(end, ?5)
        WHERE search = ?1 AND channel = ?2 AND needs IS ?3 AND end >= ?4 AND start <= ?4
    """
    for needs, its_spans in spans.items():
        for row in ((search, channel, needs, *span) for span in its_spans):
            if not db.execute(extend, row).rowcount:
                db.execute("INSERT INTO searched_spans VALUES (?,?,?,?,?)", row)


def note_reached(db: sqlite3.Connection, search: int, reached: float) -> None:
    db.execute("UPDATE searches SET reached = ? WHERE id = ?", (reached, search))


def summarise(db: sqlite3.Connection, search: int) -> SearchSummary:
    query = """
        SELECT (SELECT found FROM searches WHERE id = ?1), total(seconds), count(*) FROM (
            SELECT max(seconds) AS seconds FROM (
                SELECT channel, total(end - start) AS seconds FROM searched_spans
                WHERE search = ?1 GROUP BY channel, needs
            ) GROUP BY channel
        )
    """
    return SearchSummary(*db.execute(query, (search,)).fetchone())


def end_search(db: sqlite3.Connection, search: int) -> None:
    db.execute("UPDATE searches SET open = 0 WHERE id = ?", (search,))


def is_guessed(db: sqlite3.Connection, first_span: int) -> bool:
    """Whether an era was redated by a guess, so that what it kept has no true time."""
    query = "SELECT 1 FROM spans WHERE id >= ? AND cause = ?"
    return db.execute(query, (first_span, WRONG_CLOCK)).fetchone() is not None


class SearchedTime:
    """The time in one period that filters have watched afterwards."""

    def __init__(self, db: sqlite3.Connection, since: float, until: float) -> None:
        self._spans: dict[tuple[int, str | None], dict[str, list[_Span]]] = defaultdict(dict)
        self._parts: dict[str, list[tuple[dict[str, list[_Span]], list[str] | None, float]]] = {}
        query = "SELECT * FROM searched_spans WHERE end > ? AND start < ?"
        for search, channel, needs, start, end in db.execute(query, (since, until)):
            self._spans[search, needs].setdefault(channel, []).append((start, end))
        query = "SELECT filter, channels, stopped FROM sought WHERE search = ? AND needs IS ?"
        for key, spans in self._spans.items():
            for name, channels, stopped in db.execute(query, key):
                if stopped is None or stopped > since:
                    part = spans, channels and json.loads(channels), stopped or inf
                    self._parts.setdefault(name, []).append(part)

    def taken_from(self, gaps: list[Gap], filter: str, channel: str | None = None) -> list[Gap]:
        """The gaps, less the time in which the filter searched that channel, or else any."""
        if not gaps or filter not in self._parts:
            return gaps
        covered = sorted(
            (start, min(end, stopped), None)
            for spans, only, stopped in self._parts[filter]
            for name in ([channel] if channel else spans)
            if only is None or name in only
            for start, end in spans.get(name, ())
            if start < stopped
        )
        return [part for gap in gaps for part in uncovered(covered, *gap)]
