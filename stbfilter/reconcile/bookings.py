"""Reads a booking sheet."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from stbfilter.config.names import MAX_NAME_LENGTH, tidy_name
from stbfilter.errors import UsageError
from stbfilter.reconcile import spellings
from stbfilter.reconcile.cells import grids
from stbfilter.reconcile.columns import FIELDS, find_columns, is_whole
from stbfilter.reconcile.spellings import DAY_S, ClockTime, DateOrder, plain
from stbfilter.storage.zones import time_zone

MAX_BOOKINGS = 100_000
_MAX_ROWS_ABOVE_HEADER = 100
_FOOTER = re.compile(r"(grand |sub ?)?totale?s?\b|summe\b|gesamt\b|#")

NightDates = Literal["broadcast", "calendar"]


class SheetStyle(NamedTuple):
    """What a sheet may not say of itself."""

    zone: tzinfo | None = None
    edge_s: float = 0
    """How long after midnight a broadcast day begins."""
    date_order: DateOrder | None = None
    night_dates: NightDates | None = None
    """Whether a time before that edge stands beside the date of the evening before, or its own."""
    columns: Mapping[str, str] = {}
    """The titles of columns that would not be recognised, by field."""


class Booking(NamedTuple):
    """One row of a sheet."""

    worksheet: str | None
    row: int
    channel: str
    spot: str
    times: tuple[float, ...]
    """Unix time. There are two in the hour that the end of summer time repeats."""


class _SheetRow(NamedTuple):
    """A row whose date cannot be settled until all are read."""

    worksheet: str | None
    row: int
    channel: str
    spot: str
    date: str
    clock: ClockTime
    is_one_cell: bool


def read_bookings(data: bytes, style: SheetStyle) -> list[Booking]:
    """Raises UsageError at the first row that is unclear, so that none is passed over."""
    if unknown := style.columns.keys() - set(FIELDS):
        raise UsageError(f"there is no column '{min(unknown)}'; they are {', '.join(FIELDS)}")
    rows = list(islice(_written(data, style), MAX_BOOKINGS + 1))
    if len(rows) > MAX_BOOKINGS:
        raise UsageError(f"more than the limit of {MAX_BOOKINGS:,} bookings; split the sheet")
    if not rows:
        raise UsageError("there is no booking under the header")
    days, night_s = _days(rows, style.date_order), _night_s(rows, style)
    bookings = []
    for row in rows:
        seconds = row.clock.seconds
        seconds += DAY_S if seconds < night_s and not row.is_one_cell else 0
        wall = datetime.combine(days[row.date], time(), row.clock.zone or style.zone)
        wall += timedelta(seconds=seconds)
        first, second = wall.timestamp(), wall.replace(fold=1).timestamp()
        bookings.append(Booking(*row[:4], (first, second) if second > first else (first,)))
    return bookings


def _written(data: bytes, style: SheetStyle) -> Iterator[_SheetRow]:
    nearest: dict[str, int] = {}
    for worksheet, rows in grids(data):
        for _, header in islice(rows, _MAX_ROWS_ABOVE_HEADER):
            places = find_columns(header, style.columns)
            nearest = max(nearest, places, key=lambda found: (is_whole(found), len(found)))
            if is_whole(places):
                yield from _under(header, places, worksheet, rows)
                if worksheet is None:
                    return
                break
    if not is_whole(nearest):
        missing = [field for field in FIELDS if field not in nearest]
        raise UsageError(
            f"found no column for the {' or '.join(missing)}; title the columns "
            f"{', '.join(FIELDS)}, or name yours with --column {missing[-1]}=TITLE"
        )


def _under(
    header: list[str],
    places: dict[str, int],
    worksheet: str | None,
    rows: Iterator[tuple[int, list[str]]],
) -> Iterator[_SheetRow]:
    date_at, time_at = places.get("date", places.get("time")), places.get("time")
    wanted = date_at, time_at, places["channel"], places["spot"], places.get("zone")
    is_utc = re.search(r"\b(utc|gmt)\b(?![-+])", plain(header[time_at or date_at or 0]))
    tidy, moment_of, read_time = cache(tidy_name), cache(_moment), cache(spellings.read_time)
    for number, row in rows:
        day, clock, channel, spot, zone = (
            tidy(row[at]) if at is not None and at < len(row) else "" for at in wanted
        )
        first = next(filter(None, row), "")
        is_aside = _FOOTER.match(first.strip().lower()) and not (channel and spot and day != first)
        if is_aside or not (channel or spot or clock) or row == header:
            continue
        if sum(map(bool, row)) == 1:  # a heading between the rows
            continue
        where = _where(worksheet, number)
        (day_text, day_clock), (_, own_clock) = moment_of(day), moment_of(clock)
        is_one_cell = time_at in (None, date_at)
        clock_text = day_clock if is_one_cell else own_clock or plain(clock)
        for field, text in zip(FIELDS, (day_text, clock_text, channel, spot), strict=True):
            if not 0 < len(text) <= MAX_NAME_LENGTH:
                fault = "is too long; close any quotation mark" if text else "is empty; fill it in"
                raise UsageError(f"{where}: the {field} {fault}, or delete the row")
        try:
            read = read_time(clock_text)
        except ValueError:
            raise UsageError(
                f"{where}: cannot read '{clock or day}' as a time; write 20:15, 20:15:30 or 25:10"
            ) from None
        read = ClockTime(read.seconds, read.zone or time_zone(zone) or (UTC if is_utc else None))
        yield _SheetRow(worksheet, number, channel, spot, day_text, read, is_one_cell)


def _moment(text: str) -> tuple[str, str]:
    return spellings.split_moment(plain(text))


def _days(rows: list[_SheetRow], given: DateOrder | None) -> dict[str, date]:
    """What each spelling of a date means. One that is clear settles the order of all."""
    firsts = {row.date: row for row in reversed(rows)}
    readings = {}
    for row in sorted(firsts.values(), key=lambda row: row.row):
        try:
            readings[row.date] = spellings.readings(row.date)
        except ValueError:
            raise _fault(row, f"cannot read '{row.date}' as a date; write 2027-01-31") from None
    orders = [given] if given else spellings.fitting_orders(readings)
    for text, days in readings.items():
        if not days.keys() >= set(orders):
            fault = f"'{text}' is not in the sheet's order, {orders[0]}; write 2027-01-31"
            raise _fault(firsts[text], fault)
        if len(meant := {f"{days[order]:%-d %B}" for order in orders}) > 1:
            fault = f"'{text}' may be {' or '.join(sorted(meant))}"
            raise _fault(firsts[text], f"{fault}; choose the date order (--date-order dmy or mdy)")
    return {text: days[orders[0]] for text, days in readings.items()}


def _night_s(rows: list[_SheetRow], style: SheetStyle) -> float:
    """Times before this are on the day after their date."""
    if style.night_dates:
        return style.edge_s if style.night_dates == "broadcast" else 0
    early = [row for row in rows if row.clock.seconds < style.edge_s and not row.is_one_cell]
    # A sheet that writes 25:10 for the night after a date does not also write 01:10 for it.
    if early and all(row.clock.seconds < DAY_S for row in rows):
        raise _fault(
            early[0],
            "this time is before day_start, so it may be in the night after its date or on the "
            "date itself; choose the night dates (--night-dates broadcast or calendar)",
        )
    return 0


def _where(worksheet: str | None, number: int) -> str:
    return f"line {number}" if worksheet is None else f"'{worksheet}', row {number}"


def _fault(row: _SheetRow, message: str) -> UsageError:
    return UsageError(f"{_where(row.worksheet, row.row)}: {message}")
