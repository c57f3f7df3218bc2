"""A transport stream over HTTP, as udpxy, Tvheadend and HDHomeRun serve it."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import NoReturn

import aiohttp
from aiohttp.http import HttpProcessingError

from stbfilter.backoff import backoff_s
from stbfilter.errors import StbfilterError
from stbfilter.net.address import HttpAddress, redact
from stbfilter.net.connection import Connection

# A tuner may need several seconds to lock before the first byte.
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=10, sock_read=15)
_PERIOD_S = 0.1
_BUFFER_BYTES = 2 << 20
_STEADY_S = 10
_BREAKS = StbfilterError, aiohttp.ClientError, HttpProcessingError, OSError, ValueError

_REMEDIES = {
    401: "put the user and password in the address; the server must accept Basic authentication",
    403: "check the account's right to stream",
    404: "check the address",
    503: "it may have no free tuner",
}


class HttpReader:
    """Reads one address for a `Connection`."""

    def __init__(self, address: HttpAddress) -> None:
        self._address = address

    async def read(self, connection: Connection) -> None:
        headers = {"Accept-Encoding": "identity", **dict(self._address.headers)}
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, read_bufsize=_BUFFER_BYTES) as session,
                session.get(self._address.url, headers=headers) as response,
            ):
                if response.status != 200:
                    remedy = _REMEDIES.get(response.status, "check the server")
                    raise StbfilterError(f"the server answered {response.status}; {remedy}")
                while chunk := await response.content.readany():
                    await connection.deliver(chunk)
                    await asyncio.sleep(_PERIOD_S)
        except _BREAKS as error:
            raise StbfilterError(_explain(error)) from None
        finally:
            connection.mark_break()
        raise StbfilterError("the server ended the stream; check that it receives the channel")


async def follow_stream(
    address: HttpAddress, on_bytes: Callable[[bytes], None], on_break: Callable[[str], None]
) -> NoReturn:
    """Deliver the stream until cancelled, connecting again whenever it breaks.

    `on_break` gets the cause. The bytes after a break do not continue those before it.
    """
    waits = backoff_s(0.5, 30)
    async with aiohttp.ClientSession(timeout=_TIMEOUT, read_bufsize=_BUFFER_BYTES) as session:
        while True:
            started_s = time.monotonic()
            try:
                await _read(session, address, on_bytes)
                on_break("the server ended the stream")
            except _BREAKS as error:
                on_break(_explain(error))
            if time.monotonic() - started_s > _STEADY_S:
                waits = backoff_s(0.5, 30)
            await asyncio.sleep(next(waits))


async def _read(
    session: aiohttp.ClientSession, address: HttpAddress, on_bytes: Callable[[bytes], None]
) -> None:
    async with session.get(address.url, headers={"Accept-Encoding": "identity"}) as response:
        if response.status != 200:
            remedy = _REMEDIES.get(response.status, "check the server")
            raise StbfilterError(f"the server answered {response.status}; {remedy}")
        chunk = await response.content.readany()
        if chunk.startswith((b"#EXTM3U", b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml")):
            raise StbfilterError("the server sent a page or a playlist, not a transport stream")
        while chunk:
            on_bytes(chunk)
            await asyncio.sleep(_PERIOD_S)  # Lets the bytes gather: large batches cost less.
            chunk = await response.content.readany()


def _explain(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "the server stopped sending"
    if isinstance(error, ConnectionError | aiohttp.ClientPayloadError):
        return "the connection broke"
    if isinstance(error, aiohttp.TooManyRedirects):
        return "the server redirects in a circle"
    if isinstance(error, aiohttp.InvalidURL):
        return "the address, or the one to which the server redirects, is not valid"
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(
        error.os_error, ConnectionError
    ):
        return f"cannot connect: {os.strerror(error.os_error.errno or 0).lower()}"
    return redact(str(error))
