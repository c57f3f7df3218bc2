"""Keeping the playlists' channels up to date, and never losing them to a bad copy."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import chain

from stbfilter.atomic import whole_file
from stbfilter.backoff import backoff_s
from stbfilter.config.channels import MAX_CHANNELS, ChannelConfig, PlaylistConfig
from stbfilter.config.playlists import (
    TOO_MANY,
    ListedChannel,
    copy_path,
    listed_channels,
    named_apart,
    read_copy,
)
from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.net.playlist import MAX_BYTES, Playlist, parse_playlist, read_playlist_file
from stbfilter.net.web import WebClient

log = logging.getLogger(__name__)

FIRST_READ_S = 5
"""How long a start or a reload waits for playlists. A slower one's channels join later."""
_FETCH_S = 120
_RETRY_S = (2, 600)
_MAX_WARNINGS = 20


@dataclass(eq=False)
class _Followed:
    """One playlist, as it last was when it was good."""

    config: PlaylistConfig
    alarm_source: str
    listed: Playlist | None = None
    channels: list[ListedChannel] = field(default_factory=list)
    tried: asyncio.Event = field(default_factory=asyncio.Event)


class PlaylistKeeper:
    """Holds the configuration's channels: its own, and then those of each playlist."""

    def __init__(self, alarm: Callable[[str, str | None], None]) -> None:
        self.channels: tuple[ChannelConfig, ...] = ()
        self._alarm = alarm
        self._own: list[ChannelConfig] = []
        self._followed: list[_Followed] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()

    async def use(self, config: Config) -> None:
        """Read every playlist again. `channels` is then up to date."""
        await self.close()
        self._state_dir = config.state_dir
        self._own = [one for one in config.channels if not isinstance(one, ListedChannel)]
        for one in self._followed[len(config.playlists) :]:
            self._alarm(one.alarm_source, None)
        self._followed = await asyncio.to_thread(self._recall, config)
        self._tasks = [asyncio.create_task(self._follow(one)) for one in self._followed]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FIRST_READ_S):
                for one in self._followed:
                    await one.tried.wait()
        self._gather()

    async def serve(self, on_change: Callable[[], Awaitable[None]]) -> None:
        """Call back whenever a refresh has changed `channels`, until cancelled."""
        try:
            while await self._changed.wait():
                before = self.channels
                self._gather()
                if self.channels != before:
                    await on_change()
        finally:
            await self.close()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _gather(self) -> None:
        self._changed.clear()
        every = chain(self._own, *(one.channels for one in self._followed))
        self.channels = named_apart(every)[:MAX_CHANNELS]

    def _recall(self, config: Config) -> list[_Followed]:
        """What is in memory goes before the copy, which a full disk may have left behind."""
        known = {copy_path(self._state_dir, one.config): one.listed for one in self._followed}
        followed = []
        for number, playlist in enumerate(config.playlists, 1):
            path = copy_path(self._state_dir, playlist)
            listed = known.get(path) or read_copy(self._state_dir, playlist)
            channels = listed_channels(playlist, listed, []) if listed else []
            followed.append(_Followed(playlist, f"playlist {number}", listed, channels))
        return followed

    async def _follow(self, followed: _Followed) -> None:
        playlist, retries_s = followed.config, backoff_s(*_RETRY_S)
        while True:
            wait_s = playlist.period_s
            try:
                await self._refresh(followed)
                self._alarm(followed.alarm_source, None)
                retries_s = backoff_s(*_RETRY_S)
            except StbfilterError as error:
                kept = "its last good copy is used" if followed.channels else "it gives no channel"
                self._alarm(
                    followed.alarm_source, f"the playlist {playlist} is bad, so {kept}: {error}"
                )
                wait_s = min(wait_s, next(retries_s))
            followed.tried.set()
            await asyncio.sleep(wait_s)

    async def _refresh(self, followed: _Followed) -> None:
        playlist, warnings = followed.config, list[str]()
        data = await _read(playlist)
        listed = await asyncio.to_thread(parse_playlist, data, playlist.encoding)
        if not listed.entries:
            raise StbfilterError("it lists no channel; mend it, or take it out of 'playlists'")
        channels = await asyncio.to_thread(listed_channels, playlist, listed, warnings)
        if followed.channels and not channels:
            raise StbfilterError("it has lost every chosen channel; check 'only' and 'skip'")
        others = sum(len(one.channels) for one in self._followed if one is not followed)
        if len(self._own) + others + len(channels) > MAX_CHANNELS:
            raise StbfilterError(TOO_MANY)
        if (
            listed != followed.listed and playlist.url
        ):  # A file's are logged with the configuration.
            for warning in warnings[-_MAX_WARNINGS:]:
                log.warning("%s", warning)
        await asyncio.to_thread(self._save, playlist, data)
        followed.listed, followed.channels = listed, channels
        self._changed.set()

    def _save(self, playlist: PlaylistConfig, data: bytes) -> None:
        path = copy_path(self._state_dir, playlist)
        try:
            if not path.exists() or path.read_bytes() != data:
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                with whole_file(path, 0o600) as file:  # Its addresses may hold passwords.
                    file.write(data)
        except OSError as error:
            log.warning("cannot keep a copy of the playlist %s: %s", playlist, error.strerror)


async def _read(playlist: PlaylistConfig) -> bytes:
    if not (address := playlist.address):
        assert playlist.path
        return await asyncio.to_thread(read_playlist_file, playlist.path)
    async with WebClient(address.url, dict(address.headers)) as client:
        return (await client.fetch(address.url, MAX_BYTES, _FETCH_S))[1]
