"""Findings as JSON and as CSV."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any, TextIO, get_args

from stbfilter.reconcile.verdicts import AuditFinding, Verdict
from stbfilter.storage.export import iso_time, write_csv
from stbfilter.storage.zones import zone_name

_COLUMNS = (
    *("verdict", "channel", "spot", "booked", "start", "offset_s", "duration_s", "note"),
    *("event", "row", "worksheet", "time_zone"),
)


def finding_json(finding: AuditFinding) -> dict[str, Any]:
    verdict, channel, spot, booked, start, end, event, note, row, worksheet = finding
    return {
        "verdict": verdict,
        "channel": channel,
        "spot": spot,
        "booked": booked and iso_time(booked),
        "start": start and iso_time(start),
        "end": end and iso_time(end),
        "offset_s": round(start - booked, 1) if start and booked else None,
        "duration_s": round(end - start, 1) if start and end else None,
        "event": event,
        "note": note,
        "row": row,
        "worksheet": worksheet,
    }


def write_findings_csv(out: TextIO, findings: Iterable[AuditFinding], zone: tzinfo | None) -> None:
    name = zone_name(zone)

    def record(finding: AuditFinding) -> dict[str, Any]:
        booked, start = (wall_time(at, zone) for at in (finding.booked, finding.start))
        return finding_json(finding) | {"booked": booked, "start": start, "time_zone": name}

    write_csv(out, _COLUMNS, map(record, findings))


def wall_time(unix_time: float | None, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(unix_time, zone):%Y-%m-%d %H:%M:%S}" if unix_time else ""


def count_verdicts(findings: Iterable[AuditFinding]) -> dict[Verdict, int]:
    counts = Counter(finding.verdict for finding in findings)
    return {verdict: counts[verdict] for verdict in get_args(Verdict)}
