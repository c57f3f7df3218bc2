"""A bounded queue of notices for one destination, delivered in order and retried."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from stbfilter.backoff import backoff_s
from stbfilter.config.notifications import Subscription
from stbfilter.storage.letters import Letter

_log = logging.getLogger(__name__)

MAX_WAITING = 5000
ATTEMPTS = 3
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 60.0
LONGEST_ASKED_S = 3600.0
"""The longest wait that a destination can ask for."""

Notice = dict[str, Any]


class UnreachableError(Exception):
    """The destination is away. The notice waits for it. The message holds no secret."""

    def __init__(self, message: str, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.wait_s = min(wait_s, LONGEST_ASKED_S)


class RejectedError(Exception):
    """The destination failed on this notice, which must not hold up the rest for ever."""


def encode(notice: Notice) -> bytes:
    return json.dumps(notice).encode()


class Outbox:
    """One destination's queue. `save` mirrors it in the database, under `key`."""

    def __init__(
        self, key: str, label: str, subscription: Subscription, save: Callable[[Letter], None]
    ) -> None:
        self.label, self.subscription = label, subscription
        self._key, self._save = key, save
        self.dropped = 0
        self.empty = asyncio.Event()
        self.empty.set()
        self._waiting: deque[Notice] = deque()
        self._filled = asyncio.Event()
        self._complaint: str | None = None

    def offer(self, notice: Notice) -> None:
        """Queue the notice if it is wanted. When the queue is full, the oldest one is lost."""
        if notice["type"] in self.subscription.kinds:
            self._save(Letter(self._key, notice["id"], json.dumps(notice)))
            self.restore(notice)

    def restore(self, notice: Notice) -> None:
        """Queue a notice that is already in the database."""
        if len(self._waiting) == MAX_WAITING:
            if not self.dropped % MAX_WAITING:
                _log.warning("%s is too far behind; its oldest notices are dropped", self.label)
            self.dropped += 1
            self._pop()
        self._waiting.append(notice)
        self.empty.clear()
        self._filled.set()

    def clear(self) -> None:
        while self._waiting:
            self.dropped += 1
            self._pop()

    def concerns(self, notice: Mapping[str, Any]) -> bool:
        chosen = {"filter": self.subscription.filters, "channel": self.subscription.channels}
        return all(notice[k] in names for k, names in chosen.items() if names and k in notice)

    async def deliver(self, send: Callable[[Notice], Awaitable[None]]) -> None:
        """Runs until it is cancelled, or `send` raises an error of its own."""
        while True:
            await self._filled.wait()
            notice = self._waiting[0]
            await self._deliver_one(notice, send)
            if self._waiting and self._waiting[0] is notice:
                self._pop()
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

    def _pop(self) -> None:
        self._save(Letter(self._key, self._waiting.popleft()["id"], None))

    async def _deliver_one(self, notice: Notice, send: Callable[[Notice], Awaitable[None]]) -> None:
        rejections = 0
        for pause_s in backoff_s(FIRST_RETRY_S, LONGEST_RETRY_S):
            try:
                await send(notice)
            except UnreachableError as error:
                self.report(f"{error}; notices wait until it is back")
                await asyncio.sleep(max(error.wait_s - pause_s, 0))
            except RejectedError as error:
                self.report(f"{error}; each notice is tried {ATTEMPTS} times")
                rejections += 1
                if rejections == ATTEMPTS:
                    self.dropped += 1
                    return
            else:
                return self.report(None)
            await asyncio.sleep(pause_s)
