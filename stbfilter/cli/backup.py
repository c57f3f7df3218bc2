"""`stbfilter backup`: a copy of the receiver's state."""

from pathlib import Path

import click

from stbfilter.cli.console import complain
from stbfilter.cli.options import config_file
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.storage.snapshots import back_up


@click.command("backup")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@config_file
def command(folder: Path, path: Path) -> None:
    """Copy the database, the password and uploaded examples to DIR. The receiver may be running.

    An earlier backup in DIR is replaced. Recordings and the configuration file are not copied.
    """
    state_dir = load(path, Config).state_dir
    back_up(state_dir, folder)
    complain(f"backed up {state_dir} to {folder}", "note")
