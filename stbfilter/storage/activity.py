"""Counts of events, for the panel's charts and cards. Each stays within an index."""

import json
import sqlite3
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from stbfilter.storage.database import distinct
from stbfilter.storage.events import Selection


class Activity(NamedTuple):
    """How often a filter has matched, and when last."""

    events: int
    last_start: float | None


class Tally(NamedTuple):
    """Airings counted. Each is one of whole, partial and on air."""

    whole: int = 0
    """Every finished match of a picture filter counts as whole."""
    partial: int = 0
    aired_s: float = 0.0
    on_air: int = 0
    differs: int = 0
    """How many of them all are not the example, in picture or sound."""


TALLY_SQL = """
    count(nullif(open OR whole IS 0, 1)), count(nullif(open OR whole IS NOT 0, 1)),
    total(end - start), count(nullif(open, 0)), count(differs)
"""


def filter_activity(db: sqlite3.Connection, names: Sequence[str]) -> list[Activity]:
    query = """
        SELECT (SELECT count(*) FROM events WHERE filter = value),
               (SELECT max(start) FROM events WHERE filter = value)
        FROM json_each(?) ORDER BY key
    """
    return list(map(Activity._make, db.execute(query, (json.dumps(names),))))


def recording_filters(db: sqlite3.Connection, recording_id: int) -> list[str]:
    """The first few filters that matched in a recording."""
    query = """
        SELECT DISTINCT filter
        FROM (SELECT filter FROM events WHERE recording_id = ? ORDER BY start LIMIT 20)
    """
    return [name for (name,) in db.execute(query, (recording_id,))]


def recent_channels(db: sqlite3.Connection, selection: Selection, limit: int) -> list[str]:
    """Those with events, the latest first."""
    where, values = selection._replace(channels=()).sql()
    query = f"SELECT start FROM events WHERE {where} AND channel = ? ORDER BY start DESC LIMIT 1"
    latest = {
        name: row
        for name in selection.channels or distinct(db, "events", "channel")
        if (row := db.execute(query, [*values, name]).fetchone())
    }
    return sorted(latest, key=latest.__getitem__, reverse=True)[:limit]


def counts_between(
    db: sqlite3.Connection, selection: Selection, edges: Sequence[float]
) -> list[int]:
    """How many events start between each edge and the next."""
    where, values = selection._replace(since=None, until=None).sql()
    query = f"""
        SELECT (
            SELECT count(*) FROM events WHERE {where}
            AND start >= json_extract(value, '$[0]') AND start < json_extract(value, '$[1]')
        ) FROM json_each(?) ORDER BY key
    """
    return [count for (count,) in db.execute(query, [*values, json.dumps(list(pairwise(edges)))])]


def tally(db: sqlite3.Connection, selection: Selection) -> Tally:
    where, values = selection.sql()
    return Tally(*db.execute(f"SELECT {TALLY_SQL} FROM events WHERE {where}", values).fetchone())
