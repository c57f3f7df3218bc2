"""Loading the receiver's configuration, with playlists and example folders spelled out."""

from collections.abc import Collection
from pathlib import Path

from stbfilter.config.channels import MAX_CHANNELS, ChannelConfig
from stbfilter.config.document import Document
from stbfilter.config.example_folders import spell_out_filters
from stbfilter.config.filters import FilterConfig
from stbfilter.config.loader import validate
from stbfilter.config.playlists import TOO_MANY, current_channels, named_apart
from stbfilter.config.receiver import Config
from stbfilter.config.suggestions import MAX_SUGGESTIONS, suggestion
from stbfilter.errors import StbfilterError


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
        + (suggestion(name, known) if count < MAX_SUGGESTIONS else "")
        for count, (name, user) in enumerate(unknown.items())
    ]


def _channels(document: Document, config: Config, warnings: list[str]) -> tuple[ChannelConfig, ...]:
    channels, names = list(config.channels), set()
    for index, channel in enumerate(channels):
        if channel.name in names:
            raise document.error(
                ("channels", index), f"two channels are called '{channel.name}'; rename one"
            )
        names.add(channel.name)
    for index, playlist in enumerate(config.playlists):
        try:
            channels += current_channels(config.state_dir, playlist, warnings)
        except StbfilterError as error:
            raise document.error(("playlists", index), str(error)) from None
        if len(channels) > MAX_CHANNELS:
            break
    if len(channels) > MAX_CHANNELS:
        raise document.error(("playlists" if config.playlists else "channels",), TOO_MANY)
    return named_apart(channels)
