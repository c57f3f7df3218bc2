"""Proof clips, and the links that open them with no login."""

import asyncio
from datetime import datetime
from typing import Annotated

from aiohttp import hdrs, web
from pydantic import Field

from stbfilter.errors import UsageError
from stbfilter.media.proof import ProofOrder
from stbfilter.panel.api.common import JPEG, attachment, utc
from stbfilter.panel.api.events import EventPicture, find_event, get_event_picture
from stbfilter.panel.guard import SHARED_HEADERS
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.storage.events import Event, get_event
from stbfilter.storage.links import MAX_LIFE_S, USUAL_LIFE_S, ProofLink
from stbfilter.storage.proofs import proof_order

routes = Endpoints()

MP4 = "video/mp4"
LinkCode = Annotated[str, Field(max_length=100)]


class LinkWish(Schema):
    """How long a link is to last."""

    life_s: float = Field(USUAL_LIFE_S, ge=1, le=MAX_LIFE_S)


class ShownLink(Schema):
    """Addresses that need no login. Without `panel.public_url`, they are relative to the panel."""

    clip: str
    picture: str
    expires: datetime


@routes.add("GET", "/api/events/{id}/proof", produces=(MP4,))
async def get_proof_clip(call: Call, id: RowId) -> web.StreamResponse:
    """Download an MP4 of this airing alone, with its channel and time."""
    return await _clip(call, await find_event(call, id), attachment(f"airing-{id}.mp4", MP4))


@routes.add("POST", "/api/events/{id}/links", status=201)
async def make_link(call: Call, id: RowId, body: LinkWish) -> ShownLink:
    """Make a link that opens this event's clip and picture, and nothing else."""
    event = await find_event(call, id)
    link = await asyncio.to_thread(call.services.links.make, event, body.life_s)
    base = f"{call.services.control.config.panel.public_url or ''}{link.path}"
    expires = utc(link.expires)
    return ShownLink(clip=f"{base}/clip.mp4", picture=f"{base}/picture.jpg", expires=expires)


@routes.add("DELETE", "/api/events/{id}/links")
async def revoke_links(call: Call, id: RowId) -> None:
    """End all the links that have been made to this event."""
    await asyncio.to_thread(call.services.links.revoke, (await find_event(call, id)).id)


@routes.add("GET", "/proof/{code}/clip.mp4", public=True, produces=(MP4,))
async def get_linked_clip(call: Call, code: LinkCode) -> web.StreamResponse:
    """Get the clip that a link opens."""
    return await _clip(call, await _linked(call, code), SHARED_HEADERS | {hdrs.CONTENT_TYPE: MP4})


@routes.add("GET", "/proof/{code}/picture.jpg", public=True, produces=JPEG)
async def get_linked_picture(call: Call, code: LinkCode) -> web.Response:
    """Get the picture that a link opens."""
    response = await get_event_picture(
        call, (await _linked(call, code)).id, EventPicture(version="")
    )
    response.headers.update(SHARED_HEADERS)
    return response


async def _linked(call: Call, code: str) -> Event:
    """Every failure has the same answer, which tells nothing of the events."""
    link = ProofLink.parse(code)
    event = await call.services.database.run(get_event, link.event_id) if link else None
    if link and event:
        opens: bool = await asyncio.to_thread(call.services.links.opens, link, event)
        if opens:
            return event
    raise Refusal(404, "this link is wrong, too old or revoked; ask its sender for a new one")


async def _clip(call: Call, event: Event, headers: dict[str, str]) -> web.StreamResponse:
    try:
        order: ProofOrder = await call.services.database.run(proof_order, event)
    except UsageError as error:
        raise Refusal(409 if event.open else 404, str(error)) from None
    for status in call.services.control.channels():
        if status.config.name == event.channel:
            order = order._replace(languages=tuple(status.config.languages))
    return web.FileResponse(await call.services.proofs.file(order), headers=headers)
