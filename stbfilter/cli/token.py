"""`stbfilter token`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from stbfilter.cli.console import printable
from stbfilter.cli.options import config_file
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.storage.credentials import Credentials


@click.group()
def command() -> None:
    """Add, list and revoke the tokens with which programs use the API."""


@command.command()
@click.argument("name")
@config_file
@click.option("--read-only", is_flag=True, help="It can look at everything and change nothing.")
def add(name: str, path: Path, read_only: bool) -> None:
    """Print a new token. It cannot be shown again."""
    click.echo(_credentials(path).add_token(printable(name), read_only))


@command.command("list")
@config_file
def list_tokens(path: Path) -> None:
    """List the tokens by date and name."""
    for token in _credentials(path).tokens():
        limit = "" if token.kind == "token" else "  (read-only)"
        click.echo(f"{datetime.fromtimestamp(token.created, UTC):%Y-%m-%d}  {token.name}{limit}")


@command.command()
@click.argument("name")
@config_file
def revoke(name: str, path: Path) -> None:
    """End a token's use, at once."""
    _credentials(path).revoke_token(printable(name))


def _credentials(path: Path) -> Credentials:
    return Credentials(load(path, Config).state_dir)
