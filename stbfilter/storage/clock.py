"""The wall clock, watched for steps. Many boxes have no battery clock, and start at any date.

After a jump that nothing vouches for, the clock is in doubt until it is set, until the system or
the user confirms it, or until it has run for so long that being wrong could delete nothing early.
"""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from stbfilter.storage.eras import TOLERANCE_S, Era, EraChange, FirstIds

_log = logging.getLogger(__name__)

CONFIRMATION = "clock-is-right"
"""The file that the user creates in the state folder."""
SHORTEST_DOUBT_S = 86400.0
_STEP_S = 2.0
_SYNCHRONISED = Path("/run/systemd/timesync/synchronized")  # touched at each contact with a server
_HOUR_S = 3600.0
_YEAR_S = 365 * 86400.0


def fresh_era(first_ids: FirstIds) -> Era:
    now, booted = _read()
    boot = ""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return Era(now, 0, first_ids, boot, booted)


@dataclass(slots=True)
class Dating:
    """Keeps an open event or recording on the clock of the era in which it began.

    Its stored time is the wall clock's, less `Clock.steps_s`, plus this `steps_s`.
    """

    steps_s: float


class Clock:
    """Its methods are for the event loop."""

    def __init__(
        self,
        era: Era,
        state_dir: Path,
        next_ids: Callable[[], FirstIds],
        save: Callable[[EraChange], None],
    ) -> None:
        self.era = era
        self.steps_s = 0.0
        """The sum of all steps since the start."""
        self.dating = Dating(0.0)
        self.lock = threading.Lock()
        """Hold it in another thread from dating a row until the row is queued."""
        self.vouched: float | None = None
        """A recent time, unless the clock is in doubt. Any thread may read it."""
        self._confirmation = state_dir / CONFIRMATION
        self._next_ids, self._save, self._changes = next_ids, save, itertools.count()
        self._was_synchronised = _is_synchronised(time.time())

    def now(self) -> float:
        now, booted = _read()
        if abs(step_s := booted - self.era.booted) > _STEP_S:
            with self.lock:
                self._step(now, step_s, booted)
        self.vouched = None if self.era.doubted else now
        return now

    def review(self, max_age_s: float | None) -> str | None:
        """End the doubt if that is due. Returns the alarm while it lasts."""
        now, era = self.now(), self.era
        if not era.doubted:
            return None
        is_outlived = now - era.began > max(max_age_s or 0, SHORTEST_DOUBT_S) and not era.is_behind
        has_caught_up = era.is_behind and not era.is_past(now - TOLERANCE_S)
        if is_outlived or has_caught_up or _is_synchronised(now) or self._is_confirmed():
            self._change(now, era._replace(doubted=False))
            return None
        if max_age_s is None and 0 < era.began - era.floor < _YEAR_S:
            return None  # most likely a long pause, and nothing is at stake
        jump = f"from {_day(era.floor)} to" if era.floor else "to"
        return (
            f"the clock has jumped {jump} {_day(era.began)}, so times may be wrong and "
            f"nothing is deleted by age; "
            f"set the clock or, if it is right, create the file {self._confirmation}"
        )

    def _step(self, now: float, step_s: float, booted: float) -> None:
        era, before = self.era._replace(booted=booted), now - step_s
        self.steps_s += step_s
        # A box with no battery starts at the time that it last saved, until a server answers.
        is_setting = 0 < step_s < _YEAR_S and now - booted < _HOUR_S and not self._was_synchronised
        if era.is_behind or ((era.doubted or is_setting) and not era.is_past(now)):
            _log.warning("the clock was set by %+.0f s; what was stored is redated", step_s)
            era = era._replace(began=era.began + step_s)
            self._change(now, era if abs(step_s) < TOLERANCE_S else era.judged(), step_s)
        elif abs(step_s) < TOLERANCE_S:
            self._change(now, era)
        else:
            floor = era.floor if era.doubted else before
            self._change(now, Era(now, floor, self._next_ids(), era.boot, booted, doubted=True))
            self.dating = Dating(self.steps_s)
        self.dating.steps_s = self.steps_s
        self._was_synchronised |= not self.era.doubted

    def _change(self, now: float, era: Era, moved_s: float = 0.0) -> None:
        self.era, self.vouched = era, None
        self._save(EraChange(next(self._changes), now, era, moved_s))

    def _is_confirmed(self) -> bool:
        try:
            self._confirmation.unlink()
        except OSError:
            return False
        return True


def _read() -> tuple[float, float]:
    """The time, and when the machine started. That takes two reads with no pause between."""
    while True:
        before_s, now = time.clock_gettime(time.CLOCK_BOOTTIME), time.time()
        if time.clock_gettime(time.CLOCK_BOOTTIME) - before_s < _STEP_S / 10:
            return now, now - before_s


def _is_synchronised(now: float) -> bool:
    try:
        return abs(now - _SYNCHRONISED.stat().st_mtime) < _HOUR_S
    except OSError:
        return False


def _day(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M} UTC"
