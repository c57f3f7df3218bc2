"""Channels: their state, and adding, changing and removing those of the panel."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from aiohttp import web
from pydantic import Field

from stbfilter.config.channels import (
    MAX_ALARM_S,
    MAX_CHANNELS,
    AlarmTimes,
    ChannelConfig,
    Headers,
    Interface,
    Language,
    Rendition,
    Url,
)
from stbfilter.config.values import ProgramNumber
from stbfilter.net.address import MAX_ADDRESS_CHARS
from stbfilter.panel import hidden
from stbfilter.panel.api.common import (
    JPEG,
    KnownName,
    NameSearch,
    NewName,
    jpeg,
    require_editable,
    utc,
)
from stbfilter.panel.api.gaps import MAX_HOURS, Slice, strips
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.status import WATCHED, ChannelStatus, Origin
from stbfilter.storage import definitions

routes = Endpoints()

MAX_STRIPS = 100


_USUAL = AlarmTimes()


class FaultTimes(Schema):
    """How long each fault lasts before it raises an alarm. 0 stands for never."""

    black_s: float = Field(default=_USUAL.black_s, ge=0, le=MAX_ALARM_S)
    frozen_s: float = Field(default=_USUAL.frozen_s, ge=0, le=MAX_ALARM_S)
    silent_s: float = Field(default=_USUAL.silent_s, ge=0, le=MAX_ALARM_S)


class ChannelOptions(Schema):
    """All that the API can set on a channel, beside its name and address: never a command."""

    interface: Interface | None = None
    program: ProgramNumber | None = None
    enabled: bool = True
    language: Language | None = None
    """Of the sound to match, where there are several."""
    rendition: Rendition | None = None
    headers: Headers | None = Field(None, repr=False)
    alarms: FaultTimes = FaultTimes()


class NewChannel(ChannelOptions):
    """`url` is a network address, never a file."""

    name: NewName
    url: Url = Field(examples=["udp://239.1.1.1:5000"], repr=False)


class ChannelChanges(ChannelOptions):
    """What is left out stays as it is. So does a secret for which … stands."""

    url: str = Field("", max_length=MAX_ADDRESS_CHARS, repr=False)


class ShownChannel(Schema):
    """A channel, with its present state."""

    name: str
    origin: Origin
    url: str
    """With … for each part that may be a secret."""
    headers: dict[str, str]
    """With … for each value."""
    language: str | None
    rendition: str | None
    interface: str | None
    program: int | None
    enabled: bool
    alarms: FaultTimes
    faults: list[str]
    """What it is in alarm for: black, frozen, silent or filter."""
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
    """Whether there is a snapshot. That of radio shows its sound."""
    radio: bool
    recording: bool
    bit_rate_bps: float
    errors: dict[str, int]
    strip: list[Slice] = Field(default_factory=list)
    """Watched time, oldest first, if `strip_hours` asked for it."""


class ChannelQuery(NameSearch):
    """Which channels to list."""

    limit: int = Field(MAX_CHANNELS, ge=1, le=MAX_CHANNELS)
    troubled: bool = False
    """Only those that should be watched and are not, or that have a fault."""
    strip_hours: float = Field(0, ge=0, le=MAX_HOURS)
    """Gives each of the first 100 channels a `strip`."""


class ChannelPage(Schema):
    """Some of the channels that fit."""

    items: list[ShownChannel]
    total: int
    """How many fit the query."""
    states: dict[str, int]
    """How many of all channels are in each state."""


class Import(Schema):
    """Channels to add together."""

    channels: list[NewChannel] = Field(min_length=1, max_length=MAX_CHANNELS)


@routes.add("GET", "/api/channels")
async def list_channels(call: Call, query: ChannelQuery) -> ChannelPage:
    """List channels, with their present state."""
    statuses, text = call.services.control.channels(), query.search.casefold()
    fitting = [
        status
        for status in statuses
        if text in status.config.name.casefold()
        and not (query.troubled and status.state in (*WATCHED, "disabled") and not status.faults)
    ]
    items = [_channel(status) for status in fitting[query.offset :][: query.limit]]
    if query.strip_hours:
        names = [item.name for item in items[:MAX_STRIPS]]
        drawn = await call.services.database.run(strips, names, query.strip_hours)
        for item, strip in zip(items, drawn, strict=False):
            item.strip = strip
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
        await _put(call, [_config(body.model_dump(exclude_unset=True), status.config)])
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
                message = f"a channel is called '{channel.name}' already: rename this one"
                raise Refusal(409, message, field="name")
            names.add(channel.name)
        if len(names) > MAX_CHANNELS:
            raise Refusal(409, f"a receiver takes at most {MAX_CHANNELS:,} channels")
        await _put(call, [_config(one.model_dump(), None) for one in channels])


def _config(given: dict[str, Any], old: ChannelConfig | None) -> ChannelConfig:
    settings: dict[str, Any] = {**dict(old), "headers": hidden.shown_headers(old)} if old else {}
    alarms = dict(old.alarms if old else _USUAL) | given.get("alarms", {})
    settings |= given | {"alarms": alarms}
    url = hidden.whole_address(settings["url"], old)
    headers = hidden.whole_headers(settings["headers"], url, old)
    return ChannelConfig.model_validate(settings | {"url": url, "headers": headers})


async def _put(call: Call, channels: Sequence[ChannelConfig]) -> None:
    await call.services.database.run(definitions.save_channels, channels)
    await call.services.control.put_channels(channels)


def _channel(status: ChannelStatus) -> ShownChannel:
    return ShownChannel(
        name=status.config.name,
        url=hidden.shown_address(status.config),
        headers=hidden.shown_headers(status.config),
        language=status.config.language,
        rendition=status.config.rendition,
        radio=status.radio,
        interface=status.config.interface,
        program=status.config.program,
        enabled=status.config.enabled,
        alarms=FaultTimes(**dict(status.config.alarms)),
        faults=list(status.faults),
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
