"""The CPU, memory and disk that the receiver uses."""

import asyncio
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_MIN_PERIOD_S = 1.0
_DISK_PATIENCE_S = 3.0


class Load(NamedTuple):
    """Of the daemon and its workers together."""

    cpu_cores: float
    memory_bytes: int


class Disk(NamedTuple):
    """The size of a file system, and its free space."""

    total_bytes: int
    free_bytes: int


class Usage:
    """Measures load and disk space without blocking the event loop."""

    def __init__(self) -> None:
        self.started_s = self._sampled_s = time.monotonic()
        self._cpu_s = {os.getpid(): time.process_time()}
        self._load: Load | None = None
        self._sampling = asyncio.Lock()
        self._disk_query: asyncio.Future[Disk | None] | None = None

    async def load(self) -> Load:
        """CPU is the mean since the call before."""
        async with self._sampling:
            if self._load is None or time.monotonic() - self._sampled_s > _MIN_PERIOD_S:
                self._load = await asyncio.to_thread(self._sample)
            return self._load

    async def disk(self, folder: Path) -> Disk | None:
        """None if the folder is missing or does not answer."""
        query = await self._ask_disk(folder)
        return query.result() if query.done() else None

    async def is_stalled(self, folder: Path) -> bool:
        return not (await self._ask_disk(folder)).done()

    async def _ask_disk(self, folder: Path) -> asyncio.Future[Disk | None]:
        """However many ask, a stalled disk ties up a single thread."""
        if self._disk_query is None or self._disk_query.done():
            self._disk_query = asyncio.ensure_future(asyncio.to_thread(_disk, folder))
        query = self._disk_query
        await asyncio.wait([query], timeout=_DISK_PATIENCE_S)
        return query

    def _sample(self) -> Load:
        daemon = psutil.Process()
        cpu_s, memory_bytes = {daemon.pid: time.process_time()}, daemon.memory_info().rss
        for worker in daemon.children(recursive=True):
            with suppress(psutil.Error):  # it has just ended
                cpu_s[worker.pid] = sum(worker.cpu_times()[:2])
                memory_bytes += worker.memory_full_info().pss  # workers share most of theirs
        spent_s = sum(max(0, used_s - self._cpu_s.get(pid, 0)) for pid, used_s in cpu_s.items())
        now_s = time.monotonic()
        cores = spent_s / max(now_s - self._sampled_s, _MIN_PERIOD_S)
        self._cpu_s, self._sampled_s = cpu_s, now_s
        return Load(cores, memory_bytes)


def _disk(folder: Path) -> Disk | None:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return None
    return Disk(usage.total, usage.free)
