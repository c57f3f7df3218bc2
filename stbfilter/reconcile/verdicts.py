"""Gives each booking its verdict, and lists the airings that none asked for."""

import json
import sqlite3
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta, tzinfo
from functools import cache
from typing import Literal, NamedTuple

from stbfilter.errors import UsageError
from stbfilter.reconcile.assignment import Slot, assign
from stbfilter.reconcile.bookings import Booking
from stbfilter.storage.gaps import by_cause
from stbfilter.storage.lookup import NameBook
from stbfilter.storage.watched import PeriodGaps
from stbfilter.storage.zones import day_of, day_start

Verdict = Literal["aired", "cut", "differs", "moved", "missed", "not watched", "extra"]

USUAL_TOLERANCE_S, MAX_TOLERANCE_S = 300, 12 * 3600
_MOVED_S = 3600  # how far a spot may move across the edge of its day
_CONFIRMING_S = 60  # by then, an airing that has begun is an event
_BLINK_S = 1  # a gap this short hides no spot
_AT_GAP_S = 3  # an airing that is found this near to a gap may have run into it


class AuditFinding(NamedTuple):
    """A booking and what became of it, or an airing that nobody booked."""

    verdict: Verdict
    channel: str
    spot: str
    booked: float | None
    """Unix time, as are `start` and `end`, which are the airing's."""
    start: float | None = None
    end: float | None = None
    event: int | None = None
    note: str = ""
    row: int | None = None
    worksheet: str | None = None


class _Aired(NamedTuple):
    """What matters here of an event. It all comes from one index."""

    start: float
    end: float
    id: int
    whole: int | None
    open: int
    differs: str | None

    @property
    def is_flawed(self) -> bool:
        return self.whole == 0 or bool(self.differs)


def reconcile(
    db: sqlite3.Connection,
    bookings: Sequence[Booking],
    tolerance_s: float = USUAL_TOLERANCE_S,
    zone: tzinfo | None = None,
    edge_s: float = 0,
    now: float | None = None,
) -> list[AuditFinding]:
    """The bookings in the sheet's order, then the extras by time.

    An extra is an airing of one of the sheet's spots, on one of its channels, between its first
    day and its last.
    """
    if not 0 <= tolerance_s <= MAX_TOLERANCE_S:
        raise UsageError(f"the tolerance must be from 0 to {MAX_TOLERANCE_S // 3600}h")
    now = time.time() if now is None else now
    return _Audit(db, bookings, tolerance_s, zone, edge_s, now).findings() if bookings else []


