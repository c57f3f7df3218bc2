"""Notices as JSON in HTTP POST requests."""

import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import aiohttp

from stbfilter.config.notifications import WebhookConfig
from stbfilter.net.headers import merge_headers
from stbfilter.net.urls import basic_authorization, exact_url
from stbfilter.notify.outbox import Notice, Outbox, RejectedError, UnreachableError, encode

_TRY_LATER = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
    *range(520, 531),  # a CDN that cannot reach the server behind it
)


async def serve_webhook(config: WebhookConfig, outbox: Outbox) -> None:
    headers = {name: value.get_secret_value() for name, value in config.headers.items()}
    url = config.url.get_secret_value()
    usual = {"Content-Type": "application/json", **basic_authorization(url)}
    async with aiohttp.ClientSession(
        headers=merge_headers(usual, headers),
        timeout=aiohttp.ClientTimeout(total=config.timeout_s),
    ) as session:
        await outbox.deliver(lambda notice: _post(session, url, notice))


async def _post(session: aiohttp.ClientSession, url: str, notice: Notice) -> None:
    """aiohttp's messages quote the address, which is often the secret, so none is passed on."""
    try:
        # A redirect would carry the headers to a host that the user never named.
        async with session.post(
            exact_url(url), data=encode(notice), allow_redirects=False
        ) as response:
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except aiohttp.ClientSSLError:
        raise UnreachableError("TLS failed; check the server's certificate") from None
    except TimeoutError:
        raise UnreachableError("no answer in time") from None
    except OSError as error:
        is_system_error = error.errno and error.errno > 0
        reason = os.strerror(error.errno or 0) if is_system_error else "the host was not found"
        raise UnreachableError(reason) from None
    except aiohttp.ClientConnectionError:
        raise UnreachableError("the connection broke") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise RejectedError(f"the request failed ({type(error).__name__})") from None
    if status in _TRY_LATER:
        raise UnreachableError(f"HTTP status {status}", _wait_s(retry_after))
    if status >= HTTPStatus.MULTIPLE_CHOICES:
        raise RejectedError(f"HTTP status {status}")


def _wait_s(retry_after: str) -> float:
    """Seconds, or a date (RFC 9110, 10.2.3)."""
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0
