"""The daemon as a process: signals, systemd and the interpreter's settings."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from pathlib import Path

import uvloop

from stbfilter.config.lineup import load_config
from stbfilter.config.receiver import Config
from stbfilter.daemon.daemon import Daemon
from stbfilter.errors import StbfilterError
from stbfilter.service import memory, systemd

log = logging.getLogger(__name__)

# Each kernel gives up the GIL, and would wait the default 5 ms for it behind a busy thread.
_SWITCH_INTERVAL_S = 0.0002
_TRIM_S = 60  # what is given back must be faulted in again


def run(path: Path, config: Config) -> None:
    """Receive until SIGTERM or SIGINT. SIGHUP reads the file again, and may have been blocked."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    memory.keep_large_blocks_apart()
    uvloop.run(_serve(path, config))


async def _serve(path: Path, config: Config) -> None:
    loop = asyncio.get_running_loop()
    stop, hang_up = asyncio.Event(), asyncio.Event()
    loop.add_signal_handler(signal.SIGHUP, hang_up.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    # Until reception starts there is nothing to save, and compiling cannot be interrupted.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    async with Daemon(config) as daemon:
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        gc.freeze()  # A full collection of all that was imported would hold up reception.
        gc.enable()
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        _report_ready(daemon)
        async with asyncio.TaskGroup() as group:
            duties = [systemd.feed_watchdog(), _reload_on(hang_up, path, daemon), daemon.failure()]
            tasks = [group.create_task(duty) for duty in (*duties, _return_free_memory())]
            await stop.wait()
            systemd.notify("STOPPING=1")
            for task in tasks:
                task.cancel()
    log.info("stopped")


async def _reload_on(hang_up: asyncio.Event, path: Path, daemon: Daemon) -> None:
    while await hang_up.wait():
        hang_up.clear()
        systemd.notify("RELOADING=1")
        refusal = None
        try:
            config = await asyncio.to_thread(load_config, path)
        except (StbfilterError, OSError) as error:
            refusal = f"the old configuration stays in force: {error}"
        else:
            await daemon.reload(config)
        daemon.alarm("configuration", refusal)
        _report_ready(daemon, refusal)


async def _return_free_memory() -> None:
    """After indexing, or a burst of recording."""
    while True:
        memory.return_free_memory()
        await asyncio.sleep(_TRIM_S)


def _report_ready(daemon: Daemon, refusal: str | None = None) -> None:
    status = f"ready; channels: {len(daemon.channels())}, filters: {len(daemon.filters())}"
    log.info("%s", status)
    systemd.notify("READY=1", f"STATUS={refusal or status}")
