"""`stbfilter check`: find what is wrong with a configuration before the receiver does."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stbfilter.cli.console import complain, printable, progress
from stbfilter.cli.options import config_file
from stbfilter.errors import StbfilterError, UsageError

if TYPE_CHECKING:
    from stbfilter.config.filters import FilterConfig
    from stbfilter.config.receiver import Config


@click.command("check")
@config_file
def command(path: Path) -> None:
    """Check a configuration, its playlists and its example files.

    No channel is joined and no notice is sent.
    """
    from stbfilter.config.lineup import load_config, unknown_channels

    config = load_config(path)
    for warning in [*config.warnings, *_doubts(config)]:
        complain(warning, "warning")
    filters = [one for one in config.filters if one.enabled]
    channels = [*(channel.name for channel in config.channels), *_panel_channels(config)]
    problems = [
        *unknown_channels(filters, channels),
        *_missing_files(config),
        *_unreadable_examples(filters),
    ]
    for problem in problems:
        complain(problem)
    if problems:
        raise click.exceptions.Exit(UsageError.exit_status)
    counts = f"{_count(len(config.channels), 'channel')}, {_count(len(config.filters), 'filter')}"
    click.echo(printable(f"{path} is valid: {counts}; recordings go to {config.recordings_dir}"))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _panel_channels(config: "Config") -> list[str]:
    from stbfilter.storage.database import connect_to_read
    from stbfilter.storage.definitions import stored_channels

    if any(one.channels for one in config.filters):
        with suppress(StbfilterError, OSError):
            if db := connect_to_read(config.state_dir):
                with closing(db):
                    return [channel.name for channel in stored_channels(db)]
    return []


def _doubts(config: "Config") -> Iterator[str]:
    """What may be in order for the service's user, or on the machine that the file is for."""
    from stbfilter.net.interfaces import interface_index

    for interface in sorted({c.interface for c in config.channels if c.interface and c.enabled}):
        try:
            interface_index(interface)
        except (StbfilterError, OSError) as error:
            yield str(error)
    for folder in filter(None, (config.state_dir, config.recordings.folder)):
        nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            yield f"this user cannot write in {folder}"


def _missing_files(config: "Config") -> Iterator[str]:
    mqtt = config.notifications.mqtt
    for file in (config.panel.tls_cert, config.panel.tls_key, mqtt.ca_file if mqtt else None):
        if file and not os.access(file, os.R_OK):
            yield f"{file} is missing or unreadable"
    for listed in config.notifications.commands:
        if not shutil.which(listed.run[0]):
            yield f"the command {listed.run[0]} is missing or not executable"


def _unreadable_examples(filters: "list[FilterConfig]") -> list[str]:
    if not filters:
        return []
    from stbfilter.media.parallel import attempts

    examples = list(dict.fromkeys((one.kind, one.example) for one in filters))
    faults = {}
    with progress("Reading examples", len(examples)) as advance:
        for example, fault in zip(examples, attempts(_read, examples), strict=True):
            faults[example] = fault
            advance(1)
    return [
        f"filter '{one.name}': {fault}"
        for one in filters
        if (fault := faults[one.kind, one.example])
    ]


def _read(example: tuple[str, Path]) -> None:
    from stbfilter.descriptors.blank import blank_error, looks_blank
    from stbfilter.media.stills import read_still
    from stbfilter.media.video import read_pictures

    kind, path = example
    timed = [(0.0, read_still(path))] if kind == "image" else read_pictures(path, 5)
    if all(looks_blank(picture) for _, picture in timed):
        raise blank_error(path)
