"""Reading an M3U file, so that channels can be picked from it."""

from collections.abc import Sequence

from aiohttp import web
from pydantic import Field

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.values import tidy_name
from stbfilter.net.playlist import MAX_BYTES, UniqueNames, parse_playlist
from stbfilter.panel.api.common import BYTES
from stbfilter.panel.routing import Call, Endpoints, Schema

routes = Endpoints()


class PlaylistQuery(Schema):
    """How to read a playlist's bytes."""

    encoding: str = Field("utf-8", pattern=r"^[A-Za-z0-9_-]{1,30}$")


class PlaylistEntry(Schema):
    """A channel that a playlist offers."""

    name: str
    """Differs from the name of every channel, unless the entry is `present`."""
    url: str
    """Whole. Headers that the playlist gives follow a bar, as Kodi writes them."""
    group: str
    program: int | None
    present: bool
    """A channel already has this address and programme."""


class SkippedLine(Schema):
    """An entry that cannot be used, and why."""

    line: int
    name: str
    reason: str


class ShownPlaylist(Schema):
    """What a playlist holds."""

    entries: list[PlaylistEntry]
    skipped: list[SkippedLine]


@routes.add("POST", "/api/playlists", consumes=BYTES, returns=ShownPlaylist)
async def read_playlist(call: Call, query: PlaylistQuery) -> web.Response:
    """List the entries of an M3U file. Nothing is added or joined."""
    data = await call.request.clone(client_max_size=MAX_BYTES).read()
    channels = [status.config for status in call.services.control.channels()]
    body = await call.services.lanes.text.run(_listed, data, query.encoding, channels)
    return web.Response(body=body, content_type="application/json")


def _listed(data: bytes, encoding: str, channels: Sequence[ChannelConfig]) -> bytes:
    """A job for a worker, JSON and all: there may be 100,000 entries."""
    playlist = parse_playlist(data, encoding)
    streams, names = {(channel.url, channel.program) for channel in channels}, UniqueNames()
    for channel in channels:
        names.take(channel.name)
    entries = []
    for entry in playlist.entries:
        url, group, program = entry.url, entry.group, entry.program
        present, name = (url, program) in streams, tidy_name(entry.name).lstrip(".") or "channel"
        name = name if present else names.take(name)
        entries.append(
            PlaylistEntry(name=name, url=url, group=group, program=program, present=present)
        )
    skipped = [SkippedLine(line=s.line, name=s.name, reason=s.reason) for s in playlist.skipped]
    return ShownPlaylist(entries=entries, skipped=skipped).model_dump_json().encode()
