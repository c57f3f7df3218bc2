"""What is stored under one setting of the clock, and redating it when that proves wrong."""

import sqlite3
from typing import NamedTuple

from stbfilter.storage.filter_use import release_held

EARLIEST = 1_735_689_600.0
"""The start of 2025. This program cannot have run before it."""
TOLERANCE_S = 600.0
"""A clock that moves by less is only being adjusted."""
LONGEST_PAUSE_S = 7 * 86400.0
"""A longer time with the receiver off cannot be told from a clock that is ahead."""

WRONG_CLOCK = "clock was wrong"
_SEARCH_TIMES = {
    "searches": ("since", "until", "reached"),
    "sought": ("stopped",),
    "searched_spans": ("start", "end"),
}


class FirstIds(NamedTuple):
    """Ids that nothing stored so far has reached."""

    event: int
    recording: int
    span: int


class Era(NamedTuple):
    """A stretch of the receiver's life in which the clock did not jump."""

    began: float
    """By its own clock."""
    floor: float
    """The last time before it that was vouched for, or 0."""
    first_ids: FirstIds
    boot: str
    booted: float
    """When the machine started, by this clock. Within one boot, it changes only at a step."""
    doubted: bool = False

    def is_past(self, time: float) -> bool:
        return time < max(self.floor - TOLERANCE_S, EARLIEST)

    @property
    def is_behind(self) -> bool:
        return self.doubted and self.is_past(self.began)

    def judged(self) -> Era:
        is_ahead = bool(self.floor) and self.began > self.floor + LONGEST_PAUSE_S
        return self._replace(doubted=is_ahead or self.is_past(self.began))


class EraChange(NamedTuple):
    """The present era, and how far its rows must move to be on its clock."""

    id: int
    now: float
    era: Era
    moved_s: float = 0.0
    is_guess: bool = False
    """The rows' true time is unknown, so their time does not count as watched."""

    def save(self, db: sqlite3.Connection) -> None:
        era = self.era
        if self.moved_s:
            self._redate(db)
        db.execute("DELETE FROM doubted_era")
        if era.doubted:
            row = era.began, era.floor, *era.first_ids, era.boot, era.booted
            db.execute("INSERT INTO doubted_era VALUES (?,?,?,?,?,?,?)", row)
        if not era.is_behind:
            release_held(db, self.now)

    def _redate(self, db: sqlite3.Connection) -> None:
        ids, began = self.era.first_ids, self.era.began - self.moved_s
        both = "start = start + ?1, end = end + ?1 WHERE id >= ?2"
        changes = [
            (f"recordings SET {both}", ids.recording),
            (f"runs SET {both}", ids.span),
            (f"spans SET {both}", ids.span),
            ("plans SET until = until + ?1 WHERE follows >= ?2", ids.recording),
            ("held_filter_use SET since = since + ?1 WHERE since >= ?2", began),
        ]
        if not self.era.is_past(began):  # else its filters were held back
            changes += [
                (f"filter_spans SET {edge} = {edge} + ?1 WHERE {edge} >= ?2", began)
                for edge in ("start", "end")
            ]
        changes += [
            (f"{table} SET {column} = {column} + ?1 WHERE {column} >= ?2", began)
            for table, columns in _SEARCH_TIMES.items()
            for column in columns
            if not self.era.is_past(began)  # else nothing was searched
        ]
        # What was found afterwards in the history of an earlier era has that era's time.
        events = f"UPDATE events SET {both} AND (afterwards IS NOT 1 OR start >= ?3)"
        db.execute(events, (self.moved_s, ids.event, began))
        for change, first in changes:
            db.execute(f"UPDATE {change}", (self.moved_s, first))
        if self.is_guess:
            db.execute("UPDATE spans SET cause = ? WHERE id >= ?", (WRONG_CLOCK, ids.span))


def resume_era(db: sqlite3.Connection, fresh: Era) -> Era:
    """Judge the clock at a start. `fresh` is the era that would begin now, with no floor yet."""
    if (row := db.execute("SELECT * FROM doubted_era").fetchone()) is None:
        query = "SELECT end FROM runs WHERE end >= ? ORDER BY id DESC LIMIT 1"
        (floor,) = db.execute(query, (EARLIEST,)).fetchone() or (0,)
        change = EraChange(0, fresh.began, fresh._replace(floor=floor).judged())
    else:
        era = Era(row[0], row[1], FirstIds(*row[2:5]), row[5], row[6], doubted=True)
        query = "SELECT coalesce(max(end), ?) FROM runs WHERE id >= ?"
        (ended,) = db.execute(query, (era.began, era.first_ids.span)).fetchone()
        change = _after_doubt(era, ended, fresh._replace(floor=era.floor))
    change.save(db)
    return change.era


def _after_doubt(era: Era, ended: float, fresh: Era) -> EraChange:
    now, step_s = fresh.began, fresh.booted - era.booted

    def moved(by_s: float, is_guess: bool = False) -> EraChange:
        later = era._replace(began=era.began + by_s, boot=fresh.boot, booted=fresh.booted)
        return EraChange(0, now, later.judged() if by_s else later, by_s, is_guess)

    def could_follow(time: float) -> bool:
        return -TOLERANCE_S < now - time < LONGEST_PAUSE_S

    if era.is_behind or not era.is_past(now):
        if era.boot == fresh.boot and could_follow(ended + step_s):
            return moved(step_s if abs(step_s) > 1 else 0)
        if era.began >= EARLIEST and could_follow(ended):
            return moved(0)
        if era.is_behind or now < era.began:
            return moved(now - ended, is_guess=True)
    return EraChange(0, now, fresh.judged())
