"""An input that connects, reads until the stream breaks, and connects again."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from stbfilter.errors import StbfilterError
from stbfilter.net.input import Consumer, Input, ProtectedError, Retries

log = logging.getLogger(__name__)

CONNECT_S = 10
STALL_S = 30
"""A connection that brings nothing for this long is made anew. Some servers pause for 20 s."""
GATHER_S = 0.1
"""Readers let bytes gather for this long, as large batches cost less."""
_SILENT = "the source sends nothing; check that it receives the channel"


class Connection(Input):
    """Runs a reader again and again, as a task of the running event loop.

    The reader hands over what it gets with `deliver`, `mark_break` and `mark_utc`. It ends by
    raising StbfilterError with the cause and the remedy.
    """

    def __init__(self, read: Callable[[Connection], Awaitable[None]], consumer: Consumer) -> None:
        super().__init__()
        self.room = asyncio.Event()
        """Clear it to hold the stream back."""
        self.room.set()
        self._consumer, self._retries = consumer, Retries()
        self._counts = {"broken_connections": 0}
        self._unbroken = False
        self._task = asyncio.create_task(self._follow(read))

    @property
    def silence(self) -> str:
        return self.fault or _SILENT

    @property
    def counts(self) -> dict[str, int]:
        return self._counts

    def tend(self, now_s: float) -> None:
        """The task looks after itself."""

    def close(self) -> None:
        self._unbroken = False
        self._task.cancel()

    async def deliver(self, chunk: bytes) -> None:
        await self.room.wait()
        now_s = time.monotonic()
        self.received_bytes += len(chunk)
        self.fault, self.is_protected, self._unbroken = "", False, True
        self._retries.heard(now_s)
        self._consumer.on_bytes(chunk, now_s)

    def mark_break(self) -> None:
        if self._unbroken:
            self._unbroken = False
            self._consumer.on_break(time.monotonic())

    def mark_utc(self, utc_s: float) -> None:
        self._consumer.on_utc(utc_s, time.monotonic())

    async def _follow(self, read: Callable[[Connection], Awaitable[None]]) -> None:
        while True:
            try:
                await read(self)
            except StbfilterError as error:
                self.fault, self.is_protected = str(error), isinstance(error, ProtectedError)
            except Exception:  # One stream's surprise must not end its retries.
                log.exception("an input failed")
                self.fault = "reading the stream failed; see the log"
            self._counts["broken_connections"] += 1
            await asyncio.sleep(self._retries.next_wait_s())
