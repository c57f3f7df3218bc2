"""The daemon's workers. Plain channels' decoders share about one process a core."""

import os
from itertools import count

from stbfilter.daemon import jobs
from stbfilter.engine.coded import CodedRun
from stbfilter.service.workers import Worker, Workers

SHARED_LIMIT_S = 6
"""For one job in a shared process: short, so that a hang leaves the others time to catch up."""
ALONE_LIMIT_S = 60


class Seat:
    """One channel's place in a decoding process."""

    def __init__(self, number: int, worker: Worker, is_alone: bool, cores: float) -> None:
        self.number, self.worker, self.is_alone = number, worker, is_alone
        self.cores = cores
        """What the channel is thought to cost. Its holder keeps this up to date."""

    async def analyse(self, run: CodedRun) -> jobs.Analysed:
        limit_s = ALONE_LIMIT_S if self.is_alone else SHARED_LIMIT_S
        return await self.worker.run(limit_s, jobs.analyse, self.number, run)


class Pool(Workers):
    """Gives out seats, beside the processes that examples and the panel take for themselves."""

    def __init__(self, size: int | None = None) -> None:
        super().__init__("stbfilter.daemon.preload")
        self._size = size or len(os.sched_getaffinity(0))
        self._seats: dict[Worker, list[Seat]] = {}
        self._numbers = count()

    def seat(self, cores: float, is_alone: bool) -> Seat:
        """A seat in the least busy process, or in one of its own. Raises WorkerDied."""
        loads = {
            worker: sum(seat.cores for seat in seats)
            for worker, seats in self._seats.items()
            if not (worker.is_dead or seats[0].is_alone)
        }
        is_full = len(loads) >= self._size
        worker = min(loads, key=loads.__getitem__) if is_full and not is_alone else self.start()
        seat = Seat(next(self._numbers), worker, is_alone, cores)
        self._seats.setdefault(worker, []).append(seat)
        return seat

    def vacate(self, seat: Seat) -> None:
        """A process ends with its last seat."""
        worker = seat.worker
        self._seats[worker].remove(seat)
        if self._seats[worker]:
            worker.tell(SHARED_LIMIT_S, jobs.vacate, seat.number)
        else:
            del self._seats[worker]
            worker.close()
