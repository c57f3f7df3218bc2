"""Names of filters and channels in a query: offering them, and finding what was meant."""

import sqlite3
from collections.abc import Collection
from typing import Literal

from pydantic import Field

from stbfilter.config.names import MAX_NAME_LENGTH
from stbfilter.errors import UsageError
from stbfilter.panel.api.common import KnownNames
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.storage import lookup
from stbfilter.storage.events import Selection

routes = Endpoints()


class Named(Schema):
    """Repeat a parameter to choose several. Case and spaces do not matter."""

    filter: KnownNames
    channel: KnownNames

    async def named(self, call: Call) -> Selection:
        return Selection(
            filters=await resolve(call, "filter", self.filter),
            channels=await resolve(call, "channel", self.channel),
        )


class NameQuery(Schema):
    """What has been typed so far."""

    search: str = Field("", max_length=MAX_NAME_LENGTH)
    limit: int = Field(20, ge=1, le=1000)


class NameList(Schema):
    """Names, the likeliest first."""

    names: list[str]


@routes.add("GET", "/api/names/{of}")
async def offer_names(call: Call, of: Literal["filters", "channels"], query: NameQuery) -> NameList:
    """List the names that fit some text, those of deleted filters and channels too."""
    kind: lookup.NameKind = "filter" if of == "filters" else "channel"
    present = present_names(call, kind)

    def read(db: sqlite3.Connection) -> list[str]:
        return lookup.near_names(query.search, lookup.known_names(db, kind, present), query.limit)

    return NameList(names=await call.services.database.run(read))


def present_names(call: Call, kind: lookup.NameKind) -> set[str]:
    control = call.services.control
    if kind == "filter":
        return set(control.filters())
    return {status.config.name for status in control.channels()}


async def resolve(
    call: Call, kind: lookup.NameKind, typed: Collection[str], field: str | None = None
) -> tuple[str, ...]:
    """Refuses a name that was never in use, which would read as a quiet day."""
    if not typed:
        return ()
    try:
        return await call.services.database.run(
            lookup.resolve, kind, typed, present_names(call, kind)
        )
    except UsageError as error:
        raise Refusal(422, str(error), field=field or kind) from None
