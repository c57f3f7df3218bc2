"""Checking a booking sheet against what aired."""

from datetime import datetime
from typing import BinaryIO, Literal

from aiohttp import web
from pydantic import Field

from stbfilter.panel.api.common import BYTES, attachment
from stbfilter.panel.api.reports import Zoned, written_by
from stbfilter.panel.jobs.bookings import write_findings
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.reconcile.bookings import NightDates, SheetStyle
from stbfilter.reconcile.cells import MAX_BYTES
from stbfilter.reconcile.columns import FIELDS
from stbfilter.reconcile.spellings import DateOrder
from stbfilter.reconcile.verdicts import MAX_TOLERANCE_S, USUAL_TOLERANCE_S, Verdict
from stbfilter.storage.zones import time_zone

routes = Endpoints()


class SheetQuery(Zoned):
    """How to read a sheet, and how strictly to judge."""

    tolerance_s: float = Field(USUAL_TOLERANCE_S, ge=0, le=MAX_TOLERANCE_S)
    """How early or late a spot may start, and still have aired as booked."""
    date_order: DateOrder | None = None
    """Needed only where every date could be read in two ways."""
    night_dates: NightDates | None = None
    """Whether a time before `day_start` has the date of the evening before, or its own."""
    date_column: str | None = Field(None, max_length=200)
    """This and the next three are the sheet's own titles, where they are not recognised."""
    time_column: str | None = Field(None, max_length=200)
    channel_column: str | None = Field(None, max_length=200)
    spot_column: str | None = Field(None, max_length=200)


class ShownFinding(Schema):
    """A booking and what became of it, or an airing that nobody booked."""

    verdict: Verdict
    channel: str
    spot: str
    booked: datetime | None
    start: datetime | None
    """This and the next four are null where no airing was found."""
    end: datetime | None
    offset_s: float | None
    """How late it started."""
    duration_s: float | None
    event: int | None
    note: str
    row: int | None
    worksheet: str | None


class Reconciliation(Schema):
    """What became of a sheet."""

    items: list[ShownFinding]
    """Every booking in the sheet's order, then the first 10,000 extras."""
    counts: dict[Verdict, int]
    time_zone: str


@routes.add("POST", "/api/reconcile", consumes=BYTES, returns=Reconciliation)
async def reconcile_sheet(call: Call, query: SheetQuery) -> web.Response:
    """Give each booking of a CSV or XLSX sheet its verdict. Nothing is stored."""
    return web.Response(body=await _findings(call, query, "json"), content_type="application/json")


@routes.add("POST", "/api/exports/reconcile", consumes=BYTES, produces=("text/csv",))
async def export_reconciliation(call: Call, query: SheetQuery) -> web.Response:
    """Download all of a sheet's verdicts as CSV."""
    headers = attachment("reconciled.csv", "text/csv; charset=utf-8")
    return web.Response(body=await _findings(call, query, "csv"), headers=headers)


async def _findings(call: Call, query: SheetQuery, form: Literal["csv", "json"]) -> BinaryIO:
    config = call.services.control.config
    columns = {field: title for field in FIELDS if (title := getattr(query, f"{field}_column"))}
    zone = time_zone(query.zone)
    style = SheetStyle(zone, config.day_start_s, query.date_order, query.night_dates, columns)
    async with call.services.uploading:
        sheet = await call.request.clone(client_max_size=MAX_BYTES).read()
        return await written_by(call, write_findings, sheet, style, query.tolerance_s, form)
