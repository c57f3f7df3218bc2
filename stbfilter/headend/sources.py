"""Where packets come from: a file, a pipe, UDP or HTTP."""

import dataclasses
import logging
import os
import select
import stat
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from stbfilter.config.route import Route
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.headend.batch import TimedPackets
from stbfilter.headend.counts import HeadendCounts
from stbfilter.headend.looping import Looper
from stbfilter.net.address import Address, HttpAddress, UdpAddress
from stbfilter.net.tap import Tap
from stbfilter.ts.framing import Framer
from stbfilter.ts.packet import PACKET_BYTES

log = logging.getLogger(__name__)

_MAX_LEADING_JUNK_BYTES = 16 << 20
_SEGMENT_CHUNK_BYTES = 1 << 16


class PacketSource(ABC):
    """Gives the packets of one input, in batches."""

    def __init__(self, counts: HeadendCounts) -> None:
        self.ended = False
        self._counts = counts
        self._framer = Framer()
        self._extra_bytes: int | None = None

    @property
    def pushed(self) -> bool:
        """Its data comes at the sender's pace, and not on demand."""
        return True

    @property
    def silence(self) -> str:
        """Why nothing may be coming, and what to try."""
        return "nothing is written to the input; check the program that feeds it"

    @abstractmethod
    def read(self) -> TimedPackets | None:
        """The packets that are there now. Never waits."""

    @abstractmethod
    def close(self) -> None: ...

    def _frame(self, data: bytes | np.ndarray, final: bool = False) -> TimedPackets | None:
        rows = self._framer.feed_whole(data, final)
        self._counts.skipped_bytes = self._framer.counts["skipped_bytes"]
        if not len(rows):
            return None
        if self._extra_bytes is None:
            self._extra_bytes = rows.shape[1] - PACKET_BYTES
        return TimedPackets.from_rows(rows, self._extra_bytes)


class FileSource(PacketSource):
    """A file or a pipe; `path` None is standard input."""

    pushed = False

    def __init__(
        self, path: Path | None, loop: bool, chunk_bytes: int, counts: HeadendCounts
    ) -> None:
        super().__init__(counts)
        self._name = "standard input" if path is None else str(path)
        self._file = open(0 if path is None else path, "rb", 0, closefd=path is not None)  # noqa: SIM115
        status = os.fstat(self._file.fileno())
        self.size_bytes = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.read_bytes = 0
        self._chunk_bytes = chunk_bytes
        self._looper = Looper() if loop else None
        self._ready = select.poll()
        self._ready.register(self._file, select.POLLIN)
        if loop and self.size_bytes is None:
            self.close()
            raise UsageError(f"{self._name} cannot be played again; --loop needs a file")

    def wait(self) -> None:
        self._ready.poll()

    def read(self) -> TimedPackets | None:
        batch = None
        while batch is None and not self.ended and self._ready.poll(0):
            try:
                data = self._file.read(self._chunk_bytes)
            except OSError as error:
                raise StbfilterError(f"cannot read {self._name}: {error.strerror}") from error
            self.read_bytes += len(data)
            batch = self._frame(data, final=not data)
            if not data or self.read_bytes > _MAX_LEADING_JUNK_BYTES:
                self._check_content()
            if self._looper and batch:
                self._looper.follow(batch.packets)
            if self._looper and not data:
                self._looper.next_lap()
                self._file.seek(0)
            else:
                self.ended = not data
        return batch

    def close(self) -> None:
        self._file.close()

    def _check_content(self) -> None:
        if not self.read_bytes:
            raise StbfilterError(f"{self._name} is empty; give a transport stream")
        if self._counts.skipped_bytes > 0.9 * self.read_bytes or self._extra_bytes is None:
            raise StbfilterError(
                f"{self._name} is not a transport stream; "
                "convert it first, as in: ffmpeg -i video.mp4 -c copy video.ts"
            )


def open_source(route: Route, chunk_bytes: int, counts: HeadendCounts) -> PacketSource:
    if route.input is None or isinstance(route.input, Path):
        return FileSource(route.input, route.loop, chunk_bytes, counts)
    if isinstance(route.input, UdpAddress) and route.input_interface:
        return LiveSource(dataclasses.replace(route.input, interface=route.input_interface), counts)
    return LiveSource(route.input, counts)


class LiveSource(PacketSource):
    """Any live input. It rejoins and reconnects by itself."""

    def __init__(self, address: Address, counts: HeadendCounts) -> None:
        super().__init__(counts)
        if isinstance(address, HttpAddress):
            address = dataclasses.replace(address, backlog=True)
        self._address, self._tap = address, Tap(address)
        self._trouble: str | None = None
        self._unread = memoryview(b"")

    @property
    def pushed(self) -> bool:
        """Segments come ahead of their time, and are played out as a file is."""
        return not self._tap.input.burst_s

    @property
    def silence(self) -> str:
        return self._tap.input.silence

    def read(self) -> TimedPackets | None:
        unread = self._unread or memoryview(self._tap.read())
        size = len(unread) if self.pushed else _SEGMENT_CHUNK_BYTES
        self._unread, counts = unread[size:], self._tap.counts
        self._counts.lost_datagrams = max(counts.get("local_drops", 0), counts["rtp_lost"])
        if (trouble := self._tap.input.alarm or self._tap.input.fault) != self._trouble:
            self._trouble = trouble
            if trouble:
                log.warning("%s: %s", self._address, trouble)
        return self._frame(bytes(unread[:size]))

    def close(self) -> None:
        self._tap.close()
