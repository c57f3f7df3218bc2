"""Where packets go: a file, a pipe or the network."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

from stbfilter.atomic import whole_file
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.headend.batch import TimedPackets
from stbfilter.headend.counts import HeadendCounts
from stbfilter.net.send import PacedSender


class Sink(Protocol):
    """Where annotated packets go."""

    def put(self, batch: TimedPackets) -> None: ...

    def send_due(self, now_s: float) -> float:
        """Send what is due, and say when more will be: infinity if nothing waits."""


class FileSink:
    """Writes packets to a file or a pipe as soon as they come."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def put(self, batch: TimedPackets) -> None:
        self._file.write(batch.as_stored())
        self._file.flush()

    def send_due(self, now_s: float) -> float:
        return math.inf


class NetworkSink:
    """Sends plain 188-byte packets, whatever their form was."""

    def __init__(self, sender: PacedSender, counts: HeadendCounts) -> None:
        self._sender, self._counts = sender, counts

    def put(self, batch: TimedPackets) -> None:
        self._sender.put(batch.packets, batch.times_s)

    def send_due(self, now_s: float) -> float:
        next_s = self._sender.send_due(now_s)
        self._counts.send_errors = self._sender.errors
        return next_s


@contextmanager
def open_file_sink(path: Path | None) -> Iterator[FileSink]:
    """Standard output if `path` is None. A file appears under its name only once it is whole."""
    if path is None:
        if sys.stdout.isatty():
            raise UsageError("standard output is a terminal; redirect it, or name a file")
        yield FileSink(sys.stdout.buffer)
        return
    is_special = path.exists() and not path.is_file()  # a named pipe or a device
    try:
        with path.open("wb") if is_special else whole_file(path.resolve()) as file:
            yield FileSink(file)
    except OSError as error:
        raise StbfilterError(f"cannot write {path}: {error.strerror}") from error
