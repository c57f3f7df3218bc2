"""Analysing one plain channel in a worker, as fully as the CPU budget allows."""

import asyncio
import math
import time

from stbfilter.backoff import Restarts
from stbfilter.daemon import conditions
from stbfilter.daemon.backlog import MAX_LAG_S, Backlog, Job
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.pool import Pool, Seat
from stbfilter.engine.channel import Channel, State
from stbfilter.engine.coded import DECODABLE_VIDEO, CodedRun
from stbfilter.errors import StbfilterError
from stbfilter.metadata.sframe import PRESENT
from stbfilter.service.workers import WorkerLost
from stbfilter.ts.psi import VIDEO_CODECS

MAX_WAITING_BYTES = 48 << 20
RESTART_S = (1, 60)
_BARREN_S = 20
"""Of video that gives no picture. Longer than any broadcast's distance between key frames."""


class ChannelAnalysis:
    """Carries one channel's runs to its seat in the pool, and the S-frames back.

    When a shared process dies, each of its channels starts again from the ring and loses nothing.
    The one whose job it died in goes on in a process of its own, and fails only if that dies too.
    """

    def __init__(self, channel: Channel, pool: Pool, budget: Budget) -> None:
        self.counts = {"decoder_errors": 0, "decoder_crashes": 0, "analysis_overruns": 0}
        self.condition = conditions.STARTING
        """Has a meaning while the channel is plain."""
        self._channel, self._pool, self._budget = channel, pool, budget
        self._task: asyncio.Task[None] | None = None
        self._seat: Seat | None = None
        self._is_suspect = self._is_ending = False
        self._wake = asyncio.Event()
        self._backlog = Backlog()
        self._barren_s = 0.0
        self._restarts, self._restart_s = Restarts(*RESTART_S), -math.inf
        channel.skims = True  # until the budget has been asked: that is the cheaper mistake

    def take(self, runs: list[CodedRun], now_s: float) -> None:
        """Call this after each collection, with the runs that it gave."""
        is_wanted = bool(runs) or self._channel.state is State.PLAIN
        if not is_wanted:
            self._channel.allow_analysis(True)
            self._wind_down()
        elif not self._is_supported():
            self.close()
            self._channel.allow_analysis(False)
            self.condition = conditions.UNSUPPORTED
        elif now_s >= self._restart_s:
            channel = self._channel
            is_admitted = self._budget.ask(self, now_s, channel.is_radio, channel.can_skim)
            channel.allow_analysis(is_admitted)
            if is_admitted:
                channel.skims = self._budget.skims(self)
                self._queue(runs, now_s)
            else:
                self._refuse()

    async def finish(self, runs: list[CodedRun]) -> None:
        """Analyse these last pictures and all that wait."""
        if task := self._task:
            self._backlog.add(runs, self._channel.latest_s, time.monotonic())
            self._wind_down()
            await asyncio.wait([task])

    def close(self) -> None:
        self._abandon()
        self._budget.release(self)

    def _working(self) -> conditions.Condition:
        return conditions.SKIMMING if self._channel.skims else conditions.ANALYSING

    def _is_supported(self) -> bool:
        video = self._channel.video
        return video is None or VIDEO_CODECS[video.stream_type] in DECODABLE_VIDEO

    def _queue(self, runs: list[CodedRun], now_s: float) -> None:
        self._is_ending = False
        if not self._task:
            self._task = asyncio.create_task(self._work())
            if self.condition.state == "starting":
                self.condition = self._working()  # Nothing is lost while the worker starts.
        self._backlog.add(runs, self._channel.latest_s, now_s)
        self._wake.set()
        self._keep_up(now_s)

    def _keep_up(self, now_s: float) -> None:
        """Nothing is lost unless the backlog has overrun, and skimming is no way out."""
        channel, budget, backlog = self._channel, self._budget, self._backlog
        lag_s = math.inf if backlog.size_bytes > MAX_WAITING_BYTES else backlog.lag_s
        is_overrun = lag_s > MAX_LAG_S
        self.counts["analysis_overruns"] += is_overrun
        if not (self._seat and self._seat.worker.is_ready):  # Kernels are compiled, once.
            if is_overrun:
                self._backlog, self.condition = Backlog(), conditions.STARTING
            return
        budget.relieve(self, lag_s, now_s, self._pool.is_saturated)
        if budget.skims(self) and not channel.skims:
            self._abandon()
            channel.restart_analysis()
            channel.skims = True
        elif is_overrun:
            budget.evict(self, now_s)
            channel.allow_analysis(False)
            self._abandon()
            self.condition = conditions.BEHIND

    def _refuse(self) -> None:
        was_running = self._task is not None
        self._abandon()
        if not self._budget.cores:
            self.condition = conditions.NO_BUDGET
        elif was_running or (self._budget.settled and self.condition != conditions.BEHIND):
            self.condition = conditions.BEHIND if self._budget.is_short else conditions.OVER_BUDGET

    def _wind_down(self) -> None:
        if self._task:
            self._is_ending = True
            self._wake.set()
        else:
            self._budget.release(self)
            self.condition = conditions.STARTING

    def _abandon(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = self._seat = None
        self._backlog = Backlog()

    async def _work(self) -> None:
        started_s, seat = time.monotonic(), None
        try:
            seat = self._seat = self._pool.seat(self._budget.cost(self), self._is_suspect)
            await self._serve(seat)
        except WorkerLost:
            self._start_again()
        except StbfilterError:
            self.counts["decoder_crashes"] += 1
            if self._is_suspect:
                self._fail(lived_s=time.monotonic() - started_s)
            self._is_suspect = True
            self._start_again()
        finally:
            if seat:
                self._pool.vacate(seat)
            if self._task is asyncio.current_task():
                self._task = self._seat = None

    def _start_again(self) -> None:
        self._backlog = Backlog()
        self._channel.restart_analysis()

    def _fail(self, lived_s: float) -> None:
        self._restart_s = time.monotonic() + self._restarts.wait_s(lived_s)
        self._channel.allow_analysis(False)
        self.condition = conditions.DECODER_DIED
        self._budget.release(self)

    async def _serve(self, seat: Seat) -> None:
        job = Job(CodedRun(last=True), 0, 0, False)
        while self._backlog or not self._is_ending:
            if self._backlog:
                await self._analyse(seat, job := self._backlog.take())
            else:
                self._wake.clear()
                await self._wake.wait()
        if not job.run.last:
            ending = job.run._replace(video=(), sound=(), last=True)
            await self._analyse(seat, job._replace(run=ending, stream_s=0))

    async def _analyse(self, seat: Seat, job: Job) -> None:
        frames, errors, cpu_s = await seat.analyse(job.run, self._backlog.waited_s(job))
        self._channel.feed_analysis(frames)
        self.counts["decoder_errors"] += errors
        self._barren_s += job.stream_s
        if any(each.present & PRESENT["layout"] or not job.run.video_codec for each in frames):
            self.condition, self._barren_s = self._working(), 0
        elif self._barren_s > _BARREN_S:
            self.condition = conditions.UNDECODABLE
        if job.stream_s > 0:
            self._budget.spend(self, cpu_s, job.stream_s, job.is_skimmed)
            seat.cores = self._budget.cost(self)
