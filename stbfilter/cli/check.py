"""`stbfilter check`: find what is wrong with a configuration before the receiver does."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import click

from stbfilter.cli.console import complain, printable, progress
from stbfilter.cli.options import config_file
from stbfilter.errors import StbfilterError, UsageError
lazy from stbfilter.config.filters import FilterConfig, unknown_enders
lazy from stbfilter.config.lineup import load_config, unknown_channels
lazy from stbfilter.config.playlists import copy_path
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.config.salvage import Salvage
lazy from stbfilter.descriptors.blank import blank_error, looks_blank
lazy from stbfilter.media.containers import open_media
lazy from stbfilter.media.kinds import ExampleSpec
lazy from stbfilter.media.parallel import attempts
lazy from stbfilter.media.spots import read_spot
lazy from stbfilter.media.stills import read_grounds
lazy from stbfilter.net.interfaces import interface_index
lazy from stbfilter.storage.database import connect_to_read
lazy from stbfilter.storage.definitions import stored_channels, stored_filters

_ROUNDING_S = 0.25


@click.command("check")
@config_file
def command(path: Path) -> None:
    """Check a configuration, its playlists and its example files.

    No channel is joined and no notice is sent.
    """
    config, problems, salvage = _load(path)
    for warning in [*config.warnings, *_doubts(config)]:
        complain(warning, "warning")
    filters = [one for one in config.filters if one.enabled]
    channel_names, filter_names = _panel_names(config)
    channel_names += [channel.name for channel in config.channels]
    filter_names += [one.name for one in config.filters]
    if salvage:
        channel_names += salvage.names("channels")
        filter_names += salvage.names("filters")
    unfetched = any(p.url and not copy_path(config.state_dir, p).exists() for p in config.playlists)
    if unfetched or (salvage and salvage.has_playlists):
        # A playlist that was not read may hold any channel.
        for doubt in unknown_channels(filters, channel_names):
            complain(f"{doubt} (unless it is in a playlist that was not read)", "warning")
        channel_names += [name for one in filters for name in one.channels or ()]
        channel_names += [
            n for one in config.notifications.destinations for n in one.channels or ()
        ]
    problems += unknown_channels(filters, channel_names)
    problems += unknown_enders(filters, filter_names)
    problems += config.notifications.unknown_names(filter_names, channel_names)
    problems += _missing_files(config)
    for one, outcome in _read_examples(filters):
        if isinstance(outcome, StbfilterError):
            problems.append(f"filter '{one.name}': {outcome}")
        elif outcome:
            click.echo(printable(f"filter '{one.name}': {outcome}"))
    for problem in problems:
        complain(problem)
    if problems:
        raise click.exceptions.Exit(UsageError.exit_status)
    counts = f"{_count(len(config.channels), 'channel')}, {_count(len(config.filters), 'filter')}"
    click.echo(printable(f"{path} is valid: {counts}; recordings go to {config.recordings_dir}"))


def _load(path: Path) -> tuple[Config, list[str], Salvage | None]:
    """The configuration; if it has faults, what is left of it, and those."""
    try:
        return load_config(path), [], None
    except UsageError as error:
        faults = list(getattr(error, "faults", [str(error)]))
    salvage = Salvage(path)
    faults += [fault for fault in salvage.faults if not any(fault in told for told in faults)]
    return salvage.config, faults, salvage


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _panel_names(config: Config) -> tuple[list[str], list[str]]:
    """Of the channels and the filters that were made in the panel."""
    with suppress(StbfilterError, OSError):
        if db := connect_to_read(config.state_dir):
            with closing(db):
                return [c.name for c in stored_channels(db)], [f.name for f in stored_filters(db)]
    return [], []


def _doubts(config: Config) -> Iterator[str]:
    """What may be in order for the service's user, or on the machine that the file is for."""
    for interface in sorted({c.interface for c in config.channels if c.interface and c.enabled}):
        try:
            interface_index(interface)
        except (StbfilterError, OSError) as error:
            yield str(error)
    for folder in filter(None, (config.state_dir, config.recordings.folder)):
        nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            yield f"this user cannot write in {folder}"


def _missing_files(config: Config) -> Iterator[str]:
    mqtt = config.notifications.mqtt
    for file in (config.panel.tls_cert, config.panel.tls_key, mqtt.ca_file if mqtt else None):
        if file and not os.access(file, os.R_OK):
            yield f"{file} is missing or unreadable"
    for listed in config.notifications.commands:
        if not shutil.which(listed.run[0]):
            yield f"the command {listed.run[0]} is missing or not executable"


def _read_examples(
    filters: list[FilterConfig],
) -> list[tuple[FilterConfig, str | StbfilterError | None]]:
    if not filters:
        return []
    specs = list(dict.fromkeys(one.spec for one in filters))
    outcomes = {}
    with progress("Reading examples", len(specs)) as advance:
        for spec, outcome in zip(specs, attempts(_read, specs), strict=True):
            outcomes[spec] = outcome
            advance(1)
    return [(one, outcomes[one.spec]) for one in filters]


def _read(spec: ExampleSpec) -> str | None:
    """Says what is kept of an example, unless that is all of it. This compiles nothing."""
    if spec.kind == "image":
        if all(map(looks_blank, read_grounds(spec.path))):
            raise blank_error(spec.path)
        return None
    start_s, end_s = read_spot(spec, lambda grounds: (None, all(map(looks_blank, grounds)))).kept
    with open_media(spec.path) as media:
        length_s = media.duration_s or 0
    if not start_s and end_s > length_s - _ROUNDING_S:
        return None
    return f"kept {start_s:.1f} to {end_s:.1f} s" + (f" of {length_s:.1f} s" if length_s else "")
