"""`stbfilter token`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stbfilter.cli.console import printable

if TYPE_CHECKING:
    from stbfilter.storage.credentials import Credentials

config_option = click.option("--config", "config_path", type=Path, required=True, metavar="FILE")


@click.group()
def command() -> None:
    """Add, list and revoke the tokens with which programs use the API."""


@command.command()
@click.argument("name")
@config_option
def add(name: str, config_path: Path) -> None:
    """Print a new token. It cannot be shown again."""
    click.echo(_credentials(config_path).add_token(printable(name)))


@command.command("list")
@config_option
def list_tokens(config_path: Path) -> None:
    """List the tokens by date and name."""
    for token in _credentials(config_path).tokens():
        click.echo(f"{datetime.fromtimestamp(token.created, UTC):%Y-%m-%d}  {token.name}")


@command.command()
@click.argument("name")
@config_option
def revoke(name: str, config_path: Path) -> None:
    """End a token's use, at once."""
    _credentials(config_path).revoke_token(printable(name))


def _credentials(config_path: Path) -> "Credentials":
    from stbfilter.config.loader import load
    from stbfilter.config.receiver import Config
    from stbfilter.storage.credentials import Credentials

    return Credentials(load(config_path, Config).state_dir)
