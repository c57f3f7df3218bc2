"""The `stbfilter-headend` command."""

import signal
import sys
from pathlib import Path

import click

from stbfilter.cli.console import run_command
from stbfilter.errors import UsageError
lazy from stbfilter.api.annotating import annotate
lazy from stbfilter.cli.feedback import ConsoleFeedback
lazy from stbfilter.config.headend import load_headend_config
lazy from stbfilter.config.route import Route
lazy from stbfilter.headend.channel import relay
lazy from stbfilter.headend.counts import HeadendCounts
lazy from stbfilter.headend.service import serve
lazy from stbfilter.service.journal import start_logging


@click.command("stbfilter-headend", context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("source", metavar="[INPUT]", required=False)
@click.argument("output", metavar="[OUTPUT]", required=False)
@click.option("--loop", is_flag=True, help="Play the input file over and over, as one stream.")
@click.option(
    "--language", metavar="CODE", help="Fingerprint the sound in this language, as in de."
)
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Run the channels that this file lists, as a service.",
)
@click.option("--check", is_flag=True, help="With --config: only check the file.")
@click.version_option(package_name="stbfilter")
def command(
    source: str | None,
    output: str | None,
    loop: bool,
    language: str | None,
    config: Path | None,
    check: bool,
) -> None:
    """Describe a transport stream's pictures and sound, so that receivers need not decode it.

    INPUT and OUTPUT are each a file, - (a pipe), udp://HOST:PORT or rtp://HOST:PORT. INPUT may
    also be http://. A file that is sent to the network is paced by its PCR.
    """
    if config and not (source or loop or language):
        settings = load_headend_config(config)
        if check:
            click.echo(f"the configuration is valid; channels: {len(settings.routes)}")
            return
        serve(config, settings)
    elif source and output and not (config or check):
        for line in _run(Route.parse(source, output, loop, language=language)).summary():
            click.echo(line, file=sys.stderr)
    else:
        raise UsageError("give either INPUT and OUTPUT, or --config FILE; see --help")


def _run(route: Route) -> HeadendCounts:
    start_logging()
    source, output = route.input, route.output
    if isinstance(source, Path | None) and isinstance(output, Path | None):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no part file stays
        feedback = ConsoleFeedback()
        return annotate(source, output, loop=route.loop, language=route.language, feedback=feedback)
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: stops.append(number))
    return relay(route, lambda counts: not stops)


def main() -> None:
    run_command(command)
