"""One channel's account of its time: watched only where S-frames were matched."""

from collections.abc import Callable, Iterable
from math import inf

from stbfilter.engine.watched import Watched
from stbfilter.storage.watch_log import WatchLog

_HELD_UP_S = 3  # between two rounds
_BLAME_S = 15  # for which a gap that comes to light is put down to that


class Account:
    """Tells the store of each change, dated by when the stream aired."""

    def __init__(self, name: str, utc: Callable[[float], float], log: WatchLog) -> None:
        self._name, self._utc, self._log = name, utc, log
        self._open: Watched | None = None  # the last stretch, while the store has it as going on
        self._cause: str | None = None
        self._round_s, self._held_up_s = inf, -inf

    def add(self, stretches: Iterable[Watched], now_s: float) -> None:
        """Call it in every round. A gap between stretches was over before any state told of it."""
        if now_s - self._round_s > _HELD_UP_S:
            self._held_up_s = now_s
        self._round_s = now_s
        for stretch in stretches:
            if self._open and stretch.start_s != self._open.end_s:
                self.stop("overloaded" if now_s - self._held_up_s < _BLAME_S else "no signal")
            if not self._open or stretch.lacks != self._open.lacks:
                self._log.set(self._name, None, self._utc(stretch.start_s), stretch.lacks)
            self._open, self._cause = stretch, None
            self._log.reach(self._name, self._utc(stretch.end_s))

    def stop(self, cause: str) -> float | None:
        """The channel is not watched now. If it was, gives the time of its last S-frame."""
        since = self._end()
        if cause != self._cause:
            self._log.set(self._name, cause, since)
        self._open, self._cause = None, cause
        return since

    def close(self) -> None:
        self._log.remove(self._name, self._end())

    def _end(self) -> float | None:
        return self._utc(self._open.end_s) if self._open else None
