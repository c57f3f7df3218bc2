"""Fetching one rendition's playlist, segments and keys."""

import asyncio
import time

from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from stbfilter.errors import StbfilterError
from stbfilter.net.connection import CONNECT_S, STALL_S
from stbfilter.net.hls.cursor import SegmentCursor
from stbfilter.net.hls.playlists import (
    MAX_PLAYLIST_BYTES,
    MediaPlaylist,
    Resource,
    Segment,
    parse_media_playlist,
)
from stbfilter.net.urls import resolve
from stbfilter.net.web import WebClient

MAX_SEGMENT_BYTES = 100_000_000
SEGMENT_TRIES = 3
_MAX_KEY_BYTES = 1024
_MP4_OPENING = b"ftyp"


class RenditionReader:
    """Gives one rendition's segments in the clear. `open` it again after any failure."""

    def __init__(self, cursor: SegmentCursor) -> None:
        self.cursor = cursor
        self.playlist = MediaPlaylist([], 1, ended=False)
        self.loaded_s = self.grew_s = 0.0
        self.init = b""
        """What goes before the segment that was last fetched."""
        self._failures = 0

    async def open(self, client: WebClient, url: str, data: bytes | None = None) -> None:
        """`data` is the playlist, if it has just been fetched."""
        self._client, self._url = client, url
        self._key: tuple[str, bytes] | None = None
        self._init_source: object = None
        self.grew_s = time.monotonic()
        await self.reload(data)

    async def reload(self, data: bytes | None = None) -> None:
        self.loaded_s = time.monotonic()
        if data is None:
            self._url, data = await self._client.fetch(self._url, MAX_PLAYLIST_BYTES, CONNECT_S)
        playlist = await asyncio.to_thread(parse_media_playlist, data)
        self.cursor.see(playlist, self.loaded_s)
        if self.cursor.due:
            self.grew_s = self.loaded_s
        self.playlist = playlist

    async def fetch(self) -> tuple[Segment, bytes] | None:
        """The first segment that is due, or None if it is given up. `advance` once it is used."""
        segment = self.cursor.due[0]
        if segment.absent or self._failures >= SEGMENT_TRIES:
            self.advance(taken=False)
            return None
        self._failures += 1
        if segment.discontinuous:  # A server that has started again uses its names again.
            self._key = None
        source = segment.init and (segment.init.uri, segment.init.part)
        if source != self._init_source or segment.discontinuous:
            self.init = await self._get(segment.init) if segment.init else b""
            self._init_source = source
        data = await self._get(segment.media)
        if not data or data.lstrip().startswith(b"<"):
            raise StbfilterError("the server sent a page for a segment; check the account")
        return segment, data

    def advance(self, taken: bool = True) -> None:
        self._failures = 0
        self.cursor.advance(time.monotonic(), taken)

    async def _get(self, resource: Resource) -> bytes:
        limit_s = min(CONNECT_S + 2 * self.playlist.target_s, 2 * STALL_S)
        url = resolve(self._url, resource.uri)
        _, data = await self._client.fetch(url, MAX_SEGMENT_BYTES, limit_s, resource.part)
        # The parser does not say whether a key's tag came before the init section's or after.
        if resource.key_uri is None or data[4:8] == _MP4_OPENING:
            return data
        if not self._key or self._key[0] != resource.key_uri:
            url = resolve(self._url, resource.key_uri)
            _, key = await self._client.fetch(url, _MAX_KEY_BYTES, CONNECT_S)
            self._key = resource.key_uri, key
        return _decrypt(data, self._key[1], resource.iv)


def _decrypt(data: bytes, key: bytes, iv: bytes) -> bytes:
    try:
        cipher = Cipher(algorithms.AES128(key), modes.CBC(iv)).decryptor()
        unpadder = padding.PKCS7(algorithms.AES128.block_size).unpadder()
        return unpadder.update(cipher.update(data) + cipher.finalize()) + unpadder.finalize()
    except ValueError:
        raise StbfilterError(
            "the server's key does not fit the segment; check the account's right to stream"
        ) from None
