"""`stbfilter history`: when an example aired, with no filter for it."""

import sys
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

import click

from stbfilter import api
from stbfilter.api.history import HistoryAnswer, PastAiring
from stbfilter.cli.console import complain
from stbfilter.cli.events import moment_of
from stbfilter.cli.feedback import ConsoleFeedback
from stbfilter.cli.options import config_file
from stbfilter.cli.tables import print_json, print_table
from stbfilter.errors import UsageError
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.storage.export import iso_time, length_text
lazy from stbfilter.storage.zones import time_zone as find_zone
lazy from stbfilter.storage.zones import zone_name

_PATH = click.Path(path_type=Path, readable=False)


@click.command("history")
@config_file
@click.option("--clip", "clips", multiple=True, type=_PATH, help="A clip, or a folder of them.")
@click.option("--image", "images", multiple=True, type=_PATH, help="A picture, or a folder.")
@click.option("--sound", "sounds", multiple=True, type=_PATH, help="A sound, or a folder of them.")
@click.option("--channel", "channels", multiple=True, metavar="NAME", help="Only these channels.")
@click.option("--since", metavar="WHEN", help="From this day, or this time: 2027-01-31T18:00.")
@click.option("--until", metavar="WHEN", help="To the end of this day, or to this time.")
@click.option("--time-zone", metavar="ZONE", help="Such as Europe/Rome. [default: local]")
@click.option(
    "--sensitivity",
    type=click.Choice(["strict", "normal", "loose"]),
    default="normal",
    show_default=True,
    help="Loose finds more, and errs more.",
)
@click.option("--independent", is_flag=True, help="Let no example take an airing from another.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option(
    "--add", "recording", type=_PATH, help="Add this old recording, under --channel and --start."
)
@click.option("--start", metavar="WHEN", help="When that recording began: 2027-01-31T18:00.")
@click.option("--program", type=int, metavar="N", help="Which of its programmes to add.")
def command(
    path: Path,
    channels: tuple[str, ...],
    time_zone: str | None,
    as_json: bool,
    recording: Path | None,
    start: str | None,
    program: int | None,
    **options: Any,
) -> None:
    """Find when an example aired, in what the receiver has watched. It may be running or not."""
    zone, feedback = find_zone(time_zone), ConsoleFeedback()
    edge_s = load(path, Config).day_start_s
    has_example = options["clips"] or options["images"] or options["sounds"]
    if recording:
        began = moment_of(start, zone, edge_s, 0)
        if has_example or began is None or len(channels) != 1:
            raise UsageError("--add takes one --channel and a --start, and no example")
        channel, first, last = api.add_to_history(
            path, recording, channel=channels[0], start=began, program=program, feedback=feedback
        )
        if as_json:
            print_json([{"channel": channel, "start": iso_time(first), "end": iso_time(last)}])
        added = f"{length_text(last - first)} of '{channel}' from {_local(first, zone)}"
        return complain(f"added {added}; the receiver searches it with its filters", "note")
    if start or program is not None:
        raise UsageError("--start and --program belong to --add; to search a period, use --since")
    if not has_example:
        raise UsageError("there is nothing to look for; give --clip, --image or --sound")
    since, until = (
        moment_of(options.pop("since"), zone, edge_s, 0),
        moment_of(options.pop("until"), zone, edge_s, 1),
    )
    if since is not None and until is not None and since >= until:
        raise UsageError("--since must come before --until")
    answer = api.search_history(
        path, channels=channels, since=since, until=until, feedback=feedback, **options
    )
    _show(answer, zone, as_json)
    if feedback.has_failed:
        sys.exit(1)


def _show(answer: HistoryAnswer, zone: tzinfo | None, as_json: bool) -> None:
    if as_json:
        print_json(map(_json, answer.airings))
    elif answer.airings:
        rows = (
            (
                *(_local(each.start, zone), each.channel, each.filter),
                *(length_text(each.end - each.start), f"{each.score:.2f}", _remarks(each)),
            )
            for each in answer.airings
        )
        print_table(("Start", "Channel", "Example", "Length", "Score", "Airing"), rows)
    seconds = [each for each in answer.searched_s.values() if each]
    complain(
        f"airings: {len(answer.airings):,}; searched: {length_text(sum(seconds))}; "
        f"channels: {len(seconds):,}; time zone: {zone_name(zone)}",
        "note",
    )


def _json(airing: PastAiring) -> dict[str, Any]:
    fields = airing._asdict() | {"duration_s": airing.end - airing.start}
    fields = {key: round(v, 3) if isinstance(v, float) else v for key, v in fields.items()}
    return fields | {"start": iso_time(airing.start), "end": iso_time(airing.end)}


def _local(unix_time: float, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(unix_time, zone):%Y-%m-%d %H:%M:%S}"


def _remarks(airing: PastAiring) -> str:
    remarks = (
        {True: "whole", False: "partial", None: ""}[airing.whole],
        f"differs in {' and '.join(airing.differs)}" if airing.differs else "",
        "unsettled" if airing.unsettled else "",
        f"resembles {' and '.join(airing.resembles)}" if airing.resembles else "",
    )
    return ", ".join(filter(None, remarks))
