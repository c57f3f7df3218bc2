"""One programme's analysis, in a process of its own, so that a decoder's crash stops nothing."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

from stbfilter.backoff import backoff_s
from stbfilter.errors import StbfilterError
from stbfilter.headend.counts import Counts
from stbfilter.media.analyser import Analyser
from stbfilter.media.sampler import CELL_TICKS
from stbfilter.ts.pes import Pes

log = logging.getLogger(__name__)

MAX_LAG_S = 3
"""Live video that has waited this long for its analysis is given up."""
HANG_S = 30
_REMEMBERED_STAMPS = 256


class Described(NamedTuple):
    position: int
    """Of the packet in which the picture began."""
    pts: int
    description: np.void


class _Job(NamedTuple):
    stream_type: int
    units: list[Pes]
    ends: bool
    """What comes next does not continue these units."""
    given_s: float


class Analysis:
    """Live, it never waits: work that fails or falls behind is counted and dropped."""

    def __init__(self, counts: Counts, live: bool) -> None:
        self.results: deque[Described] = deque()
        self._counts = counts
        self._live = live
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._busy = self._closed = self._failed = False
        self._dropped_cells: deque[int] = deque(maxlen=16)
        self._start_process()
        self._thread = threading.Thread(target=self._run, name="analysis", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        with self._changed:
            return not self._jobs and not self._busy

    def submit(self, stream_type: int, units: list[Pes], ends: bool = False) -> None:
        now_s = time.monotonic()
        with self._changed:
            if self._live and self._jobs and now_s - self._jobs[0].given_s > MAX_LAG_S:
                while self._jobs:
                    self._drop(self._jobs.popleft())
                self._jobs.append(_Job(stream_type, [], True, now_s))
            self._jobs.append(_Job(stream_type, units, ends, now_s))
            self._changed.notify_all()

    def wait(self) -> None:
        """For files: return when all that was submitted is analysed."""
        with self._changed:
            self._changed.wait_for(lambda: self.idle or self._failed)
        if self._failed:
            raise StbfilterError("the video decoder crashed; check the input and the free memory")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._process.kill()
            while self._jobs:
                self._drop(self._jobs.popleft())
            self._changed.notify_all()
        self._thread.join()

    def _start_process(self) -> None:
        # A fork is ready at once and shares the loaded kernels; a new interpreter takes seconds.
        context = multiprocessing.get_context("fork")
        self._link, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), name="analysis")
        self._process.start()
        far_end.close()

    def _run(self) -> None:
        waits_s = backoff_s(0.25, 8)
        while self._relay():
            self._counts.analysis_failures += 1
            with self._changed:
                if not self._live:
                    self._failed = True
                    self._changed.notify_all()
                    return
                log.warning("analysis failed and starts again; the broadcast goes on")
                if self._changed.wait_for(lambda: self._closed, next(waits_s)):
                    return
                self._start_process()

    def _relay(self) -> bool:
        """Pass jobs to the process until it fails (True) or is closed."""
        job = None
        try:
            while job := self._next_job():
                self._link.send(job)
                if self._live and not self._link.poll(HANG_S):
                    break
                described, errors = self._link.recv()
                self._counts.decode_errors += errors
                if self._live and time.monotonic() - job.given_s > 2 * MAX_LAG_S:
                    self._counts.dropped_s_frames += len(described)
                else:
                    self.results.extend(described)
        except (EOFError, OSError):
            pass
        with self._changed:
            self._process.kill()
            if job:
                self._drop(job)
        self._process.join()
        self._link.close()
        return not self._closed

    def _next_job(self) -> _Job | None:
        with self._changed:
            self._busy = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._jobs or self._closed)
            self._busy = not self._closed
            return self._jobs.popleft() if self._busy else None

    def _drop(self, job: _Job) -> None:
        for cell in {unit.pts // CELL_TICKS for unit in job.units if unit.pts is not None}:
            if cell not in self._dropped_cells:
                self._dropped_cells.append(cell)
                self._counts.dropped_s_frames += 1


def _serve(link: Connection) -> None:
    """The analysis process. It ends when its parent does."""
    gc.freeze()  # the parent's objects must not close descriptors here
    os.closerange(3, link.fileno())
    os.closerange(link.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    worker = _Worker()
    try:
        while True:
            link.send(worker.do(link.recv()))
    except (EOFError, ConnectionError):
        os._exit(0)


class _Worker:
    def __init__(self) -> None:
        self._analyser: Analyser | None = None
        self._positions: dict[int | None, int] = {}  # by PTS, in order of arrival
        self._position = 0

    def do(self, job: _Job) -> tuple[list[Described], int]:
        analyser = self._analyser or Analyser(job.stream_type)
        errors, described = analyser.errors, []
        for unit in job.units:
            self._position = self._positions[unit.pts] = unit.position
            if len(self._positions) > _REMEMBERED_STAMPS:
                del self._positions[next(iter(self._positions))]
            described += self._located(analyser.feed(unit.payload, unit.pts))
        if job.ends:
            described += self._located(analyser.flush())
        self._analyser = None if job.ends else analyser
        return described, analyser.errors - errors

    def _located(self, s_frames: list[tuple[int, np.void]]) -> list[Described]:
        return [Described(self._positions.get(pts, self._position), pts, d) for pts, d in s_frames]
