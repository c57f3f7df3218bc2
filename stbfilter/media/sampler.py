"""Which frames of a video stream become S-frames, and the least decoding that yields them.

Time stamps are divided into cells of a fifth of a second, and a cell's S-frame is the first
picture shown in it. So the choice depends neither on the frame rate nor on when decoding began,
and a picture is known to be unwanted before it is decoded: an earlier one of its cell came first.
"""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from stbfilter.descriptors.catalog import S_FRAMES_PER_S, Picture
from stbfilter.media.decoding import Decoder
from stbfilter.media.frames import Converter
from stbfilter.media.units import UnitCutter
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP

# B pictures are not deblocked. Doing without it in the others would let errors build up over a GOP.
SHORTCUTS = {"h264": {"skip_loop_filter": "bidir"}}

CELL_TICKS = PTS_HZ // S_FRAMES_PER_S
_OPEN_CELLS = 5  # pictures are not reordered by more than this
_MAX_FIELD_TICKS = PTS_HZ // 40
_STAMPED_RUN = 50
_REMEMBERED_UNITS = 128
_HEVC_SLICE = re.compile(rb"\x00\x00\x01[\x00-\x3f](.)", re.DOTALL)


class Sampler:
    """Video PES payloads in, the pictures of S-frames out, in order of display."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._cutter = UnitCutter(self._codec)
        self._converter = Converter()
        self._earlier_errors = 0
        self._restart()

    @property
    def errors(self) -> int:
        return self._earlier_errors + self._decoder.errors

    def _restart(self) -> None:
        self._context = cast(VideoCodecContext, av.CodecContext.create(self._codec, "r"))
        self._context.thread_count = 1
        self._context.options = dict(SHORTCUTS.get(self._codec, {}))
        self._decoder = Decoder(self._context)
        self._needs = _Needs(self._codec)
        self._started = False
        self._cell: int | None = None
        self._arrivals: deque[int | None] = deque(maxlen=_REMEMBERED_UNITS)  # PTS, as decoded
        self._chosen_pts: int | None = None
        self._pts: float | None = None

    def feed(self, payload: bytes, pts: int | None) -> Iterator[tuple[int, Picture]]:
        for unit in self._cutter.feed(payload, pts):
            yield from self._decode(unit)

    def flush(self) -> Iterator[tuple[int, Picture]]:
        """The pictures still held back. What is fed next is taken as a new stream."""
        for unit in (*self._cutter.flush(), None):
            yield from self._decode(unit)
        self._earlier_errors = self.errors
        self._restart()

    def _decode(self, unit: av.Packet | None) -> Iterator[tuple[int, Picture]]:
        if unit is not None:
            self._arrivals.append(unit.pts)
            self._context.skip_frame = "DEFAULT" if self._needs.wanted(unit) else "NONREF"
        for frame in self._decoder.decode(unit):
            self._needs.shown(frame)
            pts = self._stamp(frame)
            if self._is_whole(frame) and pts is not None and self._opens_cell(pts):
                with suppress(av.FFmpegError):  # damage can state a format that nothing scales
                    yield pts, self._converter.picture(frame, self._context.sample_aspect_ratio)

    def _stamp(self, frame: av.VideoFrame) -> int | None:
        """Only one picture in 0.7 s need have a PTS; the others follow at the frame rate."""
        if frame.pts is not None:
            self._pts = frame.pts
        elif self._pts is not None:
            self._pts += PTS_HZ / float(self._context.framerate or 25)
        return None if self._pts is None else round(self._pts) % PTS_WRAP

    def _is_whole(self, frame: av.VideoFrame) -> bool:
        """False for pictures predicted from ones that came before we joined the stream."""
        # The H.264 decoder holds those back itself, also where intra refresh replaces I pictures.
        self._started |= self._codec == "h264" or frame.pict_type == PictureType.I
        return self._started

    def _opens_cell(self, pts: int) -> bool:
        cell = pts // CELL_TICKS
        behind = -1 if self._cell is None else self._cell - cell
        if behind >= 0 and (behind <= _OPEN_CELLS or self._is_left_over(pts)):
            return False
        self._cell, self._chosen_pts = cell, pts
        return True

    def _is_left_over(self, pts: int) -> bool:
        """After a gap, a decoder may give out pictures from before it behind those from after."""
        order = {stamp: index for index, stamp in enumerate(self._arrivals)}
        return order.get(pts, _REMEMBERED_UNITS) < order.get(self._chosen_pts, -1)


class _Needs:
    """Tells which coded pictures must be decoded even if no other picture refers to them."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._earliest: dict[int, int] = {}  # the lowest PTS so far in each recent cell
        self._first_field_pts: int | None = None
        self._wanted = True
        self._fields_apart = False
        self._stamped_frames_due = 1  # until skipping is safe
        self._top_layer = 0

    def shown(self, frame: av.VideoFrame) -> None:
        # H.264 alone delivers the two fields of a frame as two coded pictures.
        self._fields_apart = self._codec == "h264" and frame.interlaced_frame
        # Frames without a PTS are timed by counting, so none may be missing.
        due = self._stamped_frames_due
        self._stamped_frames_due = _STAMPED_RUN if frame.pts is None else max(0, due - 1)

    def wanted(self, unit: av.Packet) -> bool:
        if not self._is_second_field(unit.pts):
            self._wanted = unit.pts is None or self._leads_cell(unit.pts)
        return self._serves_higher_layer(unit) or self._wanted or self._stamped_frames_due > 0

    def _is_second_field(self, pts: int | None) -> bool:
        first, self._first_field_pts = self._first_field_pts, None
        second = (
            self._fields_apart
            and first is not None
            and (pts is None or (pts - first) % PTS_WRAP <= _MAX_FIELD_TICKS)
        )
        if not second:
            self._first_field_pts = pts
        return second

    def _leads_cell(self, pts: int) -> bool:
        cell = pts // CELL_TICKS
        if cell not in self._earliest:
            self._earliest = {
                near: low for near, low in self._earliest.items() if abs(near - cell) <= _OPEN_CELLS
            }
        elif self._earliest[cell] < pts:
            return False
        self._earliest[cell] = pts
        return True

    def _serves_higher_layer(self, unit: av.Packet) -> bool:
        """HEVC calls a picture "non-reference" if only higher temporal layers refer to it."""
        header = _HEVC_SLICE.search(memoryview(unit)) if self._codec == "hevc" else None
        if header is None:
            return False
        layer = header[1][0] & 7
        self._top_layer = max(self._top_layer, layer)
        return layer < self._top_layer
