"""How much CPU the machine really gives the decoders, which may be less than their budget."""

import math
from dataclasses import dataclass

from stbfilter.backoff import Restarts
from stbfilter.daemon.backlog import BEHIND_S, LONGEST_ROUND_S, MAX_LAG_S

LEAST_CORES = 0.002
"""No channel counts for less."""
HEADROOM = 0.9
SHORTAGE_S = (30, 480)
"""The first and the longest time for which the machine is taken to stay as short as it was."""
_RECOVERY_PER_S = 0.005  # after that, of a core or of what the machine gave
_SMOOTHING_S = 5
_FIRST_MEASURE_S = 2


@dataclass(slots=True)
class Cost:
    """The CPU time that something has lately taken, for each of its seconds."""

    smoothing_s: float
    cpu_s: float = 0.0
    span_s: float = 0.0

    @property
    def measured(self) -> bool:
        return self.span_s >= _FIRST_MEASURE_S

    def add(self, cpu_s: float, span_s: float) -> None:
        kept = math.exp(-span_s / self.smoothing_s)
        self.cpu_s, self.span_s = kept * self.cpu_s + cpu_s, kept * self.span_s + span_s

    def cores(self, assumed: float) -> float:
        return max(LEAST_CORES, self.cpu_s / self.span_s) if self.measured else assumed


class Machine:
    """Has no limit until channels fall behind, and then one that is slowly raised again."""

    def __init__(self) -> None:
        self.limit_cores = math.inf
        self.obtained = Cost(_SMOOTHING_S)
        """By all the decoders together."""
        self._spent_s = self._short_cores = 0.0
        self._round_s = self._short_until_s = -math.inf
        self._shortages = Restarts(*SHORTAGE_S, steady_s=SHORTAGE_S[1])

    def spend(self, cpu_s: float) -> None:
        self._spent_s += cpu_s

    def end_round(self, now_s: float) -> None:
        """One in which no job ended tells nothing: the workers may still be starting."""
        if self._spent_s:
            self.obtained.add(self._spent_s, min(now_s - self._round_s, LONGEST_ROUND_S))
        self._spent_s, self._round_s = 0.0, now_s
        regained = _RECOVERY_PER_S * max(now_s - self._short_until_s, 0.0)
        self.limit_cores = self._short_cores + regained * max(self._short_cores, 1)

    def fall_short(self, lag_s: float, now_s: float, assumed_cores: float) -> None:
        """The longer the lag, the more room is made for catching up."""
        share = HEADROOM * math.sqrt(BEHIND_S / min(lag_s, MAX_LAG_S))
        self._short_cores = min(self.limit_cores, share * self.obtained.cores(assumed_cores))
        if now_s > self._short_until_s:
            self._short_until_s = now_s + self._shortages.wait_s(now_s - self._short_until_s)
