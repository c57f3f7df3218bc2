"""The database, as the event loop may use it."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from stbfilter.storage.database import connect

THREADS = 3


class Database:
    """Runs work on a few threads, each with a connection."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._threads = ThreadPoolExecutor(THREADS, "panel-database")
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()

    async def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """`work(connection, *arguments)`, in a thread."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._run, work, arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()

    def _run[Result](self, work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        try:
            db = self._idle.get_nowait()
        except Empty:
            db = connect(self._state_dir)
        try:
            return work(db, *arguments)
        finally:
            self._idle.put(db)
