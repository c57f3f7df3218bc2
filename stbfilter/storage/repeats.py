"""Discovered repeats, their airings, and how far each channel's history has been studied."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

PREVIEWS = "previews"
LONGEST_S = 160
"""No airing is longer, so a search by time need look no further back."""
_SLACK_S = 2  # by which an event's edges may lie inside the airing that it explains
_FUTURE_S = 3600

_IS_LISTED = "NOT is_compound AND NOT hidden AND airings > 1"
# A filter explains a repeat if it was made of it, or if it caught one of its latest airings.
_IS_EXPLAINED = f"""
    coalesce(filter IN (SELECT value FROM json_each(:filters)), 0) OR EXISTS (
        SELECT 1 FROM (
            SELECT * FROM repeat_airings WHERE repeat = repeats.id AND own
            ORDER BY start DESC LIMIT 3
        ) AS a CROSS JOIN events AS e INDEXED BY events_by_channel ON e.channel = a.channel
        AND e.start BETWEEN a.start - {LONGEST_S} AND a.start + {_SLACK_S}
        WHERE e.end >= a.end - {_SLACK_S} AND e.whole IS NOT NULL
        AND e.filter IN (SELECT value FROM json_each(:filters))
    )
"""
_COLUMNS = "id, length_s, airings, first, last, preview"


class Repeat(NamedTuple):
    """Something that aired more than once."""

    id: int
    length_s: float
    airings: int
    first: float
    last: float
    """The starts of its first and last airings."""
    preview: str
    """A file's name, which is never used again, even by another database."""

    def preview_in(self, cache_dir: Path) -> Path:
        """The file is there once an airing has been caught."""
        return cache_dir / PREVIEWS / self.preview


class RepeatAiring(NamedTuple):
    """One airing of a repeat."""

    repeat: int
    channel: str
    start: float
    end: float


class Findings(NamedTuple):
    """What studying some of the history showed. It is stored whole or not at all."""

    id: str
    created: list[tuple[int, float, bytes]]
    """Ids, lengths and templates."""
    compounds: dict[int, bool]
    airings: list[tuple[RepeatAiring, bool]]
    """Each with whether it is its repeat's own, and no part of a longer one's."""
    dropped: list[int]
    studied: dict[str, float]
    """How far channels have got."""
    max_age_s: float

    def save(self, db: sqlite3.Connection) -> None:
        db.executemany(
            "INSERT OR IGNORE INTO repeats (id, length_s, template, preview) "
            "VALUES (?, ?, ?, lower(hex(randomblob(8))) || '.mp4')",
            self.created,
        )
        db.executemany(
            "UPDATE repeats SET is_compound = ?2 WHERE id = ?1 AND is_compound != ?2",
            self.compounds.items(),
        )
        db.executemany(
            "INSERT INTO repeat_airings VALUES (?,?,?,?,?) "
            "ON CONFLICT DO UPDATE SET own = excluded.own WHERE own != excluded.own",
            [(*airing, own) for airing, own in self.airings],
        )
        changed = {airing.repeat for airing, _ in self.airings}
        for channel, until in self.studied.items():
            db.execute("REPLACE INTO repeat_progress VALUES (?,?)", (channel, until))
            # An airing far ahead was dated by a clock that has since been put right.
            for beyond, limit in (("<", until - self.max_age_s), (">", until + _FUTURE_S)):
                gone = f"DELETE FROM repeat_airings WHERE channel = ? AND start {beyond} ?"
                changed.update(
                    n for (n,) in db.execute(f"{gone} RETURNING repeat", (channel, limit))
                )
        dropped = [(number,) for number in self.dropped]
        db.executemany("DELETE FROM repeats WHERE id = ?", dropped)
        db.executemany("DELETE FROM repeat_airings WHERE repeat = ?", dropped)
        db.executemany(
            "UPDATE repeats SET (airings, first, last) = (SELECT count(*), min(start), max(start) "
            "FROM repeat_airings WHERE repeat = ?1 AND own) WHERE id = ?1",
            [(number,) for number in changed],
        )


