"""Loading the receiver's configuration, with playlists and example folders spelled out."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path

from stbfilter.config.channels import MAX_CHANNELS, ChannelConfig, PlaylistConfig
from stbfilter.config.document import Document
from stbfilter.config.example_folders import spell_out_filters
from stbfilter.config.filters import FilterConfig
from stbfilter.config.loader import validate
from stbfilter.config.names import tidy_name
from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError
from stbfilter.net.playlist import Entry, UniqueNames, read_playlist

_MAX_SUGGESTIONS = 20
"""The search for a near name is slow, and the first few make the point."""


def load_config(path: Path) -> Config:
    """Read the file and all that it lists. Raises UsageError.

    Example files are not opened: one that is missing or broken stops only its own filter.
    """
    document = Document(path)
    config = validate(document, Config)
    warnings = [] if document.data else [f"{path} sets nothing, so every default applies"]
    channels = _channels(document, config, warnings)
    filters = spell_out_filters(document, config, warnings)
    config = config.model_copy(update={"channels": channels, "filters": filters})
    config._warnings = tuple(warnings)
    return config


def unknown_channels(filters: Collection[FilterConfig], channels: Collection[str]) -> list[str]:
    """A message for each channel that filters name but that does not exist."""
    known = set(channels)
    unknown = {name: f.name for f in filters for name in f.channels or () if name not in known}
    return [
        f"the filter '{user}' names the channel '{name}', which does not exist"
        + (suggestion(name, known) if count < _MAX_SUGGESTIONS else "")
        for count, (name, user) in enumerate(unknown.items())
    ]


def channel_of(entry: Entry, interface: str | None = None) -> ChannelConfig:
    return ChannelConfig(
        name=_entry_name(entry), url=entry.url, program=entry.program, interface=interface
    )


def _entry_name(entry: Entry) -> str:
    return tidy_name(entry.name) or "channel"


def suggestion(name: str, known: Collection[str]) -> str:
    folded = {other.casefold(): other for other in known}
    nearest = get_close_matches(name.casefold(), folded, 1)
    return f"; did you mean '{folded[nearest[0]]}'?" if nearest else ""


def _channels(document: Document, config: Config, warnings: list[str]) -> tuple[ChannelConfig, ...]:
    channels, names = list(config.channels), UniqueNames()
    for index, channel in enumerate(channels):
        if names.take(channel.name) != channel.name:
            raise document.error(
                ("channels", index), f"two channels are called '{channel.name}'; rename one"
            )
    for index, playlist in enumerate(config.playlists):
        try:
            for entry in _chosen(playlist, warnings):
                entry = entry._replace(name=names.take(_entry_name(entry)))
                channels.append(channel_of(entry, playlist.interface))
        except StbfilterError as error:
            raise document.error(("playlists", index), str(error)) from None
        if len(channels) > MAX_CHANNELS:
            break
    if len(channels) > MAX_CHANNELS:
        raise document.error(
            ("playlists" if config.playlists else "channels",),
            f"more than the limit of {MAX_CHANNELS:,} channels; "
            "take part of a playlist with 'only'",
        )
    return tuple(channels)


def _chosen(playlist: PlaylistConfig, warnings: list[str]) -> list[Entry]:
    entries, skipped = read_playlist(playlist.path, playlist.encoding)
    warnings += (f"{playlist.path}, line {line}: skipped: {reason}" for line, reason in skipped)
    if not entries:
        warnings.append(f"{playlist.path} lists no channel that can be received")
    labelled = defaultdict(list)
    for index, entry in enumerate(entries):
        for label in (_entry_name(entry), tidy_name(entry.group)):
            labelled[label.casefold()].append(index)
    names = [entry.name for entry in entries[:MAX_CHANNELS]]

    def select(patterns: tuple[str, ...]) -> Iterator[int]:
        misses = 0
        for pattern in dict.fromkeys(patterns):
            labels = _fitting(pattern.casefold(), labelled)
            if not labels:
                misses += 1
                hint = suggestion(pattern, names) if misses <= _MAX_SUGGESTIONS else ""
                warnings.append(f"{playlist.path} has no channel or group '{pattern}'{hint}")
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
