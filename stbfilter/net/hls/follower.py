"""Following a live HLS stream: each segment once, in order, with its sound."""

import asyncio
import time

from stbfilter.errors import StbfilterError
from stbfilter.net.address import HttpAddress
from stbfilter.net.connection import GATHER_S, Connection
from stbfilter.net.hls.cursor import SegmentCursor
from stbfilter.net.hls.pieces import SegmentFrames, SoundQueue, demux, needs_remux
from stbfilter.net.hls.playlists import Segment, choose_renditions
from stbfilter.net.hls.rendition import RenditionReader
from stbfilter.net.remux import Remuxer
from stbfilter.net.web import WebClient

_BACKLOG_SEGMENTS = 3  # RFC 8216, 6.3.3
_STUCK_TARGETS = 4
_SOUND_RELOADS_A_TARGET = 4
_CHUNK_BYTES = 1 << 20


class HlsFollower:
    """Keeps its place across connections, so that a new token or a short outage loses nothing."""

    def __init__(self, address: HttpAddress) -> None:
        self._address = address
        first = _BACKLOG_SEGMENTS if address.backlog else 1
        self._main = RenditionReader(SegmentCursor(first, address.backlog))
        # The sound starts further back, as its segments need not be cut where the video's are.
        self._sound = RenditionReader(SegmentCursor(first + 2, address.backlog))
        self._has_sound = False
        self._sounds, self._remuxer = SoundQueue(), Remuxer()

    async def follow(
        self, client: WebClient, url: str, playlist: bytes, connection: Connection
    ) -> None:
        """Returns if it fails after some success: the address may just need signing anew."""
        received_bytes = connection.received_bytes
        try:
            chosen = choose_renditions(url, playlist, self._address)
            main_url, sound_url = chosen or (url, None)
            await self._main.open(client, main_url, None if chosen else playlist)
            self._has_sound = sound_url is not None
            if sound_url:
                await self._sound.open(client, sound_url)
            while True:
                await self._take_due(connection)
                await self._wait_for_more()
        except StbfilterError:
            if connection.received_bytes == received_bytes:
                raise

    def note_absence(self) -> None:
        self._main.cursor.note_absence()
        self._sound.cursor.note_absence()

    async def _take_due(self, connection: Connection) -> None:
        main = self._main
        connection.burst_s = main.playlist.target_s
        while main.cursor.due:
            if fetched := await main.fetch():
                await self._pass_on(*fetched, connection)
                main.advance()
            missed = main.cursor.missed + self._sound.cursor.missed
            connection.counts["missed_segments"] = missed

    async def _wait_for_more(self) -> None:
        main = self._main
        if main.playlist.ended:
            raise StbfilterError(
                "the stream has ended, or is not live; give a live address, or scan a copy of it"
            )
        if main.loaded_s - main.grew_s > _STUCK_TARGETS * main.playlist.target_s:
            raise StbfilterError("the server adds no segments; check that it receives the channel")
        # Some servers give a target far above the real length. RFC 8216, 6.3.4 has the half.
        lengths_s = [segment.duration_s for segment in main.playlist.segments[-_BACKLOG_SEGMENTS:]]
        length_s = min(main.playlist.target_s, max([1.0, *lengths_s]))
        await asyncio.sleep(main.loaded_s + length_s / 2 - time.monotonic())
        await main.reload()

    async def _pass_on(self, segment: Segment, data: bytes, connection: Connection) -> None:
        init, piece = self._main.init, None
        if self._has_sound or needs_remux(init + data):
            piece = await asyncio.to_thread(demux, init, data, segment.discontinuous)
            if self._has_sound:
                piece = await self._with_sound(piece)
        if segment.discontinuous:
            await _deliver(self._remuxer.end(), connection)
            connection.mark_break()
        if piece:
            data = await asyncio.to_thread(self._remuxer.write, piece.frames)
        else:
            data = init + data
        if segment.utc_s is not None:
            connection.mark_utc(segment.utc_s)
        await _deliver(data, connection)

    async def _with_sound(self, video: SegmentFrames) -> SegmentFrames:
        """Sound that is late is waited for, but never so long that the video falls behind."""
        sound, target_s = self._sound, self._main.playlist.target_s
        has_reloaded = False
        while self._sounds.needs_more(video):
            if sound.cursor.due:
                if fetched := await sound.fetch():
                    segment, data = fetched
                    piece = await asyncio.to_thread(demux, sound.init, data, segment.discontinuous)
                    self._sounds.add(piece)
                    sound.advance()
            elif has_reloaded and time.monotonic() > self._main.loaded_s + target_s:
                break
            else:
                await asyncio.sleep(target_s / _SOUND_RELOADS_A_TARGET if has_reloaded else 0)
                await sound.reload()
                has_reloaded = True
        return self._sounds.join(video)


async def _deliver(data: bytes, connection: Connection) -> None:
    for at in range(0, len(data), _CHUNK_BYTES):
        await asyncio.sleep(GATHER_S / 2 if at else 0)  # Other channels get their turn.
        await connection.deliver(data[at : at + _CHUNK_BYTES])
