"""Channels: their state, and adding, changing and removing those of the panel."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from aiohttp import web
from pydantic import Field

from stbfilter.config.channels import MAX_CHANNELS, ChannelConfig, Interface
from stbfilter.config.values import ProgramNumber
from stbfilter.net.address import MAX_ADDRESS_CHARS, redact
from stbfilter.panel.api.common import (
    JPEG,
    KnownName,
    NameSearch,
    NewName,
    jpeg,
    require_editable,
    utc,
)
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.status import WATCHED, ChannelStatus, Origin
from stbfilter.storage import definitions
from stbfilter.storage.coverage import Gap, unwatched

routes = Endpoints()

STRIP_SLICES = 48
MAX_STRIPS = 100


class NewChannel(ChannelConfig):
    """`url` is a udp, rtp, igmp, http or https address, never a file."""

    name: NewName
    url: str = Field(max_length=MAX_ADDRESS_CHARS, examples=["udp://239.1.1.1:5000"], repr=False)


class ChannelChanges(Schema):
    """What is left out stays as it is."""

    url: str = Field("", max_length=MAX_ADDRESS_CHARS)
    interface: Interface | None = None
    program: ProgramNumber | None = None
    enabled: bool = True


class Slice(Schema):
    start: datetime
    watched: float
    """The share of the slice, from 0 to 1."""
    cause: str | None
    """Of the longest gap in it."""


class ShownChannel(Schema):
    name: str
    origin: Origin
    url: str
    """Without any part that may be a secret."""
    interface: str | None
    program: int | None
    enabled: bool
    state: str
    since: datetime
    cause: str
    """Why the channel is not watched; empty while it is."""
    remedy: str
    joined_on: str | None
    """The interface in use."""
    service: str | None
    programme_title: str | None
    has_picture: bool
    recording: bool
    bit_rate_bps: float
    errors: dict[str, int]
    strip: list[Slice] = Field(default_factory=list)
    """Watched time, oldest first, if `strip_hours` asked for it."""


class ChannelQuery(NameSearch):
    limit: int = Field(MAX_CHANNELS, ge=1, le=MAX_CHANNELS)
    troubled: bool = False
    """Only those that should be watched and are not."""
    strip_hours: float = Field(0, ge=0, le=24 * 31)
    """Gives each of the first 100 channels a `strip`."""


class ChannelPage(Schema):
    items: list[ShownChannel]
    total: int
    """How many fit the query."""
    states: dict[str, int]
    """How many of all channels are in each state."""


class Import(Schema):
    channels: list[NewChannel] = Field(min_length=1, max_length=MAX_CHANNELS)


@routes.add("GET", "/api/channels")
async def list_channels(call: Call, query: ChannelQuery) -> ChannelPage:
    """List channels, with their present state."""
    statuses, text = call.services.control.channels(), query.search.casefold()
    fitting = [
        status
        for status in statuses
        if text in status.config.name.casefold()
        and not (query.troubled and status.state in (*WATCHED, "disabled"))
    ]
    items = [_channel(status) for status in fitting[query.offset :][: query.limit]]
    if query.strip_hours:
        until = time.time()
        since = until - max(60, query.strip_hours * 3600)
        names = [item.name for item in items[:MAX_STRIPS]]
        gaps = await call.services.database.run(unwatched, names, since, until)
        for item in items[:MAX_STRIPS]:
            item.strip = _strip(gaps[item.name], since, until)
    states = Counter(status.state for status in statuses)
    return ChannelPage(items=items, total=len(fitting), states=dict(states.most_common()))


@routes.add("POST", "/api/channels", status=201)
async def add_channel(call: Call, body: NewChannel) -> ShownChannel:
    """Add a channel."""
    await _add(call, [body])
    return _channel(find_channel(call, body.name))


@routes.add("GET", "/api/channels/{name}")
async def get_channel(call: Call, name: KnownName) -> ShownChannel:
    """Get one channel."""
    return _channel(find_channel(call, name))


@routes.add("PATCH", "/api/channels/{name}")
async def change_channel(call: Call, name: KnownName, body: ChannelChanges) -> ShownChannel:
    """Change one of the panel's channels."""
    async with call.services.editing:
        status = find_channel(call, name)
        require_editable(status.origin, name)
        settings = status.config.model_dump() | body.model_dump(exclude_unset=True)
        await _put(call, [ChannelConfig.model_validate(settings)])
        return _channel(find_channel(call, name))


@routes.add("DELETE", "/api/channels/{name}")
async def delete_channel(call: Call, name: KnownName) -> None:
    """Remove one of the panel's channels. Its events and recordings stay."""
    async with call.services.editing:
        require_editable(find_channel(call, name).origin, name)
        await call.services.database.run(definitions.delete_channel, name)
        await call.services.control.remove_channel(name)


@routes.add("GET", "/api/snapshots/{name}", produces=JPEG)
async def get_snapshot(call: Call, name: KnownName) -> web.Response:
    """Get a channel's latest key frame."""
    find_channel(call, name)
    return jpeg(call, await call.services.pictures.snapshot(name))


@routes.add("POST", "/api/imports")
async def import_channels(call: Call, body: Import) -> None:
    """Add many channels: all of them, or none."""
    await _add(call, body.channels)


def find_channel(call: Call, name: str) -> ChannelStatus:
    for status in call.services.control.channels():
        if status.config.name == name:
            return status
    raise Refusal(404, f"there is no channel called '{name}'")


async def _add(call: Call, channels: Sequence[NewChannel]) -> None:
    async with call.services.editing:
        names = {status.config.name for status in call.services.control.channels()}
        for channel in channels:
            if channel.name in names:
                raise Refusal(409, f"a channel is called '{channel.name}' already: rename this one")
            names.add(channel.name)
        if len(names) > MAX_CHANNELS:
            raise Refusal(409, f"a receiver takes at most {MAX_CHANNELS:,} channels")
        await _put(call, [ChannelConfig.model_construct(**dict(one)) for one in channels])


async def _put(call: Call, channels: Sequence[ChannelConfig]) -> None:
    await call.services.database.run(definitions.save_channels, channels)
    await call.services.control.put_channels(channels)


def _channel(status: ChannelStatus) -> ShownChannel:
    return ShownChannel(
        name=status.config.name,
        url=redact(status.config.url),
        interface=status.config.interface,
        program=status.config.program,
        enabled=status.config.enabled,
        origin=status.origin,
        state=status.state,
        since=utc(status.since),
        cause=status.cause,
        remedy=status.remedy,
        joined_on=status.interface,
        service=status.service,
        programme_title=status.programme_title,
        has_picture=status.state in (*WATCHED, "overloaded"),
        recording=status.recording,
        bit_rate_bps=round(status.bit_rate_bps),
        errors=dict(status.errors or {}),
    )


def _strip(gaps: list[Gap], since: float, until: float) -> list[Slice]:
    width_s = (until - since) / STRIP_SLICES
    lost: list[list[tuple[float, str]]] = [[] for _ in range(STRIP_SLICES)]
    for start, end, cause in gaps:
        first, last = (start - since) / width_s, (end - since) / width_s
        for index in range(int(first), min(int(last) + 1, STRIP_SLICES)):
            lost[index].append((min(last, index + 1) - max(first, index), cause))
    return [
        Slice(
            start=utc(since + index * width_s),
            watched=max(0, round(1 - sum(share for share, _ in parts), 4)),
            cause=max(parts)[1] if parts else None,
        )
        for index, parts in enumerate(lost)
    ]
