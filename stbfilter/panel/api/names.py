"""Names of filters and channels in a query: offering them, and finding what was meant."""

import asyncio
import sqlite3
from collections.abc import Collection
from typing import Literal

from pydantic import Field

from stbfilter.config.names import MAX_NAME_LENGTH
from stbfilter.config.tags import Tagged, tagged_filters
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
    tag: KnownNames
    """Only filters that have one of these tags, or had when they were deleted."""

    async def named(self, call: Call) -> Selection:
        filters = await resolve(call, "filter", self.filter)
        if self.tag:
            filters = lookup.members(await chosen_tags(call, self.tag), filters)
        return Selection(filters, await resolve(call, "channel", self.channel))


class NameQuery(Schema):
    """What has been typed so far."""

    search: str = Field("", max_length=MAX_NAME_LENGTH)
    limit: int = Field(20, ge=1, le=1000)


class NameList(Schema):
    """Names, the likeliest first."""

    names: list[str]


@routes.add("GET", "/api/names/{of}")
async def offer_names(
    call: Call, of: Literal["filters", "channels", "tags"], query: NameQuery
) -> NameList:
    """List the names that fit some text, those of deleted filters and channels too."""
    if of == "tags":
        tags = await chosen_tags(call, ())
        return NameList(
            names=await asyncio.to_thread(lookup.near_names, query.search, tags, query.limit)
        )
    kind: lookup.NameKind = "filter" if of == "filters" else "channel"
    present = present_names(call, kind)

    def read(db: sqlite3.Connection) -> list[str]:
        return lookup.near_names(query.search, lookup.known_names(db, kind, present), query.limit)

    return NameList(names=await call.services.database.run(read))


async def chosen_tags(call: Call, typed: Collection[str]) -> Tagged:
    """With none typed, all of them."""
    control = call.services.control
    present = [status.config for status in control.filters().values()]
    tagged = await asyncio.to_thread(tagged_filters, control.config.state_dir, present)
    try:
        return await asyncio.to_thread(lookup.with_tags, tagged, typed) if typed else tagged
    except UsageError as error:
        raise Refusal(422, str(error), field="tag") from None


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
