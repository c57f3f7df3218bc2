"""One programme's analysis, in a process of its own, so that a decoder's crash stops nothing."""

import logging
import threading
import time
from collections import deque
from functools import cache
from typing import NamedTuple

from stbfilter.backoff import Restarts
from stbfilter.engine.coded import CodedRun, Described
from stbfilter.errors import StbfilterError
from stbfilter.headend.counts import HeadendCounts
from stbfilter.media.analyser import Analyser
from stbfilter.media.sampler import CELL_TICKS
from stbfilter.service.processes import Child
from stbfilter.service.workers import call, serve_jobs

log = logging.getLogger(__name__)

MAX_LAG_S = 3
"""Live video that has waited this long for its analysis is given up."""
HANG_S = 30
_RESTART_S = (0.25, 8)


class _Submitted(NamedTuple):
    """A run that waits for the process, and since when."""

    run: CodedRun
    given_s: float


class ProgrammeAnalysis:
    """Passes runs to the process and gathers its S-frames.

    Live, it never waits: work that fails or falls behind is counted and dropped.
    """

    def __init__(self, counts: HeadendCounts, live: bool) -> None:
        self.results: deque[Described] = deque()
        self._counts = counts
        self._live = live
        self._jobs: deque[_Submitted] = deque()
        self._changed = threading.Condition()
        self._busy = self._closed = self._failed = False
        self._held_pts: int | None = None
        self._dropped_cells: deque[int] = deque(maxlen=16)
        self._start_process()
        self._thread = threading.Thread(target=self._run, name="analysis", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        with self._changed:
            return not self._jobs and not self._busy

    @property
    def next_pts(self) -> int | None:
        """That of the next S-frame to be sent, even if it still waits for its sound."""
        held_pts = self._held_pts  # read first: the thread moves S-frames from there to `results`
        return self.results[0].pts if self.results else held_pts

    def submit(self, run: CodedRun) -> None:
        now_s = time.monotonic()
        with self._changed:
            if self._live and self._jobs and now_s - self._jobs[0].given_s > MAX_LAG_S:
                self._drop_waiting()
                self._jobs.append(_Submitted(run._replace(video=(), sound=(), last=True), now_s))
            self._jobs.append(_Submitted(run, now_s))
            self._changed.notify_all()

    def wait(self) -> None:
        """For files: return when all that was submitted is analysed."""
        with self._changed:
            self._changed.wait_for(lambda: self.idle or self._failed)
        if self._failed:
            raise StbfilterError("the decoder crashed; check the input and the free memory")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._child.kill()
            self._drop_waiting()
            self._changed.notify_all()
        self._thread.join()

    def _start_process(self) -> None:
        self._child, self._started_s = Child(), time.monotonic()
        self._child.start("fork", serve_jobs)

    def _run(self) -> None:
        restarts = Restarts(*_RESTART_S)
        while self._relay():
            self._counts.analysis_failures += 1
            with self._changed:
                if not self._live:
                    self._failed = True
                    self._changed.notify_all()
                    return
                log.warning("analysis failed and starts again; the broadcast goes on")
                wait_s = restarts.wait_s(time.monotonic() - self._started_s)
                if self._changed.wait_for(lambda: self._closed, wait_s):
                    return
                self._start_process()

    def _relay(self) -> bool:
        """Pass jobs to the process until it fails (True) or is closed."""
        limit_s = HANG_S if self._live else None
        while job := self._next_job():
            try:
                described, errors, held_pts = call(self._child, limit_s, _analyse, job.run)
            except StbfilterError:
                with self._changed:
                    self._drop(job.run)
                break
            self._counts.decode_errors += errors
            if self._live and time.monotonic() - job.given_s > 2 * MAX_LAG_S:
                self._counts.dropped_s_frames += len(described)
            else:
                self.results.extend(described)
            self._held_pts = held_pts
        self._held_pts = None
        self._child.close()
        return not self._closed

    def _next_job(self) -> _Submitted | None:
        with self._changed:
            self._busy = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._jobs or self._closed)
            self._busy = not self._closed
            return self._jobs.popleft() if self._busy else None

    def _drop_waiting(self) -> None:
        while self._jobs:
            self._drop(self._jobs.popleft().run)

    def _drop(self, run: CodedRun) -> None:
        units = run.video if run.video_codec else run.sound
        for cell in {unit.pts // CELL_TICKS for unit in units if unit.pts is not None}:
            if cell not in self._dropped_cells:
                self._dropped_cells.append(cell)
                self._counts.dropped_s_frames += 1


_own_analyser = cache(Analyser)  # made in the analysis process, which has just the one


def _analyse(run: CodedRun) -> tuple[list[Described], int, int | None]:
    """The job: S-frames, new decoding errors, and the PTS of the first S-frame held back."""
    analyser = _own_analyser()
    errors = analyser.errors
    return analyser.analyse(run), analyser.errors - errors, analyser.held_pts