def unexplained(
    db: sqlite3.Connection, filters: Collection[str], channel: str = ""
) -> list[Repeat]:
    """The repeats that none of these filters explains, the most often aired first."""
    query = f"""
        SELECT {_COLUMNS} FROM repeats WHERE {_IS_LISTED} AND (:channel = '' OR id IN (
            SELECT repeat FROM repeat_airings WHERE channel = :channel AND own
        )) AND NOT ({_IS_EXPLAINED}) ORDER BY airings DESC, last DESC, id
    """
    values = {"filters": json.dumps([*filters]), "channel": channel}
    return list(map(Repeat._make, db.execute(query, values)))


def get_repeat(db: sqlite3.Connection, repeat: int) -> Repeat | None:
    query = f"SELECT {_COLUMNS} FROM repeats WHERE id = ? AND {_IS_LISTED}"
    return next(map(Repeat._make, db.execute(query, (repeat,))), None)


def channels_of(db: sqlite3.Connection, repeat: int) -> dict[str, int]:
    """How often it aired on each, the most first."""
    query = """
        SELECT channel, count(*) FROM repeat_airings WHERE repeat = ? AND own
        GROUP BY channel ORDER BY 2 DESC, 1
    """
    return dict(db.execute(query, (repeat,)))


def airings_of(db: sqlite3.Connection, repeat: int) -> list[RepeatAiring]:
    """Oldest first."""
    query = "SELECT repeat, channel, start, end FROM repeat_airings WHERE repeat = ? AND own"
    return list(map(RepeatAiring._make, db.execute(f"{query} ORDER BY start", (repeat,))))


def aired_between(
    db: sqlite3.Connection, channel: str, start: float, end: float
) -> list[RepeatAiring]:
    """The airings that overlap that time, in order. Hidden and named repeats count too."""
    query = f"""
        SELECT repeat, channel, start, end FROM repeat_airings CROSS JOIN repeats ON id = repeat
        WHERE channel = ?1 AND start BETWEEN ?2 - {LONGEST_S} AND ?3 AND end > ?2
        AND own AND NOT is_compound AND airings > 1 ORDER BY start
    """
    return list(map(RepeatAiring._make, db.execute(query, (channel, start, end))))


def hide(db: sqlite3.Connection, repeat: int) -> None:
    db.execute("UPDATE repeats SET hidden = 1 WHERE id = ?", (repeat,))


def name(db: sqlite3.Connection, repeat: int, filter_name: str) -> None:
    db.execute("UPDATE repeats SET filter = ? WHERE id = ?", (filter_name, repeat))


def decided(db: sqlite3.Connection) -> dict[int, bool]:
    """The repeats that a person has named or hidden, each with whether it is hidden."""
    query = "SELECT id, hidden FROM repeats WHERE hidden OR filter IS NOT NULL"
    return {repeat: bool(hidden) for repeat, hidden in db.execute(query)}


def template_of(db: sqlite3.Connection, repeat: int) -> bytes:
    row = db.execute("SELECT template FROM repeats WHERE id = ?", (repeat,)).fetchone()
    return row[0] if row else b""


def followed(
    db: sqlite3.Connection, latest: int
) -> Iterator[tuple[int, bytes, bool, list[tuple[RepeatAiring, bool]]]]:
    """Every id, listed or not, with its template, whether it is a compound, and its airings.

    Those are the `latest` so many (all, if -1), oldest first, as `Findings` has them.
    """
    query = "SELECT * FROM repeat_airings WHERE repeat = ? ORDER BY start DESC LIMIT ?"
    for repeat, template, is_compound in db.execute(
        "SELECT id, template, is_compound FROM repeats"
    ):
        rows = db.execute(query, (repeat, latest)).fetchall()[::-1]
        yield (
            repeat,
            template,
            bool(is_compound),
            [(RepeatAiring(*r[:4]), bool(r[4])) for r in rows],
        )


def last_id(db: sqlite3.Connection) -> int:
    """The highest that was ever used."""
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'repeats'").fetchone()
    return row[0] if row else 0


def progress(db: sqlite3.Connection) -> dict[str, float]:
    """How far each channel has been studied."""
    return dict(db.execute("SELECT channel, until FROM repeat_progress"))
