"""Analysing one plain channel in a worker, for as long as the CPU budget allows."""

import asyncio
import math
import time

from stbfilter.backoff import backoff_s
from stbfilter.daemon import conditions, jobs
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.workers import Worker, Workers
from stbfilter.engine.channel import Channel, State
from stbfilter.engine.local import VideoRun
from stbfilter.errors import StbfilterError
from stbfilter.media.sampler import CODECS

MAX_LAG_S = 10
MAX_WAITING_BYTES = 48 << 20
RESTART_S = (1, 60)
_JOB_LIMIT_S = 60
_BARREN_S = 20
"""Of video that gives no picture. Longer than any broadcast's distance between key frames."""


class Analysis:
    def __init__(self, channel: Channel, workers: Workers, budget: Budget) -> None:
        self.counts = {"decoder_errors": 0, "decoder_crashes": 0, "analysis_overruns": 0}
        self.condition = conditions.STARTING
        """Has a meaning while the channel is plain."""
        self._channel, self._workers, self._budget = channel, workers, budget
        self._task: asyncio.Task[None] | None = None
        self._has_worker = self._is_ending = False
        self._wake = asyncio.Event()
        self._waiting: list[VideoRun] = []
        self._waiting_bytes = 0
        self._waiting_since_s = math.inf
        self._stream_type = 0
        self._barren_s = 0.0
        self._restart_waits, self._restart_s = backoff_s(*RESTART_S), -math.inf

    def take(self, runs: list[VideoRun], now_s: float) -> None:
        """Call this after each collection, with the video that it gave."""
        is_wanted = bool(runs) or self._channel.state is State.PLAIN
        if not is_wanted:
            self._channel.analyse = True
            self._wind_down()
        elif not self._is_supported():
            self.close()
            self._channel.analyse, self.condition = False, conditions.UNSUPPORTED
        elif now_s >= self._restart_s:
            self._channel.analyse = self._budget.ask(self, now_s)
            if self._channel.analyse:
                self._queue(runs, now_s)
            else:
                self._refuse()

    async def finish(self, runs: list[VideoRun]) -> None:
        """Analyse these last pictures and all that wait."""
        if task := self._task:
            self._waiting += runs
            self._wind_down()
            await asyncio.wait([task])

    def close(self) -> None:
        self._abandon()
        self._budget.release(self)

    def _is_supported(self) -> bool:
        pmt = self._channel.programme.pmt
        return not (pmt and pmt.video) or pmt.video.stream_type in CODECS

    def _queue(self, runs: list[VideoRun], now_s: float) -> None:
        self._is_ending = False
        if not self._task:
            self._task = asyncio.create_task(self._work())
            if self.condition.state == "starting":
                self.condition = conditions.ANALYSING  # Nothing is lost while the worker starts.
        if self._waiting_bytes > MAX_WAITING_BYTES or now_s - self._waiting_since_s > MAX_LAG_S:
            self._overrun(now_s)
        elif runs:
            self._waiting += runs
            self._waiting_bytes += sum(len(unit.payload) for run in runs for unit in run.units)
            self._waiting_since_s = min(self._waiting_since_s, now_s)
            self._wake.set()

    def _overrun(self, now_s: float) -> None:
        self.counts["analysis_overruns"] += 1
        if self._has_worker:
            self._abandon()
            self._budget.evict(self, now_s)
            self.condition = conditions.BEHIND
        else:  # Its kernels are being compiled, which happens once.
            self._take_waiting()
            self.condition = conditions.STARTING

    def _refuse(self) -> None:
        was_running = self._task is not None
        self._abandon()
        if not self._budget.cores:
            self.condition = conditions.NO_BUDGET
        elif was_running or (self._budget.settled and self.condition != conditions.BEHIND):
            self.condition = conditions.OVER_BUDGET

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
        self._task, self._has_worker = None, False
        self._take_waiting()

    def _take_waiting(self) -> list[VideoRun]:
        runs, self._waiting = self._waiting, []
        self._waiting_bytes, self._waiting_since_s = 0, math.inf
        return runs

    async def _work(self) -> None:
        started_s = time.monotonic()
        try:
            async with self._workers.worker() as worker:
                self._has_worker = True
                await self._serve(worker)
        except StbfilterError:
            if time.monotonic() - started_s > RESTART_S[1]:
                self._restart_waits = backoff_s(*RESTART_S)
            self._restart_s = time.monotonic() + next(self._restart_waits)
            self._channel.analyse, self.condition = False, conditions.DECODER_DIED
            self.counts["decoder_crashes"] += 1
            self._take_waiting()
            self._budget.release(self)
        finally:
            if self._task is asyncio.current_task():
                self._task, self._has_worker = None, False

    async def _serve(self, worker: Worker) -> None:
        timeline = self._channel.programme.timeline
        reached_s: float | None = None
        while self._waiting or not self._is_ending:
            if runs := self._take_waiting():
                # The first batch is not timed: it reaches back, and the decoder is being set up.
                from_s, reached_s = reached_s, timeline.latest_s
                await self._analyse(worker, runs, 0 if from_s is None else reached_s - from_s)
            else:
                self._wake.clear()
                await self._wake.wait()
        if self._stream_type:
            await self._analyse(worker, [VideoRun(self._stream_type, [], last=True)], 0)

    async def _analyse(self, worker: Worker, runs: list[VideoRun], stream_s: float) -> None:
        self._stream_type = runs[-1].stream_type
        frames, errors, cpu_s = await worker.run(_JOB_LIMIT_S, jobs.analyse, runs)
        self._channel.feed_analysis(frames)
        self.counts["decoder_errors"] += errors
        if stream_s > 0:
            self._budget.spend(self, cpu_s, stream_s)
        self._barren_s = 0 if frames else self._barren_s + stream_s
        if frames:
            self.condition = conditions.ANALYSING
        elif self._barren_s > _BARREN_S:
            self.condition = conditions.UNDECODABLE
