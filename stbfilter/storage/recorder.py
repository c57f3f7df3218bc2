"""Writing recordings: bytes come from the event loop, and a thread of its own meets the disk."""

import itertools
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.storage.clock import Clock
from stbfilter.storage.database import connect
from stbfilter.storage.endings import Ending
from stbfilter.storage.folder import CATALOGUE, claim_folder, require_space
from stbfilter.storage.names import recording_stem
from stbfilter.storage.plans import Plans, RecordingPlan
from stbfilter.storage.recording_file import RecordingFile
from stbfilter.storage.recordings import Recording
from stbfilter.storage.recovery import recover

BACKLOG_BYTES = 64_000_000
"""What may wait for a stalled disk. A disk that works may also be given all the look-back."""
STALL_S = 10.0
CHECK_S = 1.0
_PROGRESS_S = 5.0
_MAX_PLACED = 1000  # events in a file; the rest are placed by their times
_DISK_ERRORS = (OSError, StbfilterError, sqlite3.Error)


class Take:
    """One file in the making. Its methods never block or fail."""

    def __init__(self, recorder: Recorder, row: Recording, filter: str, title: str | None) -> None:
        self.id = row.id
        self.broken = not recorder.accepting
        """The disk failed it. The file keeps what came before, and further bytes are dropped."""
        self._recorder, self._clock = recorder, recorder._clock
        self._dating, self._start, self._title = self._clock.dating, row.start, title
        start = row.start - self._clock.steps_s
        self._row = row._replace(start=start, end=start)
        """Its times are less the clock's steps, as `Dating` takes them."""
        self._closed, self._wanted = self.broken, True
        self._lost = False
        """Set by the thread: bytes were dropped, so those that still wait would leave a gap."""
        self._offsets_s: dict[int, float] = {}
        self.rename(filter)

    def write(self, data: bytes, end: float) -> None:
        """Append whole packets, of which the last aired at the Unix time `end`."""
        if data and not (self.broken or self._closed):
            self._clock.now()
            if not self._recorder._put(self, data, end - self._clock.steps_s):
                self.broken = True
                self.close()

    def plan(self, until: float, filter: str | None = None) -> None:
        """The recording is due to run until then for this filter, even across a restart."""
        plan = RecordingPlan(self._row.channel, filter or self.filter, self._title, until, self.id)
        self._recorder.plans.note(plan, self._row.follows)

    def place(self, event_id: int, offset_s: float) -> None:
        """This event starts so far into the file."""
        if len(self._offsets_s) < _MAX_PLACED:
            self._offsets_s[event_id] = round(offset_s, 2)

    def rename(self, filter: str) -> None:
        """Name the file after this filter."""
        template, self.filter = self._recorder.config.recordings.file_name, filter
        self._stem = recording_stem(template, self._row.channel, filter, self._title, self._start)

    def discard(self) -> None:
        """Close the file and delete it."""
        self._wanted = False
        self.plan(0)
        self.close()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._recorder._put(self, b"", 0)

    def _dated(self) -> Recording:
        row, by_s = self._row, self._dating.steps_s
        return row._replace(start=row.start + by_s, end=row.end + by_s)


class _Job(NamedTuple):
    """Bytes that wait for the thread."""

    take: Take
    data: bytes
    """Empty to close the file."""
    end: float
    queued_at: float


