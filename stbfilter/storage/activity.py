"""Counts of events, for the panel's charts and cards. Each stays within an index."""

import json
import sqlite3
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from stbfilter.storage.events import Selection

_RECENT_EVENTS = 2000


class Activity(NamedTuple):
    events: int
    last_start: float | None


class Tally(NamedTuple):
    whole: int
    partial: int
    aired_s: float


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
    """Those with the latest events."""
    where, values = selection.sql()
    query = f"""
        SELECT DISTINCT channel
        FROM (SELECT channel FROM events WHERE {where} ORDER BY start DESC LIMIT ?) LIMIT ?
    """
    return [name for (name,) in db.execute(query, [*values, _RECENT_EVENTS, limit])]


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
    """Counted as `storage.report` counts."""
    where, values = selection.sql()
    query = f"SELECT count(*), total(whole IS 0), total(end - start) FROM events WHERE {where}"
    count, partial, aired_s = db.execute(query, values).fetchone()
    return Tally(count - int(partial), int(partial), aired_s)
