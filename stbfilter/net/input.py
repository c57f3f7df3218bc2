"""What every live input does, whatever its protocol. `schemes.open_input` opens one."""

import math
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from stbfilter.backoff import backoff_s
from stbfilter.errors import StbfilterError
from stbfilter.net.address import HttpAddress

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15
_STEADY_S = 10


class ProtectedError(StbfilterError):
    """The stream is under DRM, which no retry will change."""


class Consumer(Protocol):
    """Is told what an input brings, in the stream's order. `now_s` is `time.monotonic()`."""

    def on_datagrams(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> None:
        """`slots[i, :lengths[i]]` came from one sender, as raw UDP or RTP. Copy what you keep."""

    def on_bytes(self, chunk: bytes, now_s: float) -> None:
        """The next bytes of the transport stream, cut anywhere."""

    def on_break(self, now_s: float) -> None:
        """What follows need not continue what came: it may skip, repeat, or have another clock."""

    def on_utc(self, utc_s: float, now_s: float) -> None:
        """The source says that the first picture or sound in the next bytes aired at this time."""


class Input(ABC):
    """Keeps one stream coming until it is closed. Trouble is never raised: `silence` tells it."""

    def __init__(self) -> None:
        self.received_bytes = 0
        self.interface: str | None = None
        """The network interface in use, where one is chosen."""
        self.burst_s = 0.0
        """How long the protocol itself may pause between deliveries. Such a pause is no outage."""
        self.fault = ""
        """Why the last try failed, as "cause; remedy". Empty once the stream comes."""
        self.is_protected = False
        """The fault is DRM."""

    @property
    @abstractmethod
    def silence(self) -> str:
        """Why nothing may be arriving, as "cause; remedy". It holds no secret."""

    @property
    @abstractmethod
    def counts(self) -> dict[str, int]:
        """Each kind of trouble so far."""

    @property
    def alarm(self) -> str | None:
        """What someone must put right even though the stream comes."""
        return None

    def renew(self, address: HttpAddress) -> None:
        """For HTTP alone: make the next connection to this address of the same stream."""
        raise NotImplementedError

    @abstractmethod
    def tend(self, now_s: float) -> None:
        """Call this once a second or more."""

    @abstractmethod
    def close(self) -> None:
        """Nothing is delivered once this has returned."""


class Retries:
    """The one rule for trying again: waits double, and start afresh after a steady spell."""

    def __init__(self) -> None:
        self._waits_s = backoff_s(FIRST_RETRY_S, LONGEST_RETRY_S)
        self._first_heard_s = math.inf

    def heard(self, now_s: float) -> None:
        self._first_heard_s = min(self._first_heard_s, now_s)
        if now_s - self._first_heard_s > _STEADY_S:
            self._waits_s, self._first_heard_s = backoff_s(FIRST_RETRY_S, LONGEST_RETRY_S), now_s

    def next_wait_s(self) -> float:
        self._first_heard_s = math.inf
        return next(self._waits_s)
