"""One channel of the running daemon: its engine, its analysis, its archive and its state."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stbfilter.backoff import Restarts
from stbfilter.config.channels import ChannelConfig
from stbfilter.daemon import conditions
from stbfilter.daemon.account import Account
from stbfilter.daemon.alarms import ChannelAlarms
from stbfilter.daemon.analysis import ChannelAnalysis
from stbfilter.daemon.archive import Archive
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.conditions import Condition
from stbfilter.daemon.history import Keeper
from stbfilter.daemon.library import FilterLibrary
from stbfilter.daemon.lookout import Lookout
from stbfilter.daemon.pool import Pool
from stbfilter.daemon.tally import AiringTally
from stbfilter.engine.channel import State, Update
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.net.input import Input
from stbfilter.notify.notifier import Notifier
from stbfilter.status import Change
from stbfilter.storage.store import Store

log = logging.getLogger(__name__)

RESTART_S = (2, 300)
"""The first and the longest wait after an internal error."""
_FRESH_BATCHES = 64
_CONDITIONS = {
    State.ANNOTATED: conditions.WATCHING,
    State.STARTING: conditions.STARTING,
    State.NOT_TS: conditions.NOT_A_STREAM,
    State.NO_VIDEO: conditions.NO_VIDEO,
    State.SCRAMBLED: conditions.SCRAMBLED,
}


@dataclass(frozen=True)
class Services:
    """What all channels share."""

    store: Store
    notifier: Notifier
    library: FilterLibrary
    workers: Pool
    budget: Budget
    keeper: Keeper
    announce: Callable[[Change], None]

    @cached_property
    def lookout(self) -> Lookout:
        return Lookout(self.workers, self.budget)

    @cached_property
    def tally(self) -> AiringTally:
        return AiringTally()


class Watcher:
    """An error in a channel's engine stops that channel only, and it is started again."""

    def __init__(self, config: ChannelConfig, multiplex: Multiplex, services: Services) -> None:
        self.config = config
        self.condition, self.since = conditions.STARTING, time.time()
        self.fresh_frames: deque[np.ndarray] = deque(maxlen=_FRESH_BATCHES)
        """The latest batches of S-frames, for the catcher of previews to take."""
        self.alarms = ChannelAlarms(config.name, services.store, services.notifier)
        self._services = services
        self._restarts, self._restart_s = Restarts(*RESTART_S), -math.inf
        services.store.watch.set(config.name, self.condition.state)
        self._follow(multiplex)

    @property
    def counts(self) -> Mapping[str, int]:
        return self.channel.counts | self._analysis.counts

    @property
    def _is_running(self) -> bool:
        return self.channel in self._multiplex.channels

    def can_take(self, config: ChannelConfig) -> bool:
        """Whether these settings ask for the programme and the sound that are being watched."""
        is_same = config.program in (
            self.config.program,
            self.channel.number or self.config.program,
        )
        is_only = config.program is None and list(self._multiplex.programs) == [self.channel.number]
        return (is_same or is_only) and config.languages == self.config.languages

    def take(self, config: ChannelConfig) -> None:
        """Change to settings that `can_take` allows, without a break."""
        self.config, self.channel.program = config, config.program

    def collect(self, multiplex: Multiplex, source: Input, now_s: float) -> None:
        """Take this channel's part in a round."""
        try:
            if self._is_running:
                update = self._collect()
                self._analysis.take(update.coded, now_s)
                for look in update.looks:
                    self._services.lookout.ask(self.channel, look)
                self._enter(self._condition(source))
                self.alarms.follow(
                    update, self.config.alarms, self._services.library.statuses, now_s
                )
            elif now_s >= self._restart_s:
                self._follow(multiplex)
        except Exception:
            log.exception("%s failed", self.config.name)
            self.fail()

    async def finish(self) -> None:
        """The same for the last round, whose analysis is waited for."""
        try:
            if self._is_running:
                await self._analysis.finish(self._collect().coded)
        except Exception:
            log.exception("%s failed", self.config.name)
            self.fail()

    def fail(self) -> None:
        """Let go of an engine that can no longer be trusted."""
        if self._is_running:
            self._multiplex.drop(self.channel)
            now_s = time.monotonic()
            self._restart_s = now_s + self._restarts.wait_s(lived_s=now_s - self._restart_s)
            self._enter(conditions.BROKEN)
            self._release()

    def close(self) -> None:
        """End the open events and recordings."""
        try:
            if self._is_running:
                self._keep(self._multiplex.unfollow(self.channel))
        except Exception:
            log.exception("%s failed", self.config.name)
        self._release()
        self._account.close()

    def _follow(self, multiplex: Multiplex) -> None:
        config, services = self.config, self._services
        self._multiplex, self._filters = multiplex, services.library.filter_set
        self.fresh_frames.clear()
        self.matcher = Matcher(self._filters, config.name, can_look=True)
        self.channel = multiplex.follow(self.matcher, config.program, config.languages)
        self._analysis = ChannelAnalysis(self.channel, services.workers, services.budget)
        self.archive = Archive(config.name, self.channel, services.store)
        self._account = Account(config.name, self.channel.utc, services.store.watch)
        self._tap = services.keeper.tap(config.name, self.channel.utc)

    def _collect(self) -> Update:
        library = self._services.library
        self.channel.record_by(library.policy)
        if self._filters is not library.filter_set:
            self._filters = library.filter_set
            self.channel.use(self._filters)
        self._keep(update := self.channel.collect())
        return update

    def _keep(self, update: Update) -> None:
        self._account.add(update.watched, time.monotonic())
        if len(update.frames):
            self.fresh_frames.append(update.frames)
        self._tap.add(update.frames, time.monotonic())
        self.archive.keep(update)
        for placed in update.airings:
            if placed.airing.final:
                self._services.tally.add(self.config.name, placed.airing.filter)

    def _release(self) -> None:
        self._analysis.close()
        self._services.lookout.forget(self.channel)
        self.archive.close()
        self.alarms.close()
        self._tap.close()

    def _enter(self, condition: Condition) -> None:
        """Note the channel's condition, and tell everyone if it is new."""
        before, self.condition = self.condition, condition
        since = None if condition.watched else self._account.stop(condition.state)
        if condition == before:
            return
        if condition == conditions.WATCHING:  # A head-end may describe no sound.
            self.alarms.judge.forget_sound()
        name, services = self.config.name, self._services
        is_starting = condition == conditions.STARTING
        level = logging.INFO if condition.watched or is_starting else logging.WARNING
        log.log(level, "%s: %s", name, condition)
        if condition.state != before.state:
            self.since = min(time.time(), since or math.inf)
            if not is_starting:
                services.notifier.channel(name, None if condition.watched else condition.state)
        services.announce(Change("channel", name))

    def _condition(self, source: Input) -> Condition:
        state = self.channel.state
        is_unproven = self.condition == conditions.BROKEN and not self.channel.counts["sframes"]
        if state is State.NO_SIGNAL:
            return conditions.silent(source.silence, source.is_protected)
        if state is State.NO_PROGRAM:
            return conditions.no_programme(self.config.program, list(self._multiplex.programs))
        condition = self._analysis.condition if state is State.PLAIN else _CONDITIONS[state]
        is_hopeful = condition.watched or condition == conditions.STARTING
        return conditions.BROKEN if is_unproven and is_hopeful else condition
