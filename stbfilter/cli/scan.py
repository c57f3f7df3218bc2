"""`stbfilter scan`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
lazy from rich.cells import cell_len

from stbfilter import api
from stbfilter.cli.console import printable
from stbfilter.cli.feedback import ConsoleFeedback
from stbfilter.errors import UsageError
lazy from stbfilter.scan.recordings import clock

_PATH = click.Path(path_type=Path, readable=False)


@click.command("scan")
@click.argument("sources", nargs=-1, required=True, type=_PATH, metavar="SOURCE...")
@click.option(
    "--image", "images", multiple=True, type=_PATH, help="A picture, or a folder of them."
)
@click.option("--clip", "clips", multiple=True, type=_PATH, help="A clip, or a folder of them.")
@click.option("--sound", "sounds", multiple=True, type=_PATH, help="A sound, or a folder of them.")
@click.option(
    "--match",
    type=click.Choice(["copy", "similar"]),
    default="copy",
    show_default=True,
    help="Find the pictures themselves, or what looks like them.",
)
@click.option(
    "--sensitivity",
    type=click.Choice(["strict", "normal", "loose"]),
    default="normal",
    show_default=True,
    help="Loose finds more, and errs more.",
)
@click.option(
    "--descriptor",
    type=click.Choice(["layout", "markov"]),
    default="layout",
    show_default=True,
    help="What clips are compared by.",
)
@click.option("--independent", is_flag=True, help="Let no example take an airing from another.")
@click.option("--record", type=_PATH, metavar="DIR", help="Copy each event into this folder.")
@click.option(
    "--before",
    "before_s",
    type=click.FloatRange(0, 600),
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="Record this much before an event.",
)
@click.option(
    "--after",
    "after_s",
    type=click.FloatRange(0, 86400),
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="Record this much after an event.",
)
@click.option("--exhaustive", is_flag=True, help="Turn every pruning step off.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option(
    "--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Scan N files at a time."
)
@click.option("--cluster", metavar="ADDRESS", help="Scan on the workers of this Dask scheduler.")
def command(sources: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Find pictures, clips and sounds in transport streams, other files, or folders of them."""
    if not (options["images"] or options["clips"] or options["sounds"]):
        raise UsageError("there is nothing to look for; give --sound, --image or --clip")
    printer = _Printer(as_json)
    api.scan(sources, feedback=printer, **options)
    if printer.has_failed:
        sys.exit(1)


class _Printer(ConsoleFeedback):
    """Prints each source's airings as soon as it is done."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json

    def scanned(self, source: Path, airings: list[api.ScannedAiring]) -> None:
        lines = map(_json_line, airings) if self._as_json else _table(source, airings)
        print("".join(f"{line}\n" for line in lines), end="", flush=True)


def _json_line(airing: api.ScannedAiring) -> str:
    fields = {
        "source": str(airing.source),
        "filter": airing.filter,
        "start": airing.start_s,
        "end": airing.end_s,
        "score": airing.score,
        "whole": airing.whole,
        "coverage": airing.coverage,
        "clip_start": airing.clip_start_s,
        "clip_end": airing.clip_end_s,
        "differs": airing.differs,
        "resembles": airing.resembles,
        "checked": airing.checked,
        "program": airing.program,
        "recording": airing.recording and str(airing.recording),
        "continuations": [*map(str, airing.continuations)],
    }
    return json.dumps({k: round(v, 3) if isinstance(v, float) else v for k, v in fields.items()})


def _table(source: Path, airings: list[api.ScannedAiring]) -> Iterator[str]:
    count = len(airings)
    yield f"{printable(str(source))}: {count or 'no'} event{'' if count == 1 else 's'}"
    is_multiplex = len({airing.program for airing in airings}) > 1
    rows = [_cells(airing, is_multiplex) for airing in airings]
    titles = [title for title in (rows[0] if rows else ()) if any(row[title] for row in rows)]
    lines = [titles, *([printable(row[title]) for title in titles] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in filter(None, lines):
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(line, widths, strict=True))
        yield f"  {'  '.join(padded).rstrip()}"


def _cells(airing: api.ScannedAiring, is_multiplex: bool) -> dict[str, str]:
    aired = ""
    if airing.coverage is not None:
        aired = "whole" if airing.whole else f"partial, {airing.coverage:.0%}"
    return {
        "start": clock(airing.start_s),
        "end": clock(airing.end_s),
        "score": f"{airing.score:.2f}",
        "filter": airing.filter,
        "aired": aired,
        "differs": ", ".join(airing.differs),
        "resembles": ", ".join(airing.resembles),
        "checked": {True: "yes", False: "no", None: ""}[airing.checked],
        "programme": str(airing.program) if is_multiplex else "",
        "recording": ", ".join(map(str, filter(None, (airing.recording, *airing.continuations)))),
    }
