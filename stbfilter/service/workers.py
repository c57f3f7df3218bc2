"""Processes that run functions, so that a decoder's crash or hang harms nothing else."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from stbfilter.errors import StbfilterError
from stbfilter.service.processes import Child, Nursery

MAX_MEMORY_BYTES = 4 << 30
"""What `Workers`' preloaded module should allow each process."""
LINGER_S = 5
LONG_LINGER_S = 60
"""For single jobs, of which another tends to follow."""


class WorkerDied(StbfilterError):
    """The process crashed or hung, or could not be started."""

    def __init__(self) -> None:
        super().__init__("the decoder crashed or hung")


class WorkerLost(WorkerDied):
    """The process had ended before this job reached it, so the job is not to blame."""


def serve_jobs(link: Connection) -> None:
    """The target of a worker's process. An unexpected error ends it, as a crash would."""
    while True:
        job, arguments = link.recv()
        try:
            reply: tuple[str | None, object] = None, job(*arguments)
        except (StbfilterError, OSError) as error:
            reply = str(error), None
        except MemoryError:
            reply = f"decoding needs more than {MAX_MEMORY_BYTES >> 30} GiB of memory", None
        link.send(reply)
        del reply, arguments  # or an idle worker would hold on to them


def call[Result](
    child: Child, limit_s: float | None, job: Callable[..., Result], *arguments: Any
) -> Result:
    """Wait for `job(*arguments)` in a child that serves jobs. Past the limit, it is killed."""
    if child.is_killed:
        raise WorkerLost
    try:
        child.limit_waits(limit_s or 0)  # 0 is no limit
        child.link.send((job, arguments))
        error, result = child.link.recv()
    except EOFError, OSError:
        child.kill()
        raise WorkerDied from None
    if error:
        raise StbfilterError(error)
    return result


class Worker:
    """One process, for an event loop. It does its jobs one at a time, in the order given."""

    def __init__(self, nursery: Nursery, on_close: Callable[[], None]) -> None:
        self._child, self._on_close = Child(), on_close
        self._thread = ThreadPoolExecutor(1, "worker")  # so that the loop never waits on the link
        self._is_closed = False
        self._started = self._thread.submit(self._start, nursery)

    @property
    def is_ready(self) -> bool:
        return self._started.done()

    @property
    def is_dead(self) -> bool:
        return self._child.is_killed

    async def run[Result](
        self, limit_s: float, job: Callable[..., Result], *arguments: Any
    ) -> Result:
        """`job(*arguments)`. The time limit counts from when its turn comes."""
        if self._is_closed:
            raise WorkerLost
        done = self._thread.submit(call, self._child, limit_s, job, *arguments)
        return await asyncio.wrap_future(done)

    def tell(self, limit_s: float, job: Callable[..., object], *arguments: Any) -> None:
        """Have a job done whose outcome does not matter."""
        if not self._is_closed:
            self._thread.submit(call, self._child, limit_s, job, *arguments)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._child.kill()
            self._thread.submit(self._child.close)
            self._thread.shutdown(wait=False)
            self._on_close()

    def _start(self, nursery: Nursery) -> None:
        with contextlib.suppress(OSError):  # the first job then finds the link closed
            nursery.start(self._child, serve_jobs)


class Workers:
    """Makes workers. Their nursery, which takes much memory, ends when it has long been idle."""

    def __init__(self, preload: str) -> None:
        self._nursery = Nursery(preload)
        self._open: set[Worker] = set()
        self._needed_until_s = 0.0
        self._idle_timer: asyncio.TimerHandle | None = None

    def start(self, linger_s: float = LINGER_S) -> Worker:
        """A new process, to be closed. The nursery then stays for at least `linger_s`."""
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            worker = Worker(self._nursery, lambda: self._forget(worker, linger_s))
        except OSError as error:  # out of file descriptors
            raise WorkerDied from error
        self._open.add(worker)
        return worker

    @contextlib.asynccontextmanager
    async def worker(self, linger_s: float = LINGER_S) -> AsyncIterator[Worker]:
        with contextlib.closing(self.start(linger_s)) as worker:
            yield worker

    async def run[Result](
        self, limit_s: float, job: Callable[..., Result], *arguments: Any
    ) -> Result:
        """One job in a process of its own. Raises StbfilterError if it fails in any way."""
        async with self.worker(LONG_LINGER_S) as worker:
            return await worker.run(limit_s, job, *arguments)

    def close(self) -> None:
        """End every process."""
        for worker in list(self._open):
            worker.close()
        if self._idle_timer:
            self._idle_timer.cancel()
        self._nursery.close()

    def _forget(self, worker: Worker, linger_s: float) -> None:
        loop = asyncio.get_running_loop()
        self._open.remove(worker)
        self._needed_until_s = max(self._needed_until_s, loop.time() + linger_s)
        if not self._open:
            self._idle_timer = loop.call_at(self._needed_until_s, self._nursery.close)
