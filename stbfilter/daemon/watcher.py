"""One channel of the running daemon: its engine, its analysis, its archive and its state."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from stbfilter.config.channels import ChannelConfig
from stbfilter.daemon import conditions
from stbfilter.daemon.analysis import Analysis
from stbfilter.daemon.archive import Archive
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.conditions import Condition
from stbfilter.daemon.library import Library
from stbfilter.daemon.workers import Workers
from stbfilter.engine.channel import State, Update
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.notify.notifier import Notifier
from stbfilter.status import Change
from stbfilter.storage.store import Store

log = logging.getLogger(__name__)

_CONDITIONS = {
    State.ANNOTATED: conditions.WATCHING,
    State.STARTING: conditions.STARTING,
    State.NOT_TS: conditions.NOT_A_STREAM,
    State.NO_VIDEO: conditions.NO_VIDEO,
    State.SCRAMBLED: conditions.SCRAMBLED,
}


@dataclass(frozen=True, slots=True)
class Services:
    """What all channels share."""

    store: Store
    notifier: Notifier
    library: Library
    workers: Workers
    budget: Budget
    announce: Callable[[Change], None]


class Watcher:
    def __init__(self, config: ChannelConfig, multiplex: Multiplex, services: Services) -> None:
        self.config = config
        self.condition, self.since = conditions.STARTING, time.time()
        self._services = services
        services.store.watch.set(config.name, self.condition.state)
        self.follow(multiplex)

    @property
    def counts(self) -> Mapping[str, int]:
        return self.channel.counts | self.analysis.counts

    def follow(self, multiplex: Multiplex) -> None:
        """Begin, or begin again after `abandon`."""
        config, services = self.config, self._services
        self._multiplex, self._filters = multiplex, services.library.filter_set
        self.matcher = Matcher(self._filters, config.name)
        self.channel = multiplex.follow(self.matcher, config.program)
        self.analysis = Analysis(self.channel, services.workers, services.budget)
        self.archive = Archive(config.name, self.channel, services.store)

    def prepare(self) -> None:
        """Take up new filters. Call it before each collection."""
        library = self._services.library
        self.channel.policy = library.policy
        if self._filters is not library.filter_set:
            self._filters = library.filter_set
            self.channel.use(self._filters)

    def take(self, update: Update, silence: Callable[[], str], now_s: float) -> None:
        if update.pieces or update.airings:
            self.archive.keep(update)
        self.analysis.take(update.video, now_s)
        self.enter(self._condition(silence))

    def enter(self, condition: Condition) -> None:
        """Note the channel's condition, and tell everyone if it is new."""
        before, self.condition = self.condition, condition
        if condition == before:
            return
        name, services = self.config.name, self._services
        is_starting = condition == conditions.STARTING
        level = logging.INFO if condition.watched or is_starting else logging.WARNING
        log.log(level, "%s: %s", name, condition)
        if condition.state != before.state:
            self.since = time.time()
            if before.watched and not condition.watched and math.isfinite(self.channel.matched_s):
                # A fault takes some seconds to be sure of; watching ended with the last picture.
                self.since = min(self.since, self.channel.utc(self.channel.matched_s))
            cause = None if condition.watched else condition.state
            services.store.watch.set(name, cause, self.since)
            if not is_starting:
                services.notifier.channel(name, cause)
        services.announce(Change("channel", name))

    def abandon(self) -> None:
        """Let go of an engine that can no longer be trusted."""
        self.analysis.close()
        self.archive.close()

    def close(self) -> None:
        """End the open events and recordings."""
        try:
            self.archive.keep(self._multiplex.unfollow(self.channel))
        finally:
            self.abandon()
            self._services.store.watch.remove(self.config.name)

    def _condition(self, silence: Callable[[], str]) -> Condition:
        state = self.channel.state
        if state is State.PLAIN:
            return self.analysis.condition
        if state is State.NO_SIGNAL:
            return conditions.no_signal(silence())
        if state is State.NO_PROGRAM:
            return conditions.no_programme(self.config.program, list(self._multiplex.programs))
        return _CONDITIONS[state]
