"""`stbfilter demo`: the whole system on one machine."""

import shlex
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from stbfilter.cli.console import printable
lazy from stbfilter.demo.show import Demo

WATCHED_S, UNWATCHED_S = 600, 60


@click.command("demo")
@click.argument("videos", metavar="[VIDEO]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--seconds",
    type=click.FloatRange(min=0, min_open=True),
    metavar="N",
    help=f"How long to stay on the air. [default: {WATCHED_S} on a terminal, else {UNWATCHED_S}]",
)
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the events, recordings and settings here. [default: delete them]",
)
def command(videos: tuple[Path, ...], seconds: float | None, state_dir: Path | None) -> None:
    """Run a head-end and a receiver on this machine, and show matches as they happen.

    They play generated footage, or small copies of the start of each VIDEO, over loopback.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as stack:
        folder = state_dir or Path(stack.enter_context(TemporaryDirectory(prefix="stbfilter-")))
        demo = Demo(folder, videos, _say)
        with suppress(KeyboardInterrupt):
            demo.run(seconds or (WATCHED_S if sys.stdout.isatty() else UNWATCHED_S))
    recordings = {event.recording for event in demo.events.values() if event.recording}
    _say(f"\nEvents: {len(demo.events)}. Recordings: {len(recordings)}.")
    if state_dir:
        _say(f"To list them: stbfilter events --config {shlex.quote(str(demo.config))}")
    elif recordings:
        _say("They are deleted now; --state-dir DIR keeps them.")


def _say(text: str) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))))
