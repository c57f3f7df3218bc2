"""Processes that do the daemon's decoding, each for one channel or one batch of examples.

A crash or a hang then harms nothing else. They are forked from one parent that has loaded the
decoders and kernels (see `worker_main`), so each starts in milliseconds and shares that memory.
"""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from stbfilter.errors import StbfilterError

LENGTH = struct.Struct("=Q")
"""Comes before each pickled message."""

Result = TypeVar("Result")


class WorkerDied(StbfilterError):
    def __init__(self) -> None:
        super().__init__("the decoder crashed or hung")


class Worker:
    """One process, which does one job at a time."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def run(self, limit_s: int, job: Callable[..., Result], *arguments: Any) -> Result:
        """`job(*arguments)`. Past the time limit the process is ended."""
        request = pickle.dumps((limit_s, job, arguments))
        try:
            self._writer.writelines([LENGTH.pack(len(request)), request])
        except RuntimeError:  # uvloop's way to say that the other end has gone
            raise WorkerDied from None
        error, result = pickle.loads(await self._receive())
        if error:
            raise StbfilterError(error)
        return result

    async def _receive(self) -> bytes:
        try:
            (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            return await self._reader.readexactly(length)
        except (asyncio.IncompleteReadError, ConnectionError):
            raise WorkerDied from None


class Workers:
    """Starts the parent when a worker is needed, and ends it when none has been for a while."""

    def __init__(self) -> None:
        self._parent: subprocess.Popen[bytes] | None = None
        self._starting = asyncio.Lock()
        self._in_use = 0
        self._needed_until_s = 0.0
        self._idle_timer: asyncio.TimerHandle | None = None

    @contextlib.asynccontextmanager
    async def worker(self, linger_s: float = 5) -> AsyncIterator[Worker]:
        """A new process, ready for work. Raises WorkerDied if none can be started.

        The parent, which takes seconds to start and much memory to keep, stays for `linger_s`.
        """
        self._in_use += 1
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            reader, writer = await asyncio.open_unix_connection(sock=await self._fork())
            try:
                yield Worker(reader, writer)
            finally:
                writer.transport.abort()
        finally:
            loop = asyncio.get_running_loop()
            self._needed_until_s = max(self._needed_until_s, loop.time() + linger_s)
            self._in_use -= 1
            if not self._in_use:
                self._idle_timer = loop.call_at(self._needed_until_s, self.close)

    def close(self) -> None:
        """End the parent and all its workers."""
        if self._idle_timer:
            self._idle_timer.cancel()
        parent, self._parent = self._parent, None
        if parent:
            self._control.close()
            if parent.returncode is None:
                os.killpg(parent.pid, signal.SIGKILL)
                asyncio.get_running_loop().run_in_executor(None, parent.wait)

    async def _fork(self) -> socket.socket:
        async with self._starting:
            try:
                if self._parent is None or self._parent.poll() is not None:
                    self.close()
                    self._start_parent()
                return await self._ask_parent()
            except OSError as error:
                raise WorkerDied from error

    async def _ask_parent(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [b"w"], [theirs.fileno()])
            ours.setblocking(False)
            if not await asyncio.get_running_loop().sock_recv(ours, 1):
                raise WorkerDied
        except BaseException:
            ours.close()
            raise
        return ours

    def _start_parent(self) -> None:
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        with theirs:
            # -P keeps the working directory off the import path.
            self._parent = subprocess.Popen(
                [sys.executable, "-P", "-m", "stbfilter.daemon.worker_main"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                process_group=0,
            )
