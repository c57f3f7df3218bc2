"""Queues for the work that the panel hands to other processes.

Each kind has its own, so that a long upload holds up neither thumbnails nor playback.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from stbfilter.errors import StbfilterError
from stbfilter.panel.control import Control
from stbfilter.panel.refusal import Refusal

MAX_WAITING = 200


class JobLane:
    """Runs a few jobs at once, and keeps a bounded number waiting."""

    def __init__(self, control: Control, at_once: int, limit_s: int) -> None:
        self._waiting = 0
        self._control = control
        self._places = asyncio.Semaphore(at_once)
        self._limit_s = limit_s

    async def run[Result](self, job: Callable[..., Result], *arguments: Any) -> Result:
        async with self.turn():
            return await self.run_now(job, *arguments)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """For a caller whose arguments are too large to hold while it waits."""
        if self._waiting >= MAX_WAITING:
            raise Refusal(429, "too much is being decoded: try again shortly", {"Retry-After": "5"})
        self._waiting += 1
        try:
            async with self._places:
                yield
        finally:
            self._waiting -= 1

    async def run_now[Result](self, job: Callable[..., Result], *arguments: Any) -> Result:
        running = asyncio.ensure_future(self._control.run_job(self._limit_s, job, *arguments))
        try:
            return await asyncio.shield(running)
        except StbfilterError as error:
            raise Refusal(422, str(error)) from None
        except asyncio.CancelledError:
            # The process works on although its caller has gone, so its place stays taken.
            with suppress(StbfilterError):
                await running
            raise


class Lanes:
    """One lane for each kind of work."""

    def __init__(self, control: Control) -> None:
        self.pictures = JobLane(control, at_once=2, limit_s=30)
        self.playback = JobLane(control, at_once=2, limit_s=60)
        self.examples = JobLane(control, at_once=1, limit_s=900)
        self.trials = JobLane(control, at_once=1, limit_s=300)
        self.text = JobLane(control, at_once=1, limit_s=300)
        """Large playlists and exports: in a thread, they would keep the GIL from reception."""
