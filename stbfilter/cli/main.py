"""The `stbfilter` command."""

from importlib import import_module

import click

from stbfilter.cli.console import run_command

COMMANDS = (
    "demo",
    "run",
    "check",
    "install",
    "events",
    "history",
    "reconcile",
    "proof",
    "backup",
    "password",
    "token",
    "scan",
    "search",
    "repeats",
    "inspect",
)


class Commands(click.Group):
    """Loads only the command that was asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"stbfilter.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stbfilter")
def stbfilter() -> None:
    """Watch live TV channels for pictures and clips, and record every airing."""


def main() -> None:
    run_command(stbfilter)
