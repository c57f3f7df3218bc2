"""One input for a program that has no event loop: the head-end, or `inspect`."""

import asyncio
import threading
import time
from collections import deque
from concurrent.futures import Future

import numpy as np

from stbfilter.errors import StbfilterError
from stbfilter.net.address import Address, UdpAddress
from stbfilter.net.input import Input
from stbfilter.net.schemes import connect, open_input
from stbfilter.net.udp import Poller
from stbfilter.ts.packet import PACKET_BYTES
from stbfilter.ts.rtp import Unwrapper

_MAX_WAITING_CHUNKS = 16


class Tap:
    """Holds what an input brings until it is read. A connection runs on a thread of its own.

    Raises StbfilterError if a socket cannot be opened. All later trouble is in `input.silence`.
    """

    def __init__(self, address: Address) -> None:
        self._chunks: deque[bytes] = deque()
        self._poller, self._unwrapper = Poller(), Unwrapper()
        self._thread: threading.Thread | None = None
        self.input: Input
        if isinstance(address, UdpAddress):
            # Compiled before the socket opens, or its buffer would overflow meanwhile.
            self.on_datagrams(np.zeros((0, PACKET_BYTES), np.uint8), np.zeros(0, np.int32), 0.0)
            self.input = open_input(address, self, self._poller)
            if self.input.fault:
                raise StbfilterError(self.input.fault)
            return
        opened: Future[None] = Future()

        async def serve() -> None:
            try:
                self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
                self.input = self._connection = connect(address, self)
            finally:
                opened.set_result(None)
            await self._closing.wait()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        opened.result()

    @property
    def period_s(self) -> float:
        """Read at least this often."""
        return self._poller.period_s

    @property
    def counts(self) -> dict[str, int]:
        return self._unwrapper.counts | self.input.counts

    def read(self) -> bytes:
        """The transport stream that has come since the last call. Never waits."""
        self._poller.poll()
        self.input.tend(now_s := time.monotonic())
        if not self._chunks:
            return self._unwrapper.release(now_s).tobytes()
        data = b"".join(self._chunks.popleft() for _ in range(len(self._chunks)))
        if self._thread:
            self._loop.call_soon_threadsafe(self._connection.room.set)
        return data

    def close(self) -> None:
        if self._thread:
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
        else:
            self.input.close()

    def on_datagrams(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> None:
        self._chunks.append(self._unwrapper.feed(slots, lengths, now_s).tobytes())

    def on_bytes(self, chunk: bytes, now_s: float) -> None:
        self._chunks.append(chunk)
        if len(self._chunks) >= _MAX_WAITING_CHUNKS:
            self._connection.room.clear()

    def on_break(self, now_s: float) -> None:
        """A reader finds breaks as it does in a file, from the stream's clock."""

    def on_utc(self, utc_s: float, now_s: float) -> None:
        """Neither reader dates what it reads."""
