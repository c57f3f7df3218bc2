"""Events and reports as JSON and as CSV."""

import csv
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from typing import Any, TextIO

from stbfilter.storage.events import Event
from stbfilter.storage.report import ReportRow

_EVENT_COLUMNS = (
    *("date", "time", "channel", "filter", "duration_s", "whole", "coverage", "score", "title"),
    *("start", "end", "clip_start_s", "clip_end_s", "recording", "id"),
)
_REPORT_COLUMNS = ReportRow._fields
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def iso_time(unix_time: float) -> str:
    moment = datetime.fromtimestamp(unix_time, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event_json(event: Event) -> dict[str, Any]:
    fields = {key: _rounded(value) for key, value in event._asdict().items()}
    return fields | {
        "start": iso_time(event.start),
        "end": iso_time(event.end),
        "duration_s": round(event.end - event.start, 3),
    }


def report_json(row: ReportRow) -> dict[str, Any]:
    return row._asdict() | {
        "day": row.day.isoformat(),
        "aired_s": round(row.aired_s, 1),
        "not_watched_s": round(row.not_watched_s, 1),
        "causes": {cause: round(seconds, 1) for cause, seconds in row.causes.items()},
    }


def write_events_csv(out: TextIO, events: Iterable[Event], zone: tzinfo | None) -> None:
    """`date` and `time` are in the zone, in a form that spreadsheets take as such."""

    def record(event: Event) -> dict[str, Any]:
        day, clock = f"{datetime.fromtimestamp(event.start, zone):%Y-%m-%d %H:%M:%S}".split()
        return event_json(event) | {"date": day, "time": clock}

    _write_csv(out, _EVENT_COLUMNS, map(record, events))


def write_report_csv(out: TextIO, rows: Iterable[ReportRow]) -> None:
    records = (report_json(row) | {"causes": describe_causes(row.causes)} for row in rows)
    _write_csv(out, _REPORT_COLUMNS, records)


def describe_causes(causes: dict[str, float]) -> str:
    longest_first = sorted(causes, key=lambda cause: -causes[cause])
    return ", ".join(f"{cause} {clock_time(causes[cause])}" for cause in longest_first)


def clock_time(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _write_csv(out: TextIO, columns: tuple[str, ...], records: Iterable[dict[str, Any]]) -> None:
    """`out` must encode as UTF-8 and leave line ends alone."""
    out.write("\ufeff")  # without it, Excel reads the file in the local code page
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    parts = " ".join(value.split()).split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(_FORMULA_STARTS) else p for p in parts)


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value
