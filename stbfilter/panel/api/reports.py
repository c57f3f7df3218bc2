"""The airing report, and exports of it and of events."""

import asyncio
import sqlite3
import time
from collections import defaultdict
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Annotated, Literal, Self

from aiohttp import web
from pydantic import AfterValidator, Field, model_validator

from stbfilter.panel.api.common import KnownName, attachment, remove
from stbfilter.panel.api.events import Choice
from stbfilter.panel.jobs.exports import Order, write_export
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.storage import activity, coverage, filter_use
from stbfilter.storage.events import Selection
from stbfilter.storage.export import report_json
from stbfilter.storage.report import day_start, report, time_zone

routes = Endpoints()

MAX_DAYS = 366
MAX_OFFSET = 5000
EXPORT_TYPES = {"csv": "text/csv", "json": "application/json"}


def _in_range(day: date) -> date:
    if not 1971 <= day.year <= 2999:
        raise ValueError("expected a date from 1971 to 2999")
    return day


Day = Annotated[date, AfterValidator(_in_range)]


class Zoned(Schema):
    zone: str | None = Field(None, pattern=r"^[A-Za-z0-9_+/-]{1,64}$", examples=["Europe/Rome"])
    """The time zone in which days begin. The default is the receiver's."""


class Period(Zoned):
    first_day: Day
    last_day: Day
    filter: KnownName | None = None
    channel: KnownName | None = None

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        if not 0 <= (self.last_day - self.first_day).days < MAX_DAYS:
            raise ValueError(f"the last day must be the first or later, within {MAX_DAYS} days")
        return self

    def selection(self) -> Selection:
        return self.on_days(self.first_day, self.last_day)

    def on_days(self, first: date, last: date) -> Selection:
        zone = time_zone(self.zone)
        until = day_start(last + timedelta(days=1), zone)
        return Selection(self.filter, self.channel, day_start(first, zone), until)


class ReportQuery(Period):
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    limit: int = Field(100, ge=1, le=1000)


class Formatted(Zoned):
    format: Literal["csv", "json"] = "csv"


class ReportExport(Period, Formatted):
    pass


class EventExport(Choice, Formatted):
    pass


class DayTotal(Schema):
    day: date
    whole: int
    """Every match of a picture filter counts as whole."""
    partial: int
    aired_s: float


class ShownRow(DayTotal):
    """A channel on which nothing aired that day has a row of zeros, and so has a filter that
    aired nowhere."""

    channel: str | None
    filter: str | None
    not_watched_s: float
    """The time in which this channel was not watched, or not for this filter."""
    causes: dict[str, float]
    """`not_watched_s` by cause."""


class AiringTotals(Schema):
    rows: list[ShownRow]
    more: bool
    days: list[DayTotal]
    channel_time_s: float
    """The period's length, from the receiver's first day until now, times its channels."""
    not_watched: dict[str, float]
    """The seconds of `channel_time_s` that were not watched, by cause."""


@routes.add("GET", "/api/report")
async def get_report(call: Call, query: ReportQuery) -> AiringTotals:
    """Count airings by day, channel and filter, beside the time that was not watched."""
    database = call.services.database
    days, (rows, channel_time_s, not_watched) = await asyncio.gather(
        database.run(_days, query),
        database.run(lambda db: (_rows(db, query), *_coverage(db, query))),
    )
    return AiringTotals(
        rows=rows[: query.limit],
        more=len(rows) > query.limit,
        days=days,
        channel_time_s=channel_time_s,
        not_watched=not_watched,
    )


@routes.add("GET", "/api/exports/report", produces=tuple(EXPORT_TYPES.values()))
async def export_report(call: Call, query: ReportExport) -> web.StreamResponse:
    """Download all rows of the report."""
    name = f"airings-{query.first_day}-to-{query.last_day}"
    return await _export(call, name, Order("report", query.format, query.selection(), query.zone))


@routes.add("GET", "/api/exports/events", produces=tuple(EXPORT_TYPES.values()))
async def export_events(call: Call, query: EventExport) -> web.StreamResponse:
    """Download events, oldest first."""
    return await _export(
        call, "events", Order("events", query.format, query.selection(), query.zone)
    )


def _rows(db: sqlite3.Connection, query: ReportQuery) -> list[ShownRow]:
    """One more than the limit, if there are more."""
    rows = report(db, query.selection(), time_zone(query.zone))
    page = islice(rows, query.offset, query.offset + query.limit + 1)
    return [ShownRow(**report_json(row)) for row in page]


def _days(db: sqlite3.Connection, period: Period) -> list[DayTotal]:
    count = (period.last_day - period.first_day).days + 1
    days = (period.first_day + timedelta(days=number) for number in range(count))
    return [
        DayTotal(day=day, **activity.tally(db, period.on_days(day, day))._asdict()) for day in days
    ]


def _coverage(db: sqlite3.Connection, period: Period) -> tuple[float, dict[str, float]]:
    """The channels' time together, and its unwatched seconds by cause, the longest first."""
    now, zone, selection = time.time(), time_zone(period.zone), period.selection()
    first_day = datetime.fromtimestamp(coverage.first_start(db) or now, zone).date()
    since = max(selection.since or 0, day_start(first_day, zone))
    until = max(since, min(selection.until or now, now))
    channels = [period.channel] if period.channel else coverage.channels_between(db, since, until)
    seconds: dict[str, float] = defaultdict(float)
    unused = filter_use.unused(db, period.filter, since, until) if period.filter else []
    for gaps in coverage.unwatched(db, channels, since, until).values():
        for cause, lost_s in filter_use.seconds_by_cause(gaps, unused).items():
            seconds[cause] += lost_s
    return len(channels) * (until - since), dict(sorted(seconds.items(), key=lambda item: -item[1]))


async def _export(call: Call, name: str, order: Order) -> web.StreamResponse:
    services = call.services
    draft = await asyncio.to_thread(services.examples.waiting.draft)
    try:
        state_dir = services.control.config.state_dir
        await services.lanes.text.run(write_export, order, state_dir, draft)
        file = await asyncio.to_thread(draft.open, "rb")
    finally:
        await remove(draft)
    content_type = f"{EXPORT_TYPES[order.format]}; charset=utf-8"
    return web.Response(body=file, headers=attachment(f"{name}.{order.format}", content_type))
