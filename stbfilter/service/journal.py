"""Logging for both services: one line a message, no secrets, and never a wait for the reader."""

import contextlib
import logging
import os
import queue
import sys
import threading

from stbfilter.net.address import redact

_WAITING_LINES = 10_000
_LAST_LINES_S = 2
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}
# Names come from users and broadcasts: none may start a line of its own or steer a terminal.
_ESCAPES = {c: ascii(chr(c))[1:-1] for c in (*range(32), *range(127, 160), 0x2028, 0x2029)}


def start_logging(level: int = logging.INFO) -> None:
    """Send this process's log to standard error. Libraries report only warnings."""
    handler = _BackgroundHandler()
    handler.setFormatter(LineFormatter(journal=_writes_to_journal()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("stbfilter").setLevel(level)
    logging.captureWarnings(True)


class LineFormatter(logging.Formatter):
    """The journal stamps the time itself, and takes the priority from a prefix: sd-daemon(3)."""

    def __init__(self, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        if self._journal:
            prefix = f"<{_PRIORITIES.get(record.levelno, 2)}>"
        else:
            prefix = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower()}: "
        lines = [record.getMessage()]
        if record.exc_info:
            lines += self.formatException(record.exc_info).splitlines()
        return "\n".join(prefix + redact(line).translate(_ESCAPES) for line in lines)


class _BackgroundHandler(logging.Handler):
    """Writes from a thread, as a stalled disk stalls the journal too. Drops what does not fit."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | None] = queue.Queue(_WAITING_LINES)
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(None)
        self._thread.join(_LAST_LINES_S)
        super().close()

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with contextlib.suppress(OSError):
                print(line, file=sys.stderr, flush=True)


def _writes_to_journal() -> bool:
    """See JOURNAL_STREAM in systemd.exec(5)."""
    status = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
