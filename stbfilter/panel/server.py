"""Starts and stops the panel."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from stbfilter.config.receiver import PanelConfig
from stbfilter.errors import StbfilterError
from stbfilter.panel import guard, openapi
from stbfilter.panel.api import (
    bookings,
    channels,
    events,
    examples,
    filters,
    gaps,
    history,
    names,
    playback,
    playlists,
    proofs,
    recordings,
    repeats,
    reports,
    session,
    system,
    trials,
)
from stbfilter.panel.control import Control
from stbfilter.panel.services import PARTS, PanelParts
from stbfilter.storage.credentials import Credentials, generate_password

STATIC = Path(__file__).parent / "static"
MAX_JSON_BYTES = 4_000_000
MAX_ADDRESS_BYTES = 65_536
"""A query may name hundreds of channels."""
ROUTES = [
    route
    for part in (
        channels,
        gaps,
        playlists,
        examples,
        filters,
        trials,
        history,
        names,
        events,
        recordings,
        playback,
        repeats,
        reports,
        bookings,
        proofs,
        system,
        session,
    )
    for route in part.routes
]

_log = logging.getLogger(__name__)


def _is_our_fault(line: logging.LogRecord) -> bool:
    """Malformed HTTP is answered with 400. Logging it would let anyone fill the journal."""
    return not (line.exc_info and isinstance(line.exc_info[1], HttpProcessingError))


_log.addFilter(_is_our_fault)


@dataclass(frozen=True)
class Panel:
    """A panel that is being served."""

    url: str
    """Ends with a slash."""
    credentials: Credentials

    def login_link(self) -> str:
        """An address that logs one browser in, once."""
        return f"{self.url}login#{self.credentials.new_login_code()}"


@asynccontextmanager
async def serve_panel(control: Control) -> AsyncIterator[Panel]:
    services = PanelParts(control)
    runner = web.AppRunner(
        _application(services),
        access_log=None,
        logger=_log,
        auto_decompress=False,
        handler_cancellation=True,
        max_line_size=MAX_ADDRESS_BYTES,
        keepalive_timeout=75,
        shutdown_timeout=1,
    )
    await runner.setup()
    tasks = [asyncio.create_task(part.run()) for part in (services.feed, services.aired)]
    try:
        url = await _listen(runner, services.settings)
        await asyncio.to_thread(_set_first_password, services.credentials)
        _log.info("the panel is at %s", url)
        yield Panel(url, services.credentials)
    finally:
        for task in tasks:
            task.cancel()
        await runner.cleanup()
        services.database.close()


def _application(services: PanelParts) -> web.Application:
    app = web.Application(
        middlewares=[_see_through, guard.explain_refusals, guard.admit],
        client_max_size=MAX_JSON_BYTES,
    )
    app[PARTS] = services
    app.on_response_prepare.append(guard.add_headers)
    public = app[guard.PUBLIC] = {
        app.router.add_get("/", _index).resource,
        app.router.add_get("/login", _index).resource,
        app.router.add_static("/static", STATIC),
    }
    app.router.add_get("/api/openapi.json", _document)
    for route in ROUTES:
        added = app.router.add_route(route.method, route.pattern, route.respond)
        if route.public or (route.path == "/metrics" and services.settings.metrics_public):
            public.add(added.resource)
    return app


@web.middleware
async def _see_through(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A read is dropped when its caller leaves. A change must not be left half made."""
    if request.method in guard.SAFE_METHODS:
        return await handler(request)
    return await asyncio.shield(handler(request))


async def _index(_request: web.Request) -> web.StreamResponse:
    return web.FileResponse(STATIC / "index.html")


async def _document(_request: web.Request) -> web.Response:
    return web.json_response(await asyncio.to_thread(openapi.document, ROUTES))


async def _listen(runner: web.AppRunner, settings: PanelConfig) -> str:
    tls = _tls(settings)
    try:
        await web.TCPSite(runner, settings.host, settings.port, ssl_context=tls).start()
    except OSError as error:
        raise StbfilterError(
            f"the panel cannot listen on {settings.listen}: {error.strerror}; "
            "set panel.listen to a free port on one of this machine's addresses"
        ) from None
    host, port = runner.addresses[0][:2]
    address = ip_address(host)
    if not (address.is_loopback or tls or settings.behind_proxy):
        _log.warning("the panel's password crosses the network unencrypted: set panel.tls_cert")
    if address.is_unspecified:
        host = "localhost"
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"


def _tls(settings: PanelConfig) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without a password of ours, OpenSSL would wait for one on the terminal.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise StbfilterError(
            f"cannot use {settings.tls_cert} and {settings.tls_key} for TLS: {error.strerror}; "
            "they must be a readable PEM certificate and its unencrypted key"
        ) from None
    return context


def _set_first_password(credentials: Credentials) -> None:
    if not credentials.has_password():
        password = generate_password()
        credentials.set_password(password)
        _log.warning(
            "the panel's password is %s (shown only now; `stbfilter password` sets another)",
            password,
        )
