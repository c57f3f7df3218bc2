"""The daemon's workers. Plain channels' decoders share about one process a core."""

import os
from dataclasses import dataclass, field
from itertools import count

from stbfilter.daemon import jobs
from stbfilter.daemon.turns import Turns
from stbfilter.engine.coded import CodedRun
from stbfilter.service.workers import LINGER_S, Worker, Workers

SHARED_LIMIT_S = 6
"""For one job in a shared process: short, so that a hang leaves the others time to catch up."""
ALONE_LIMIT_S = 60


@dataclass(eq=False)
class Bench:
    """A decoding process, and the channels that it serves."""

    worker: Worker
    is_alone: bool
    seats: list[Seat] = field(default_factory=list)
    turns: Turns = field(default_factory=Turns)


@dataclass(eq=False)
class Seat:
    """One channel's place in a decoding process."""

    number: int
    bench: Bench
    cores: float
    """What the channel is thought to cost. Its holder keeps this up to date."""

    @property
    def worker(self) -> Worker:
        return self.bench.worker

    async def analyse(self, run: CodedRun, waited_s: float) -> jobs.Analysed:
        limit_s = ALONE_LIMIT_S if self.bench.is_alone else SHARED_LIMIT_S
        async with self.bench.turns.turn(waited_s):
            return await self.worker.run(limit_s, jobs.analyse, self.number, run)


class Pool(Workers):
    """Gives out seats, beside the processes that examples and the panel take for themselves."""

    def __init__(self, size: int | None = None) -> None:
        super().__init__("stbfilter.daemon.preload")
        self._size = size or len(os.sched_getaffinity(0))
        self._benches: list[Bench] = []
        self._numbers = count()

    @property
    def is_saturated(self) -> bool:
        """Whether as many processes are at work as there are cores."""
        return sum(bench.turns.is_busy for bench in self._benches) >= self._size

    @property
    def lag_s(self) -> float:
        """How far the channel that is furthest behind lags."""
        return max((bench.turns.lag_s for bench in self._benches), default=0.0)

    def start(self, linger_s: float = LINGER_S) -> Worker:
        """A process for other work, which gives way to the channels' decoders."""
        worker = super().start(linger_s)
        worker.tell(ALONE_LIMIT_S, jobs.give_way)
        return worker

    def seat(self, cores: float, is_alone: bool) -> Seat:
        """A seat in the least busy process, or in one of its own. Raises WorkerDied."""
        shared = [each for each in self._benches if not (each.worker.is_dead or each.is_alone)]
        if is_alone or len(shared) < self._size:
            self._benches.append(bench := Bench(super().start(), is_alone))
        else:
            bench = min(shared, key=lambda each: sum(seat.cores for seat in each.seats))
        bench.seats.append(Seat(next(self._numbers), bench, cores))
        return bench.seats[-1]

    def vacate(self, seat: Seat) -> None:
        """A process ends with its last seat."""
        bench = seat.bench
        bench.seats.remove(seat)
        if bench.seats:
            bench.worker.tell(SHARED_LIMIT_S, jobs.vacate, seat.number)
        else:
            self._benches.remove(bench)
            bench.worker.close()
