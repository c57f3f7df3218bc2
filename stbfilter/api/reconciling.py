"""Whether a campaign aired as it was booked."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from stbfilter.api.events import selected
from stbfilter.errors import StbfilterError, UsageError
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.config.values import parse_duration_s
lazy from stbfilter.reconcile import verdicts
lazy from stbfilter.reconcile.bookings import NightDates, SheetStyle, read_bookings
lazy from stbfilter.reconcile.cells import MAX_BYTES
lazy from stbfilter.reconcile.spellings import DateOrder
lazy from stbfilter.reconcile.verdicts import AuditFinding
lazy from stbfilter.storage import zones


def reconcile(
    bookings: str | PathLike[str],
    config: str | PathLike[str],
    *,
    tolerance: str | float = "5m",
    time_zone: str | None = None,
    date_order: DateOrder | None = None,
    night_dates: NightDates | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[AuditFinding]:
    """A verdict for each row of a CSV or XLSX sheet, in its order, and then the extra airings.

    `config` is the receiver's configuration file. The rest are as `stbfilter reconcile` has them.
    """
    try:
        tolerance_s = parse_duration_s(tolerance)
    except ValueError as error:
        raise UsageError(f"the tolerance: {error}") from None
    settings, zone = load(Path(config), Config), zones.time_zone(time_zone)
    style = SheetStyle(zone, settings.day_start_s, date_order, night_dates, columns or {})
    try:
        with Path(bookings).open("rb") as file:
            booked = read_bookings(file.read(MAX_BYTES + 1), style)
    except OSError as error:
        raise UsageError(f"cannot read {bookings}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{bookings}: {error}") from None
    with selected(settings) as found:
        if found is None:
            raise StbfilterError(
                f"the receiver has not run in {settings.state_dir}; start it with `stbfilter run`"
            )
        return verdicts.reconcile(found[0], booked, tolerance_s, zone, settings.day_start_s)
