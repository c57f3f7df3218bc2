"""How plain channels are analysed when the CPU does not suffice for all of them.

Every channel first gets room to be skimmed, and what is left goes to full analysis. Those admitted
first keep their place in both. Radio costs so little that it needs no room in reserve, and is
turned out last. Where the machine gives less than the budget, what it does give takes its place.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from statistics import median

from stbfilter.daemon.backlog import BEHIND_S, PRESSED_S
from stbfilter.daemon.machine import HEADROOM, Cost, Machine

ASSUMED_CORES, ASSUMED_SKIMMED_CORES = 0.15, 0.025
"""What a channel is taken to cost until it has been measured, unless the others cost less."""
RADIO_CORES = 0.004
"""The same for radio."""
REST_S = 15
"""How long a channel that was turned out waits, at least."""
FORGET_S = 300
"""After this, a channel's cost is measured afresh: its content may have become cheaper."""
SKIMMING_S = 60
"""How long a channel that had to give up full analysis is skimmed, at least."""
RELIEF_S = 3
"""How long one step against a backlog is given to help, before the next."""
_UPGRADE_ROOM = 0.8  # less, so that a channel does not go back and forth
_SMOOTHING_S, _SKIMMED_SMOOTHING_S = 10, 120  # skimming is dear only during an airing
_TYPICAL_S = 60  # of skimming, until which a channel's cost is partly taken to be the usual


@dataclass(slots=True)
class _Claim:
    """One channel's costs, and how it is analysed."""

    is_radio: bool = False
    can_skim: bool = False
    skims: bool = False
    full: Cost = field(default_factory=lambda: Cost(_SMOOTHING_S))
    skimmed: Cost = field(default_factory=lambda: Cost(_SKIMMED_SMOOTHING_S))
    evicted_at_s: float = -math.inf
    demoted_at_s: float = -math.inf

    @property
    def could_skim(self) -> bool:
        return self.can_skim and not self.skims

    @property
    def current(self) -> Cost:
        return self.skimmed if self.skims else self.full


