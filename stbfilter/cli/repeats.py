"""`stbfilter repeats`: what aired more than once, with no example."""

import json
import sys
from datetime import datetime
from itertools import groupby
from pathlib import Path

import click

from stbfilter import api
from stbfilter.cli.console import printable
from stbfilter.cli.feedback import ConsoleFeedback
from stbfilter.storage.export import iso_time
lazy from stbfilter.scan.recordings import clock


@click.command("repeats")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...", type=click.Path(path_type=Path))
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Go through the history of the receiver with this configuration, in place of files.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each airing.")
def command(sources: tuple[Path, ...], config: Path | None, as_json: bool) -> None:
    """Find what aired more than once: adverts, trailers, titles.

    Each SOURCE is a video, a recording of radio, or a folder of them.
    """
    feedback = ConsoleFeedback()
    airings = api.find_repeats(sources, config=config, feedback=feedback)
    for number, group in groupby(airings, lambda airing: airing.repeat):
        its = list(group)
        if not as_json:
            click.echo(f"Repeat {number}: {its[0].end - its[0].start:.1f} s, {len(its)} airings")
        for airing in its:
            click.echo(json.dumps(_record(airing)) if as_json else f"  {_place(airing)}")
    if not airings:
        click.echo("Nothing aired more than once.", err=as_json)
    sys.exit(feedback.has_failed)


def _record(airing: api.RepeatedAiring) -> dict[str, object]:
    if airing.source:
        place = {"source": str(airing.source), "program": airing.program}
        return {"repeat": airing.repeat, **place, "start": airing.start, "end": airing.end}
    start, end = map(iso_time, (airing.start, airing.end))
    return {"repeat": airing.repeat, "channel": airing.channel, "start": start, "end": end}


def _place(airing: api.RepeatedAiring) -> str:
    if airing.source:
        return f"{clock(airing.start)} to {clock(airing.end)}  {printable(str(airing.source))}"
    when = datetime.fromtimestamp(airing.start)
    return f"{when:%Y-%m-%d %H:%M:%S}  {printable(airing.channel or '')}"
