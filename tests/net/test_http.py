import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from stbfilter.net.address import parse_address
from stbfilter.net.http import follow_stream


async def follow(handler, breaks):
    """What is delivered, bytes and causes, up to that many breaks."""
    app = web.Application()
    app.router.add_get("/stream", handler)
    seen, causes = [], asyncio.Queue()
    async with Server(app, host="127.0.0.1") as server:
        address = parse_address(f"http://me:secret@127.0.0.1:{server.port}/stream")
        task = asyncio.create_task(follow_stream(address, seen.append, causes.put_nowait))
        found = [await asyncio.wait_for(causes.get(), 30) for _ in range(breaks)]
        task.cancel()
        await asyncio.wait([task])
    return b"".join(seen), found


async def test_a_stream_that_ends_is_asked_for_again_with_its_credentials():
    async def handler(request):
        assert request.headers["Authorization"] == "Basic bWU6c2VjcmV0"
        return web.Response(body=b"G" * 188_000)

    assert await follow(handler, 2) == (b"G" * 376_000, ["the server ended the stream"] * 2)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 401}, "user and password"),
        ({"status": 503}, "no free tuner"),
        ({"body": b"#EXTM3U\n"}, "playlist"),
        ({"status": 302, "headers": {"Location": "/stream?key=secret"}}, "redirect"),
    ],
)
async def test_an_answer_that_is_no_stream_is_explained(answer, cause):
    async def handler(request):
        return web.Response(**answer)

    data, (found,) = await follow(handler, 1)
    assert (data, cause in found, "secret" in found) == (b"", True, False)
