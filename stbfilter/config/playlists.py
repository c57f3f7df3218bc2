"""The channels that playlists give, and the last good copy of each playlist."""

import contextlib
import fnmatch
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from stbfilter.config.channels import MAX_CHANNELS, ChannelConfig, PlaylistConfig
from stbfilter.config.names import tidy_name
from stbfilter.config.suggestions import MAX_SUGGESTIONS, suggestion
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.net.address import MAX_ADDRESS_CHARS, HttpAddress, parse_address
from stbfilter.net.headers import public_headers
from stbfilter.net.playlist import Entry, Playlist, UniqueNames, read_playlist
lazy from stbfilter.net.urls import is_same_server

TOO_MANY = f"more than the limit of {MAX_CHANNELS:,} channels; take part of a playlist with 'only'"


class ListedChannel(ChannelConfig):
    """A channel that a playlist gave."""


def copy_path(state_dir: Path, playlist: PlaylistConfig) -> Path:
    """Where the receiver keeps the last good copy."""
    place = str(playlist.path or playlist.url).encode(errors="surrogateescape")
    return state_dir / "playlists" / f"{hashlib.sha256(place).hexdigest()[:16]}.m3u"


def read_copy(state_dir: Path, playlist: PlaylistConfig) -> Playlist | None:
    with contextlib.suppress(StbfilterError):
        return read_playlist(copy_path(state_dir, playlist), playlist.encoding)
    return None


def current_channels(
    state_dir: Path, playlist: PlaylistConfig, warnings: list[str]
) -> list[ListedChannel]:
    """From the file, or else the last good copy. Nothing is fetched. Raises UsageError."""
    listed = None
    if playlist.path:
        try:
            listed = read_playlist(playlist.path, playlist.encoding)
        except UsageError as error:
            if not copy_path(state_dir, playlist).is_file():
                raise
            warnings.append(str(error))
    if not (listed and listed.entries) and (copy := read_copy(state_dir, playlist)):
        listed = copy
        if playlist.path:
            warnings.append(f"{playlist} gives no channel, so its last good copy is used")
    if listed is None:
        warnings.append(f"the channels of {playlist} are unknown until the receiver has read it")
        return []
    return listed_channels(playlist, listed, warnings)


def listed_channels(
    playlist: PlaylistConfig, listed: Playlist, warnings: list[str]
) -> list[ListedChannel]:
    """Those that `only` and `skip` choose, or one more than the limit."""
    for skipped in listed.skipped:
        warnings.append(f"{playlist}, line {skipped.line}: skipped: {skipped.reason}")
    if not listed.entries:
        warnings.append(f"{playlist} lists no channel that can be received")
    return [_channel(playlist, entry) for entry in _chosen(playlist, listed.entries, warnings)]


def named_apart(channels: Iterable[ChannelConfig]) -> tuple[ChannelConfig, ...]:
    """A second News becomes News (2)."""
    names = UniqueNames()
    return tuple(
        one if (name := names.take(one.name)) == one.name else one.model_copy(update={"name": name})
        for one in channels
    )


def _channel(playlist: PlaylistConfig, entry: Entry) -> ListedChannel:
    url, headers = entry.url, dict[str, str]()
    if (playlist.url or playlist.headers) and isinstance(
        address := parse_address(url), HttpAddress
    ):
        url, headers = _with_access(playlist, address, url)
    return ListedChannel(
        name=_entry_name(entry),
        url=url,
        program=entry.program,
        interface=playlist.interface,
        headers=headers or None,
        rendition=playlist.rendition,
        language=playlist.language,
        alarms=playlist.alarms,
    )


def _with_access(
    playlist: PlaylistConfig, address: HttpAddress, url: str
) -> tuple[str, dict[str, str]]:
    """The playlist's password and keys serve its own server's channels, and no others."""
    home = playlist.address
    headers = dict(home.headers) if home else playlist.headers or {}
    if home and is_same_server(home.url, address.url):
        user = urlsplit(home.url).netloc.rpartition("@")[0]
        fits = len(url) + len(user) < MAX_ADDRESS_CHARS
        if user and fits and "@" not in urlsplit(address.url).netloc:
            url = url.replace("://", f"://{user}@", 1)
    else:
        headers = public_headers(headers)
    own = {name.lower() for name, _ in address.headers}
    return url, {name: value for name, value in headers.items() if name.lower() not in own}


def _entry_name(entry: Entry) -> str:
    return tidy_name(entry.name) or "channel"


def _chosen(playlist: PlaylistConfig, entries: list[Entry], warnings: list[str]) -> list[Entry]:
    labelled = defaultdict(list)
    for index, entry in enumerate(entries):
        for label in {_entry_name(entry), *map(tidy_name, (entry.group, *entry.groups))}:
            labelled[label.casefold()].append(index)
    names = [entry.name for entry in entries[:MAX_CHANNELS]]

    def select(patterns: tuple[str, ...]) -> Iterator[int]:
        misses = 0
        for pattern in dict.fromkeys(patterns):
            labels = _fitting(pattern.casefold(), labelled)
            if not labels:
                misses += 1
                hint = suggestion(pattern, names) if misses <= MAX_SUGGESTIONS else ""
                warnings.append(f"{playlist} has no channel or group '{pattern}'{hint}")
            for label in labels:
                yield from labelled[label]

    wanted = set(select(playlist.only) if playlist.only else range(len(entries)))
    chosen = sorted(wanted - set(select(playlist.skip or ())))
    return [entries[index] for index in chosen[: MAX_CHANNELS + 1]]


def _fitting(pattern: str, labels: Collection[str]) -> list[str]:
    if "*" not in pattern:
        return [pattern] if pattern in labels else []
    # Only * is special: real channel names hold [ and ?.
    return fnmatch.filter(labels, re.sub(r"[\[?]", r"[\g<0>]", pattern))
