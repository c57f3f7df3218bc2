"""A provider's web server on loopback, and a consumer that keeps what an input brings."""

import asyncio
import contextlib
import http.server
import threading

from stbfilter.net.schemes import open_input
from stbfilter.net.udp import Poller


class Provider:
    """`pages` maps a path to bytes, text, a status, (status, headers), or a function of the request
    that gives one of those. Use it in a `with`."""

    def __init__(self, pages=None, host="127.0.0.1"):
        self.pages, self.requests = pages or {}, []
        provider = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                provider.requests.append(self)
                page = provider.pages.get(self.path.partition("?")[0], 404)
                page = page(self) if callable(page) else page
                page = page.encode() if isinstance(page, str) else page
                status, headers, body = 200, {}, b""
                if isinstance(page, int):
                    status = page
                elif isinstance(page, tuple):
                    status, headers = page
                elif part := self.headers["Range"]:
                    first, last = map(int, part.removeprefix("bytes=").split("-"))
                    status, body = 206, page[first : last + 1]
                else:
                    body = page
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                with contextlib.suppress(ConnectionError):
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer((host, 0), Handler)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path, user=None):
        host, port = self._server.server_address
        return f"http://{f'{user}@' if user else ''}{host}:{port}{path}"


def media_list(lines, sequence=0, ended=False):
    """An HLS playlist of tags and of segments, each a second long."""
    body = [line if line.startswith("#") else f"#EXTINF:1,\n{line}" for line in lines]
    head = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{sequence}"]
    return "\n".join([*head, *body, *["#EXT-X-ENDLIST"] * ended]) + "\n"


class Heard:
    """An open input. `told` has its bytes, "break" and UTC times in order. Use `async with`."""

    def __init__(self, address):
        self.told, self.poller = [], Poller()
        self.input = open_input(address, self, self.poller)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.input.close()
        await asyncio.sleep(0.02)

    @property
    def data(self):
        return b"".join(one for one in self.told if isinstance(one, bytes))

    async def until(self, condition):
        async with asyncio.timeout(40):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async def fault(self):
        await self.until(lambda: self.input.counts["broken_connections"])
        return self.input.fault

    def on_datagrams(self, slots, lengths, now_s):
        self.told += [row[:length].tobytes() for row, length in zip(slots, lengths, strict=True)]

    def on_bytes(self, chunk, now_s):
        self.told.append(chunk)

    def on_break(self, now_s):
        self.told.append("break")

    def on_utc(self, utc_s, now_s):
        self.told.append(utc_s)


async def outcome(address):
    """All that one try brings, and why it ended."""
    async with Heard(address) as heard:
        fault = await heard.fault()
        return heard.data, fault
