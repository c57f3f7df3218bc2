"""Which plain channels are analysed when the CPU does not suffice for all of them.

A channel is analysed whole or not at all: half of its pictures would be no use to a clip filter.
Those admitted first keep their place. Radio costs so little that it needs no room in reserve,
and is turned out last.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import fmean

ASSUMED_CORES = 0.15
"""What a channel is taken to cost until it has been measured, unless the others cost less."""
RADIO_CORES = 0.004
"""The same for radio."""
LEAST_CORES = 0.002
"""No channel counts for less."""
REST_S = 15
"""How long a channel that was turned out waits, at least."""
FORGET_S = 300
"""After this, a channel's cost is measured afresh: its content may have become cheaper."""
_HEADROOM = 0.9
_SMOOTHING_S = 10
_FIRST_MEASURE_S = 2


@dataclass(slots=True)
class _Claim:
    """What one channel has lately cost."""

    is_radio: bool = False
    cpu_s: float = 0.0
    stream_s: float = 0.0
    evicted_at_s: float = -math.inf

    @property
    def measured(self) -> bool:
        return self.stream_s >= _FIRST_MEASURE_S


class Budget:
    """Shares some cores among channels. The time is an argument, in seconds on a steady clock."""

    def __init__(self, cores: float) -> None:
        self.cores = cores
        self.settled = True
        """False while admitted channels are being measured, so that room may yet appear."""
        self._claims: dict[Hashable, _Claim] = {}
        self._admitted: dict[Hashable, _Claim] = {}
        self._used_cores, self._usual_cores = 0.0, ASSUMED_CORES

    @property
    def has_spare(self) -> bool:
        """Whether the admitted channels leave room for work that can be done without."""
        return self._used_cores < _HEADROOM * self.cores

    def cost(self, channel: Hashable) -> float:
        """In cores, as far as is known."""
        return self._cost(self._claims.get(channel) or _Claim())

    def ask(self, channel: Hashable, now_s: float, is_radio: bool = False) -> bool:
        """Whether the channel may be analysed now. Ask again and again."""
        claim = self._claims.get(channel)
        if claim is None or claim.is_radio != is_radio:
            self.release(channel)
            claim = self._claims[channel] = _Claim(is_radio)
        if channel in self._admitted:
            return True
        if now_s - claim.evicted_at_s > FORGET_S:
            claim.cpu_s = claim.stream_s = 0.0
        used_cores = self._used_cores + self._cost(claim)
        room_cores = self.cores if is_radio else _HEADROOM * self.cores
        if now_s - claim.evicted_at_s < REST_S or not 0 < used_cores <= room_cores:
            return False
        self._admitted[channel], self._used_cores = claim, used_cores
        self.settled &= claim.measured
        return True

    def spend(self, channel: Hashable, cpu_s: float, stream_s: float) -> None:
        """Note the CPU time that some seconds of a channel took."""
        claim = self._claims[channel]
        kept = math.exp(-stream_s / _SMOOTHING_S)
        claim.cpu_s = kept * claim.cpu_s + cpu_s
        claim.stream_s = kept * claim.stream_s + stream_s

    def enforce(self, now_s: float) -> None:
        """Turn out the latest arrivals until the rest fit. Call it before each round of asking."""
        claims = self._admitted.values()
        measured = [self._cost(claim) for claim in claims if claim.measured and not claim.is_radio]
        self._usual_cores = min(ASSUMED_CORES, fmean(measured or [ASSUMED_CORES]))
        self.settled = all(claim.measured for claim in claims)
        self._used_cores = 0.0
        for channel, claim in sorted(self._admitted.items(), key=lambda each: not each[1].is_radio):
            if 0 < self._used_cores + self._cost(claim) <= self.cores:
                self._used_cores += self._cost(claim)
            else:
                self.evict(channel, now_s)

    def evict(self, channel: Hashable, now_s: float) -> None:
        self._admitted.pop(channel).evicted_at_s = now_s

    def release(self, channel: Hashable) -> None:
        self._claims.pop(channel, None)
        self._admitted.pop(channel, None)

    def _cost(self, claim: _Claim) -> float:
        if claim.measured:
            return max(LEAST_CORES, claim.cpu_s / claim.stream_s)
        return min(RADIO_CORES if claim.is_radio else self._usual_cores, self.cores / 2)
