"""`stbfilter reconcile`."""

from pathlib import Path
from typing import Any

import click

from stbfilter.cli.console import complain
from stbfilter.cli.options import config_file
from stbfilter.cli.tables import csv_output, print_json, print_table
from stbfilter.errors import UsageError
lazy from stbfilter.api import reconcile
lazy from stbfilter.reconcile import export
lazy from stbfilter.storage.zones import time_zone, zone_name


@click.command("reconcile")
@click.argument("bookings", type=click.Path(path_type=Path))
@config_file
@click.option(
    "--tolerance",
    default="5m",
    show_default=True,
    metavar="LENGTH",
    help="How early or late a spot may start, and still have aired as booked.",
)
@click.option("--time-zone", metavar="ZONE", help="The sheet's, as Europe/Rome. [default: local]")
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
    help="How to read a date such as 03/04/2027.",
)
@click.option(
    "--night-dates",
    type=click.Choice(["broadcast", "calendar"], case_sensitive=False),
    help="Whether a time before day_start has the date of the evening before, or its own.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=TITLE",
    help="The sheet's own title for date, time, channel or spot.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
def command(
    bookings: Path,
    path: Path,
    columns: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Check a booking sheet against what aired.

    BOOKINGS is a CSV or XLSX file with a date, a time, a channel and a spot in each row.
    """
    if as_json and as_csv:
        raise UsageError("choose either --json or --csv")
    titles = {field: title for field, _, title in (text.partition("=") for text in columns)}
    if not all(titles.values()):
        raise UsageError("write --column FIELD=TITLE, as in --column spot=Motif")
    findings = reconcile(bookings, path, columns=titles, **options)
    zone = time_zone(options["time_zone"])
    if as_json:
        return print_json(map(export.finding_json, findings))
    if as_csv:
        return export.write_findings_csv(csv_output(), findings, zone)
    rows = (
        (
            *(str(each.row or ""), export.wall_time(each.booked, zone), each.channel, each.spot),
            *(each.verdict, export.wall_time(each.start, zone), str(each.event or ""), each.note),
        )
        for each in findings
    )
    print_table(("Row", "Booked", "Channel", "Spot", "Verdict", "Aired", "Event", "Note"), rows)
    counts = [f"{n:,} {verdict}" for verdict, n in export.count_verdicts(findings).items() if n]
    complain(f"{', '.join(counts)}; time zone: {zone_name(zone)}", "note")
