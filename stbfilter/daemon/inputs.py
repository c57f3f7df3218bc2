"""Where a source's bytes come from: a UDP socket that is polled, or an HTTP connection."""

import asyncio
import logging
import select
import time
from collections.abc import Callable

import numpy as np

from stbfilter.backoff import backoff_s
from stbfilter.errors import StbfilterError
from stbfilter.net.address import HttpAddress, UdpAddress
from stbfilter.net.batch import BatchBuffer
from stbfilter.net.http import follow_stream
from stbfilter.net.receive import LONGEST_PERIOD_S, UdpReceiver

log = logging.getLogger(__name__)

REJOIN_S = (4, 60)
"""The first and the longest silence after which a group is joined again."""
REOPEN_S = (1, 10)
"""The same for a socket that could not be opened, which puts no load on the network."""
_COMPLAINT_S = 60


class Poller:
    """Reads all the UDP sockets in one go. Waking for each datagram would cost five times more."""

    def __init__(self) -> None:
        self.buffer = BatchBuffer()
        self.period_s = LONGEST_PERIOD_S
        self.polled_s = 0.0
        self._poll = select.poll()
        self._readers: dict[int, Callable[[float], None]] = {}

    def add(self, receiver: UdpReceiver, read: Callable[[float], None]) -> None:
        self._readers[receiver.fileno()] = read
        self._poll.register(receiver, select.POLLIN)
        if receiver.period_s < self.period_s:
            self.period_s = receiver.period_s
            log.warning(
                "socket buffers hold only %d KiB, which costs CPU and may lose bursts; "
                "raise net.core.rmem_max to 8388608",
                receiver.buffer_bytes >> 10,
            )

    def remove(self, receiver: UdpReceiver) -> None:
        self._poll.unregister(receiver)
        del self._readers[receiver.fileno()]

    def poll(self) -> None:
        self.polled_s = now_s = time.monotonic()
        for descriptor, _ in self._poll.poll(0):
            self._readers[descriptor](now_s)


class UdpInput:
    """Keeps a socket open and joined."""

    def __init__(
        self,
        address: UdpAddress,
        interface: str | None,
        poller: Poller,
        feed: Callable[[np.ndarray, np.ndarray, float], None],
    ) -> None:
        self.interface = interface
        self.received_bytes = 0
        self._address, self._wanted_interface = address, interface
        self._poller, self._feed = poller, feed
        self._receiver: UdpReceiver | None = None
        self._fault = ""
        self._rejoins = self._drops_before = self._drops_told = 0
        self._rejoin_waits, self._reopen_waits = backoff_s(*REJOIN_S), backoff_s(*REOPEN_S)
        self._heard_s = self._told_s = -float(_COMPLAINT_S)
        self._opened_s = self._retry_s = 0.0
        self._open(time.monotonic())

    @property
    def counts(self) -> dict[str, int]:
        drops = self._drops_before + (self._receiver.local_drops if self._receiver else 0)
        return {"local_drops": drops, "rejoins": self._rejoins}

    @property
    def silence(self) -> str:
        """Why nothing may be arriving, and what to try."""
        address = self._address
        if self._fault:
            return self._fault
        if not address.multicast:
            return f"nothing arrives on port {address.port}; check the sender and the firewall"
        return (
            f"the group is joined on {self.interface}, but nothing arrives; check that "
            f"{self.interface} is the interface that carries TV, that the firewall admits IGMP and "
            f"UDP port {address.port}, and that rp_filter is 0 if the sender is not routed there"
        )

    def tend(self, now_s: float) -> None:
        """Call this once or twice a second."""
        if self._heard_s > self._opened_s:
            self._rejoin_waits = backoff_s(*REJOIN_S)
            self._opened_s, self._retry_s = self._heard_s, self._heard_s + next(self._rejoin_waits)
            if now_s - self._told_s > _COMPLAINT_S:
                self._tell_of_drops(now_s)
        elif now_s >= self._retry_s:
            # A new socket also finds an interface that was made anew, or a route that has moved.
            self._rejoins += self._address.multicast and self._receiver is not None
            self.close()
            self._open(now_s)

    def close(self) -> None:
        if receiver := self._receiver:
            self._read(time.monotonic())
            self._drops_before += receiver.local_drops
            self._poller.remove(receiver)
            receiver.close()
            self._receiver = None

    def _open(self, now_s: float) -> None:
        self._opened_s = now_s
        try:
            self._receiver = UdpReceiver(self._address, self._wanted_interface)
        except StbfilterError as error:
            self._fault, self._retry_s = str(error), now_s + next(self._reopen_waits)
            return
        self._fault, self.interface = "", self._receiver.interface
        self._reopen_waits = backoff_s(*REOPEN_S)
        self._retry_s = now_s + next(self._rejoin_waits)
        self._poller.add(self._receiver, self._read)

    def _read(self, now_s: float) -> None:
        assert self._receiver
        try:
            for slots, lengths in self._poller.buffer.drain(self._receiver.fileno()):
                self._heard_s = now_s
                self.received_bytes += sum(lengths.tolist())
                self._feed(slots, lengths, now_s)
        except OSError as error:  # An error is delivered once; if the stream stops, we reopen.
            log.warning("%s: %s", self._address, error.strerror)

    def _tell_of_drops(self, now_s: float) -> None:
        drops, self._told_s = self.counts["local_drops"], now_s
        if drops > self._drops_told:
            log.warning(
                "%s: %d datagrams were dropped on this machine; "
                "raise net.core.rmem_max, or free some CPU",
                self._address,
                drops - self._drops_told,
            )
            self._drops_told = drops


class HttpInput:
    interface = None

    def __init__(self, address: HttpAddress, feed: Callable[[bytes, float], None]) -> None:
        self.received_bytes = 0
        self.counts = {"broken_connections": 0}
        self.silence = _SILENT_SERVER
        self._feed = feed
        self._task = asyncio.create_task(follow_stream(address, self._take, self._note_break))

    def tend(self, now_s: float) -> None:
        """The connection looks after itself."""

    def close(self) -> None:
        self._task.cancel()

    def _take(self, chunk: bytes) -> None:
        self.received_bytes += len(chunk)
        self.silence = _SILENT_SERVER
        self._feed(chunk, time.monotonic())

    def _note_break(self, cause: str) -> None:
        self.counts["broken_connections"] += 1
        self.silence = cause


_SILENT_SERVER = "the server sends nothing; check that it receives the channel"
