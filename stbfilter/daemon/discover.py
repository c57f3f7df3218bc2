"""Discovery in the receiver: short turns in a worker of low priority, with rests between."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing

from stbfilter.backoff import Restarts
from stbfilter.config.receiver import Config
from stbfilter.daemon.discover_jobs import Turn, take_turn
from stbfilter.daemon.discover_previews import PreviewCatcher
from stbfilter.daemon.lineup import Lineup
from stbfilter.daemon.watcher import Services
from stbfilter.errors import StbfilterError
from stbfilter.service.workers import Worker
from stbfilter.storage import repeats
from stbfilter.storage.database import connect

log = logging.getLogger(__name__)

FIRST_WAIT_S = 30.0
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
        self._history = services.keeper.history
        self._catcher = PreviewCatcher(config, services, lineup)

    async def serve(self) -> None:
        restarts, wait_s = Restarts(*RESTART_S), FIRST_WAIT_S
        while True:
            await asyncio.sleep(wait_s)
            began_s = time.monotonic()
            try:
                channels = await asyncio.to_thread(self._history.channels)
                if channels and self._may_work():
                    await self._discover()
                wait_s = PERIOD_S[0]
                continue
            except (StbfilterError, sqlite3.Error, OSError) as error:
                log.warning("the search for repeats has stopped for a while: %s", error)
            except Exception:
                log.exception("the search for repeats failed")
            wait_s = restarts.wait_s(lived_s=time.monotonic() - began_s)

    def _may_work(self) -> bool:
        """Not while findings would pile up in memory, or be dated by a clock that is in doubt."""
        store = self._services.store
        is_safe = "database" not in store.alarms and not store.clock.era.doubted
        return is_safe and self._config().history.enabled

    async def _discover(self) -> None:
        catching, pass_s = asyncio.create_task(self._catcher.serve()), 0.0
        try:
            await self._services.store.flush()
            async with self._services.workers.worker() as worker:
                while self._may_work():
                    if catching.done():
                        catching.result()
                    turn = await self._take_turn(worker)
                    pass_s += turn.cpu_s
                    rest_s = min(turn.cpu_s * REST_BEHIND, PERIOD_S[0])
                    if turn.is_caught_up:
                        await self._catcher.choose()
                        rest_s = min(max(pass_s * REST_CAUGHT_UP, PERIOD_S[0]), PERIOD_S[1])
                        pass_s = 0.0
                    await asyncio.sleep(rest_s)
        finally:
            catching.cancel()

    async def _take_turn(self, worker: Worker) -> Turn:
        config, decided = self._config(), await asyncio.to_thread(self._decided)
        order = config.state_dir, config.history_dir, config.history.max_age_s, decided
        turn = await worker.run(TURN_LIMIT_S, take_turn, *order)
        if turn.findings.studied:
            self._services.store.save(turn.findings)
            await self._services.store.flush()
        return turn

    def _decided(self) -> list[int]:
        with closing(connect(self._config().state_dir)) as db:
            return [*repeats.decided(db)]