class _Audit:
    """One sheet against one database. Every booking on time is served before any that moved."""

    def __init__(
        self,
        db: sqlite3.Connection,
        bookings: Sequence[Booking],
        tolerance_s: float,
        zone: tzinfo | None,
        edge_s: float,
        now: float,
    ) -> None:
        self._db, self._tolerance_s, self._now = db, tolerance_s, now
        self._zone, self._edge_s = zone, edge_s
        self._found: dict[int, AuditFinding] = {}
        self._served: set[int] = set()
        self._bookings = list(bookings)
        self._resolve_names()
        times = [at for booking in bookings for at in booking.times]
        self._first, self._last = self._day_round(min(times))[0], self._day_round(max(times))[1]
        margin_s = max(tolerance_s, _MOVED_S) + _CONFIRMING_S
        period = self._first - margin_s, self._last + margin_s
        channels = sorted({booking.channel for booking in self._bookings})
        self._gaps = cache(PeriodGaps(db, channels, *period, now).gaps)
        self._airings = self._read_airings(channels, *period)

    def findings(self) -> list[AuditFinding]:
        self._pair(lambda booking: self._on_time(booking.times[0]))
        self._pair(lambda b: self._on_time(b.times[1]) if len(b.times) > 1 else None)
        for index, booking in self._waiting():
            if why := self._why_unseen(booking):
                self._settle(index, "not watched", why)
            else:
                self._find_other_version(index, booking)
        self._pair(lambda booking: self._same_day(booking.times[0]))
        for index, _ in self._waiting():
            self._settle(index, "missed")
        extras = sorted(self._extras(), key=lambda finding: finding.start or 0)
        return [self._found[index] for index in range(len(self._bookings))] + extras

    def _resolve_names(self) -> None:
        """A name that was never in use was never watched."""
        channels, spots = NameBook(self._db, "channel"), NameBook(self._db, "filter")
        for index, booking in enumerate(self._bookings):
            channel, spot = channels.one(booking.channel), spots.one(booking.spot)
            self._bookings[index] = booking._replace(
                channel=channel or booking.channel, spot=spot or booking.spot
            )
            if not (channel and spot):
                note = spots.fault(booking.spot) if channel else channels.fault(booking.channel)
                self._settle(index, "not watched", note)

    def _read_airings(
        self, channels: list[str], since: float, until: float
    ) -> dict[tuple[str, str], list[_Aired]]:
        query = """
            SELECT channel, filter, start, end, id, whole, open, differs
            FROM events INDEXED BY events_by_time WHERE start >= ? AND start < ?
            AND filter IN (SELECT value FROM json_each(?))
            AND channel IN (SELECT value FROM json_each(?)) ORDER BY start
        """
        spots = list({booking.spot for booking in self._bookings})
        airings = defaultdict(list)
        for row in self._db.execute(query, (since, until, json.dumps(spots), json.dumps(channels))):
            airings[row[:2]].append(_Aired._make(row[2:]))
        return airings

    def _waiting(self) -> list[tuple[int, Booking]]:
        return [each for each in enumerate(self._bookings) if each[0] not in self._found]

    def _day_round(self, at: float) -> tuple[float, float]:
        day = day_of(at, self._zone, self._edge_s)
        following = day + timedelta(days=1)
        return day_start(day, self._zone, self._edge_s), day_start(
            following, self._zone, self._edge_s
        )

    def _on_time(self, due: float) -> Slot:
        return Slot(due, due - self._tolerance_s, due + self._tolerance_s)

    def _same_day(self, due: float) -> Slot:
        begins, ends = self._day_round(due)
        return Slot(due, min(begins, due - _MOVED_S), max(ends, due + _MOVED_S))

    def _pair(self, slot_of: Callable[[Booking], Slot | None]) -> None:
        groups = defaultdict(list)
        for index, booking in self._waiting():
            if slot := slot_of(booking):
                groups[booking.channel, booking.spot].append((slot, index))
        for key, group in groups.items():
            free = [aired for aired in self._airings[key] if aired.id not in self._served]
            slots, indices = zip(*sorted(group), strict=True)
            starts, flawed = [a.start for a in free], [a.is_flawed for a in free]
            for slot_at, aired_at in assign(slots, starts, flawed):
                index, aired = indices[slot_at], free[aired_at]
                self._settle(index, *self._judge(self._bookings[index], aired), aired)

    def _judge(self, booking: Booking, aired: _Aired) -> tuple[Verdict, str]:
        is_moved = min(abs(aired.start - due) for due in booking.times) > self._tolerance_s
        if not aired.is_flawed:
            return "moved" if is_moved else "aired", self._doubt(aired)
        note = ", ".join([*_flaws(aired), *["moved"] * is_moved])
        if aired.differs:
            return "differs", note
        if aired.open:
            return "not watched", note
        if why := self._unwatched(booking, aired.start - _AT_GAP_S, aired.end + _AT_GAP_S, 0):
            return "not watched", f"seen in part: {why}"
        return "cut", note

    def _doubt(self, aired: _Aired) -> str:
        query = "SELECT unsettled, checked IS 0 FROM events WHERE id = ?"
        unsettled, unchecked = self._db.execute(query, (aired.id,)).fetchone()
        return "may be another version" if unsettled else "not checked closely" if unchecked else ""

    def _why_unseen(self, booking: Booking) -> str:
        since, until = booking.times[0] - self._tolerance_s, booking.times[-1] + self._tolerance_s
        if until + _CONFIRMING_S > self._now:
            return "still to come"
        return self._unwatched(booking, since, until + _AT_GAP_S, _BLINK_S)

    def _unwatched(self, booking: Booking, since: float, until: float, least_s: float) -> str:
        """The main cause, if more than `least_s` of that time was not watched for this spot."""
        gaps = self._gaps(booking.channel, booking.spot)
        low = bisect_right(gaps, since, key=lambda gap: gap.end)
        high = bisect_left(gaps, until, key=lambda gap: gap.start)
        lost = by_cause(
            gap._replace(start=max(gap.start, since), end=min(gap.end, until))
            for gap in gaps[low:high]
        )
        return max(lost, key=lost.__getitem__) if sum(lost.values()) > least_s else ""

    def _find_other_version(self, index: int, booking: Booking) -> None:
        """An airing on time that fits the booked spot, but fits another filter better."""
        query = """
            SELECT filter, start, end, id, whole, open, differs FROM events
            WHERE channel = ?1 AND start BETWEEN ?2 - ?3 AND ?2 + ?3
            AND ?4 IN (SELECT value FROM json_each(resembles)) ORDER BY abs(start - ?2)
        """
        for due in booking.times:
            values = booking.channel, due, self._tolerance_s, booking.spot
            for name, *row in self._db.execute(query, values):
                if (aired := _Aired(*row)).id not in self._served:
                    return self._settle(index, "differs", f"'{name}' aired instead", aired)

    def _settle(
        self, index: int, verdict: Verdict, note: str = "", aired: _Aired | None = None
    ) -> None:
        worksheet, row, channel, spot, times = self._bookings[index]
        start, end, event = aired[:3] if aired else (None, None, None)
        due = min(times, key=lambda at: abs(at - (start or 0)))
        self._found[index] = AuditFinding(
            verdict, channel, spot, due, start, end, event, note, row, worksheet
        )
        if aired:
            self._served.add(aired.id)

    def _extras(self) -> Iterator[AuditFinding]:
        for (channel, spot), airings in self._airings.items():
            for aired in airings:
                if aired.id not in self._served and self._first <= aired.start < self._last:
                    note = ", ".join(_flaws(aired)) if aired.is_flawed else ""
                    yield AuditFinding("extra", channel, spot, None, *aired[:3], note)


def _flaws(aired: _Aired) -> Iterator[str]:
    if aired.differs:
        yield f"differs in {' and '.join(json.loads(aired.differs))}"
    if aired.whole == 0:
        yield "still on the air" if aired.open else f"only {aired.end - aired.start:.0f} s seen"
