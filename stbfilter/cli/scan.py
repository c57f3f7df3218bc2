"""`stbfilter scan`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from stbfilter.cli.console import complain, printable, progress
from stbfilter.errors import StbfilterError, UsageError

if TYPE_CHECKING:
    from stbfilter.engine.examples import Filter
    from stbfilter.scan.hit import Hit

_PATH = click.Path(path_type=Path, readable=False)
Kind = Literal["image", "clip"]


@click.command("scan")
@click.argument("sources", nargs=-1, required=True, type=_PATH, metavar="SOURCE...")
@click.option(
    "--image", "images", multiple=True, type=_PATH, help="A picture, or a folder of them."
)
@click.option("--clip", "clips", multiple=True, type=_PATH, help="A clip, or a folder of them.")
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
@click.option("--record", type=_PATH, metavar="DIR", help="Copy each event into this folder.")
@click.option(
    "--before",
    type=click.FloatRange(0, 600),
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="Record this much before an event.",
)
@click.option(
    "--after",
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
def command(
    sources: tuple[Path, ...], images: tuple[Path, ...], clips: tuple[Path, ...], **options: Any
) -> None:
    """Find pictures and clips in transport streams, video files, or folders of them."""
    if not (images or clips):
        raise UsageError("there is nothing to look for; give --image or --clip")
    if options["cluster"] and options["jobs"] > 1:
        raise UsageError("--jobs and --cluster both spread the work; give one of them")
    failures: list[StbfilterError] = []

    def fail(error: StbfilterError) -> None:
        failures.append(error)
        complain(str(error))

    examples = _examples({"image": images, "clip": clips}, fail)
    filters = list(_filters(examples, {*images, *clips}, options, fail))
    paths = [path for source in sources for path in _files(source, "clip", fail).values()]
    if filters and paths:
        _scan(list(dict.fromkeys(paths)), filters, options, fail)
    if failures or not filters:
        sys.exit(1)


def _files(path: Path, kind: Kind, fail: Callable[[StbfilterError], None]) -> dict[str, Path]:
    from stbfilter.config.folders import example_files

    files = example_files(path, kind)
    if not files:
        wanted = "pictures" if kind == "image" else "videos"
        fail(StbfilterError(f"{path} holds no {wanted}; name a folder that does"))
    return files


def _examples(
    given: dict[Kind, tuple[Path, ...]], fail: Callable[[StbfilterError], None]
) -> list[tuple[str, Kind, Path]]:
    """Examples may share a name, such as an advert and its end card. None is taken twice."""
    found = {
        (kind, os.path.realpath(file)): (name, kind, file)
        for kind, paths in given.items()
        for path in paths
        for name, file in _files(path, kind, fail).items()
    }
    return list(found.values())


def _filters(
    examples: list[tuple[str, Kind, Path]],
    named: set[Path],
    options: dict[str, Any],
    fail: Callable[[StbfilterError], None],
) -> Iterator[Filter]:
    from platformdirs import user_cache_path

    from stbfilter.descriptors.blank import BlankError
    from stbfilter.engine.examples import ClipFilter, PictureFilter
    from stbfilter.filtering.measure import preset
    from stbfilter.media.examples import load_clip, load_picture
    from stbfilter.media.parallel import attempts

    cache, sensitivity = user_cache_path("stbfilter"), options["sensitivity"]
    measure = preset(options["match"], sensitivity)

    def load(example: tuple[str, Kind, Path]) -> Filter:
        name, kind, path = example
        if kind == "image":
            return PictureFilter(name, load_picture(path, cache), measure)
        return ClipFilter(name, load_clip(path, cache, options["descriptor"]), sensitivity)

    with progress("Reading examples", len(examples)) as advance:
        for (*_, path), outcome in zip(examples, attempts(load, examples), strict=True):
            if isinstance(outcome, BlankError) and path not in named:
                complain(str(outcome), "skipped")  # a folder of frames often has a black one
            elif isinstance(outcome, StbfilterError):
                fail(outcome)
            else:
                yield outcome
            advance(1)


def _scan(
    paths: list[Path],
    filters: list[Filter],
    options: dict[str, Any],
    fail: Callable[[StbfilterError], None],
) -> None:
    from stbfilter.engine.cuts import Padding
    from stbfilter.scan import jobs
    from stbfilter.scan.recordings import publish, staging_in

    with ExitStack() as stack:
        folder, padding = options["record"], Padding(options["before"], options["after"])
        staging = stack.enter_context(staging_in(folder, padding)) if folder else None
        job = jobs.Job(filters, options["exhaustive"], staging)
        advance = stack.enter_context(progress("Scanning", len(paths)))
        if options["cluster"]:
            outcomes = jobs.run_on_cluster(job, paths, advance, options["cluster"])
        elif min(options["jobs"], len(paths)) > 1:
            outcomes = jobs.run_on_cores(job, paths, advance, options["jobs"])
        else:
            outcomes = jobs.run_here(job, paths, advance)
        for path, outcome in zip(paths, stack.enter_context(closing(outcomes)), strict=True):
            if isinstance(outcome, StbfilterError):
                fail(outcome)
                continue
            hits = publish(path, outcome, folder) if folder else outcome
            lines = _json_lines(path, hits) if options["as_json"] else _table(path, hits)
            print("".join(f"{line}\n" for line in lines), end="", flush=True)


def _json_lines(source: Path, hits: list[Hit]) -> Iterator[str]:
    for airing, program, recording in hits:
        fields = {
            "source": str(source),
            "filter": airing.filter,
            "start": airing.start_s,
            "end": airing.end_s,
            "score": airing.score,
            "whole": airing.whole,
            "coverage": airing.coverage,
            "clip_start": airing.clip_start_s,
            "clip_end": airing.clip_end_s,
            "program": program,
            "recording": recording and str(recording),
        }
        yield json.dumps({k: round(v, 3) if isinstance(v, float) else v for k, v in fields.items()})


def _table(source: Path, hits: list[Hit]) -> Iterator[str]:
    from rich.cells import cell_len

    from stbfilter.scan.recordings import clock

    yield f"{printable(str(source))}: {len(hits) or 'no'} event{'' if len(hits) == 1 else 's'}"
    is_multiplex = len({hit.program for hit in hits}) > 1
    rows = [["start", "end", "score", "filter", "aired", "programme", "recording"]]
    for airing, program, recording in hits:
        aired = ""
        if airing.coverage is not None:
            aired = "whole" if airing.whole else f"partial, {airing.coverage:.0%}"
        cells = clock(airing.start_s), clock(airing.end_s), f"{airing.score:.2f}"
        texts = airing.filter, aired, program if is_multiplex else "", recording or ""
        rows.append([*cells, *(printable(str(text)) for text in texts)])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(cell_len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        yield f"  {'  '.join(padded).rstrip()}"
