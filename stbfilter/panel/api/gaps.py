"""The time in which a channel was not watched: as a strip, and as a list."""

import sqlite3
import time
from collections.abc import Collection
from datetime import datetime

from pydantic import Field

from stbfilter.panel.api.common import KnownName, utc
from stbfilter.panel.api.names import resolve
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.storage import coverage
from stbfilter.storage.gaps import Gap

routes = Endpoints()

STRIP_SLICES = 48
MAX_HOURS = 24 * 31
_SHORTEST_STRIP_S = 60


class Slice(Schema):
    """One piece of a strip."""

    start: datetime
    watched: float
    """The share of the slice, from 0 to 1."""
    lost_s: float
    """The time not watched, leaving out that in which the channel was not set up."""
    cause: str | None
    """Of the longest gap in it."""


class GapQuery(Schema):
    """How far back to look."""

    hours: float = Field(24, gt=0, le=MAX_HOURS)
    limit: int = Field(200, ge=1, le=10_000)


class ShownGap(Schema):
    """Time in which a channel was not watched."""

    start: datetime
    end: datetime
    cause: str


class GapList(Schema):
    """The newest gaps, and how many there are in all."""

    items: list[ShownGap]
    total: int


@routes.add("GET", "/api/gaps/{name}")
async def list_gaps(call: Call, name: KnownName, query: GapQuery) -> GapList:
    """List the times in which a channel was not watched, newest first."""
    name, *_ = await resolve(call, "channel", [name])
    until = time.time()

    def read(db: sqlite3.Connection) -> list[Gap]:
        gaps = coverage.unwatched(db, [name], until - query.hours * 3600, until)[name]
        return _losses(gaps, coverage.first_start(db) or until)[::-1]

    gaps = await call.services.database.run(read)
    items = [
        ShownGap(start=utc(start), end=utc(end), cause=cause)
        for start, end, cause in gaps[: query.limit]
    ]
    return GapList(items=items, total=len(gaps))


def strips(db: sqlite3.Connection, channels: Collection[str], hours: float) -> list[list[Slice]]:
    until = time.time()
    since, began = until - max(_SHORTEST_STRIP_S, hours * 3600), coverage.first_start(db) or until
    gaps = coverage.unwatched(db, channels, since, until)
    return [_strip(gaps[name], began, since, until) for name in channels]


def _losses(gaps: list[Gap], began: float) -> list[Gap]:
    """Time before the receiver's first start, or the channel's, is no loss."""
    return [
        Gap(max(start, began), end, cause)
        for start, end, cause in gaps
        if end > began and cause != coverage.NOT_SET_UP
    ]


def _strip(gaps: list[Gap], began: float, since: float, until: float) -> list[Slice]:
    width_s = (until - since) / STRIP_SLICES

    def sliced(some: list[Gap]) -> list[list[tuple[float, str]]]:
        shares: list[list[tuple[float, str]]] = [[] for _ in range(STRIP_SLICES)]
        for start, end, cause in some:
            first, last = (start - since) / width_s, (end - since) / width_s
            for index in range(int(first), min(int(last) + 1, STRIP_SLICES)):
                shares[index].append((min(last, index + 1) - max(first, index), cause))
        return shares

    pairs = zip(sliced(gaps), sliced(_losses(gaps, began)), strict=True)
    return [
        Slice(
            start=utc(since + index * width_s),
            watched=max(0, round(1 - sum(share for share, _ in parts), 4)),
            lost_s=round(width_s * sum(share for share, _ in lost), 1),
            cause=max(lost or parts)[1] if parts else None,
        )
        for index, (parts, lost) in enumerate(pairs)
    ]
