"""What every request passes on its way to a handler, and every response on its way out."""

import asyncio
import hashlib
import sqlite3

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from stbfilter.errors import StbfilterError, UsageError
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Problem, json_response
from stbfilter.panel.services import PARTS
from stbfilter.storage.credentials import TOKENS, Kind

PUBLIC = web.AppKey("public", set[web.AbstractResource | None])
"""What needs no login. Anything else, a wrong address included, answers 401 without one."""

SAFE_METHODS = (hdrs.METH_GET, hdrs.METH_HEAD)
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src blob:; connect-src 'self'; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
SHARED_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; media-src 'self'",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "X-Robots-Tag": "noindex",
}
"""For what a signed link opens: it is shown by itself, or in someone else's page."""

_UPLOADS_THAT_ONLY_READ = ("/api/reconcile", "/api/exports/reconcile")


@web.middleware
async def explain_refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers: dict[str, str] = {}
    fields: dict[str, str] = {}
    try:
        return await handler(request)
    except Refusal as refusal:
        status, message, headers = refusal.status, str(refusal), refusal.headers
        fields = refusal.fields
    except web.HTTPClientError as error:
        status, message = error.status, error.text or error.reason
        headers = {name: error.headers[name] for name in [hdrs.ALLOW] if name in error.headers}
    except StbfilterError as error:
        status, message = 422 if isinstance(error, UsageError) else 503, str(error)
    except (OSError, sqlite3.OperationalError) as error:
        status, message = 503, f"the receiver's storage failed ({error}): check its disk"
    if request.path.startswith("/proof/") and "text/html" in request.headers.get(hdrs.ACCEPT, ""):
        response = web.Response(text=message, status=status)  # A person has opened a link.
    else:
        response = json_response(Problem(error=message, fields=fields), status)
    response.headers.update(headers)
    return response


@web.middleware
async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method not in SAFE_METHODS and _is_cross_site(request):
        raise Refusal(
            403,
            "the request came from another site; a reverse proxy must pass the Host header on",
        )
    if request.match_info.route.resource in request.app[PUBLIC]:
        return await handler(request)
    if not (kind := await _admitted_as(request)):
        raise Refusal(
            401,
            "log in, or send a token from `stbfilter token add`",
            {hdrs.WWW_AUTHENTICATE: "Bearer"},
        )
    only_reads = request.method in SAFE_METHODS or request.path in _UPLOADS_THAT_ONLY_READ
    if kind == "read-only token" and not only_reads:
        raise Refusal(403, "this token is read-only; add another with `stbfilter token add`")
    return await handler(request)


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name, value in SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers.setdefault(hdrs.CACHE_CONTROL, "no-cache, private")
    response.headers[hdrs.SERVER] = "stbfilter"


async def is_logged_in(request: web.Request) -> bool:
    return await _admitted_as(request) is not None


async def _admitted_as(request: web.Request) -> Kind | None:
    credentials = request.app[PARTS].credentials
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "bearer":
        kind = await asyncio.to_thread(credentials.kind_of, token.strip())
        return kind if kind in TOKENS else None
    session = request.cookies.get(cookie_name(request))
    is_valid = (
        await asyncio.to_thread(credentials.accepts, "session", session) if session else False
    )
    return "session" if is_valid else None


def cookie_name(request: web.Request) -> str:
    """Cookies ignore ports, so two receivers on one host need two names."""
    place = bytes(request.app[PARTS].credentials.path)
    return f"stbfilter-{hashlib.sha256(place).hexdigest()[:8]}"


def client_address(request: web.Request) -> str:
    return _forwarded(request, "X-Forwarded-For") or request.remote or ""


def is_encrypted(request: web.Request) -> bool:
    return request.secure or _forwarded(request, "X-Forwarded-Proto") == "https"


def _forwarded(request: web.Request, header: str) -> str:
    """What our own proxy says, which is the last value: the client may have sent the others."""
    if not request.app[PARTS].settings.behind_proxy:
        return ""
    return request.headers.getall(header, [""])[-1].rpartition(",")[2].strip()


def _is_cross_site(request: web.Request) -> bool:
    """Browsers send Sec-Fetch-Site to secure origins, and Origin with every change to any."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get(hdrs.ORIGIN)
    host = _forwarded(request, "X-Forwarded-Host") or request.host
    return origin is not None and origin.partition("://")[2] != host
