"""Writes events or the report to a file, for a download."""

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

from stbfilter.config.tags import Tagged
from stbfilter.storage import export
from stbfilter.storage.database import connect
from stbfilter.storage.events import Selection, all_events
from stbfilter.storage.report import report
from stbfilter.storage.zones import time_zone


class Order(NamedTuple):
    """What to export, and how."""

    what: Literal["events", "report"]
    format: Literal["csv", "json"]
    selection: Selection
    zone: str | None
    edge_s: float = 0
    by_tag: Tagged | None = None


def write_export(order: Order, state_dir: Path, target: Path) -> None:
    selection, zone = order.selection, time_zone(order.zone)
    with closing(connect(state_dir)) as db, target.open("w", encoding="utf-8", newline="") as out:
        rows = report(db, selection, zone, edge_s=order.edge_s, by_tag=order.by_tag)
        by: export.Grouping = "filter" if order.by_tag is None else "tag"
        match order.what, order.format:
            case "events", "csv":
                export.write_events_csv(out, all_events(db, selection), zone)
            case "events", "json":
                _write_array(out, map(export.event_json, all_events(db, selection)))
            case "report", "csv":
                export.write_report_csv(out, rows, zone, by)
            case "report", "json":
                _write_array(out, export.report_records(rows, zone, by))


def _write_array(out: TextIO, records: Iterable[dict[str, Any]]) -> None:
    out.write("[")
    for index, record in enumerate(records):
        out.write(f"{',' if index else ''}\n{json.dumps(record)}")
    out.write("\n]\n")
