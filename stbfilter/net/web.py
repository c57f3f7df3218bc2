"""HTTP requests to a provider: authentication, redirects, limits, and what to say of a failure."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from typing import NamedTuple, Self

import aiohttp
from aiohttp.http import HttpProcessingError

from stbfilter.errors import StbfilterError
from stbfilter.net.connection import CONNECT_S, STALL_S
from stbfilter.net.headers import merge_headers, public_headers
from stbfilter.net.urls import basic_authorization, credentials, exact_url, is_same_server, resolve

MAX_REDIRECTS = 10
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=CONNECT_S, sock_read=STALL_S)
_BUFFER_BYTES = 2 << 20
_REDIRECTS = (301, 302, 303, 307, 308)
_DEFAULT_HEADERS = {"User-Agent": "stbfilter", "Accept-Encoding": "identity"}
_FAILURES = aiohttp.ClientError, HttpProcessingError, OSError, ValueError
_REMEDIES = {
    401: "check the user and password in the address",
    403: "check the account's right to stream, that the address has not expired, and whether the "
    "provider wants a User-Agent or Referer in 'headers'",
    404: "check the address",
    410: "the address has expired, so get a new one",
    429: "the account may allow fewer connections, so watch fewer of its channels",
    451: "the provider does not serve this country",
    503: "it may have no free tuner",
}


class ByteRange(NamedTuple):
    """A part of a file."""

    start: int
    size: int


class WebClient:
    """Fetches one address, and what that leads to. Secrets go only to that address's own server.

    Every failure is a StbfilterError that gives the cause and the remedy, and quotes no address.
    """

    def __init__(self, home: str, headers: Mapping[str, str]) -> None:
        self._home = home
        self._own_headers = merge_headers(_DEFAULT_HEADERS, basic_authorization(home), headers)
        self._public_headers = merge_headers(_DEFAULT_HEADERS, public_headers(headers))
        self._digest: tuple[aiohttp.DigestAuthMiddleware, ...] = ()
        if given := credentials(home):
            with contextlib.suppress(ValueError):  # Such a user can still be sent as Basic.
                self._digest = (aiohttp.DigestAuthMiddleware(given[0].decode(), given[1].decode()),)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            timeout=_TIMEOUT,
            read_bufsize=_BUFFER_BYTES,
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),  # Tokens come this way.
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @contextlib.asynccontextmanager
    async def get(
        self, url: str, part: ByteRange | None = None
    ) -> AsyncIterator[tuple[str, aiohttp.ClientResponse]]:
        """The address after redirects, and its good answer."""
        try:
            for _ in range(MAX_REDIRECTS + 1):
                async with await self._request(url, part) as response:
                    if response.status in _REDIRECTS and "Location" in response.headers:
                        url = resolve(url, response.headers["Location"])
                        continue
                    if response.status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                        remedy = _REMEDIES.get(response.status, "check the server")
                        raise StbfilterError(f"the server answered {response.status}; {remedy}")
                    yield url, response
                    return
        except _FAILURES as error:
            raise StbfilterError(_explain(error)) from None
        raise StbfilterError("the server redirects in a circle; check the address and the account")

    async def fetch(
        self, url: str, max_bytes: int, limit_s: float, part: ByteRange | None = None
    ) -> tuple[str, bytes]:
        """The address after redirects, and the whole of what it holds, or that part of it."""
        try:
            async with asyncio.timeout(limit_s), self.get(url, part) as (url, response):
                data = await read_whole(response, max_bytes)
        except TimeoutError as error:
            raise StbfilterError(_explain(error)) from None
        if part and response.status == HTTPStatus.OK:
            data = data[part.start : part.start + part.size]
        return url, data

    async def _request(self, url: str, part: ByteRange | None) -> aiohttp.ClientResponse:
        is_home = is_same_server(self._home, url)
        headers = merge_headers(
            self._own_headers if is_home else self._public_headers,
            {} if url == self._home else basic_authorization(url),
            {"Range": f"bytes={part.start}-{part.start + part.size - 1}"} if part else {},
        )
        return await self._session.get(
            exact_url(url),
            headers=headers,
            allow_redirects=False,
            middlewares=self._digest if is_home else (),
        )


async def read_whole(response: aiohttp.ClientResponse, max_bytes: int, head: bytes = b"") -> bytes:
    """The body, of which `head` has been read."""
    data = bytearray(head)
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > max_bytes:
            raise StbfilterError(
                f"the server's answer is over the limit of {max_bytes:,} bytes; check the address"
            )
    return bytes(data)


def _explain(error: Exception) -> str:
    """aiohttp's own messages quote the address, so none is passed on."""
    match error:
        case aiohttp.ConnectionTimeoutError():
            return "the server does not answer; check the host, the port and the firewall"
        case TimeoutError():
            return "the server stopped sending, or is too slow; check it and the network"
        case aiohttp.ClientConnectorCertificateError():
            return "the server's certificate is not trusted; check it, and this machine's clock"
        case aiohttp.ClientSSLError():
            return "TLS failed; check that the port serves https://, not http://"
        case aiohttp.ClientConnectorDNSError():
            return "the host was not found; check its name, and this machine's DNS"
        case aiohttp.ClientConnectorError():
            reason = os.strerror(error.errno).lower() if error.errno else "no route works"
            return f"cannot connect: {reason}; check the host and port, and that the server runs"
        case OSError() | aiohttp.ClientConnectionError() | aiohttp.ClientPayloadError():
            return "the connection broke; check the server and the network"
    return "the server's answer cannot be understood; check the port, and that it serves HTTP"