class Budget:
    """Shares some cores among channels. The time is an argument, in seconds on a steady clock."""

    def __init__(self, cores: float) -> None:
        self.cores = cores
        self.settled = True
        """False while admitted channels are being measured, so that room may yet appear."""
        self._claims: dict[Hashable, _Claim] = {}
        self._admitted: dict[Hashable, _Claim] = {}
        self._used_cores = self._least_cores = 0.0  # as things are, and if all were skimmed
        self._risked_cores = 0.0  # what airings, and full channels not yet measured, may add
        self._machine, self._relieved_at_s = Machine(), -math.inf
        self._usual_cores, self._usual_skimmed_cores = ASSUMED_CORES, ASSUMED_SKIMMED_CORES

    @property
    def has_spare(self) -> bool:
        """Whether the admitted channels leave room for work that can be done without."""
        return self._used_cores < HEADROOM * self.cores

    @property
    def is_short(self) -> bool:
        """Whether the machine gives less than the budget."""
        return self._room_cores < self.cores

    @property
    def _room_cores(self) -> float:
        return min(self.cores, self._machine.limit_cores)

    def cost(self, channel: Hashable) -> float:
        """In cores, as far as is known."""
        claim = self._claims.get(channel) or _Claim()
        return self._least(claim) if claim.skims else self._full(claim)

    def skims(self, channel: Hashable) -> bool:
        return self._claims[channel].skims

    def ask(
        self, channel: Hashable, now_s: float, is_radio: bool = False, can_skim: bool = False
    ) -> bool:
        """Whether the channel may be analysed now. Ask again and again."""
        claim = self._claims.get(channel)
        if claim is None or (claim.is_radio, claim.can_skim) != (is_radio, can_skim):
            self.release(channel)
            claim = self._claims[channel] = _Claim(is_radio, can_skim)
        if channel in self._admitted:
            return True
        if now_s - claim.evicted_at_s > FORGET_S:
            for cost in claim.full, claim.skimmed:
                cost.cpu_s = cost.span_s = 0.0
        least_cores = self._least_cores + self._least(claim)
        room_cores = self.cores if is_radio else HEADROOM * self._room_cores
        if now_s - claim.evicted_at_s < REST_S or not 0 < least_cores <= room_cores:
            return False
        is_resting = now_s - claim.demoted_at_s < SKIMMING_S
        claim.skims = can_skim and (is_resting or self._used_cores + self._full(claim) > room_cores)
        self._admitted[channel], self._least_cores = claim, least_cores
        self._used_cores += self.cost(channel)
        self.settled &= claim.current.measured
        return True

    def spend(
        self, channel: Hashable, cpu_s: float, stream_s: float, skimmed: bool = False
    ) -> None:
        """Note the CPU time that some seconds of a channel took, and how they were analysed.

        That need not be how it is analysed now, as the worker is always a little behind.
        """
        claim = self._claims[channel]
        (claim.skimmed if skimmed else claim.full).add(cpu_s, stream_s)
        self._machine.spend(cpu_s)

    def enforce(self, now_s: float) -> None:
        """Skim, or else turn out, the latest arrivals until the rest fit. Call it every round."""
        self._machine.end_round(now_s)
        claims = [claim for claim in self._admitted.values() if not claim.is_radio]
        self._usual_cores = _usual([claim.full for claim in claims], ASSUMED_CORES)
        skimmed = [claim.skimmed for claim in claims]
        self._usual_skimmed_cores = _usual(skimmed, ASSUMED_SKIMMED_CORES)
        self.settled = all(claim.current.measured for claim in self._admitted.values())
        self._least_cores = 0.0
        for channel, claim in sorted(self._admitted.items(), key=lambda each: not each[1].is_radio):
            if 0 < self._least_cores + self._least(claim) <= self._room_cores:
                self._least_cores += self._least(claim)
            else:
                self.evict(channel, now_s)
        self._used_cores, self._risked_cores = self._least_cores, 0.0
        for claim in [claim for claim in self._admitted.values() if not claim.skims]:
            self._choose(claim, now_s)
        # A channel's usual cost leaves out its airings. What was really spent has them.
        self._risked_cores += max(self._machine.obtained.cores(0.0) - self._used_cores, 0.0)
        for claim in [claim for claim in self._admitted.values() if claim.skims]:
            self._choose(claim, now_s)

    def relieve(self, channel: Hashable, lag_s: float, now_s: float, is_saturated: bool) -> None:
        """Help a channel that lags: skim it; or else all others; or else admit fewer.

        Others are in its way only while every worker is busy, which `is_saturated` tells.
        """
        claim = self._claims[channel]
        if claim.could_skim:
            if lag_s > BEHIND_S:
                self._skim([claim], now_s)
        elif lag_s > PRESSED_S and is_saturated and now_s - self._relieved_at_s >= RELIEF_S:
            in_full = [each for each in self._admitted.values() if each.could_skim]
            if in_full:
                self._skim(in_full, now_s)
            elif lag_s > BEHIND_S:
                self._machine.fall_short(lag_s, now_s, self.cores)
                self._relieved_at_s = now_s

    def evict(self, channel: Hashable, now_s: float) -> None:
        self._admitted.pop(channel).evicted_at_s = now_s

    def release(self, channel: Hashable) -> None:
        self._claims.pop(channel, None)
        self._admitted.pop(channel, None)

    def _skim(self, claims: list[_Claim], now_s: float) -> None:
        self._relieved_at_s = now_s
        for claim in claims:
            claim.skims = True
        for claim in self._claims.values():  # the machine is short, whatever the budget says
            claim.demoted_at_s = now_s

    def _choose(self, claim: _Claim, now_s: float) -> None:
        """Give it full analysis, if there is room for what that adds."""
        if claim.skims and now_s - claim.demoted_at_s < SKIMMING_S:
            return
        added_cores = self._full(claim) - self._least(claim)
        room_cores = HEADROOM * self._room_cores
        if claim.skims:
            room_cores = _UPGRADE_ROOM * self._room_cores - self._risked_cores
        is_no_dearer = not added_cores and (claim.full.measured or not claim.skims)
        if is_no_dearer or self._used_cores + added_cores <= room_cores:
            claim.skims = False
            self._used_cores += added_cores
            if claim.can_skim and not claim.full.measured:
                self._risked_cores += max(ASSUMED_CORES - self._full(claim), 0)
        elif not claim.skims:
            claim.skims, claim.demoted_at_s = True, now_s

    def _full(self, claim: _Claim) -> float:
        assumed = min(RADIO_CORES if claim.is_radio else self._usual_cores, self.cores / 2)
        return claim.full.cores(max(assumed, claim.skimmed.cores(0.0)))

    def _least(self, claim: _Claim) -> float:
        """With key frames far apart, skimming saves nothing."""
        if not claim.can_skim:
            return self._full(claim)
        # An airing in a channel's first seconds must not turn it, or others, out.
        usual, trust = self._usual_skimmed_cores, min(claim.skimmed.span_s / _TYPICAL_S, 1)
        return min(usual + trust * (claim.skimmed.cores(usual) - usual), self._full(claim))


def _usual(costs: list[Cost], assumed: float) -> float:
    return min(assumed, median([cost.cores(0.0) for cost in costs if cost.measured] or [assumed]))
