"""`stbfilter install`: the receiver and the head-end as systemd services."""

import os
from pathlib import Path

import click

from stbfilter.cli.console import complain, printable
from stbfilter.cli.installation import SERVICES, Installation, require_reachable
from stbfilter.errors import UsageError


@click.command("install")
@click.argument("services", nargs=-1, type=click.Choice(list(SERVICES)))
@click.option("--dry-run", is_flag=True, help="Show the steps, and change nothing.")
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default="/",
    help="Install into this system image, and start nothing.",
)
def command(services: tuple[str, ...], dry_run: bool, root: Path) -> None:
    """Install and start the systemd services, or restart them after an upgrade.

    With none named, it takes those that have a configuration in /etc/stbfilter, or else the
    receiver. A configuration is never overwritten.
    """
    is_here = root == Path("/")
    if is_here:
        require_reachable()
    if not dry_run and os.geteuid() != 0:
        raise UsageError("installing needs root; run it with sudo, or add --dry-run")
    installation = Installation(root, is_live=is_here and Path("/run/systemd/system").is_dir())
    for step in installation.steps(services):
        click.echo(printable(step.title))
        if not dry_run:
            step.take()
    for note in ["this was a dry run, so nothing has changed"] if dry_run else installation.notes:
        complain(note, "note")
