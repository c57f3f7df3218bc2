"""RTSP and RTMP, through FFmpeg. This runs only in a relay process."""

import errno
import io
import ssl
from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

from stbfilter.errors import StbfilterError
from stbfilter.net.address import RelayAddress
from stbfilter.net.remux import CARRIED_CODECS, CodedFrame, FrameDescriber, Remuxer, codec_of

_OPEN_S, _READ_S = 20, 10
_FIRST_FRAMES = 200  # the most to hold, so that the first tables can list every track
_AAC_HZ = 48_000
_OPTIONS = {
    "protocol_whitelist": "rtmp,rtmps,rtsp,rtsps,rtp,tcp,udp,tls",
    "rtsp_flags": "prefer_tcp",
    "rtmp_enhanced_codecs": "hvc1",  # or servers leave HEVC out
    "analyzeduration": "2000000",
    "tls_verify": "1",
    "ca_file": ssl.get_default_verify_paths().cafile or "",
}
_FAILURES: dict[type[Exception], str] = {
    av.HTTPUnauthorizedError: "the server refuses us; check the user and password in the address",
    av.HTTPForbiddenError: "the server refuses us; check the account's right to stream",
    av.HTTPNotFoundError: "the server has no such stream; check the path, and that it is on air",
    av.ExitError: "the server does not answer in time; check it, the port and the firewall",
    ConnectionRefusedError: "cannot connect: connection refused; "
    "check the host and port, and that the server runs",
}


def receive_rtsp_or_rtmp(address: RelayAddress) -> Iterator[bytes]:
    is_rtsp = address.scheme.startswith("rtsp")
    try:
        container = av.open(
            address.url,
            format="rtsp" if is_rtsp else "live_flv",
            container_options={key: value for key, value in _OPTIONS.items() if value},
            timeout=(_OPEN_S, _READ_S),
        )
        with container:
            yield from _remux(container)
    except av.FFmpegError as error:
        known = (text for kind, text in _FAILURES.items() if isinstance(error, kind))
        other = f"the stream cannot be read ({error.strerror}); check the address and the server"
        if error.errno == errno.EIO:  # FFmpeg says no more than this of all three.
            other = (
                "the server hung up, its certificate is not trusted, or its host was not found; "
                "check the address, and that the stream is on air"
            )
        raise StbfilterError(next(known, other)) from None


def _remux(container: InputContainer) -> Iterator[bytes]:
    foreign = [s for s in container.streams.audio if codec_of(s) not in CARRIED_CODECS]
    coders = {stream: _AacCoder() for stream in foreign if stream.codec_context}
    describe = FrameDescriber([*container.streams, *(coder.stream for coder in coders.values())])
    remuxer, unseen = Remuxer(), set(describe.tracks.values())
    frames: list[CodedFrame] = []
    for packet in container.demux():
        packets = coders[packet.stream].recode(packet) if packet.stream in coders else [packet]
        frames += filter(None, map(describe, packets))
        unseen -= {frame.track for frame in frames[-len(packets) :]}
        if not unseen or len(frames) > _FIRST_FRAMES:
            yield remuxer.write(frames)
            frames, unseen = [], set()
    yield remuxer.write(frames) + remuxer.end()


class _AacCoder:
    """For sound that a transport stream cannot carry, such as a camera's G.711."""

    def __init__(self) -> None:
        holder = av.open(io.BytesIO(), "w", "mpegts")
        self.stream: Any = holder.add_stream("aac", _AAC_HZ, layout="stereo")
        holder.start_encoding()

    def recode(self, packet: Any) -> list[av.Packet]:
        try:
            return [coded for frame in packet.decode() for coded in self.stream.encode(frame)]
        except av.InvalidDataError:
            return []
