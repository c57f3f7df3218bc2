"""When each channel was watched, and why not.

What is stored is the time that is accounted for. Any other time counts as not watched, so no
crash can make an outage look like a quiet day.
"""

import sqlite3
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from math import inf

from stbfilter.status import Lack, Medium
from stbfilter.storage.database import distinct
from stbfilter.storage.eras import EARLIEST
from stbfilter.storage.gaps import Gap, uncovered
from stbfilter.storage.watch_log import SILENCE_S

NOT_RUNNING = "receiver not running"
NOT_SET_UP = "channel not set up"
SKIMMED = "skimmed: brief showings may be missed"
# For each lack of a span: the needs that it fails, and why.
_CAUSES: dict[Lack, dict[Medium, str]] = {
    "picture": {"picture": "no picture", "detail": "no picture"},
    "sound": {"sound": "no sound"},
    "detail": {"detail": SKIMMED},
    "detail and sound": {"detail": SKIMMED, "sound": "no sound"},
}

# A channel's spans follow each other, so the first that reaches the period's end is the last.
_SPANS = """
    SELECT start, end, cause, run_id FROM spans WHERE channel = ?1 AND end > ?2
    AND end <= coalesce((SELECT min(end) FROM spans WHERE channel = ?1 AND end >= ?3), ?3)
    UNION ALL
    SELECT start, end, cause, run_id FROM spans WHERE channel = ?1 AND end IS NULL
    ORDER BY start
"""


def first_start(db: sqlite3.Connection) -> float | None:
    """When the receiver first ran or first caught something, or an added recording begins.

    A clock in 1970 does not count.
    """
    query = """
        SELECT min(start) FROM (
            SELECT min(start) AS start FROM runs WHERE start >= ?1
            UNION ALL SELECT min(start) FROM events WHERE start >= ?1
            UNION ALL SELECT min(start) FROM searches JOIN searched_spans ON search = id
            WHERE searches.channel IS NOT NULL
        )
    """
    start: float | None = (
        db.execute(query, (EARLIEST,)).fetchone()[0] or db.execute(query, (-inf,)).fetchone()[0]
    )
    return start


def channels_between(db: sqlite3.Connection, since: float, until: float) -> list[str]:
    """The channels that the receiver had in that time, or last had if it was not running."""
    last_alive = db.execute("SELECT max(end) FROM runs WHERE start <= ?", (since,)).fetchone()[0]
    query = """
        SELECT EXISTS (SELECT 1 FROM spans WHERE channel = ?1 AND end IS NULL AND start < ?3)
        OR EXISTS (SELECT 1 FROM spans WHERE channel = ?1 AND end >= ?2 AND start < ?3)
    """
    searched = "SELECT DISTINCT channel FROM searched_spans WHERE end > ? AND start < ?"
    found = {name for (name,) in db.execute(searched, (since, until))}
    since = since if last_alive is None else min(since, last_alive)
    names = distinct(db, "spans", "channel")
    found.update(name for name in names if db.execute(query, (name, since, until)).fetchone()[0])
    return sorted(found)


def unwatched(
    db: sqlite3.Connection,
    channels: Collection[str],
    since: float,
    until: float,
    now: float | None = None,
) -> dict[str, list[Gap]]:
    """Each channel's gaps in order, cut to the period. The future has none."""
    now = time.time() if now is None else now
    until = min(until, now)
    runs = _runs(db, now)
    outages = _between_runs(runs, since, until)
    gaps = {}
    for channel in channels:
        spans = [
            (start, runs.get(run_id, (start, start))[1] if end is None else end, cause)
            for start, end, cause, run_id in db.execute(_SPANS, (channel, since, until))
        ]
        gaps[channel] = [
            part
            for gap in uncovered(spans, since, until, NOT_RUNNING)
            for part in _explain(gap, outages)
        ]
    return gaps


def lacking(
    db: sqlite3.Connection, since: float, until: float
) -> dict[tuple[str, Medium], list[Gap]]:
    """When channels were watched, but carried no picture or no sound, or were skimmed."""
    query = """
        SELECT channel, lacks, max(start, ?1), min(coalesce(end, ?2), ?2) FROM spans
        WHERE lacks IS NOT NULL AND coalesce(end, 1e999) > ?1 AND start < ?2 ORDER BY start
    """
    gaps = defaultdict(list)
    for channel, lack, start, end in db.execute(query, (since, until)):
        for medium, cause in _CAUSES[lack].items():
            gaps[channel, medium].append(Gap(start, end, cause))
    return gaps


def downtime(db: sqlite3.Connection, since: float, until: float, now: float) -> list[Gap]:
    return _between_runs(_runs(db, now), since, until)


def _between_runs(runs: dict[int, tuple[float, float]], since: float, until: float) -> list[Gap]:
    return list(uncovered(((*run, None) for run in runs.values()), since, until, NOT_RUNNING))


def _runs(db: sqlite3.Connection, now: float) -> dict[int, tuple[float, float]]:
    return {
        run_id: (start, now if is_open and abs(now - end) < SILENCE_S else end)
        for run_id, start, end, is_open in db.execute("SELECT * FROM runs ORDER BY start")
    }


def _explain(gap: Gap, outages: list[Gap]) -> Iterator[Gap]:
    """Split time between spans by whether the receiver was running."""
    if gap.cause != NOT_RUNNING:
        yield gap
        return
    first = bisect_right(outages, gap.start, key=lambda outage: outage.end)
    reached = gap.start
    for index in range(first, len(outages)):
        start, end, _ = outages[index]
        if start >= gap.end:
            break
        # Channels are set up a moment after the receiver starts.
        if start - reached > SILENCE_S:
            yield Gap(reached, start, NOT_SET_UP)
            reached = start
        end = gap.end if gap.end - end < SILENCE_S else end
        if end > reached:
            yield Gap(reached, end, NOT_RUNNING)
        reached = end
    if reached < gap.end:
        yield Gap(reached, gap.end, NOT_SET_UP)
