"""Which airings count. The others are logged, but start no recording and no notice."""

from collections.abc import Callable
from typing import NamedTuple

from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import CutPolicy, Hold

_SAME_SHOWING_S = 1.5  # between the moments at which two parts say that their clip began


class _Counted(NamedTuple):
    """An open airing that counts."""

    filter: str
    previous_utc: float | None
    """The start of its filter's cooldown before it, in case it passes to another filter."""


class _Part(NamedTuple):
    """What has aired of a clip, when that was too little."""

    origin_s: float
    coverage: float


class Admission:
    """Judges one channel's airings. One that counts goes on counting while it keeps its filter."""

    def __init__(self, utc: Callable[[float], float]) -> None:
        self._utc = utc
        self._counted: dict[int, _Counted] = {}  # by airing
        self._parts: dict[str, _Part] = {}  # by filter

    def judge(self, airing: Airing, policy: CutPolicy) -> Hold | None:
        """Why the airing does not count, as things stand; None if it does."""
        name, counted_utc = airing.filter, policy.counted_utc
        counted = self._counted.pop(airing.key, None)
        if counted and counted.filter != name:
            counted_utc[counted.filter], counted = counted.previous_utc, None
        if not counted:
            rule, start_utc = policy.rule_of(name), self._utc(airing.start_s)
            if not self._is_enough(airing, rule.min_coverage):
                return "coverage"
            previous_utc = counted_utc.get(name)
            if previous_utc is not None and abs(start_utc - previous_utc) < rule.cooldown_s:
                return "cooldown"
            counted, counted_utc[name] = _Counted(name, previous_utc), start_utc
        if not airing.final:
            self._counted[airing.key] = counted
        return None

    def _is_enough(self, airing: Airing, min_coverage: float) -> bool:
        """The parts into which an outage breaks one showing are added up."""
        if airing.coverage is None:
            return True
        origin_s, coverage = airing.start_s - (airing.clip_start_s or 0), airing.coverage
        earlier = self._parts.get(airing.filter)
        if earlier and abs(earlier.origin_s - origin_s) < _SAME_SHOWING_S:
            coverage += earlier.coverage
        is_enough = bool(airing.whole) or coverage >= min_coverage
        if airing.final and not is_enough:
            self._parts[airing.filter] = _Part(origin_s, coverage)
        return is_enough
