"""What one plain channel has handed out, and its worker has not yet been given."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from stbfilter.engine.coded import CodedRun, Purpose

PRESSED_S, BEHIND_S, MAX_LAG_S = 4, 10, 20
"""The lags at which work that can be spared gives way, fewer are admitted, and one gives up."""
LONGEST_ROUND_S = 2.0
"""A longer time between two rounds is a pause of the whole receiver, and no sign of overload."""
_JOB_PICTURES = 25  # so that no job holds up the other channels of its process for long


class Job(NamedTuple):
    """A run that is short enough for one turn."""

    run: CodedRun
    queued_s: float
    stream_s: float
    """How much of the channel it accounts for."""
    is_skimmed: bool


class Backlog:
    """Jobs in the order of their runs."""

    def __init__(self) -> None:
        self.size_bytes = 0
        self._jobs: deque[Job] = deque()
        self._clock_s = 0.0
        self._round_s: float | None = None
        self._reached_s: float | None = None
        self._is_skimmed = False

    def __bool__(self) -> bool:
        return bool(self._jobs)

    @property
    def lag_s(self) -> float:
        """How long the first job has waited."""
        return self.waited_s(self._jobs[0]) if self._jobs else 0.0

    def waited_s(self, job: Job) -> float:
        return self._clock_s - job.queued_s

    def add(self, runs: Iterable[CodedRun], reached_s: float, now_s: float) -> None:
        """Take a round's runs, which go up to `reached_s` of the channel's timeline."""
        if self._round_s is not None:
            self._clock_s += min(now_s - self._round_s, LONGEST_ROUND_S)
        self._round_s = now_s
        parts: list[CodedRun] = []
        for run in runs:
            if run.purpose is Purpose.END_DECODING:
                self._drop_decoding()
            if run.purpose in (Purpose.SCOUT, Purpose.END_SCOUTING):
                self._is_skimmed = run.purpose is Purpose.SCOUT
            parts += run.slices(_JOB_PICTURES)
        if parts:
            # The first are not timed: they reach back, and their decoders are being set up.
            from_s, self._reached_s = self._reached_s, reached_s
            stream_s = 0.0 if from_s is None else (reached_s - from_s) / len(parts)
            self._jobs += (Job(part, self._clock_s, stream_s, self._is_skimmed) for part in parts)
            self.size_bytes += sum(part.size_bytes for part in parts)

    def take(self) -> Job:
        job = self._jobs.popleft()
        self.size_bytes -= job.run.size_bytes
        return job

    def _drop_decoding(self) -> None:
        """The airing is over. To decode what follows it would only add to the lag."""
        self._jobs = deque(job for job in self._jobs if job.run.purpose is not Purpose.DECODE)
        self.size_bytes = sum(job.run.size_bytes for job in self._jobs)