class Recorder:
    """Makes takes and writes them. `save` and `alarm` are called from any thread."""

    def __init__(
        self,
        config: Config,
        first_id: int,
        plans: Iterable[RecordingPlan],
        clock: Clock,
        save: Callable[[Recording | RecordingPlan | Ending], None],
        alarm: Callable[[str, str | None], None],
    ) -> None:
        self.config = config
        self.recovered = threading.Event()
        self.plans = Plans(plans, clock, save)
        self.new_id = itertools.count(first_id).__next__
        self._first_id, self._clock, self._save, self._alarm = first_id, clock, save, alarm
        self._wake = threading.Condition()
        self._jobs: deque[_Job] = deque()
        self._queued_bytes = 0
        self._busy_since: float | None = None
        self._failed = self._overrun = self._stopping = False
        # These belong to the thread.
        self._files: dict[Take, RecordingFile] = {}
        self._folder: Path | None = None
        self._checked_at = self._reported_at = float("-inf")
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def accepting(self) -> bool:
        """Whether a new take would be written."""
        return not (self._failed or self._overrun)

    def start(
        self, channel: str, filter: str, title: str | None, start: float, follows: int | None = None
    ) -> Take:
        """The file is made with the first bytes. `follows` is the take that it continues."""
        self._clock.now()
        row = Recording(self.new_id(), channel, "", start, start, 0, True, follows=follows)
        return Take(self, row, filter, title)

    def look_for_stall(self) -> None:
        """Call this now and then: a thread that hangs on the disk cannot say so itself."""
        with self._wake:
            stalled = self._delay_s() > STALL_S
            if not stalled and self._queued_bytes < BACKLOG_BYTES / 4:
                self._overrun = False
        message = (
            f"the disk of {self.config.recordings_dir} is too slow or has stalled, so recordings "
            "may be cut short; check the disk, or record fewer channels at once"
        )
        self._alarm("slow disk", message if stalled or self._overrun else None)

    def stop(self, timeout_s: float) -> None:
        """Write what waits and close the files. If the disk hangs, the next start recovers them."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self._thread.join(timeout_s)

    def _delay_s(self) -> float:
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    def _put(self, take: Take, data: bytes, end: float) -> bool:
        with self._wake:
            if data:
                burst_bytes = 0 if self._delay_s() > STALL_S else self.config.look_back_bytes
                if self._queued_bytes > BACKLOG_BYTES + burst_bytes:
                    self._overrun = True
                    return False
            self._jobs.append(_Job(take, data, end, time.monotonic()))
            self._queued_bytes += len(data)
            self._wake.notify()
        return True

    def _next_job(self) -> _Job | None:
        with self._wake:
            self._busy_since = None
            if not self._jobs and not self._stopping:
                self._wake.wait(max(self._checked_at + CHECK_S - time.monotonic(), 0))
            job = self._jobs.popleft() if self._jobs else None
            self._queued_bytes -= len(job.data) if job else 0
            self._busy_since = job.queued_at if job else time.monotonic()
        return job

    def _run(self) -> None:
        while (job := self._next_job()) or not self._stopping:
            try:
                if time.monotonic() - self._checked_at >= CHECK_S:
                    self._check()
                if job and job.data:
                    self._write(job)
            except _DISK_ERRORS as error:
                self._fail(error)
            if job and job.data and self._failed:
                job.take.broken = job.take._lost = True
            elif job and not job.data:
                self._finish(job.take)
        for take in list(self._files):
            self._finish(take)

    def _check(self) -> None:
        self._checked_at = time.monotonic()
        folder, floor_bytes = self.config.recordings_dir, self.config.recordings.min_free_bytes
        if self._failed or folder != self._folder or not (folder / CATALOGUE).exists():
            self._prepare(folder)
        # The margin keeps the alarm from coming and going at the edge.
        require_space(folder, floor_bytes + self._failed * max(floor_bytes // 10, 1_000_000))
        if self._failed:
            self._failed = False
            self._alarm("recordings", None)
        if self._checked_at - self._reported_at >= _PROGRESS_S:
            self._reported_at = self._checked_at
            for take, file in list(self._files.items()):
                if take in self._files and not file.is_deleted:
                    self._publish(take, file)
                else:
                    take.broken = take._lost = True
                    self._finish(take)

    def _prepare(self, folder: Path) -> None:
        with closing(connect(self.config.state_dir)) as db:
            claim_folder(db, folder, is_default=self.config.recordings.folder is None)
            if folder != self._folder:
                recover(db, folder, self._first_id, self.new_id)
        self._folder = folder
        self.recovered.set()

    def _write(self, job: _Job) -> None:
        take = job.take
        if self._failed or take._lost:
            return
        if is_new := take not in self._files:
            self._check()
            assert self._folder is not None
            self._files[take] = RecordingFile(self._folder, take._stem, job.data)
            self._files[take].list(take._dated())
        file = self._files[take]
        file.write(job.data)
        take._row = take._row._replace(end=job.end)
        if self._rename(take, file) or is_new:
            self._publish(take, file)

    def _rename(self, take: Take, file: RecordingFile) -> bool:
        """Some disks rename no open file, so it is tried with each write, and after the last."""
        if file.stem != (stem := take._stem):
            with suppress(OSError, UnicodeError):
                file.rename(stem, take._dated())
                return True
        return False

    def _publish(self, take: Take, file: RecordingFile) -> None:
        take._row = take._row._replace(
            path=str(file.path), size_bytes=file.size_bytes, head=file.head
        )
        self._save(Ending(take.id, take.filter, offsets_s=take._offsets_s.copy()))
        with self._clock.lock:
            self._save(take._dated())

    def _finish(self, take: Take) -> None:
        if (file := self._files.pop(take, None)) is None:
            return
        try:
            file.close(keep=take._wanted)
        except OSError as error:
            self._fail(error)
        if file.size_bytes:
            self._rename(take, file)
        take._row = take._row._replace(open=False)
        self._publish(take, file)
        if file.size_bytes:
            with suppress(OSError):
                file.list(take._dated())

    def _fail(self, error: Exception) -> None:
        reason = str(error)
        if isinstance(error, OSError):
            reason = (
                f"cannot write in {self.config.recordings_dir}: {error.strerror}; "
                "check that the disk is mounted, has room and is writable "
                "(under systemd, list it in ReadWritePaths=)"
            )
        self._failed = True
        self._alarm("recordings", f"recording is paused: {reason}")
        while self._files:
            take = next(iter(self._files))
            take.broken = take._lost = True
            self._finish(take)
