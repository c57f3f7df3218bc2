"""`stbfilter password`."""

import sys
from pathlib import Path

import click

from stbfilter.cli.options import config_file
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.storage.credentials import Credentials, generate_password


@click.command()
@config_file
@click.option("--ask", is_flag=True, help="Type a password of your own, or pipe one in.")
def command(path: Path, ask: bool) -> None:
    """Give the control panel a new password, and print it.

    It holds at once, and logs every browser out. Tokens stay valid.
    """
    credentials = Credentials(load(path, Config).state_dir)
    password = _typed() if ask else generate_password()
    credentials.set_password(password)
    if not ask:
        click.echo(password)


def _typed() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("New password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
