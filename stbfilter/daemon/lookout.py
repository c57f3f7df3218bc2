"""Close looks for all channels, one at a time in a worker. One that cannot be had is left out."""

import asyncio
import logging
import time
from collections import deque
from typing import NamedTuple

from stbfilter.daemon.backlog import PRESSED_S
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.pool import Pool
from stbfilter.engine.channel import Channel
from stbfilter.engine.looks import Look, Verdict
from stbfilter.errors import StbfilterError
from stbfilter.media.closelook import look_closely

log = logging.getLogger(__name__)

MAX_WAITING = 64
MAX_WAIT_S = 30
LOOK_LIMIT_S = 60
_RETRY_S = 0.5


class _Request(NamedTuple):
    """A look that waits its turn. Its footage stays in the ring until then."""

    channel: Channel
    look: Look
    asked_s: float


class Lookout:
    """Settles every look that it is given, with no verdict if need be."""

    def __init__(self, pool: Pool, budget: Budget) -> None:
        self._pool, self._budget = pool, budget
        self._waiting: deque[_Request] = deque()
        self._task: asyncio.Task[None] | None = None

    def ask(self, channel: Channel, look: Look) -> None:
        if len(self._waiting) >= MAX_WAITING:
            channel.settle(look, None)
            return
        self._waiting.append(_Request(channel, look, time.monotonic()))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve())

    def forget(self, channel: Channel) -> None:
        """It has been closed, which settled its looks."""
        self._waiting = deque(each for each in self._waiting if each.channel is not channel)

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _serve(self) -> None:
        while self._waiting:
            request, verdict = self._waiting.popleft(), None
            try:
                verdict = await self._take(request)
            except StbfilterError as error:
                log.warning("a close look failed, so its event is not checked: %s", error)
            except Exception:
                log.exception("a close look failed")
            request.channel.settle(request.look, verdict)

    async def _take(self, request: _Request) -> Verdict | None:
        pool, (channel, look, asked_s) = self._pool, request
        while self._budget.has_spare and time.monotonic() - asked_s <= MAX_WAIT_S:
            if not (pool.is_saturated and pool.lag_s > PRESSED_S):
                footage = channel.footage_for(look)
                return footage and await pool.run(LOOK_LIMIT_S, look_closely, look, *footage)
            await asyncio.sleep(_RETRY_S)
        return None
