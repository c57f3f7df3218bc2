"""Events and reports as JSON and as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal, TextIO

from stbfilter.storage.events import Event
from stbfilter.storage.report import ReportRow
from stbfilter.storage.zones import zone_name

Grouping = Literal["filter", "tag"]

_EVENT_COLUMNS = (
    *("date", "time", "channel", "filter", "duration_s", "whole", "coverage", "score", "title"),
    *("start", "end", "clip_start_s", "clip_end_s", "recording", "id"),
    *("differs", "resembles", "checked", "open", "time_zone", "afterwards", "unsettled"),
)
_REPORT_COLUMNS = (*ReportRow._fields, "time_zone")
_FORMULA = re.compile(
    r"""^(?=[ "]*[-=+@＝＋－＠])"""
    # Where the list separator is a semicolon, a cell starts after each one. There, only what
    # could compute or call something is marked, and "Sale; -20%" stays as it is.
    r"""|(?<=;)(?=[ "]*(?:[=＝]|[-+@＋－＠][^;]*(?:\w\(|\|)))"""
)


def iso_time(unix_time: float) -> str:
    moment = datetime.fromtimestamp(unix_time, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event_json(event: Event) -> dict[str, Any]:
    fields = {key: _rounded(value) for key, value in event._asdict().items()}
    return fields | {
        "start": iso_time(event.start),
        "end": iso_time(event.end),
        "duration_s": round(event.end - event.start, 3),
        "difference": event.difference and event.difference._asdict(),
    }


def report_records(
    rows: Iterable[ReportRow], zone: tzinfo | None, by: Grouping = "filter"
) -> Iterator[dict[str, Any]]:
    """Rows for a JSON export, each with the zone in which its day began."""
    named = {"time_zone": zone_name(zone)}
    for row in rows:
        yield {by if key == "filter" else key: v for key, v in report_json(row).items()} | named


def report_json(row: ReportRow) -> dict[str, Any]:
    return row._asdict() | {
        "day": row.day.isoformat(),
        "aired_s": round(row.aired_s, 1),
        "not_watched_s": round(row.not_watched_s, 1),
        "causes": {cause: round(seconds, 1) for cause, seconds in row.causes.items()},
    }


def write_events_csv(out: TextIO, events: Iterable[Event], zone: tzinfo | None) -> None:
    """`date` and `time` are in the zone, in a form that spreadsheets take as such."""
    name = zone_name(zone)

    def record(event: Event) -> dict[str, Any]:
        day, clock = f"{datetime.fromtimestamp(event.start, zone):%Y-%m-%d %H:%M:%S}".split()
        return event_json(event) | {"date": day, "time": clock, "time_zone": name}

    write_csv(out, _EVENT_COLUMNS, map(record, events))


def write_report_csv(
    out: TextIO, rows: Iterable[ReportRow], zone: tzinfo | None, by: Grouping = "filter"
) -> None:
    records = (r | {"causes": describe_causes(r["causes"])} for r in report_records(rows, zone, by))
    write_csv(out, tuple(by if c == "filter" else c for c in _REPORT_COLUMNS), records)


def describe_causes(causes: dict[str, float]) -> str:
    longest_first = sorted(causes, key=lambda cause: -causes[cause])
    return ", ".join(f"{cause} for {length_text(causes[cause])}" for cause in longest_first)


def clock_text(seconds: float) -> str:
    """A time of day, such as "06:00"."""
    return "{:02}:{:02}".format(*divmod(round(seconds) // 60, 60))


def length_text(seconds: float) -> str:
    """Such as "18 h 31 min 56 s", which nobody takes for a time of day."""
    minutes, second = divmod(round(seconds), 60)
    parts = {"h": minutes // 60, "min": minutes % 60, "s": second}
    return " ".join(f"{n} {unit}" for unit, n in parts.items() if n) or f"{round(seconds, 1):g} s"


def write_csv(out: TextIO, columns: tuple[str, ...], records: Iterable[dict[str, Any]]) -> None:
    """`out` must encode as UTF-8 and leave line ends alone."""
    out.write("\ufeff")  # without it, Excel reads the file in the local code page
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)


def _cell(value: Any) -> Any:
    if isinstance(value, tuple):
        value = ", ".join(value)
    return _FORMULA.sub("'", " ".join(value.split())) if isinstance(value, str) else value


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value
