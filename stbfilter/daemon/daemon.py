"""The receiver as one object: it starts and stops the parts, and is the panel's `Control`."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, Self

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.example_folders import lost_folders_alarm, remember
from stbfilter.config.filters import FilterConfig, unknown_enders
from stbfilter.config.lineup import unknown_channels
from stbfilter.config.receiver import Config
from stbfilter.config.tags import remember_tags
from stbfilter.daemon.backfill import Backfill
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.discover import Discoverer
from stbfilter.daemon.finisher import Finisher
from stbfilter.daemon.health import lost_channels_alarm
from stbfilter.daemon.history import Keeper
from stbfilter.daemon.library import FilterLibrary
from stbfilter.daemon.lineup import Lineup
from stbfilter.daemon.playlists import PlaylistKeeper
from stbfilter.daemon.pool import Pool
from stbfilter.daemon.warmup import warm_up
from stbfilter.daemon.watcher import Services
from stbfilter.notify.notifier import open_notifier
from stbfilter.panel.server import serve_panel
from stbfilter.status import Change, ChannelStatus, Figures, FilterStatus, HistoryStatus, Origin
from stbfilter.storage.database import connect
from stbfilter.storage.definitions import stored_channels, stored_filters
from stbfilter.storage.events import Event
from stbfilter.storage.filter_use import Scope
from stbfilter.storage.recordings import Recording
from stbfilter.storage.store import open_store

log = logging.getLogger(__name__)

EXAMPLES_WAIT_S = 30
"""How long reception waits for new examples at the start. Slower ones join later."""
HEALTH_S = 2


class Daemon:
    """`async with Daemon(config)` is entered once it receives and its panel listens."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._listeners: list[Callable[[Change], None]] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._playlists = PlaylistKeeper(self.alarm)
        self._life = self._live()

    async def __aenter__(self) -> Self:
        await self._life.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._life.__aexit__(None, None, None)

    async def failure(self) -> None:
        """Returns never; raises what stopped one of the daemon's own loops."""
        done, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()

    async def reload(self, config: Config) -> None:
        """Change to a new configuration. Channels whose settings are the same lose nothing."""
        fixed = {key: getattr(self.config, key) for key in ("state_dir", "panel")}
        for key, value in fixed.items():
            if getattr(config, key) != value:
                log.warning("the new setting of '%s' takes effect only after a restart", key)
        self.config = config = config.model_copy(update=fixed)
        self._store.reconfigure(config)
        self._notifier.reconfigure(config)
        self._keeper.config = config
        self._budget.cores = _analysis_cores(config)
        self._lineup.look_back_bytes = config.look_back_bytes
        await self._use_filters(recheck=[*config.filters, *self._panel_filters.values()])
        await self._playlists.use(config)
        await self._use_channels()
        self._warn()

    def channels(self) -> Sequence[ChannelStatus]:
        return self._lineup.statuses()

    def filters(self) -> Mapping[str, FilterStatus]:
        return self._library.statuses

    async def put_channels(self, channels: Sequence[ChannelConfig]) -> None:
        self._panel_channels |= _by_name(channels)
        await asyncio.shield(self._use_channels())

    async def remove_channel(self, name: str) -> None:
        self._panel_channels.pop(name, None)
        await asyncio.shield(self._use_channels())

    async def put_filters(self, filters: Sequence[FilterConfig]) -> None:
        self._panel_filters |= _by_name(filters)
        await asyncio.shield(self._use_filters(recheck=filters))

    async def remove_filter(self, name: str) -> None:
        self._panel_filters.pop(name, None)
        await asyncio.shield(self._use_filters())

    def stop_recording(self, channel: str, recording_id: int) -> bool:
        watcher = self._lineup.watcher(channel)
        return bool(watcher and watcher.archive.stop(recording_id))

    def recent_stream(self, channel: str, seconds: float) -> bytes:
        watcher = self._lineup.watcher(channel)
        return watcher.channel.recent(seconds) if watcher else b""

    def stream_around(self, channel: str, utc_s: float) -> tuple[bytes, float] | None:
        watcher = self._lineup.watcher(channel)
        return watcher.channel.around(utc_s) if watcher else None

    async def run_job[Result](
        self, limit_s: int, job: Callable[..., Result], *arguments: Any
    ) -> Result:
        return await self._workers.run(limit_s, job, *arguments)

    def figures(self) -> Figures:
        counts = [watcher.matcher.counts for watcher in self._lineup.watchers]
        return Figures(
            distances_computed=sum(count.distances for count in counts),
            distances_exhaustive=sum(count.brute_force for count in counts),
            look_back_bytes=self._lineup.held_bytes,
            alarms=list(self._store.alarms.values()),
        )

    def history(self) -> HistoryStatus:
        return HistoryStatus(*self._keeper.holdings, self._keeper.problem, self._backfill.progress)

    async def flush_history(self) -> None:
        await self._keeper.write()

    def alarm(self, source: str, message: str | None) -> None:
        self._store.alarm(source, message)

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def announce(self, change: Change) -> None:
        for listener in list(self._listeners):
            listener(change)

    @contextlib.asynccontextmanager
    async def _live(self) -> AsyncIterator[None]:
        config = self.config
        async with contextlib.AsyncExitStack() as stack:
            store = self._store = await stack.enter_async_context(
                open_store(config, self._on_commit, self._on_alarm)
            )
            self._notifier = await stack.enter_async_context(
                open_notifier(config, store.save, store.unsent)
            )
            stack.push_async_callback(store.flush)  # so that the last events are still told
            workers = self._workers = Pool()
            self._budget = Budget(_analysis_cores(config))
            stack.callback(workers.close)
            keeper = self._keeper = Keeper(config, store.clock)
            stack.push_async_callback(keeper.write)
            self._library = FilterLibrary(
                config.cache_dir, config.state_dir, workers, self._on_filters
            )
            self._finisher = Finisher(config.state_dir, self.filters, self._notifier)
            services = Services(
                store, self._notifier, self._library, workers, self._budget, keeper, self.announce
            )
            self._backfill = Backfill(services)
            self._lineup = Lineup(services, config.look_back_bytes)
            stack.push_async_callback(self._lineup.close)
            stack.push_async_callback(self._stop_tasks)
            await self._start()
            self._run(Discoverer(lambda: self.config, services, self._lineup).serve())
            self.panel = await stack.enter_async_context(serve_panel(self))
            yield

    async def _start(self) -> None:
        with contextlib.closing(connect(self.config.state_dir)) as db:
            self._panel_channels = _by_name(stored_channels(db))
            self._panel_filters = _by_name(stored_filters(db))
        await self._playlists.use(self.config)
        self._warn()
        self._run(self._library.serve())
        # No socket opens until every kernel is compiled, as compiling holds up the event loop.
        await asyncio.gather(asyncio.to_thread(warm_up), self._use_filters())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._library.complete.wait(), EXAMPLES_WAIT_S)
        self._run(self._keeper.serve())
        self._run(self._backfill.serve())
        self._run(self._lineup.serve())
        await self._use_channels()
        self._run(self._playlists.serve(self._use_channels))
        self._run(self._check_health())
        self._run(self._finisher.serve())

    async def _check_health(self) -> None:
        while True:
            await asyncio.sleep(HEALTH_S)
            self.alarm("channels", lost_channels_alarm(self.channels(), time.time()))
            self.alarm("examples", await asyncio.to_thread(lost_folders_alarm, self.config.filters))

    def _run(self, loop: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(loop))

    async def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _use_channels(self) -> None:
        await self._lineup.use(self._channels())
        self._tell_lineup()

    async def _use_filters(self, recheck: Iterable[FilterConfig] = ()) -> None:
        await asyncio.to_thread(remember, self.config.state_dir, self.config.filters)
        wanted = _merged(self.config.filters, self._panel_filters)
        present = [one for one, _ in wanted.values()]
        await asyncio.to_thread(remember_tags, self.config.state_dir, present)
        await self._library.use(wanted, self.config.recordings.max_length_s, recheck)
        self._tell_lineup()

    def _channels(self) -> dict[str, tuple[ChannelConfig, Origin]]:
        return _merged(self._playlists.channels, self._panel_channels)

    def _tell_lineup(self) -> None:
        self._notifier.lineup(self._channels(), self._library.statuses)

    def _warn(self) -> None:
        config = self.config
        channels = self._channels()
        filters = _merged(config.filters, self._panel_filters)
        for warning in [
            *config.warnings,
            *unknown_channels(config.filters, channels),
            *unknown_enders([one for one, _ in filters.values()], filters),
            *config.notifications.unknown_names(filters, channels),
        ]:
            log.warning("%s", warning)

    def _on_filters(self) -> None:
        statuses = self._library.statuses
        self._store.save_filter_use(
            {
                name: Scope(cause, statuses[name].config.channels, statuses[name].needs)
                for name, cause in self._library.causes.items()
            }
        )
        self._backfill.wake()
        self.announce(Change("filter"))

    def _on_commit(self, rows: Sequence[Event | Recording]) -> None:
        for row in rows:
            if isinstance(row, Event):
                self._notifier.event(row)
                if not row.open:
                    log.info(
                        "%s: '%s' aired for %.1f s", row.channel, row.filter, row.end - row.start
                    )
            elif not row.open:
                self._finisher.wake()
            self.announce(Change("event" if isinstance(row, Event) else "recording", row.id))

    def _on_alarm(self, source: str, message: str | None) -> None:
        self._notifier.alarm(source, message)
        self.announce(Change("alarm"))


def _analysis_cores(config: Config) -> float:
    given = config.analysis_cores
    return len(os.sched_getaffinity(0)) / 2 if given is None else given


def _by_name[Definition: (ChannelConfig, FilterConfig)](
    definitions: Iterable[Definition],
) -> dict[str, Definition]:
    return {definition.name: definition for definition in definitions}


def _merged[Definition: (ChannelConfig, FilterConfig)](
    configured: Iterable[Definition], stored: Mapping[str, Definition]
) -> dict[str, tuple[Definition, Origin]]:
    """The configuration file wins where it has the same name as the panel."""
    merged: dict[str, tuple[Definition, Origin]] = {one.name: (one, "config") for one in configured}
    for name, one in stored.items():
        merged.setdefault(name, (one, "panel"))
    return merged
