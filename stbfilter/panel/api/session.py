"""Logging in and out."""

import asyncio
import logging
import math
import time

from aiohttp import web
from pydantic import Field

from stbfilter.panel.guard import client_address, cookie_name, is_encrypted, is_logged_in
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.storage.credentials import MAX_PASSWORD_LENGTH, SESSION_LIFE_S

routes = Endpoints()
log = logging.getLogger(__name__)


class Login(Schema):
    """What proves who is logging in."""

    password: str = Field("", max_length=MAX_PASSWORD_LENGTH)
    code: str = Field("", max_length=100)
    """The secret of a one-use link, in place of the password."""


class Session(Schema):
    """Whether the caller is logged in."""

    logged_in: bool


# These are not under /api: a cookie with no Path then belongs to the panel's own folder, whatever
# prefix a proxy has given it (RFC 6265, 5.1.4).
@routes.add("GET", "/session", public=True)
async def get_session(call: Call) -> Session:
    """Say whether the caller is logged in."""
    return Session(logged_in=await is_logged_in(call.request))


@routes.add("POST", "/session", public=True)
async def log_in(call: Call, body: Login) -> web.Response:
    """Log a browser in, with a cookie."""
    services, address = call.services, client_address(call.request)
    services.attempts.concern(await asyncio.to_thread(services.credentials.password_id))
    if wait_s := math.ceil(services.attempts.begin(address, time.monotonic())):
        message = f"too many attempts: wait {math.ceil(wait_s / 60)} min, or set a new password"
        raise Refusal(429, message, {"Retry-After": str(wait_s)})
    if body.code:
        session = await asyncio.to_thread(services.credentials.redeem, body.code)
    else:
        async with services.hashing:
            session = await asyncio.to_thread(services.credentials.log_in, body.password)
    if session is None:
        log.warning("failed panel login from %r", address)
        raise Refusal(401, "this link is used or too old" if body.code else "wrong password")
    services.attempts.succeeded(address)
    return _with_cookie(call.request, session, SESSION_LIFE_S)


@routes.add("DELETE", "/session", public=True)
async def log_out(call: Call) -> web.Response:
    """End the browser's session."""
    session = call.request.cookies.get(cookie_name(call.request))
    if session and await is_logged_in(call.request):
        await asyncio.to_thread(call.services.credentials.log_out, session)
    return _with_cookie(call.request, "", 0)


def _with_cookie(request: web.Request, session: str, life_s: int) -> web.Response:
    response = web.Response(status=204)
    response.set_cookie(
        cookie_name(request),
        session,
        max_age=life_s,
        path="",
        secure=is_encrypted(request),
        httponly=True,
        samesite="Strict",
    )
    return response
