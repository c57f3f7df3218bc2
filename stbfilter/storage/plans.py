"""Until when each channel is to be recorded, so that a recording can resume after a restart."""

import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

from stbfilter.storage.clock import Clock

_PRECISION_S = 1.0
_SHORTEST_S = 3.0  # a shorter rest is not worth a file
_LONGEST_S = 2 * 86400.0  # `after` is at most a day, so a longer rest is the clock's mistake


class RecordingPlan(NamedTuple):
    """A recording that is due to run until a time."""

    channel: str
    filter: str
    title: str | None
    until: float
    follows: int
    """The id of its latest file."""

    @property
    def id(self) -> str:
        return self.channel

    def save(self, db: sqlite3.Connection) -> None:
        db.execute("REPLACE INTO plans VALUES (?,?,?,?,?)", self)


def stored_plans(db: sqlite3.Connection) -> list[RecordingPlan]:
    return list(map(RecordingPlan._make, db.execute("SELECT * FROM plans")))


class Plans:
    """The latest plan of each channel. Times in and out are by the wall clock as it is now."""

    def __init__(
        self, stored: Iterable[RecordingPlan], clock: Clock, save: Callable[[RecordingPlan], None]
    ) -> None:
        self._clock, self._save = clock, save
        # Under a clock that is behind, the best guess is that no time has passed.
        era = clock.era
        lag_s = era.floor - era.began if era.is_behind else 0
        self._plans = {
            plan.channel: plan._replace(
                until=plan.until - lag_s * (plan.follows < era.first_ids.recording)
            )
            for plan in stored
        }  # less the clock's steps

    def note(self, plan: RecordingPlan, earlier_id: int | None) -> None:
        """Of a channel's recordings, the one that runs longest is remembered.

        `earlier_id` is of the file that the plan's own continues.
        """
        known = self._find(plan.channel)
        if known and known.follows == plan.follows:
            is_news = abs(plan.until - known.until) >= _PRECISION_S or plan.filter != known.filter
        elif known and known.follows == earlier_id:
            is_news = True
        else:
            is_news = plan.until > (known.until - _PRECISION_S if known else 0)
        if is_news:
            self._plans[plan.channel] = plan._replace(until=plan.until - self._clock.steps_s)
            self._save(plan)

    def owed(self, channel: str) -> RecordingPlan | None:
        now, plan = self._clock.now(), self._find(channel)
        return plan if plan and _SHORTEST_S < plan.until - now < _LONGEST_S else None

    def _find(self, channel: str) -> RecordingPlan | None:
        plan = self._plans.get(channel)
        return plan and plan._replace(until=plan.until + self._clock.steps_s)
