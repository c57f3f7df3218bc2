"""Discovery in the running receiver: short turns in a worker of low priority, with rests between."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing

from stbfilter.backoff import Restarts
from stbfilter.config.receiver import Config
from stbfilter.daemon.discover_jobs import take_turn
from stbfilter.daemon.discover_previews import PreviewCatcher
from stbfilter.daemon.lineup import Lineup
from stbfilter.daemon.watcher import Services
from stbfilter.errors import StbfilterError
from stbfilter.service.workers import Worker
from stbfilter.storage import repeats
from stbfilter.storage.database import connect

log = logging.getLogger(__name__)

FIRST_WAIT_S = 60.0
"""After the start, when reception has the most to do."""
PERIOD_S = (15.0, 300.0)
"""The least and the most between two passes. Fewer passes read the same minutes less often."""
REST_BEHIND, REST_CAUGHT_UP = 3, 200  # times the CPU that was just used
TURN_LIMIT_S = 600  # the first one compiles
RESTART_S = (60, 3600)


class Discoverer:
    """A failure costs nothing but time: a new worker goes on from what was last stored."""

    def __init__(self, config: Callable[[], Config], services: Services, lineup: Lineup) -> None:
        self._config, self._services = config, services
        self._catcher = PreviewCatcher(config, services, lineup)

    async def serve(self) -> None:
        restarts = Restarts(*RESTART_S)
        await asyncio.sleep(FIRST_WAIT_S)
        while True:
            began_s = time.monotonic()
            try:
                if self._config().history.enabled:
                    await self._discover()
            except (StbfilterError, sqlite3.Error, OSError) as error:
                log.warning("the search for repeats has stopped for a while: %s", error)
            except Exception:
                log.exception("the search for repeats failed")
            await asyncio.sleep(restarts.wait_s(lived_s=time.monotonic() - began_s))

    async def _discover(self) -> None:
        catching = asyncio.create_task(self._catcher.serve())
        try:
            await self._services.store.flush()
            async with self._services.workers.worker() as worker:
                while self._config().history.enabled and not catching.done():
                    cpu_s = await self._catch_up(worker)
                    await self._catcher.choose()
                    await asyncio.sleep(min(max(cpu_s * REST_CAUGHT_UP, PERIOD_S[0]), PERIOD_S[1]))
            if catching.done():
                catching.result()
        finally:
            catching.cancel()

    async def _catch_up(self, worker: Worker) -> float:
        """Returns the CPU that it took."""
        store, cpu_s = self._services.store, 0.0
        while True:
            while "database" in store.alarms:  # findings would only pile up in memory
                await asyncio.sleep(PERIOD_S[0])
            config, decided = self._config(), await asyncio.to_thread(self._decided)
            order = config.state_dir, config.history_dir, config.history.max_age_s, decided
            turn = await worker.run(TURN_LIMIT_S, take_turn, *order)
            cpu_s += turn.cpu_s
            if turn.findings.studied:
                store.save(turn.findings)
                await store.flush()
            if turn.is_caught_up:
                return cpu_s
            await asyncio.sleep(min(turn.cpu_s * REST_BEHIND, PERIOD_S[0]))

    def _decided(self) -> list[int]:
        with closing(connect(self._config().state_dir)) as db:
            return [*repeats.decided(db)]
