"""An HTTP address: a transport stream, as udpxy, Tvheadend and HDHomeRun serve it, or HLS."""

import asyncio
import codecs
from typing import NoReturn

import aiohttp

from stbfilter.errors import StbfilterError
from stbfilter.net.address import HttpAddress
from stbfilter.net.connection import GATHER_S, STALL_S, Connection
from stbfilter.net.hls.follower import HlsFollower
from stbfilter.net.hls.playlists import MAX_PLAYLIST_BYTES
from stbfilter.net.input import Consumer
from stbfilter.net.web import WebClient, read_whole

_HEAD_BYTES = 64
_PAGES = (b"<!doctype", b"<html", b"<head", b"<?xml", b"<mpd", b'{"')


class HttpConnection(Connection):
    """Reads one stream. It keeps its place in HLS from one try, and one signature, to the next."""

    def __init__(self, address: HttpAddress, consumer: Consumer) -> None:
        self._address = address
        self._hls = HlsFollower(address)
        super().__init__(self._read, consumer)

    def renew(self, address: HttpAddress) -> None:
        self._address = address

    async def _read(self, connection: Connection) -> NoReturn:
        self._hls.note_absence()
        while True:
            await self._read_at(self._address, connection)

    async def _read_at(self, address: HttpAddress, connection: Connection) -> None:
        """Returns when HLS needs opening again, and there is a newer address for that."""
        async with WebClient(address.url, dict(address.headers)) as client:
            while address is self._address:
                async with client.get(address.url) as (url, response):
                    head = await _head(response)
                    opening = head.removeprefix(codecs.BOM_UTF8).lstrip().lower()
                    if opening.startswith(_PAGES):
                        raise StbfilterError(
                            "the server sent a page or a DASH manifest, not a stream; "
                            "give the address of a transport stream or of HLS (.m3u8)"
                        )
                    if not opening.startswith(b"#extm3u"):
                        await _pass_on(head, response, connection)
                    async with asyncio.timeout(STALL_S):
                        playlist = await read_whole(response, MAX_PLAYLIST_BYTES, head)
                await self._hls.follow(client, url, playlist, connection)


async def _head(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(_HEAD_BYTES)
    except asyncio.IncompleteReadError as short:
        return short.partial


async def _pass_on(
    chunk: bytes, response: aiohttp.ClientResponse, connection: Connection
) -> NoReturn:
    connection.burst_s = 0
    chunk += response.content.read_nowait()
    try:
        while chunk:
            await connection.deliver(chunk)
            await asyncio.sleep(GATHER_S)
            chunk = await response.content.readany()
    finally:
        connection.mark_break()
    raise StbfilterError("the server ended the stream; check that it receives the channel")
