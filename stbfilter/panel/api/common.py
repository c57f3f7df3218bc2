"""Types and steps that several parts of the API share."""

import asyncio
import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from aiohttp import hdrs, web
from pydantic import AfterValidator, Field

from stbfilter.config.values import MAX_NAME_LENGTH, Name
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Schema
from stbfilter.status import Origin

JPEG = ("image/jpeg",)
BYTES = "application/octet-stream"


def _addressable(name: str) -> str:
    if name in (".", ".."):  # browsers and proxies resolve these in an address
        raise ValueError("a name needs more than dots")
    return name


NewName = Annotated[Name, AfterValidator(_addressable)]
KnownName = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
KnownNames = Annotated[list[KnownName], Field(default_factory=list, max_length=1000)]
StartAndEnd = Annotated[list[float], Field(min_length=2, max_length=2)]


class NameSearch(Schema):
    """A page of the items whose names fit."""

    search: str = Field("", max_length=MAX_NAME_LENGTH)
    """Part of a name, in any case."""
    offset: int = Field(0, ge=0, le=1_000_000)


def utc(unix_time: float) -> datetime:
    return datetime.fromtimestamp(round(unix_time, 3), UTC)


def require_editable(origin: Origin, name: str) -> None:
    if origin == "config":
        raise Refusal(409, f"'{name}' comes from the config file: change it there, then reload")


def jpeg(call: Call, picture: bytes) -> web.Response:
    etag = hashlib.sha256(picture).hexdigest()[:16]
    if any(known.value == etag for known in call.request.if_none_match or ()):
        response = web.Response(status=304)
    else:
        response = web.Response(body=picture, content_type="image/jpeg")
    response.etag = etag
    return response


def attachment(file_name: str, content_type: str) -> dict[str, str]:
    """Headers for a download. The name is escaped whole (RFC 6266), so it stays text."""
    return {
        hdrs.CONTENT_DISPOSITION: f"attachment; filename*=UTF-8''{quote(file_name, safe='')}",
        hdrs.CONTENT_TYPE: content_type,
    }


async def remove(path: Path) -> None:
    await asyncio.to_thread(path.unlink, missing_ok=True)
