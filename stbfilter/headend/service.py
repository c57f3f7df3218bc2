"""The head-end service: a process for each channel, started again if it fails."""

import asyncio
import logging
import signal
from pathlib import Path

from stbfilter.config.headend import HeadendConfig, load_headend_config
from stbfilter.config.route import Route
from stbfilter.errors import StbfilterError
from stbfilter.headend.metrics import Metrics
from stbfilter.headend.supervised import Supervised, open_nursery
from stbfilter.service.journal import start_logging
from stbfilter.service.systemd import feed_watchdog, notify

log = logging.getLogger(__name__)


def serve(path: Path, config: HeadendConfig) -> None:
    """Run until SIGTERM or SIGINT. SIGHUP reads the file again."""
    start_logging()
    asyncio.run(_Service(path).run(config))


class _Service:
    """Keeps the running channels in step with the configuration file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._channels: dict[str, Supervised] = {}
        self._metrics = Metrics(self._channels)

    async def run(self, config: HeadendConfig) -> None:
        stop, woken = asyncio.Event(), asyncio.Event()

        def on_signal(number: int) -> None:
            if number != signal.SIGHUP:
                stop.set()
            woken.set()

        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
        self._metrics.listen(config.metrics_listen)
        self._nursery = await open_nursery()
        watchdog = asyncio.create_task(feed_watchdog())
        try:
            await self._apply(config.routes)
            while True:
                notify("READY=1", f"STATUS=channels: {len(self._channels)}")
                await woken.wait()
                woken.clear()
                if stop.is_set():
                    break
                await self._reload()
        finally:
            notify("STOPPING=1")
            await self._apply({})
            self._nursery.close()
            self._metrics.listen(None)
            watchdog.cancel()

    async def _reload(self) -> None:
        notify("RELOADING=1")
        try:
            config = load_headend_config(self._path)
            self._metrics.listen(config.metrics_listen)
        except StbfilterError as error:
            log.error("not reloaded, and the channels run on as they were: %s", error)
            return
        await self._apply(config.routes)
        log.info("reloaded; channels: %d", len(self._channels))

    async def _apply(self, routes: dict[str, Route]) -> None:
        """Old channels stop first, as new ones may need their addresses."""
        old = [
            name
            for name, channel in self._channels.items()
            if routes.get(name) != channel.route or channel.finished
        ]
        await asyncio.gather(*(self._channels.pop(name).stop() for name in old))
        for name, route in routes.items():
            if name not in self._channels:
                self._channels[name] = Supervised(name, route, self._nursery)
                await asyncio.sleep(0)  # lets it start, and the watchdog be fed
