"""Writing down when each channel is watched. `coverage` reads it."""

import itertools
import sqlite3
import time
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from stbfilter.status import Lack

HEARTBEAT_S = 5.0
SILENCE_S = 30.0
"""A receiver with no heartbeat for this long was not watching."""
HINDSIGHT_S = 600.0
"""How far back a change of state can be dated."""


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
    lacks: Lack | None = None
    """What a watched channel did not carry."""
    lag_s: float = 0.0
    """While a watched one lasts: how far matching was behind the last heartbeat."""

    def save(self, db: sqlite3.Connection) -> None:
        if self.end == self.start:
            db.execute("DELETE FROM spans WHERE id = ?", (self.id,))
        else:
            db.execute("REPLACE INTO spans VALUES (?,?,?,?,?,?,?,?)", self)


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
        self._reached: dict[str, float] = {}
        self._run = Run(0, -inf, -inf, False)  # the first begins with the first call

    def new_id(self) -> int:
        return next(self._ids)

    def set(
        self,
        channel: str,
        cause: str | None,
        since: float | None = None,
        lacks: Lack | None = None,
    ) -> None:
        """The channel is watched (None) or not. `since` overrides all that was said after it."""
        at = self._cut(channel, since)
        spans = self._spans[channel]
        if spans and (spans[-1].end, spans[-1].cause, spans[-1].lacks) == (at, cause, lacks):
            spans[-1] = spans[-1]._replace(end=None)
            self._save(spans[-1])
        else:
            self._begin(channel, cause, lacks, at)

    def reach(self, channel: str, until: float) -> None:
        """A watched channel has been matched up to then. After a kill, no later time counts."""
        self._reached[channel] = until

    def remove(self, channel: str, since: float | None = None) -> None:
        self._reached.pop(channel, None)
        self._cut(channel, since)

    def redate(self, by_s: float) -> None:
        """Follow a change that has been made to the stored rows."""
        run = self._run
        self._run = run._replace(start=run.start + by_s, end=run.end + by_s)
        self._reached = {channel: until + by_s for channel, until in self._reached.items()}
        for spans in self._spans.values():
            spans[:] = (s._replace(start=s.start + by_s, end=s.end and s.end + by_s) for s in spans)

    def beat(self) -> None:
        now = self._now()
        for channel, until in self._reached.items():
            spans, lag_s = self._spans.get(channel), max(now - until, 0.0)
            if spans and spans[-1].end is None and spans[-1].cause is None:
                spans[-1] = spans[-1]._replace(lag_s=lag_s)
                self._save(spans[-1])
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

    def _begin(self, channel: str, cause: str | None, lacks: Lack | None, at: float) -> None:
        lag_s = 0.0 if cause else self._run.end - at
        span = Span(next(self._ids), self._run.id, channel, at, None, cause, lacks, lag_s)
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
    """End what a killed receiver left open, as far as it had got at its last heartbeat."""
    reached = "coalesce((SELECT end FROM runs WHERE id = run_id), 0) - lag_s"
    db.execute(f"UPDATE spans SET end = max(start, {reached}) WHERE end IS NULL")
    db.execute("UPDATE runs SET open = 0 WHERE open")
