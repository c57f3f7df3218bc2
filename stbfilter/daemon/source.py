"""One socket or connection, and every channel that is taken from it."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

import numpy as np

from stbfilter.config.channels import ChannelConfig
from stbfilter.daemon.watcher import Services, Watcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.engine.reception import Delivery
from stbfilter.net.address import Address, UdpAddress
from stbfilter.net.schemes import open_input
from stbfilter.net.udp import Poller
from stbfilter.ts.packet import PACKET_BYTES

log = logging.getLogger(__name__)

_RATE_WINDOW_S = 2
_RATE_FALL_S = 30
_LATEST_BURST = 2  # times the length that a protocol gives for its bursts
_FIRST_RING_BYTES = 4 << 20  # until the look-back memory is next shared out


class Source:
    """Feeds an input to a multiplex. An error in it is kept away from all other streams."""

    def __init__(self, address: Address, poller: Poller, services: Services) -> None:
        is_udp = isinstance(address, UdpAddress)
        self._delivery = Delivery.DATAGRAMS if is_udp else Delivery.CONNECTION
        self.multiplex = Multiplex(_FIRST_RING_BYTES, self._delivery)
        self.watchers: list[Watcher] = []
        self.bit_rate_bps = 0.0
        self.kept_bytes_per_s = 0.0
        """What enters the ring: it follows a rise at once, and a fall slowly."""
        self._address, self._services = address, services
        self._alarm: str | None = None
        self._collected_s = self._rated_s = time.monotonic()
        self._rated_bytes = self._kept_packets = 0
        self.input = open_input(address, self, poller)

    def watch(self, config: ChannelConfig) -> Watcher:
        self.watchers.append(Watcher(config, self.multiplex, self._services))
        return self.watchers[-1]

    def unwatch(self, watcher: Watcher) -> None:
        self.watchers.remove(watcher)
        watcher.close()

    def collect(self, now_s: float, utc_s: float) -> None:
        """Match what has come, and act on it."""
        self.input.tend(now_s)
        self._set_alarm(self.input.alarm)
        self._run(Multiplex.begin_round, now_s, utc_s, _LATEST_BURST * self.input.burst_s)
        for watcher in self.watchers:
            watcher.collect(self.multiplex, self.input, now_s)
        self._run(Multiplex.end_round)
        self._measure(now_s)

    async def finish(self) -> None:
        """Stop receiving, and let the workers analyse what has already come."""
        self.close()
        self._run(Multiplex.end_input, time.monotonic())
        self._run(Multiplex.begin_round, time.monotonic(), time.time())
        await asyncio.gather(*(watcher.finish() for watcher in self.watchers))

    def close(self) -> None:
        self.input.close()
        self._set_alarm(None)

    def on_datagrams(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> None:
        self._run(Multiplex.feed_datagrams, slots, lengths, now_s)

    def on_bytes(self, chunk: bytes, now_s: float) -> None:
        self._run(Multiplex.feed_bytes, chunk, now_s)

    def on_break(self, now_s: float) -> None:
        self._run(Multiplex.interrupt, now_s)

    def on_utc(self, utc_s: float, now_s: float) -> None:
        self.multiplex.state_utc(utc_s, time.time())

    def _run(self, method: Callable[..., None], *arguments: object) -> None:
        """Nothing is fed while every channel waits to be started again."""
        try:
            if self.multiplex.channels:
                method(self.multiplex, *arguments)
        except Exception:
            log.exception("%s failed", self._address)
            self.multiplex = Multiplex(self.multiplex.ring.max_bytes, self._delivery)
            self._kept_packets = 0
            for watcher in self.watchers:
                watcher.fail()

    def _set_alarm(self, alarm: str | None) -> None:
        if alarm != self._alarm:
            self._alarm = alarm
            self._services.store.alarm(f"input {self._address}", alarm)

    def _measure(self, now_s: float) -> None:
        kept_packets, step_s = self.multiplex.ring.end, max(now_s - self._collected_s, 0.1)
        rate = (kept_packets - self._kept_packets) * PACKET_BYTES / step_s
        self.kept_bytes_per_s = max(rate, self.kept_bytes_per_s * math.exp(-step_s / _RATE_FALL_S))
        self._kept_packets, self._collected_s = kept_packets, now_s
        if now_s - self._rated_s >= _RATE_WINDOW_S:
            received = self.input.received_bytes
            self.bit_rate_bps = 8 * (received - self._rated_bytes) / (now_s - self._rated_s)
            self._rated_s, self._rated_bytes = now_s, received
