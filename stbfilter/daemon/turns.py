"""The order in which the channels of one process are analysed."""

import asyncio
import heapq
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

_AT_ONCE = 3  # so that the process has its next job while the event loop is busy


class Turns:
    """Lets the job that has waited longest go first.

    A burst of work, such as several airings at once, then delays all channels a little and none
    of them much.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._numbers = count()
        self._running: dict[asyncio.Future[None], float] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    @property
    def lag_s(self) -> float:
        """The age of the oldest job that is being done."""
        now_s = time.monotonic()
        return now_s - min(self._running.values(), default=now_s)

    @asynccontextmanager
    async def turn(self, waited_s: float) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        granted = loop.create_future()
        heapq.heappush(self._waiting, (time.monotonic() - waited_s, next(self._numbers), granted))
        self._grant()
        try:
            await granted
            yield
        finally:
            self._running.pop(granted, None)
            loop.call_soon(self._grant)  # not at once, so that the caller's next job can compete

    def _grant(self) -> None:
        while self._waiting and len(self._running) < _AT_ONCE:
            since_s, _, granted = heapq.heappop(self._waiting)
            if not granted.cancelled():
                self._running[granted] = since_s
                granted.set_result(None)
