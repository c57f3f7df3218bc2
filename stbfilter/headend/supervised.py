"""A channel of the service, in a process of its own."""

import asyncio
import logging
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from stbfilter.backoff import Restarts
from stbfilter.config.route import Route
from stbfilter.errors import StbfilterError
from stbfilter.headend.counts import HeadendCounts
from stbfilter.service.journal import start_logging
from stbfilter.service.processes import Child, Nursery
from stbfilter.service.workers import serve_jobs
lazy from stbfilter.headend.channel import relay

log = logging.getLogger(__name__)

HANG_S = 20
"""A channel that has not reported for this long, beyond its delay, is killed."""
_REPORT_PERIOD_S = 0.5
_RESTART_S = (0.5, 30)


async def open_nursery() -> Nursery:
    """Load the kernels once, in the process from which all channels are forked."""
    nursery = Nursery("stbfilter.headend.channel")
    with closing(Child()) as first:
        await asyncio.to_thread(nursery.start, first, serve_jobs)
    return nursery


class Supervised:
    """Keeps one channel's process running, and has its latest counts."""

    def __init__(self, name: str, route: Route, nursery: Nursery) -> None:
        self.route = route
        self.counts = HeadendCounts()
        self.restarts = 0
        self.running = self.finished = False
        self._name, self._nursery = name, nursery
        self._stopping = asyncio.Event()
        self._link: Connection | None = None
        self._task = asyncio.create_task(self._keep_running())

    async def stop(self) -> None:
        """Return when what the channel had taken in has been sent."""
        self._stopping.set()
        self._ask_to_stop()
        await self._task

    def _ask_to_stop(self) -> None:
        if self._link and self._stopping.is_set():
            with suppress(OSError):  # it has just ended
                self._link.send(None)

    async def _keep_running(self) -> None:
        restarts = Restarts(*_RESTART_S)
        while not self._stopping.is_set():
            started_s = time.monotonic()
            try:
                failure = await self._run_once()
            except OSError as error:
                failure = f"cannot start a process: {error.strerror or error}"
            self.running, self.counts = False, HeadendCounts() if failure else self.counts
            self.counts.signal = 0
            self.finished = not failure
            if self.finished or self._stopping.is_set():
                return
            wait_s = restarts.wait_s(time.monotonic() - started_s)
            log.error("%s: %s; starting it again in %g s", self._name, failure, wait_s)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), wait_s)
            self.restarts += 1

    async def _run_once(self) -> str | None:
        """The cause of its failure, or None if it reached the end of its file."""
        with closing(Child()) as child:
            await asyncio.to_thread(self._nursery.start, child, _run, self._name, self.route)
            self._link = child.link
            self._ask_to_stop()
            try:
                return await self._listen(child.link)
            except TimeoutError:
                return "its process hung"
            except EOFError, ConnectionError:
                return "its process was stopped or crashed"
            finally:
                self._link = None

    async def _listen(self, link: Connection) -> str | None:
        """Follow the reports. The last one is the outcome, and then the process ends."""
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(link.fileno(), readable.set)
        try:
            while True:
                await asyncio.wait_for(readable.wait(), HANG_S + 2 * self.route.delay_s)
                readable.clear()
                while link.poll():
                    if not isinstance(report := link.recv(), HeadendCounts):
                        return report
                    self.counts, self.running = report, True
        finally:
            loop.remove_reader(link.fileno())


def _run(link: Connection, name: str, route: Route) -> None:
    """The channel's process. Any message from the service asks it to stop."""
    _log_as(name)
    reported_s = 0.0

    def keep_going(counts: HeadendCounts) -> bool:
        nonlocal reported_s
        if time.monotonic() - reported_s > _REPORT_PERIOD_S:
            reported_s = time.monotonic()
            link.send(counts)
        return not link.poll()

    failure = None
    try:
        counts = relay(route, keep_going)
    except (StbfilterError, OSError) as error:
        failure = str(error)
    else:
        log.info("%s", "; ".join(counts.summary()))
        link.send(counts)
    logging.shutdown()
    link.send(failure)


def _log_as(name: str) -> None:
    def add_name(record: logging.LogRecord) -> bool:
        record.msg, record.args = f"{name}: {record.getMessage()}", None
        return True

    start_logging()
    for handler in logging.getLogger().handlers:
        handler.addFilter(add_name)
