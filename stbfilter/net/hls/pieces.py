"""Segments taken apart, and a separate sound rendition laid beside the video."""

import heapq
import io
import re
from collections import deque
from dataclasses import dataclass

import av

from stbfilter.errors import StbfilterError
from stbfilter.net.remux import CodedFrame, coded_frames, ticks_after
from stbfilter.ts.clock import PTS_HZ

# FFmpeg opens nothing but these bytes, and never as a format that names other files.
_OPTIONS = {"format_whitelist": "mpegts,mov,aac,mp3,ac3,eac3", "protocol_whitelist": "none"}
_NOT_TRANSPORT = re.compile(rb"....(ftyp|styp|moov)|ID3|\xff[\xe0-\xff]|\x0b\x77", re.DOTALL)
# Bare sound has its time in an ID3 tag (RFC 8216, 3.4).
_PACKED_TIME = re.compile(rb"com\.apple\.streaming\.transportStreamTimestamp\0(.{8})", re.DOTALL)
_NEAR_TICKS = PTS_HZ // 2
_FAR_TICKS = 60 * PTS_HZ


@dataclass(eq=False)
class SegmentFrames:
    """The frames of one segment, in decoding order. There is at least one."""

    frames: list[CodedFrame]
    discontinuous: bool

    @property
    def start_ticks(self) -> int:
        return self.frames[0].ticks

    @property
    def end_ticks(self) -> int:
        return self.frames[-1].ticks


def needs_remux(data: bytes) -> bool:
    return bool(_NOT_TRANSPORT.match(data))


def demux(init: bytes, data: bytes, discontinuous: bool) -> SegmentFrames:
    stamp = _PACKED_TIME.search(data) if data.startswith(b"ID3") else None
    try:
        with av.open(io.BytesIO(init + data), "r", container_options=_OPTIONS) as container:
            offset_ticks = int.from_bytes(stamp[1]) if stamp else 0
            frames = list(coded_frames(container, init, offset_ticks))
    except av.FFmpegError:
        frames = []
    if not frames:
        raise StbfilterError(
            "a segment holds no video or sound that can be used; choose another 'rendition'"
        )
    first = frames[0].ticks
    return SegmentFrames(
        sorted(frames, key=lambda frame: ticks_after(frame.ticks, first)), discontinuous
    )


class SoundQueue:
    """Holds sound until the video of the same time comes. Only time stamps pair the two."""

    def __init__(self) -> None:
        self._pieces: deque[SegmentFrames] = deque()
        self._spared: tuple[SegmentFrames, int] | None = None

    def add(self, piece: SegmentFrames) -> None:
        self._pieces.append(piece)

    def needs_more(self, video: SegmentFrames) -> bool:
        """Drops what can no longer be used, and says whether the rest falls short of the video."""
        while self._pieces and self._is_past(self._pieces[0], video):
            self._pieces.popleft()
        if not self._pieces:
            return True
        last = self._pieces[-1]
        is_short = ticks_after(video.end_ticks, last.end_ticks) > _NEAR_TICKS
        return is_short and _overlaps(last, video)

    def join(self, video: SegmentFrames) -> SegmentFrames:
        """The video with the sound up to its end, in place of any sound of its own."""
        sound: list[CodedFrame] = []
        while self._pieces and _overlaps(piece := self._pieces[0], video):
            count = sum(ticks_after(frame.ticks, video.end_ticks) <= 0 for frame in piece.frames)
            sound += piece.frames[:count]
            piece.frames, piece.discontinuous = piece.frames[count:], False
            if piece.frames:
                break
            self._pieces.popleft()
        start = video.start_ticks
        frames = heapq.merge(
            (frame for frame in video.frames if frame.track.kind != "audio"),
            (
                frame
                for frame in sound
                if frame.track.kind == "audio" and ticks_after(start, frame.ticks) < 2 * _NEAR_TICKS
            ),
            key=lambda frame: ticks_after(frame.ticks, start),
        )
        return SegmentFrames(list(frames), video.discontinuous)

    def _is_past(self, piece: SegmentFrames, video: SegmentFrames) -> bool:
        if _overlaps(piece, video):
            return False
        is_ahead = 0 < ticks_after(piece.start_ticks, video.end_ticks) < _FAR_TICKS
        if is_ahead and (piece.discontinuous or not video.discontinuous):
            return False
        # Sound from beyond a discontinuity gets one chance: the next video may be from there too.
        if piece.discontinuous and not (self._spared and self._spared[0] is piece):
            self._spared = piece, video.start_ticks
        return self._spared != (piece, video.start_ticks)


def _overlaps(sound: SegmentFrames, video: SegmentFrames) -> bool:
    return (
        ticks_after(video.start_ticks, sound.end_ticks) < 2 * _NEAR_TICKS
        and ticks_after(sound.start_ticks, video.end_ticks) < _NEAR_TICKS
    )
