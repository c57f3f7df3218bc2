"""When each channel was watched, and why not.

What is stored is the time that is accounted for. Any other time counts as not watched, so no
crash can make an outage look like a quiet day.
"""

import itertools
import sqlite3
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from math import inf
from typing import NamedTuple

from stbfilter.status import Medium
from stbfilter.storage.database import distinct
from stbfilter.storage.eras import EARLIEST
from stbfilter.storage.gaps import Gap, uncovered

HEARTBEAT_S = 5.0
SILENCE_S = 30.0
"""A receiver with no heartbeat for this long was not watching."""
HINDSIGHT_S = 600.0
"""How far back a change of state can be dated."""

NOT_RUNNING = "receiver not running"
NOT_SET_UP = "channel not set up"

# A channel's spans follow each other, so the first that reaches the period's end is the last.
_SPANS = """
    SELECT start, end, cause, run_id, lacks FROM spans WHERE channel = ?1 AND end > ?2
    AND end <= coalesce((SELECT min(end) FROM spans WHERE channel = ?1 AND end >= ?3), ?3)
    UNION ALL
    SELECT start, end, cause, run_id, lacks FROM spans WHERE channel = ?1 AND end IS NULL
    ORDER BY start
"""


class Run(NamedTuple):
    """A stretch of time in which the receiver was alive. Its end is the last heartbeat."""

    id: int
    start: float
    end: float
    open: bool

    def save(self, db: sqlite3.Connection) -> None:
        db.execute("REPLACE INTO runs VALUES (?,?,?,?)", self)


class Span(NamedTuple):
    """A stretch of time in which a channel stayed in one state."""

    id: int
    run_id: int
    channel: str
    start: float
    end: float | None
    """None while it lasts."""
    cause: str | None
    """None if the channel was watched."""
    lacks: Medium | None = None
    """What a watched channel did not carry."""

    def save(self, db: sqlite3.Connection) -> None:
        if self.end == self.start:
            db.execute("DELETE FROM spans WHERE id = ?", (self.id,))
        else:
            db.execute("REPLACE INTO spans VALUES (?,?,?,?,?,?,?)", self)


class WatchLog:
    """The running receiver's account of its channels."""

    def __init__(
        self,
        first_id: int,
        save: Callable[[Run | Span], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._ids, self._save, self._clock = itertools.count(first_id), save, clock
        self._spans: dict[str, list[Span]] = {}  # those that hindsight could still change
        self._run = Run(0, -inf, -inf, False)  # the first begins with the first call

    def new_id(self) -> int:
        return next(self._ids)

    def set(
        self,
        channel: str,
        cause: str | None,
        since: float | None = None,
        lacks: Medium | None = None,
    ) -> None:
        """The channel is watched (None) or not. `since` overrides all that was said after it."""
        at = self._cut(channel, since)
        spans = self._spans[channel]
        if spans and spans[-1][-3:] == (at, cause, lacks):
            spans[-1] = spans[-1]._replace(end=None)
            self._save(spans[-1])
        else:
            self._begin(channel, cause, lacks, at)

    def remove(self, channel: str, since: float | None = None) -> None:
        self._cut(channel, since)

    def redate(self, by_s: float) -> None:
        """Follow a change that has been made to the stored rows."""
        run = self._run
        self._run = run._replace(start=run.start + by_s, end=run.end + by_s)
        for spans in self._spans.values():
            spans[:] = (s._replace(start=s.start + by_s, end=s.end and s.end + by_s) for s in spans)

    def beat(self) -> None:
        self._now()
        self._save(self._run)

    def close(self) -> None:
        self._now()
        self._end_run()

    def _cut(self, channel: str, since: float | None) -> float:
        """End the channel's account then or now, undoing what came later. Returns that time."""
        now = self._now()
        earliest = max(self._run.start, now - HINDSIGHT_S)
        at = now if since is None else min(max(since, earliest), now)
        spans = [s for s in self._spans.get(channel, ()) if s.end is None or s.end >= earliest]
        while spans and spans[-1].start >= at:
            undone = spans.pop()
            self._save(undone._replace(end=undone.start))
        if spans and (spans[-1].end is None or spans[-1].end > at):
            spans[-1] = spans[-1]._replace(end=at)
            self._save(spans[-1])
        self._spans[channel] = spans
        return at

    def _begin(self, channel: str, cause: str | None, lacks: Medium | None, at: float) -> None:
        span = Span(next(self._ids), self._run.id, channel, at, None, cause, lacks)
        self._spans.setdefault(channel, []).append(span)
        self._save(span)

    def _end_run(self) -> list[Span]:
        """Returns the spans that lasted until now."""
        lasting = [span for spans in self._spans.values() for span in spans if span.end is None]
        self._spans = {}
        for span in lasting:
            self._save(span._replace(end=self._run.end))
        if self._run.open:
            self._save(self._run._replace(open=False))
        return lasting

    def _now(self) -> float:
        """The time. If the clock has stepped or the machine has slept, a new run begins."""
        now = self._clock()
        if -1 < now - self._run.end < SILENCE_S:
            self._run = self._run._replace(end=max(now, self._run.end))
        else:
            lasting = self._end_run()
            self._run = Run(next(self._ids), now, now, True)
            self._save(self._run)
            for span in lasting:
                self._begin(span.channel, span.cause, span.lacks, now)
        return self._run.end


def close_abandoned(db: sqlite3.Connection) -> None:
    """End what a killed receiver left open, at its last heartbeat."""
    db.execute(
        "UPDATE spans SET end = max(start, coalesce((SELECT end FROM runs WHERE id = run_id), 0)) "
        "WHERE end IS NULL"
    )
    db.execute("UPDATE runs SET open = 0 WHERE open")


def first_start(db: sqlite3.Connection) -> float | None:
    """When the receiver first ran, or first caught something. A clock in 1970 does not count."""
    query = """
        SELECT min(start) FROM (
            SELECT min(start) AS start FROM runs WHERE start >= ?1
            UNION ALL SELECT min(start) FROM events WHERE start >= ?1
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
    since = since if last_alive is None else min(since, last_alive)
    names = distinct(db, "spans", "channel")
    return [name for name in names if db.execute(query, (name, since, until)).fetchone()[0]]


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
            for start, end, cause, run_id, _ in db.execute(_SPANS, (channel, since, until))
        ]
        gaps[channel] = [
            part
            for gap in uncovered(spans, since, until, NOT_RUNNING)
            for part in _explain(gap, outages)
        ]
    return gaps


def lacking(
    db: sqlite3.Connection, channel: str, medium: Medium, since: float, until: float
) -> list[Gap]:
    """When a channel was watched, but carried no picture or no sound."""
    return [
        Gap(max(start, since), until if end is None else min(end, until), f"no {medium}")
        for start, end, *_, lacks in db.execute(_SPANS, (channel, since, until))
        if lacks == medium and start < until
    ]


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
