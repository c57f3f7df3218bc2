"""A few pictures of a video, in grey, with as little decoding as they need."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import av
import numpy as np

from stbfilter.closeup.compare import HEIGHT, WIDTH
from stbfilter.media.containers import MediaFile, packets
from stbfilter.media.frames import Converter
from stbfilter.media.video import FileClock

_REORDER_S = 1.0  # no picture comes this much later than one that is shown after it
_SEEK_S = 20.0
_MAX_HELD_BYTES = 64 << 20

Wish = Callable[[float, bool], bool]
"""Whether a picture is wanted, given its time and whether it is a key frame. It is asked once for
each, in the order of decoding."""


def glimpses(
    media: MediaFile, start_s: float, end_s: float, wish: Wish
) -> Iterator[tuple[float, np.ndarray]]:
    """The wanted pictures between two times, which count from the first picture.

    Coded pictures are held back undecoded, and dropped at the next key frame if none was wanted.
    """
    assert media.video
    decoder, converter = media.video.codec_context, Converter()
    decoder.thread_count = 1
    wanted: dict[int | None, float] = {}
    held: list[av.Packet] = []
    held_bytes = 0

    def decode(packet: av.Packet | None) -> Iterator[tuple[float, np.ndarray]]:
        decoder.skip_frame = "DEFAULT" if packet is None or packet.pts in wanted else "NONREF"
        with suppress(av.FFmpegError):  # damage costs its own pictures only
            for frame in decoder.decode(packet):
                if frame.pts in wanted:
                    yield wanted.pop(frame.pts), converter.grey(frame, WIDTH, HEIGHT)

    key_s = -np.inf
    for time_s, packet in _timed_packets(media, start_s, end_s):
        if packet.is_keyframe and held:
            yield from decode(None)
            decoder.flush_buffers()
            held, held_bytes, key_s = [], 0, time_s
        held.append(packet)
        held_bytes += packet.size
        # An open group's first pictures are shown before its key frame, and need the group before.
        if max(start_s, key_s) <= time_s <= end_s and wish(time_s, packet.is_keyframe):
            wanted[packet.pts] = time_s
        if packet.pts in wanted or held_bytes > _MAX_HELD_BYTES:
            for each in held:
                yield from decode(each)
            held, held_bytes = [], 0
    yield from decode(None)


def around(
    media: MediaFile, moments_s: Sequence[float], reach_s: float
) -> Iterator[list[tuple[float, np.ndarray]]]:
    """For each moment, in rising order, the pictures within reach of it."""
    times_s = np.array(moments_s)

    def wish(time_s: float, _is_key: bool) -> bool:
        return bool(np.abs(times_s - time_s).min() <= reach_s)

    pictures = glimpses(media, moments_s[0] - reach_s, moments_s[-1] + reach_s, wish)
    near: list[tuple[float, np.ndarray]] = []
    for moment_s in moments_s:
        while not (near and near[-1][0] > moment_s + reach_s) and (picture := next(pictures, None)):
            near.append(picture)
        near = [picture for picture in near if picture[0] >= moment_s - reach_s]
        yield [picture for picture in near if picture[0] <= moment_s + reach_s]


def _timed_packets(
    media: MediaFile, start_s: float, end_s: float
) -> Iterator[tuple[float, av.Packet]]:
    video = media.video
    assert video and video.time_base
    clock = FileClock(media, video)
    if not media.clock_may_jump:
        clock.time_s(video.start_time or 0)
        if start_s > _SEEK_S:
            with suppress(av.FFmpegError):
                stamp = (video.start_time or 0) + int((start_s - _REORDER_S) / video.time_base)
                media.container.seek(stamp, stream=video)
    for packet in packets(media.container, [video]):
        if packet.pts is None:
            packet.pts = packet.dts
        if (time_s := clock.time_s(packet.pts)) > end_s + _REORDER_S:
            return
        yield time_s, packet
