"""A channel of the service, in a process of its own."""

import asyncio
import logging
import multiprocessing
import signal
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from stbfilter.backoff import backoff_s
from stbfilter.config.route import Route
from stbfilter.errors import StbfilterError
from stbfilter.headend.counts import Counts
from stbfilter.service.journal import start_logging

log = logging.getLogger(__name__)

HANG_S = 20
"""A channel that has not reported for this long, beyond its delay, is killed."""
_REPORT_PERIOD_S = 0.5
_STEADY_S = 60

_context = multiprocessing.get_context("forkserver")


def prepare_forking() -> None:
    """Load the kernels once, in the process from which all channels are forked."""
    _context.set_forkserver_preload(["stbfilter.headend.channel", __name__])
    first = _context.Process()
    first.start()
    first.join()


class Supervised:
    def __init__(self, name: str, route: Route) -> None:
        self.route = route
        self.counts = Counts()
        self.restarts = 0
        self.running = self.finished = False
        self._name = name
        self._stopping = asyncio.Event()
        self._process: multiprocessing.process.BaseProcess | None = None
        self._task = asyncio.create_task(self._keep_running())

    async def stop(self) -> None:
        """Return when what the channel had taken in has been sent."""
        self._stopping.set()
        if self._process:
            self._process.terminate()
        await self._task

    async def _keep_running(self) -> None:
        waits_s = backoff_s(0.5, 30)
        while not self._stopping.is_set():
            started_s = time.monotonic()
            try:
                failure = await self._run_once()
            except OSError as error:
                failure = f"cannot start a process: {error.strerror}"
            self.running, self.counts = False, Counts() if failure else self.counts
            self.counts.signal = 0
            self.finished = not failure
            if self.finished or self._stopping.is_set():
                return
            if time.monotonic() - started_s > _STEADY_S:
                waits_s = backoff_s(0.5, 30)
            wait_s = next(waits_s)
            log.error("%s: %s; starting it again in %g s", self._name, failure, wait_s)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), wait_s)
            self.restarts += 1

    async def _run_once(self) -> str | None:
        """The cause of its failure, or None if it reached the end of its file."""
        link, far_end = _context.Pipe(duplex=False)
        process = _context.Process(target=_run, args=(self._name, self.route, far_end))
        with link:
            with far_end:
                process.start()
            self._process = process
            try:
                return await self._listen(link)
            except TimeoutError:
                process.kill()
                return "its process hung"
            except EOFError:
                return "its process was stopped or crashed"
            finally:
                self._process = None

    async def _listen(self, link: Connection) -> str | None:
        """Follow the reports. The last one is the outcome, and then the process ends."""
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(link.fileno(), readable.set)
        try:
            while True:
                await asyncio.wait_for(readable.wait(), HANG_S + 2 * self.route.delay_s)
                readable.clear()
                while link.poll():
                    if not isinstance(report := link.recv(), Counts):
                        return report
                    self.counts, self.running = report, True
        finally:
            loop.remove_reader(link.fileno())


def _run(name: str, route: Route, link: Connection) -> None:
    """The channel's process. It stops when told to, or when the service is gone."""
    from stbfilter.headend.channel import relay

    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: stops.append(number))
    for number in (signal.SIGINT, signal.SIGHUP):  # from a terminal; the service acts on them
        signal.signal(number, signal.SIG_IGN)
    _log_as(name)
    reported_s = 0.0

    def keep_going(counts: Counts) -> bool:
        nonlocal reported_s
        if time.monotonic() - reported_s > _REPORT_PERIOD_S:
            reported_s = time.monotonic()
            link.send(counts)
        return not stops

    with suppress(BrokenPipeError):
        try:
            counts = relay(route, keep_going)
        except (StbfilterError, OSError) as error:
            link.send(str(error))
        else:
            log.info("%s", "; ".join(counts.summary()))
            link.send(counts)
            logging.shutdown()
            link.send("its process was stopped" if stops else None)


def _log_as(name: str) -> None:
    def add_name(record: logging.LogRecord) -> bool:
        record.msg, record.args = f"{name}: {record.getMessage()}", None
        return True

    start_logging()
    for handler in logging.getLogger().handlers:
        handler.addFilter(add_name)
