"""Writing recordings: bytes come from the event loop, and a thread of its own meets the disk."""

import itertools
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.storage.database import connect
from stbfilter.storage.folder import CATALOGUE, Listing, add_listing, claim_folder, require_space
from stbfilter.storage.names import create_new, recording_stem, safe_name
from stbfilter.storage.recordings import Recording
from stbfilter.storage.recovery import recover

BACKLOG_BYTES = 64_000_000
"""What may wait for a stalled disk. A disk that works may also be given all the look-back."""
STALL_S = 10.0
CHECK_S = 1.0
_PROGRESS_S = 5.0
_DISK_ERRORS = (OSError, StbfilterError, sqlite3.Error)


class Take:
    """One file in the making. Its methods never block or fail."""

    def __init__(
        self, recorder: "Recorder", row: Recording, filter: str, title: str | None
    ) -> None:
        self.id = row.id
        self.broken = not recorder.accepting
        """The disk failed it. The file keeps what came before, and further bytes are dropped."""
        self._recorder = recorder
        self._row, self._title = row, title
        self._stem = self._final_stem = recorder._stem(row, filter, title)
        self._closed = self.broken
        self._lost = False
        """Set by the thread: bytes were dropped, so those that still wait would leave a gap."""

    def write(self, data: bytes, end: float) -> None:
        """Append whole packets, of which the last aired at the Unix time `end`."""
        if data and not (self.broken or self._closed) and not self._recorder._put(self, data, end):
            self.broken = True
            self.close()

    def rename(self, filter: str) -> None:
        """Name the file after another filter, when it is closed."""
        self._final_stem = self._recorder._stem(self._row, filter, self._title)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._recorder._put(self, b"", 0)


class _Job(NamedTuple):
    take: Take
    data: bytes
    """Empty to close the file."""
    end: float
    queued_at: float


class Recorder:
    """`save` and `alarm` are called from any thread."""

    def __init__(
        self,
        config: Config,
        first_id: int,
        save: Callable[[Recording], None],
        alarm: Callable[[str, str | None], None],
    ) -> None:
        self.config = config
        self.recovered = threading.Event()
        self._first_id, self._ids = first_id, itertools.count(first_id)
        self._save, self._alarm = save, alarm
        self._wake = threading.Condition()
        self._jobs: deque[_Job] = deque()
        self._queued_bytes = 0
        self._busy_since: float | None = None
        self._failed = self._overrun = self._stopping = False
        # These belong to the thread.
        self._files: dict[Take, BinaryIO] = {}
        self._folder: Path | None = None
        self._checked_at = self._reported_at = float("-inf")
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def accepting(self) -> bool:
        """Whether a new take would be written."""
        return not (self._failed or self._overrun)

    def start(self, channel: str, filter: str, title: str | None, start: float) -> Take:
        """The file is made with the first bytes."""
        row = Recording(next(self._ids), channel, "", start, start, 0, True)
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

    def _stem(self, row: Recording, filter: str, title: str | None) -> str:
        template = self.config.recordings.file_name
        return recording_stem(template, row.channel, filter, title, row.start)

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
                if take in self._files and os.fstat(file.fileno()).st_nlink:
                    self._save(take._row)
                else:  # deleted while open
                    take.broken = take._lost = True
                    self._finish(take)

    def _prepare(self, folder: Path) -> None:
        with closing(connect(self.config.state_dir)) as db:
            claim_folder(db, folder, is_default=self.config.recordings.folder is None)
            if folder != self._folder:
                recover(db, folder, self._first_id, self._ids.__next__)
        self._folder = folder
        self.recovered.set()

    def _write(self, job: _Job) -> None:
        take = job.take
        if self._failed or take._lost:
            return
        is_new = take not in self._files
        file = self._create(take) if is_new else self._files[take]
        file.write(job.data)
        file.flush()
        take._row = take._row._replace(end=job.end, size_bytes=take._row.size_bytes + len(job.data))
        if is_new:
            self._save(take._row)

    def _create(self, take: Take) -> BinaryIO:
        self._check()
        folder = self._folder
        assert folder is not None
        try:
            file, path = create_new(folder, take._stem)
        except (OSError, UnicodeError):
            # The disk may refuse just this subfolder or this script, and take all the others.
            plain = take._stem.encode("ascii", "replace").decode()
            file, path = create_new(folder, safe_name(plain))
        self._files[take] = file
        row = take._row = take._row._replace(path=str(path))
        add_listing(folder, Listing(str(path.relative_to(folder)), row.channel, row.start, row.id))
        return file

    def _finish(self, take: Take) -> None:
        """Close a file at its last whole write."""
        if (file := self._files.pop(take, None)) is None:
            return
        row = take._row._replace(open=False)
        try:
            with file:
                os.fsync(file.fileno())
        except OSError as error:
            self._fail(error)
        with suppress(OSError):
            if not row.size_bytes:
                Path(row.path).unlink()
            elif Path(row.path).stat().st_size > row.size_bytes:
                os.truncate(row.path, row.size_bytes)
        self._save(row)

    def _fail(self, error: Exception) -> None:
        if self._failed:
            return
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
