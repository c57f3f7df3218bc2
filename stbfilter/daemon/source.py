"""One socket or connection, and every channel that is taken from it."""

import asyncio
import logging
import math
import time

import numpy as np

from stbfilter.config.channels import ChannelConfig
from stbfilter.daemon import conditions
from stbfilter.daemon.inputs import HttpInput, Poller, UdpInput
from stbfilter.daemon.watcher import Services, Watcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.net.address import Address, UdpAddress
from stbfilter.ts.packet import PACKET_BYTES

log = logging.getLogger(__name__)

RESTART_S = 10
_RATE_WINDOW_S = 2
_FIRST_RING_BYTES = 4 << 20  # until the look-back memory is next shared out


class Source:
    """This is the boundary that keeps an error in one stream away from the others."""

    def __init__(
        self, address: Address, interface: str | None, poller: Poller, services: Services
    ) -> None:
        self.multiplex = Multiplex(_FIRST_RING_BYTES)
        self.watchers: list[Watcher] = []
        self.bit_rate_bps = 0.0
        self.kept_bytes_per_s = 0.0
        """What enters the ring: it follows a rise at once, and a fall slowly."""
        self._address, self._services = address, services
        self._failed_s: float | None = None
        self._collected_s = self._rated_s = time.monotonic()
        self._rated_bytes = self._kept_packets = 0
        self.input: UdpInput | HttpInput
        if isinstance(address, UdpAddress):
            self.input = UdpInput(address, interface, poller, self._feed_datagrams)
        else:
            self.input = HttpInput(address, self._feed_bytes)

    def watch(self, config: ChannelConfig) -> Watcher:
        self.watchers.append(Watcher(config, self.multiplex, self._services))
        return self.watchers[-1]

    def unwatch(self, watcher: Watcher) -> None:
        self.watchers.remove(watcher)
        try:
            watcher.close()
        except Exception:  # noqa: BLE001
            self._fail()

    def collect(self, now_s: float, utc_s: float) -> None:
        """Match what has come, and act on it."""
        self.input.tend(now_s)
        if self._failed_s is not None:
            if now_s - self._failed_s < RESTART_S:
                return
            self._failed_s = None
        try:
            for watcher in self.watchers:
                watcher.prepare()
            updates = self.multiplex.collect(now_s, utc_s)
            for watcher, (_, update) in zip(self.watchers, updates, strict=True):
                watcher.take(update, self._silence, now_s)
        except Exception:  # noqa: BLE001
            self._fail()
        self._measure(now_s)

    async def finish(self) -> None:
        """Stop receiving, and let the workers analyse what has already come."""
        self.input.close()
        try:
            for watcher in self.watchers:
                watcher.channel.analyse = False
            updates = self.multiplex.collect(time.monotonic(), time.time())
            pairs = list(zip(self.watchers, (update for _, update in updates), strict=True))
            for watcher, update in pairs:
                watcher.archive.keep(update)
            await asyncio.gather(*(w.analysis.finish(update.video) for w, update in pairs))
        except Exception:  # noqa: BLE001
            self._fail()

    def _silence(self) -> str:
        return self.input.silence

    def _feed_datagrams(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> None:
        try:
            if self._failed_s is None:
                self.multiplex.feed_datagrams(slots, lengths, now_s)
        except Exception:  # noqa: BLE001
            self._fail()

    def _feed_bytes(self, chunk: bytes, now_s: float) -> None:
        try:
            if self._failed_s is None:
                self.multiplex.feed_bytes(chunk, now_s)
        except Exception:  # noqa: BLE001
            self._fail()

    def _fail(self) -> None:
        log.exception("%s failed, and starts again in %d s", self._address, RESTART_S)
        self._failed_s = time.monotonic()
        self.multiplex, self._kept_packets = Multiplex(_FIRST_RING_BYTES), 0
        for watcher in self.watchers:
            watcher.enter(conditions.BROKEN)
            watcher.abandon()
            watcher.follow(self.multiplex)

    def _measure(self, now_s: float) -> None:
        kept_packets, step_s = self.multiplex.ring.end, max(now_s - self._collected_s, 0.1)
        rate = (kept_packets - self._kept_packets) * PACKET_BYTES / step_s
        self.kept_bytes_per_s = max(rate, self.kept_bytes_per_s * math.exp(-step_s / 30))
        self._kept_packets, self._collected_s = kept_packets, now_s
        if now_s - self._rated_s >= _RATE_WINDOW_S:
            received = self.input.received_bytes
            self.bit_rate_bps = 8 * (received - self._rated_bytes) / (now_s - self._rated_s)
            self._rated_s, self._rated_bytes = now_s, received
