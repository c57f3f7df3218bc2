"""The airing report, and exports of it and of events."""

import asyncio
import sqlite3
from collections.abc import Callable
from datetime import date, timedelta
from itertools import islice
from typing import Annotated, Any, BinaryIO, Literal, Self

from aiohttp import web
from pydantic import AfterValidator, Field, model_validator

from stbfilter.panel.api.common import attachment, remove
from stbfilter.panel.api.events import Choice
from stbfilter.panel.api.names import Named, chosen_tags
from stbfilter.panel.jobs.exports import Order, write_export
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.storage import activity
from stbfilter.storage.events import Selection
from stbfilter.storage.export import Grouping, clock_text, report_json
from stbfilter.storage.lookup import members
from stbfilter.storage.report import report, report_coverage
from stbfilter.storage.zones import day_start, time_zone, zone_name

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
    """A query that depends on a time zone."""

    zone: str | None = Field(None, pattern=r"^[A-Za-z0-9_+/-]{1,64}$", examples=["Europe/Rome"])
    """The time zone in which days begin. The default is the receiver's."""


class Period(Zoned, Named):
    """Whole days, for some filters and channels."""

    first_day: Day
    last_day: Day
    by: Grouping = "filter"
    """By tag, an airing counts in the row of each of its tags, but once in the totals."""

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        if not 0 <= (self.last_day - self.first_day).days < MAX_DAYS:
            raise ValueError(f"the last day must be the first or later, within {MAX_DAYS} days")
        return self

    async def order(self, call: Call, format: Literal["csv", "json"] = "json") -> Order:
        named, edge_s = await self.named(call), call.services.control.config.day_start_s
        by_tag = await chosen_tags(call, self.tag) if self.by == "tag" else None
        if by_tag is not None:
            named = named._replace(filters=members(by_tag, named.filters))
        order = Order("report", format, named, self.zone, edge_s, by_tag)
        return order._replace(selection=_on_days(order, self.first_day, self.last_day))


class ReportQuery(Period):
    """A page of the report."""

    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    limit: int = Field(100, ge=1, le=1000)


class Formatted(Zoned):
    """The format of an export."""

    format: Literal["csv", "json"] = "csv"


class ReportExport(Period, Formatted):
    """The report to export."""


class EventExport(Choice, Formatted):
    """The events to export."""


class DayTotal(Schema):
    """One day's airings."""

    day: date
    whole: int
    """Every finished match of a picture filter counts as whole."""
    partial: int
    aired_s: float
    on_air: int
    """Airings that have not ended, and so are neither whole nor partial."""
    differs: int
    """How many of them all are not the example, in picture or sound."""


class ShownRow(DayTotal):
    """A channel on which nothing aired that day has a row of zeros, and so has a filter that
    aired nowhere."""

    channel: str | None
    filter: str | None
    tag: str | None = None
    """In place of `filter`, in a report by tag."""
    not_watched_s: float
    """The time in which this channel was not watched, or not for this filter."""
    causes: dict[str, float]
    """`not_watched_s` by cause."""


class AiringTotals(Schema):
    """A page of the report's rows, with the totals of the whole period."""

    rows: list[ShownRow]
    more: bool
    time_zone: str
    day_start: str
    days: list[DayTotal]
    channel_time_s: float
    """The period's length, from the receiver's first start until now, times its channels."""
    not_watched: dict[str, float]
    """The seconds of `channel_time_s` that were not watched, by cause."""


class DayEdge(Schema):
    """When a day begins."""

    day_start: str = Field(examples=["06:00"])


@routes.add("GET", "/api/day")
async def get_day_edge(call: Call) -> DayEdge:
    """Say at what time of day reports begin a day."""
    return DayEdge(day_start=clock_text(call.services.control.config.day_start_s))


@routes.add("GET", "/api/report")
async def get_report(call: Call, query: ReportQuery) -> AiringTotals:
    """Count airings by day, channel and filter, beside the time that was not watched."""
    database, order = call.services.database, await query.order(call)
    days, rows, coverage = await asyncio.gather(
        database.run(_days, query, order),
        database.run(_rows, query, order),
        database.run(report_coverage, order.selection),
    )
    return AiringTotals(
        rows=rows[: query.limit],
        more=len(rows) > query.limit,
        time_zone=zone_name(time_zone(query.zone)),
        day_start=clock_text(order.edge_s),
        days=days,
        channel_time_s=coverage.channel_time_s,
        not_watched=coverage.not_watched,
    )


@routes.add("GET", "/api/exports/report", produces=tuple(EXPORT_TYPES.values()))
async def export_report(call: Call, query: ReportExport) -> web.StreamResponse:
    """Download all rows of the report."""
    name = f"airings-{query.first_day}-to-{query.last_day}"
    return await _export(call, name, await query.order(call, query.format))


@routes.add("GET", "/api/exports/events", produces=tuple(EXPORT_TYPES.values()))
async def export_events(call: Call, query: EventExport) -> web.StreamResponse:
    """Download events, oldest first."""
    order = Order("events", query.format, await query.selection(call), query.zone)
    return await _export(call, "events", order)


def _rows(db: sqlite3.Connection, query: ReportQuery, order: Order) -> list[ShownRow]:
    """One more than the limit, if there are more."""
    rows = report(db, order.selection, time_zone(query.zone), None, order.edge_s, order.by_tag)
    page = islice(rows, query.offset, query.offset + query.limit + 1)
    return [
        ShownRow.model_validate(report_json(row) | {"filter": None, query.by: row.filter})
        for row in page
    ]


def _days(db: sqlite3.Connection, period: Period, order: Order) -> list[DayTotal]:
    count = (period.last_day - period.first_day).days + 1
    days = (period.first_day + timedelta(days=number) for number in range(count))
    return [
        DayTotal(day=day, **activity.tally(db, _on_days(order, day, day))._asdict()) for day in days
    ]


def _on_days(order: Order, first: date, last: date) -> Selection:
    days, zone = (first, last + timedelta(days=1)), time_zone(order.zone)
    since, until = (day_start(day, zone, order.edge_s) for day in days)
    return order.selection._replace(since=since, until=until)


async def written_by(call: Call, job: Callable[..., None], *arguments: Any) -> BinaryIO:
    """The nameless file that `job(*arguments, state_dir, target)` writes in a worker."""
    services = call.services
    draft = await asyncio.to_thread(services.examples.waiting.draft)
    try:
        await services.lanes.text.run(job, *arguments, services.control.config.state_dir, draft)
        return await asyncio.to_thread(draft.open, "rb")
    finally:
        await remove(draft)


async def _export(call: Call, name: str, order: Order) -> web.StreamResponse:
    file = await written_by(call, write_export, order)
    content_type = f"{EXPORT_TYPES[order.format]}; charset=utf-8"
    return web.Response(body=file, headers=attachment(f"{name}.{order.format}", content_type))
