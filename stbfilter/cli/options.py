"""Options that several commands share."""

from pathlib import Path

import click

config_file = click.option(
    "--config",
    "path",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The receiver's configuration.",
)
