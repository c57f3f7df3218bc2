"""A bounded queue of notices for one destination, delivered in order and retried."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from stbfilter.backoff import backoff_s
from stbfilter.config.notifications import Subscription

_log = logging.getLogger(__name__)

MAX_WAITING = 5000
ATTEMPTS = 3
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 60.0

Notice = dict[str, Any]


class UnreachableError(Exception):
    """The destination is away. The notice waits for it. The message holds no secret."""


class RejectedError(Exception):
    """The destination failed on this notice, which must not hold up the rest for ever."""


def encode(notice: Notice) -> bytes:
    return json.dumps(notice).encode()


class Outbox:
    def __init__(self, label: str, subscription: Subscription) -> None:
        self.label, self.subscription = label, subscription
        self.dropped = 0
        self.empty = asyncio.Event()
        self.empty.set()
        self._waiting: deque[Notice] = deque(maxlen=MAX_WAITING)
        self._filled = asyncio.Event()
        self._complaint: str | None = None

    def offer(self, notice: Notice) -> None:
        """Queue the notice if it is wanted. When the queue is full, the oldest one is lost."""
        if notice["type"] not in self.subscription.on or not self.concerns(notice):
            return
        if len(self._waiting) == MAX_WAITING:
            if not self.dropped % MAX_WAITING:
                _log.warning("%s is too far behind; its oldest notices are dropped", self.label)
            self.dropped += 1
        self._waiting.append(notice)
        self.empty.clear()
        self._filled.set()

    def concerns(self, notice: Notice) -> bool:
        chosen = {"filter": self.subscription.filters, "channel": self.subscription.channels}
        return all(notice[k] in names for k, names in chosen.items() if names and k in notice)

    async def deliver(self, send: Callable[[Notice], Awaitable[None]]) -> None:
        """Runs until it is cancelled, or `send` raises an error of its own."""
        while True:
            await self._filled.wait()
            notice = self._waiting[0]
            await self._deliver_one(notice, send)
            if self._waiting[0] is notice:
                self._waiting.popleft()
            if not self._waiting:
                self._filled.clear()
                self.empty.set()

    def report(self, complaint: str | None) -> None:
        """Log the state of the destination when it changes."""
        if complaint and complaint != self._complaint:
            _log.warning("%s: %s", self.label, complaint)
        elif self._complaint and not complaint:
            _log.info("%s works again", self.label)
        self._complaint = complaint

    async def _deliver_one(self, notice: Notice, send: Callable[[Notice], Awaitable[None]]) -> None:
        rejections = 0
        for pause_s in backoff_s(FIRST_RETRY_S, LONGEST_RETRY_S):
            try:
                await send(notice)
            except UnreachableError as error:
                self.report(f"{error}; notices wait until it is back")
            except RejectedError as error:
                self.report(f"{error}; each notice is tried {ATTEMPTS} times")
                rejections += 1
                if rejections == ATTEMPTS:
                    self.dropped += 1
                    return
            else:
                return self.report(None)
            await asyncio.sleep(pause_s)
