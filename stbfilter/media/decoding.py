"""Decoding that goes on through damage and splices."""

from collections import deque
from collections.abc import Iterator

import av
from av.video.codeccontext import VideoCodecContext

from stbfilter.media.frames import DECODER_OPTIONS

_STALL_UNITS = 24  # more than any reordering holds back


class Decoder:
    """After a splice or a gap with no IDR picture, FFmpeg's H.264 decoder may take the new
    pictures for late ones and discard them for seconds. It is then restarted at a key frame."""

    def __init__(self, context: VideoCodecContext) -> None:
        context.options = context.options | DECODER_OPTIONS
        self.context = context
        self.errors = 0
        """Coded pictures that could not be decoded, once some could."""
        self._since_key: deque[av.Packet] = deque()
        self._silent_units: int | None = None  # None until the first picture

    def decode(self, unit: av.Packet | None) -> Iterator[av.VideoFrame]:
        """None ends the stream."""
        yield from self._frames(unit)
        if unit is None or self.context.name != "h264":
            return
        if unit.is_keyframe or len(self._since_key) > 2 * _STALL_UNITS:
            self._since_key.clear()
        if unit.is_keyframe or self._since_key:
            self._since_key.append(unit)
        if self._since_key and (self._silent_units or 0) > _STALL_UNITS:
            yield from self._frames(None)
            self.context.flush_buffers()
            self.context.skip_frame, self._silent_units = "DEFAULT", None
            while self._since_key:
                yield from self._frames(self._since_key.popleft())

    def _frames(self, unit: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = self.context.decode(unit)
        except av.FFmpegError:
            frames = []
            self.errors += self._silent_units is not None
        if frames:
            self._silent_units = 0
        elif self._silent_units is not None:
            self._silent_units += 1
        return frames
