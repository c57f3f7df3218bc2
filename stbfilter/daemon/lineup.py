"""All the channels: starting and stopping them, and the loop that serves them."""

import asyncio
import contextlib
import time
from collections.abc import Mapping

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.playlists import ListedChannel
from stbfilter.daemon import conditions
from stbfilter.daemon.look_back import share_out
from stbfilter.daemon.source import Source
from stbfilter.daemon.watcher import Services, Watcher
from stbfilter.net.address import Address, HttpAddress
from stbfilter.net.signatures import unsigned
from stbfilter.net.udp import Poller
from stbfilter.status import Change, ChannelStatus, Origin
from stbfilter.ts.packet import PACKET_BYTES

COLLECT_S, BUSY_COLLECT_S, BUSY_CHANNELS = 0.5, 1.0, 20
"""How often to match. A round costs much the same however little has come."""
LAST_ANALYSIS_S = 3
_TURN_S = 0.02  # how long the loop is held before the panel gets a turn
_SHORTAGE_S = 60
_NOT_DAMAGE = {
    *("datagrams", "rtp_datagrams", "packets", "null_packets", "scrambled_packets"),
    *("pictures", "heartbeats", "sframes", "jumps", "replayed_packets"),
}
_SHORTAGE = (
    "the look-back memory is full, so recordings may start late; "
    "raise look_back_memory, or shorten the longest 'before'"
)


