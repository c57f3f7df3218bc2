"""`stbfilter events`: what the receiver has caught, as a list or as a daily report."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta, tzinfo
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stbfilter.cli.console import complain, printable
from stbfilter.cli.options import config_file
from stbfilter.errors import UsageError

if TYPE_CHECKING:
    from sqlite3 import Connection

    from stbfilter.storage.events import Event, Selection

_BLOCK_ROWS = 5000


@click.command("events")
@config_file
@click.option("--filter", "filters", multiple=True, metavar="NAME", help="Only these filters.")
@click.option("--channel", "channels", multiple=True, metavar="NAME", help="Only these channels.")
@click.option("--date", "day", metavar="DAY", help="One day: 2027-01-31, today or yesterday.")
@click.option("--since", metavar="WHEN", help="From this day, or this time: 2027-01-31T18:00.")
@click.option("--until", metavar="WHEN", help="To the end of this day, or to this time.")
@click.option("--time-zone", metavar="ZONE", help="Such as Europe/Rome. [default: local]")
@click.option("--report", is_flag=True, help="Count airings by day, channel and filter.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
def command(
    path: Path,
    filters: tuple[str, ...],
    channels: tuple[str, ...],
    day: str | None,
    since: str | None,
    until: str | None,
    time_zone: str | None,
    report: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List what the receiver has caught, oldest first. It may be running or not."""
    from stbfilter.api.events import selected
    from stbfilter.config.loader import load
    from stbfilter.config.receiver import Config
    from stbfilter.storage.zones import time_zone as find_zone

    if as_json and as_csv:
        raise UsageError("choose either --json or --csv")
    if day and (since or until):
        raise UsageError("choose either --date, or --since and --until")
    zone = find_zone(time_zone)
    start, end = moment_of(day or since, zone, 0), moment_of(day or until, zone, 1)
    if start is not None and end is not None and start >= end:
        raise UsageError("--since must come before --until")
    config = load(path, Config)
    with selected(config, filters, channels, start, end) as found:
        if found is None:
            return complain(
                f"no events yet: the receiver has not run in {config.state_dir}", "note"
            )
        if as_csv and isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        show = _show_report if report else _show_events
        show(*found, zone, "json" if as_json else "csv" if as_csv else "table")


def moment_of(text: str | None, zone: tzinfo | None, days_on: int) -> float | None:
    """A time, or midnight `days_on` days after a day begins."""
    from stbfilter.storage.zones import day_start

    if text is None:
        return None
    today = datetime.now(zone).date()
    named = {"today": today, "yesterday": today - timedelta(days=1)}.get(text.lower())
    try:
        if named or len(text) <= len("2027-01-31"):
            return day_start((named or date.fromisoformat(text)) + timedelta(days=days_on), zone)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f"cannot read '{text}' as a day or a time; write 2027-01-31 or 2027-01-31T18:00"
        ) from None


def _show_events(db: "Connection", selection: "Selection", zone: tzinfo | None, form: str) -> None:
    from stbfilter.storage import export
    from stbfilter.storage.events import all_events, count_events
    from stbfilter.storage.zones import zone_name

    if form == "json":
        return print_json(map(export.event_json, all_events(db, selection)))
    if form == "csv":
        return export.write_events_csv(sys.stdout, all_events(db, selection), zone)
    rows = (
        (
            f"{datetime.fromtimestamp(event.start, zone):%Y-%m-%d %H:%M:%S}",
            event.channel,
            event.filter,
            export.length_text(event.end - event.start),
            _remarks(event),
            f"{event.score:.2f}",
            event.recording or "",
        )
        for event in all_events(db, selection)
    )
    print_table(("Start", "Channel", "Filter", "Length", "Airing", "Score", "Recording"), rows)
    note = f"events: {count_events(db, selection):,}; time zone: {zone_name(zone)}"
    complain(f"{note}; --report adds the time that was not watched", "note")


def _remarks(event: "Event") -> str:
    remarks = (
        "on air" if event.open else {True: "whole", False: "partial", None: ""}[event.whole],
        f"differs in {' and '.join(event.differs)}" if event.differs else "",
        "not checked" if event.checked is False else "",
        "found afterwards" if event.afterwards else "",
        "unsettled" if event.unsettled else "",
        f"resembles {' and '.join(event.resembles)}" if event.resembles else "",
    )
    return ", ".join(filter(None, remarks))


def _show_report(db: "Connection", selection: "Selection", zone: tzinfo | None, form: str) -> None:
    from stbfilter.storage import export
    from stbfilter.storage.coverage import first_start
    from stbfilter.storage.report import report
    from stbfilter.storage.zones import zone_name

    counts = report(db, selection, zone)
    if form == "json":
        return print_json(export.report_records(counts, zone))
    if form == "csv":
        return export.write_report_csv(sys.stdout, counts, zone)
    rows = (
        (
            *(str(row.day), row.channel or "-", row.filter or "-"),
            *map(str, (row.whole, row.partial, row.on_air, row.differs)),
            export.length_text(row.aired_s),
            export.describe_causes(row.causes),
        )
        for row in counts
    )
    counted = ("Whole", "Partial", "On air", "Differ")
    print_table(("Day", "Channel", "Filter", *counted, "Aired", "Not watched"), rows)
    note = f"time zone: {zone_name(zone)}"
    if (began := first_start(db)) and began > (selection.since or 0):
        note += f"; watching began at {datetime.fromtimestamp(began, zone):%Y-%m-%d %H:%M}"
    complain(note, "note")


def print_json(records: Iterable[dict[str, Any]]) -> None:
    sys.stdout.writelines(f"{json.dumps(record)}\n" for record in records)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A block at a time, with columns that only widen. rich's own tables hold every row."""
    from rich.cells import cell_len

    lines, widths = chain([header], rows), [0] * (len(header) - 1)
    while block := [
        [c if c.isprintable() else printable(c) for c in row] for row in islice(lines, _BLOCK_ROWS)
    ]:
        columns = zip(widths, zip(*block, strict=True), strict=False)
        widths = [max(width, *map(cell_len, set(column))) for width, column in columns]
        for *cells, last in block:
            padded = (c + " " * (w - cell_len(c)) for c, w in zip(cells, widths, strict=True))
            print("  ".join([*padded, last]).rstrip())
