"""UDP and RTP input: a socket that is kept open and joined, and polled with all the others."""

import logging
import math
import select
import time
from collections.abc import Callable

from stbfilter.errors import StbfilterError
from stbfilter.net.address import UdpAddress
from stbfilter.net.batch import BatchBuffer
from stbfilter.net.input import Consumer, Input, Retries
from stbfilter.net.receive import LONGEST_PERIOD_S, UdpReceiver
from stbfilter.net.senders import SenderChoice

log = logging.getLogger(__name__)

REJOIN_S = 4
"""A silence this long counts as a failure, after which the group is joined again."""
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


class UdpInput(Input):
    """Keeps a socket open and joined, and follows one sender on it."""

    def __init__(self, address: UdpAddress, consumer: Consumer, poller: Poller) -> None:
        super().__init__()
        self.interface = address.interface
        self._address, self._poller = address, poller
        self._senders, self._retries = SenderChoice(consumer), Retries()
        self._receiver: UdpReceiver | None = None
        self._rejoins = self._drops_before = self._drops_told = 0
        self._heard_s = self._told_s = -math.inf
        self._opened_s = self._retry_s = 0.0
        self._open(time.monotonic())

    @property
    def counts(self) -> dict[str, int]:
        drops = self._drops_before + (self._receiver.local_drops if self._receiver else 0)
        ignored = self._senders.ignored
        return {"local_drops": drops, "rejoins": self._rejoins, "other_senders_datagrams": ignored}

    @property
    def silence(self) -> str:
        address = self._address
        if self.fault:
            return self.fault
        if not address.multicast:
            return f"nothing arrives on port {address.port}; check the sender and the firewall"
        return (
            f"the group is joined on {self.interface}, but nothing arrives; check that "
            f"{self.interface} is the interface that carries TV, that the firewall admits IGMP and "
            f"UDP port {address.port}, and that rp_filter is 0 if the sender is not routed there"
        )

    @property
    def alarm(self) -> str | None:
        if not (rivalry := self._senders.rivalry):
            return None
        return (
            f"two senders reach {self._address}: {rivalry[0]} is followed and {rivalry[1]} is "
            "ignored; stop one, or name the right one, as in udp://SENDER@GROUP:PORT"
        )

    def tend(self, now_s: float) -> None:
        self._senders.settle(self._poller.polled_s)
        if self._heard_s > self._opened_s:
            self._retries.heard(self._heard_s)
            self._opened_s, self._retry_s = self._heard_s, self._heard_s + REJOIN_S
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
            if not self._senders.rivalry:
                self._senders.settle(math.inf)
            self._drops_before += receiver.local_drops
            self._poller.remove(receiver)
            receiver.close()
            self._receiver = None

    def _open(self, now_s: float) -> None:
        self._opened_s, self._retry_s = now_s, now_s + self._retries.next_wait_s()
        try:
            self._receiver = UdpReceiver(self._address)
        except StbfilterError as error:
            self.fault = str(error)
            return
        self.fault, self.interface = "", self._receiver.interface
        self._retry_s += REJOIN_S
        self._poller.add(self._receiver, self._read)

    def _read(self, now_s: float) -> None:
        assert self._receiver
        buffer = self._poller.buffer
        try:
            for slots, lengths in buffer.drain(self._receiver.fileno()):
                self._heard_s = now_s
                self.received_bytes += sum(lengths.tolist())
                self._senders.feed(slots, lengths, buffer.senders(len(lengths)), now_s)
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