class Lineup:
    """Keeps a source for each address that is wanted, and a watcher for each channel."""

    def __init__(self, services: Services, look_back_bytes: int) -> None:
        self.look_back_bytes = look_back_bytes
        self._is_short = False
        self._services = services
        self._poller = Poller()
        self._wanted: dict[str, tuple[ChannelConfig, Origin]] = {}
        self._sources: dict[Address, Source] = {}
        self._running: dict[str, tuple[Source, Watcher]] = {}
        self._disabled_since: dict[str, float] = {}
        self._changing = asyncio.Lock()
        self._overruns, self._overrun_s = 0, -float(_SHORTAGE_S)

    @property
    def watchers(self) -> list[Watcher]:
        return [watcher for _, watcher in self._running.values()]

    @property
    def held_bytes(self) -> int:
        return sum(source.multiplex.ring.size_bytes for source in self._sources.values())

    def watcher(self, name: str) -> Watcher | None:
        return self._running[name][1] if name in self._running else None

    def statuses(self) -> list[ChannelStatus]:
        return [self._status(config, origin) for config, origin in self._wanted.values()]

    async def use(self, wanted: Mapping[str, tuple[ChannelConfig, Origin]]) -> None:
        """Change to these channels. One that still wants the same programme runs on."""
        async with self._changing:
            removed, self._wanted = self._wanted.keys() - wanted.keys(), dict(wanted)
            enabled = {name: config for name, (config, _) in wanted.items() if config.enabled}
            self._renew_addresses(enabled)
            for name, (source, watcher) in list(self._running.items()):
                config = enabled.get(name)
                if config and self._can_keep(source, watcher, config):
                    watcher.take(config)
                else:
                    del self._running[name]
                    source.unwatch(watcher)
                    await asyncio.sleep(0)
            for name in removed:
                self._services.tally.forget(name)
            new = {n: c.address for n, c in enabled.items() if n not in self._running}
            for key in self._sources.keys() - new.values():
                if not self._sources[key].watchers:
                    self._sources.pop(key).close()
            self._note_disabled(wanted.keys() - enabled.keys())
            for name, key in new.items():
                if key not in self._sources:
                    self._sources[key] = Source(key, self._poller, self._services)
                self._running[name] = self._sources[key], self._sources[key].watch(enabled[name])
                await asyncio.sleep(0)
            self._share_look_back(time.monotonic())
        self._services.announce(Change("channel"))

    async def serve(self) -> None:
        """Receive and match, until cancelled."""
        poller, round_s = self._poller, 0.0
        waiting: list[tuple[Address, Source]] = []
        while True:
            await asyncio.sleep(poller.polled_s + poller.period_s - time.monotonic())
            poller.poll()
            every_s = BUSY_COLLECT_S if len(self._running) > BUSY_CHANNELS else COLLECT_S
            if not waiting and poller.polled_s - round_s >= every_s - poller.period_s / 2:
                round_s, waiting = poller.polled_s, list(self._sources.items())
                self._services.budget.enforce(round_s)
                self._share_look_back(round_s)
            # Some after each poll: the rings then shrink in turn, and reuse each other's memory.
            count = 1 + int(len(self._sources) * poller.period_s / every_s)
            await self._collect(waiting[:count])
            del waiting[:count]

    async def close(self) -> None:
        """Finish with what has been received. Call it once `serve` has been cancelled."""
        self._services.lookout.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LAST_ANALYSIS_S):
                await asyncio.gather(*(source.finish() for source in self._sources.values()))
        await self.use({})

    def _can_keep(self, source: Source, watcher: Watcher, config: ChannelConfig) -> bool:
        if config == watcher.config:
            return True
        return self._sources.get(config.address) is source and watcher.can_take(config)

    def _renew_addresses(self, enabled: Mapping[str, ChannelConfig]) -> None:
        """A working connection stays when only its access changes. The next has the new one."""
        for old, source in list(self._sources.items()):
            configs = [enabled[w.config.name] for w in source.watchers if w.config.name in enabled]
            if not isinstance(old, HttpAddress) or configs == [w.config for w in source.watchers]:
                continue
            addresses = {config.address for config in configs}
            new = addresses.pop() if len(addresses) == 1 else None
            if not isinstance(new, HttpAddress) or new in self._sources or source.input.fault:
                continue
            # A playlist vouches by its name that it is the same channel. A typed address does not.
            is_listed = all(isinstance(config, ListedChannel) for config in configs)
            if unsigned(new) == unsigned(old) and (is_listed or new.url == old.url):
                source.input.renew(new)
                self._sources[new] = self._sources.pop(old)

    async def _collect(self, sources: list[tuple[Address, Source]]) -> None:
        poller, turn_s = self._poller, time.monotonic()
        for key, source in sources:
            if (now_s := time.monotonic()) - turn_s > _TURN_S:
                await asyncio.sleep(0)
                now_s = turn_s = time.monotonic()
            if now_s - poller.polled_s > poller.period_s:
                poller.poll()
                now_s = time.monotonic()
            if self._sources.get(key) is source:
                source.collect(now_s, time.time())

    def _share_look_back(self, now_s: float) -> None:
        rings = [source.multiplex.ring for source in self._sources.values()]
        rates = [source.kept_bytes_per_s for source in self._sources.values()]
        limits = share_out(self.look_back_bytes, rates, [ring.size_bytes for ring in rings])
        overruns = 0
        for ring, limit_bytes in zip(rings, limits, strict=True):
            ring.max_bytes = limit_bytes
            if ring.size_bytes > ring.max_bytes:
                ring.release(ring.end - ring.max_bytes // PACKET_BYTES)
            overruns += ring.overruns
        if overruns > self._overruns and self.held_bytes > self.look_back_bytes / 2:
            self._overrun_s = now_s
        self._overruns = overruns
        if self._is_short != (is_short := now_s - self._overrun_s < _SHORTAGE_S):
            self._is_short = is_short
            self._services.store.alarm("look-back", _SHORTAGE if is_short else None)

    def _note_disabled(self, disabled: set[str]) -> None:
        watch = self._services.store.watch
        for name in self._disabled_since.keys() - disabled:
            del self._disabled_since[name]
            watch.remove(name)
        for name in disabled - self._disabled_since.keys():
            self._disabled_since[name] = time.time()
            watch.set(name, conditions.DISABLED.state)

    def _status(self, config: ChannelConfig, origin: Origin) -> ChannelStatus:
        if config.name not in self._running:
            condition = conditions.STARTING if config.enabled else conditions.DISABLED
            since = self._disabled_since.get(config.name) or time.time()
            return ChannelStatus(config, origin, condition.state, since)
        source, watcher = self._running[config.name]
        counts = {**source.multiplex.counts, **source.input.counts, **watcher.counts}
        return ChannelStatus(
            config,
            origin,
            watcher.condition.state,
            watcher.since,
            watcher.condition.cause,
            watcher.condition.remedy,
            interface=source.input.interface,
            service=watcher.channel.service_name,
            programme_title=watcher.channel.title,
            radio=watcher.channel.is_radio,
            recording=watcher.archive.recording,
            bit_rate_bps=source.bit_rate_bps,
            received_bytes=source.input.received_bytes,
            s_frames=counts["sframes"],
            faults=watcher.alarms.faults,
            airings=self._services.tally.of(config.name),
            errors={name: count for name, count in counts.items() if name not in _NOT_DAMAGE},
        )
