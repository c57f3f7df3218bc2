"""`stbfilter events`: what the receiver has caught, as a list or as a daily report."""

from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
lazy from sqlite3 import Connection

import click

from stbfilter.cli.console import complain
from stbfilter.cli.options import config_file
from stbfilter.cli.tables import csv_output, print_json, print_table
from stbfilter.errors import UsageError
lazy from stbfilter.api.events import chosen_tags, selected
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.config.tags import Tagged
lazy from stbfilter.storage import export
lazy from stbfilter.storage.coverage import first_start
lazy from stbfilter.storage.events import Event, Selection, all_events, count_events
lazy from stbfilter.storage.report import report
lazy from stbfilter.storage.zones import day_of, day_start, zone_name
lazy from stbfilter.storage.zones import time_zone as find_zone


@click.command("events")
@config_file
@click.option("--filter", "filters", multiple=True, metavar="NAME", help="Only these filters.")
@click.option("--channel", "channels", multiple=True, metavar="NAME", help="Only these channels.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only filters with these tags.")
@click.option("--date", "day", metavar="DAY", help="One day: 2027-01-31, today or yesterday.")
@click.option("--since", metavar="WHEN", help="From this day, or this time: 2027-01-31T18:00.")
@click.option("--until", metavar="WHEN", help="To the end of this day, or to this time.")
@click.option("--time-zone", metavar="ZONE", help="Such as Europe/Rome. [default: local]")
@click.option("--report", is_flag=True, help="Count airings by day, channel and filter.")
@click.option("--by-tag", is_flag=True, help="As --report, with tags in place of filters.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
def command(
    path: Path,
    filters: tuple[str, ...],
    channels: tuple[str, ...],
    tags: tuple[str, ...],
    day: str | None,
    since: str | None,
    until: str | None,
    time_zone: str | None,
    report: bool,
    by_tag: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List what the receiver has caught, oldest first. It may be running or not."""
    if as_json and as_csv:
        raise UsageError("choose either --json or --csv")
    if day and (since or until):
        raise UsageError("choose either --date, or --since and --until")
    zone, config = find_zone(time_zone), load(path, Config)
    edge_s = config.day_start_s
    start, end = moment_of(day or since, zone, edge_s, 0), moment_of(day or until, zone, edge_s, 1)
    if start is not None and end is not None and start >= end:
        raise UsageError("--since must come before --until")
    with selected(config, filters, channels, start, end, tags) as found:
        if found is None:
            return complain(
                f"no events yet: the receiver has not run in {config.state_dir}", "note"
            )
        form = "json" if as_json else "csv" if as_csv else "table"
        if not (report or by_tag):
            return _show_events(*found, zone, form)
        tagged = chosen_tags(found[0], config, tags) if by_tag else None
        if tagged == {}:
            raise UsageError("no filter has a tag; set `tags`, or put examples in subfolders")
        _show_report(*found, zone, form, edge_s, tagged)


def moment_of(text: str | None, zone: tzinfo | None, edge_s: float, days_on: int) -> float | None:
    """A time, or the start of the day that comes `days_on` days after a day."""
    if text is None:
        return None
    today = day_of(datetime.now().timestamp(), zone, edge_s)
    named = {"today": today, "yesterday": today - timedelta(days=1)}.get(text.lower())
    try:
        if named or len(text) <= len("2027-01-31"):
            return day_start(
                (named or date.fromisoformat(text)) + timedelta(days=days_on), zone, edge_s
            )
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except ValueError, OverflowError:
        raise UsageError(
            f"cannot read '{text}' as a day or a time; write 2027-01-31 or 2027-01-31T18:00"
        ) from None


def _show_events(db: Connection, selection: Selection, zone: tzinfo | None, form: str) -> None:
    if form == "json":
        return print_json(map(export.event_json, all_events(db, selection)))
    if form == "csv":
        return export.write_events_csv(csv_output(), all_events(db, selection), zone)
    rows = (
        (
            f"{datetime.fromtimestamp(event.start, zone):%Y-%m-%d %H:%M:%S}",
            event.channel,
            event.filter,
            export.length_text(event.end - event.start),
            _remarks(event),
            f"{event.score:.2f}",
            str(event.id),
            event.recording or "",
        )
        for event in all_events(db, selection)
    )
    header = "Start", "Channel", "Filter", "Length", "Airing", "Score", "Event", "Recording"
    print_table(header, rows)
    note = f"events: {count_events(db, selection):,}; time zone: {zone_name(zone)}"
    complain(f"{note}; --report adds the time that was not watched", "note")


def _remarks(event: Event) -> str:
    remarks = (
        "on air" if event.open else {True: "whole", False: "partial", None: ""}[event.whole],
        f"differs in {' and '.join(event.differs)}" if event.differs else "",
        "not checked" if event.checked is False else "",
        f"held back by its {event.held}" if event.held else "",
        "found afterwards" if event.afterwards else "",
        "unsettled" if event.unsettled else "",
        f"resembles {' and '.join(event.resembles)}" if event.resembles else "",
    )
    return ", ".join(filter(None, remarks))


def _show_report(
    db: Connection,
    selection: Selection,
    zone: tzinfo | None,
    form: str,
    edge_s: float,
    by_tag: Tagged | None,
) -> None:
    counts = report(db, selection, zone, edge_s=edge_s, by_tag=by_tag)
    by: export.Grouping = "tag" if by_tag else "filter"
    if form == "json":
        return print_json(export.report_records(counts, zone, by))
    if form == "csv":
        return export.write_report_csv(csv_output(), counts, zone, by)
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
    print_table(("Day", "Channel", by.title(), *counted, "Aired", "Not watched"), rows)
    note = f"time zone: {zone_name(zone)}"
    if edge_s:
        note += f"; days begin at {export.clock_text(edge_s)}"
    if (began := first_start(db)) and began > (selection.since or 0):
        note += f"; watching began at {datetime.fromtimestamp(began, zone):%Y-%m-%d %H:%M}"
    complain(note, "note")
