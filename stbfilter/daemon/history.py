"""Keeping the history in the running receiver. Packing and all work on the disk are in a thread."""

import asyncio
import logging
import secrets
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from math import inf

import numpy as np

from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.history.backlog import Backlog, Parcel
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.history.limits import Holdings, keep_within
from stbfilter.storage.afterwards import is_guessed
from stbfilter.storage.clock import Clock
from stbfilter.storage.database import connect
from stbfilter.storage.eras import Era

log = logging.getLogger(__name__)

CHECK_S = 4.0
SWEEP_S = 300.0
HEADROOM_BYTES = 300_000_000
"""Left free beyond `min_free`: more than recordings write between two checks."""
NO_ROOM = "its disk is short of room; free some, or lower min_free under 'recordings'"
_REMEDY = "check its permissions, and that its disk works"


class HistoryTap:
    """Takes one channel's S-frames for the history."""

    def __init__(self, keeper: Keeper, channel: str, utc: Callable[[float], float]) -> None:
        self.channel, self.backlog, self.era = channel, Backlog(), keeper.clock.era
        self._keeper, self._utc = keeper, utc

    def add(self, frames: np.ndarray, now_s: float) -> None:
        keeper = self._keeper
        if not (len(frames) and keeper.config.history.enabled):
            return
        first_s, last_s = frames["time_s"].item(0), frames["time_s"].item(-1)
        offset_s = self._utc(last_s) - last_s
        has_stepped = self.backlog.has_stepped(offset_s)
        if has_stepped:
            if len(frames) > 1 and not self.backlog.has_stepped(self._utc(first_s) - first_s):
                for row in range(len(frames)):  # the step lies among these
                    self.add(frames[row : row + 1], now_s)
                return
            keeper.clock.now()  # in case it was the clock's, and that has yet to notice
        if has_stepped or self.era is not keeper.clock.era:
            keeper.queue(self)
            self.era = keeper.clock.era
        self.backlog.add(frames, offset_s, now_s)

    def close(self) -> None:
        self._keeper.queue(self)
        self._keeper.taps.discard(self)


class Keeper:
    """Writes what the taps have taken, and holds the history to its limits and to the clock.

    A segment's tag names the era in which it was written, and says when that era began by the
    clock of the time. If the era has been redated since, the difference is the segment's error.
    """

    def __init__(self, config: Config, clock: Clock) -> None:
        self.config, self.clock = config, clock
        self.history = History(config.history_dir)
        self.taps: set[HistoryTap] = set()
        self.holdings = Holdings()
        self.problem: str | None = None
        """Why nothing is being kept."""
        self._parcels: list[tuple[str, Era, Parcel]] = []
        self._writers: dict[tuple[str, str], HistoryWriter] = {}
        self._run_name = secrets.token_hex(4)
        self._swept: tuple[float, Config | None] = -inf, None
        self._dated_tag = ""
        self._writing = asyncio.Lock()

    def tap(self, channel: str, utc: Callable[[float], float]) -> HistoryTap:
        self.taps.add(tap := HistoryTap(self, channel, utc))
        return tap

    def queue(self, tap: HistoryTap, now_s: float = inf) -> None:
        if parcel := tap.backlog.take(now_s):
            self._parcels.append((tap.channel, tap.era, parcel))

    async def serve(self) -> None:
        while True:
            await self.write(time.monotonic())
            await asyncio.sleep(CHECK_S)

    async def write(self, now_s: float = inf) -> None:
        """What is due by `now_s`; without it, everything."""
        await asyncio.shield(self._write(now_s))

    def sweep_soon(self) -> None:
        self._swept = -inf, None

    async def _write(self, now_s: float) -> None:
        async with self._writing:
            for tap in self.taps:
                self.queue(tap, now_s)
            parcels, self._parcels = self._parcels, []
            before, era = self.problem, self.clock.era
            try:
                await asyncio.to_thread(self._store, parcels, era, self.clock.vouched)
            except (sqlite3.Error, StbfilterError) as error:
                self.problem = str(error)
            except OSError as error:
                self.problem = f"{error.filename or self.history.path}: {error.strerror}; {_REMEDY}"
            if self.problem and self.problem != before:
                log.warning("no history is being kept: %s", self.problem)

    def _store(self, parcels: list[tuple[str, Era, Parcel]], era: Era, now: float | None) -> None:
        config, short_bytes = self.config, self._short_bytes()
        if short_bytes and config.history.enabled:
            self.problem, parcels = NO_ROOM, []
        elif self.problem == NO_ROOM:
            self.problem = None
        failures = []
        for channel, its_era, parcel in parcels:
            try:
                self._keep(channel, self._tag(its_era), parcel.frames())
            except OSError as error:
                failures.append(error)
        self._redate(era)
        size_bytes, limits = self.holdings.size_bytes, config.history
        is_due = time.monotonic() - self._swept[0] > SWEEP_S or self._swept[1] is not config
        if is_due or size_bytes > limits.max_size_bytes or (short_bytes and size_bytes):
            self._swept = time.monotonic(), config
            self.holdings = keep_within(
                self.history, limits.max_age_s, limits.max_size_bytes, short_bytes, now
            )
        if failures:
            raise failures[0]
        self.problem = None if parcels else self.problem

    def _keep(self, channel: str, tag: str, frames: np.ndarray) -> None:
        if (channel, tag) not in self._writers:
            self._writers[channel, tag] = HistoryWriter(self.history, channel, tag)
        if tag != self._dated_tag:
            self._dated_tag = ""
        size_bytes, since = self.holdings
        size_bytes += self._writers[channel, tag].write(frames)
        self.holdings = Holdings(size_bytes, since or frames["time_s"].item(0))

    def _short_bytes(self) -> int:
        """How much more room the recordings and the database should have, were they on its disk."""
        config = self.config
        folder = self.history.path if self.history.path.exists() else config.state_dir
        floor_bytes = config.recordings.min_free_bytes + HEADROOM_BYTES
        return max(floor_bytes - shutil.disk_usage(folder).free, 0)

    def _tag(self, era: Era) -> str:
        """Only an era that is in doubt outlasts the run."""
        name = self._era_name(era) + ("" if era.doubted else self._run_name)
        return f"{name}_{max(round(era.began * 1000), 0)}"

    @staticmethod
    def _era_name(era: Era) -> str:
        return f"{zlib.crc32(repr((*era.first_ids, float(era.floor))).encode()):08x}"

    def _redate(self, era: Era) -> None:
        tag, name = self._tag(era), self._era_name(era)
        if tag == self._dated_tag:
            return
        for segment in self.history.all_segments():
            its_name, _, began_ms = segment.tag.partition("_")
            if its_name in (name, name + self._run_name) and segment.tag != tag:
                moved_ms = int(tag.partition("_")[2]) - int(began_ms)
                if moved_ms and its_name == name and self._is_guessed(era):
                    segment.delete()
                else:
                    segment.move_to(replace(segment, start_ms=segment.start_ms + moved_ms, tag=tag))
        self._writers = {key: writer for key, writer in self._writers.items() if key[1] == tag}
        self._dated_tag = tag
        self.sweep_soon()

    def _is_guessed(self, era: Era) -> bool:
        with closing(connect(self.config.state_dir)) as db:
            return is_guessed(db, era.first_ids.span)
