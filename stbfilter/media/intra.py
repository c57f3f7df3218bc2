"""Decoding one key frame by itself, as cheaply as its layout allows."""

from typing import cast

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from stbfilter.descriptors.catalog import Picture
from stbfilter.media.frames import DECODER_OPTIONS, Converter

# "showall" gives out an intra picture whose neighbours the decoder has not seen.
_OPTIONS = DECODER_OPTIONS | {"skip_loop_filter": "all", "flags2": "+showall"}
_SHORTCUTS = {"mpeg2video": {"lowres": "1"}}  # half the size


class IntraDecoder:
    """Keeps its tables and buffers from one key frame to the next, and nothing else."""

    def __init__(self, codec: str) -> None:
        self._context = cast(VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._context.thread_count = 1
        self._context.options = {**_OPTIONS, **_SHORTCUTS.get(codec, {})}
        self._converter = Converter()

    def picture(self, payload: bytes) -> Picture | None:
        """None unless the payload begins with an intra picture that decodes."""
        context = self._context
        try:
            frames = context.decode(av.Packet(payload)) + context.decode(None)
            if frames and frames[0].pict_type == PictureType.I:
                return self._converter.picture(frames[0], context.sample_aspect_ratio)
        except av.FFmpegError:
            pass
        finally:
            context.flush_buffers()
        return None
