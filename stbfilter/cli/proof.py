"""`stbfilter proof`."""

from pathlib import Path

import click

from stbfilter.api.proving import proof_clip, proof_link, stored_event
from stbfilter.cli.options import config_file
from stbfilter.errors import UsageError
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.storage.links import Links

_EVENT_ID = click.IntRange(0, 2**53)


@click.group()
def command() -> None:
    """Hand someone the clip of one airing, as a file or a link. EVENT is an event's id."""


@command.command()
@click.argument("event", type=_EVENT_ID)
@click.argument("target", type=click.Path(dir_okay=False, path_type=Path))
@config_file
def clip(event: int, target: Path, path: Path) -> None:
    """Write an MP4 of that airing alone, with its channel and time."""
    proof_clip(path, event, target)


@command.command()
@click.argument("event", type=_EVENT_ID)
@config_file
@click.option("--expires", default="30d", show_default=True, metavar="LENGTH", help="Up to 1y.")
def link(event: int, path: Path, expires: str) -> None:
    """Print an address that opens the clip with no login."""
    click.echo(proof_link(path, event, expires))


@command.command()
@click.argument("event", type=_EVENT_ID, required=False)
@config_file
@click.option("--all", "every", is_flag=True, help="The links to every event.")
def revoke(event: int | None, path: Path, every: bool) -> None:
    """End all the links that have been made to an event, at once."""
    if every == (event is not None):
        raise UsageError("give either an event's id or --all")
    if event is None:
        return Links(load(path, Config).state_dir).revoke_all()
    with stored_event(path, event) as (config, _, _):
        Links(config.state_dir).revoke(event)
