"""`stbfilter events`: what the receiver has caught, as a list or as a daily report."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import date, datetime, timedelta, tzinfo
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stbfilter.cli.console import complain, printable
from stbfilter.cli.options import config_file
from stbfilter.errors import UsageError

if TYPE_CHECKING:
    from sqlite3 import Connection

    from stbfilter.storage.events import Selection


@click.command("events")
@config_file
@click.option("--filter", "filter_name", metavar="NAME", help="Only this filter.")
@click.option("--channel", metavar="NAME", help="Only this channel.")
@click.option("--date", "day", metavar="DAY", help="One day: 2027-01-31, today or yesterday.")
@click.option("--since", metavar="WHEN", help="From this day, or this time: 2027-01-31T18:00.")
@click.option("--until", metavar="WHEN", help="To the end of this day, or to this time.")
@click.option("--time-zone", metavar="ZONE", help="Such as Europe/Rome. [default: local]")
@click.option("--report", is_flag=True, help="Count airings by day, channel and filter.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
def command(
    path: Path,
    filter_name: str | None,
    channel: str | None,
    day: str | None,
    since: str | None,
    until: str | None,
    time_zone: str | None,
    report: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List what the receiver has caught, oldest first. It may be running or not."""
    from stbfilter.config.loader import load
    from stbfilter.config.names import tidy_name
    from stbfilter.config.receiver import Config
    from stbfilter.storage import database, events
    from stbfilter.storage.report import time_zone as find_zone

    if as_json and as_csv:
        raise UsageError("choose either --json or --csv")
    if day and (since or until):
        raise UsageError("choose either --date, or --since and --until")
    zone = find_zone(time_zone)
    start, end = _moment(day or since, zone, 0), _moment(day or until, zone, 1)
    if start is not None and end is not None and start >= end:
        raise UsageError("--since must come before --until")
    names = (tidy_name(name) if name else None for name in (filter_name, channel))
    selection = events.Selection(next(names), next(names), start, end)
    state_dir = load(path, Config).state_dir
    if (db := database.connect_to_read(state_dir)) is None:
        return complain(f"no events yet: the receiver has not run in {state_dir}", "note")
    with closing(db), database.explained(state_dir / database.FILE_NAME):
        if as_csv and isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        _note_unknown_names(db, selection)
        show = _show_report if report else _show_events
        show(db, selection, zone, "json" if as_json else "csv" if as_csv else "table")


def _moment(text: str | None, zone: tzinfo | None, days_on: int) -> float | None:
    """A time, or midnight `days_on` days after a day begins."""
    from stbfilter.storage.report import day_start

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


def _note_unknown_names(db: "Connection", selection: "Selection") -> None:
    """A mistyped name must not pass for a quiet day."""
    from stbfilter.config.lineup import suggestion
    from stbfilter.storage.events import names_seen

    for column, name in (("filter", selection.filter), ("channel", selection.channel)):
        if name and name not in (seen := names_seen(db, column)):
            complain(f"no event has ever had the {column} '{name}'{suggestion(name, seen)}", "note")


def _show_events(db: "Connection", selection: "Selection", zone: tzinfo | None, form: str) -> None:
    from stbfilter.storage import export
    from stbfilter.storage.events import all_events

    events = all_events(db, selection)
    if form == "json":
        return _print_json(map(export.event_json, events))
    if form == "csv":
        return export.write_events_csv(sys.stdout, events, zone)
    rows = [
        (
            f"{datetime.fromtimestamp(event.start, zone):%Y-%m-%d %H:%M:%S}",
            event.channel,
            event.filter,
            export.clock_time(event.end - event.start),
            "on air" if event.open else {True: "whole", False: "partial", None: ""}[event.whole],
            f"{event.score:.2f}",
            event.recording or "",
        )
        for event in events
    ]
    _print_table(("Start", "Channel", "Filter", "Length", "Airing", "Score", "Recording"), rows)
    complain(f"events: {len(rows):,}; --report adds the time that was not watched", "note")


def _show_report(db: "Connection", selection: "Selection", zone: tzinfo | None, form: str) -> None:
    from stbfilter.storage import export
    from stbfilter.storage.report import report

    counts = report(db, selection, zone)
    if form == "json":
        return _print_json(map(export.report_json, counts))
    if form == "csv":
        return export.write_report_csv(sys.stdout, counts)
    rows = [
        (
            *map(str, (row.day, row.channel or "-", row.filter or "-", row.whole, row.partial)),
            export.clock_time(row.aired_s),
            export.describe_causes(row.causes),
        )
        for row in counts
    ]
    _print_table(("Day", "Channel", "Filter", "Whole", "Partial", "Aired", "Not watched"), rows)


def _print_json(records: Iterable[dict[str, Any]]) -> None:
    sys.stdout.writelines(f"{json.dumps(record)}\n" for record in records)


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """rich's own tables take minutes over a year of events."""
    from rich.cells import cell_len

    table = [header, *([c if c.isprintable() else printable(c) for c in row] for row in rows)]
    widths = [max(map(cell_len, set(column))) for column in list(zip(*table, strict=True))[:-1]]
    for *cells, last in table:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
        print("  ".join([*padded, last]).rstrip())
