"""Reconciles an uploaded sheet, and writes the findings to a file."""

import json
from contextlib import closing
from pathlib import Path
from typing import Literal

from stbfilter.reconcile import export
from stbfilter.reconcile.bookings import SheetStyle, read_bookings
from stbfilter.reconcile.verdicts import reconcile
from stbfilter.storage.database import connect
from stbfilter.storage.zones import zone_name

MAX_LISTED_EXTRAS = 10_000


def write_findings(
    sheet: bytes,
    style: SheetStyle,
    tolerance_s: float,
    form: Literal["csv", "json"],
    state_dir: Path,
    target: Path,
) -> None:
    bookings = read_bookings(sheet, style)
    with closing(connect(state_dir)) as db:
        findings = reconcile(db, bookings, tolerance_s, style.zone, style.edge_s)
    with target.open("w", encoding="utf-8", newline="") as out:
        if form == "csv":
            return export.write_findings_csv(out, findings, style.zone)
        listed = list(map(export.finding_json, findings[: len(bookings) + MAX_LISTED_EXTRAS]))
        counts = export.count_verdicts(findings)
        out.write(
            json.dumps({"items": listed, "counts": counts, "time_zone": zone_name(style.zone)})
        )
