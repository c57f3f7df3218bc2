"""Coded frames from any container, written as a transport stream with their own time stamps."""

import io
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer, OutputContainer

from stbfilter.errors import StbfilterError

# As in ts/clock.py, which would load numba into every relay.
_HZ, _WRAP_TICKS = 90_000, 1 << 33
_TICK = Fraction(1, _HZ)
_JUMP_TICKS = _HZ // 2
_TABLE_VERSIONS = 32
CARRIED_CODECS = {
    *("h264", "hevc", "vvc", "mpeg2video", "mpeg1video", "mpeg4"),
    *("aac", "aac_latm", "mp2", "mp3", "ac3", "eac3", "opus"),
    "klv",  # our own metadata
}
_OPTIONS = {
    "mpegts_copyts": "1",
    "avoid_negative_ts": "disabled",
    # These three hold nothing back.
    "max_interleave_delta": "1",
    "pes_payload_size": "0",
    "flush_packets": "1",
}


class TrackKey(NamedTuple):
    """Tells one elementary stream from the others, and is the same from segment to segment."""

    kind: str
    number: int
    """Among those of its kind."""
    codec: str
    setup: bytes


class CodedFrame(NamedTuple):
    """A picture, a frame of sound or an item of metadata."""

    track: TrackKey
    template: Any
    """The PyAV stream that describes the track."""
    packet: av.Packet
    ticks: int
    """When it is decoded."""
    lead_ticks: int
    """How much later it is shown."""


def ticks_after(ticks: int, other: int) -> int:
    """The difference, across the clock's wrap."""
    return (ticks - other + _WRAP_TICKS // 2) % _WRAP_TICKS - _WRAP_TICKS // 2


def codec_of(stream: Any) -> str:
    if stream.type == "data":
        return stream.name or ""
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""


def coded_frames(
    container: InputContainer, setup: bytes = b"", offset_ticks: int = 0
) -> Iterator[CodedFrame]:
    """The frames of each stream that a transport stream can carry."""
    describe = FrameDescriber(container.streams, setup, offset_ticks)
    return filter(None, map(describe, container.demux()))


class FrameDescriber:
    """Puts packets on the 90 kHz clock. Raises StbfilterError for video that cannot be carried."""

    def __init__(self, streams: Iterable[Any], setup: bytes = b"", offset_ticks: int = 0) -> None:
        self.tracks: dict[Any, TrackKey] = {}
        self._offset_ticks = offset_ticks
        self._templates: dict[Any, Any] = {}
        # A stream dies with its container, and frames outlive that, so its settings are copied.
        holder = av.open(io.BytesIO(), "w", "mpegts")
        for stream in streams:
            if (codec := codec_of(stream)) in CARRIED_CODECS:
                number = sum(track.kind == stream.type for track in self.tracks.values())
                self.tracks[stream] = TrackKey(stream.type, number, codec, setup)
                self._templates[stream] = _copy_stream(stream, holder)
            elif stream.type == "video" and not stream.disposition & _COVER:
                raise StbfilterError(
                    f"the video is {codec or 'of an unknown kind'}, which a transport stream "
                    "cannot carry; choose a stream in H.264 or HEVC"
                )

    def __call__(self, packet: av.Packet) -> CodedFrame | None:
        track = self.tracks.get(packet.stream)
        if not track or packet.pts is None or not packet.size or not packet.time_base:
            return None
        scale = packet.time_base * _HZ
        shown = round(packet.pts * scale)
        # RTSP gives no decoding time for the first few pictures.
        ticks = shown - _JUMP_TICKS // 2 if packet.dts is None else round(packet.dts * scale)
        template = self._templates[packet.stream]
        return CodedFrame(track, template, packet, ticks + self._offset_ticks, shown - ticks)


_COVER = av.stream.Disposition.attached_pic


class Remuxer:
    """Writes one transport stream, whose tables change when the tracks do."""

    def __init__(self) -> None:
        self._file = _Written()
        self._muxer: OutputContainer | None = None
        self._streams: dict[TrackKey, Any] = {}
        self._last_ticks: dict[TrackKey, int] = {}
        self._clock_ticks = self._version = 0

    def write(self, frames: Sequence[CodedFrame]) -> bytes:
        """The stream for these frames, which are used up."""
        try:
            tracks = {frame.track: frame.template for frame in frames}
            if frames and not (self._muxer and tracks.keys() <= self._streams.keys()):
                self._start(tracks, frames[0].ticks)
            for frame in frames:
                self._write(frame)
        except av.FFmpegError, ValueError:
            self._muxer = None
            raise StbfilterError(
                "the stream is damaged, and cannot be repackaged; check that it plays elsewhere"
            ) from None
        return self._file.take()

    def end(self) -> bytes:
        """What is still held. Later frames start a new stream."""
        self._close()
        self._streams = {}
        return self._file.take()

    def _close(self) -> None:
        muxer, self._muxer = self._muxer, None
        if muxer:
            muxer.close()

    def _start(self, tracks: dict[TrackKey, Any], ticks: int) -> None:
        """A track that is merely absent for now stays listed."""
        replaced = {track[:2] for track in tracks}
        tracks = {t: s for t, s in self._streams.items() if t[:2] not in replaced} | tracks
        self._version += tracks.keys() != self._streams.keys()
        options = _OPTIONS | {"tables_version": str(self._version % _TABLE_VERSIONS)}
        muxer = av.open(self._file, "w", "mpegts", container_options=options)
        # Video, data, audio: each keeps its PID across a restart.
        order = sorted(tracks, key=lambda track: (track.kind, -track.number), reverse=True)
        streams = {track: _copy_stream(tracks[track], muxer) for track in order}
        self._close()
        self._muxer, self._streams, self._last_ticks = muxer, streams, {}
        self._clock_ticks = ticks % _WRAP_TICKS + _WRAP_TICKS  # the same, and never negative

    def _write(self, frame: CodedFrame) -> None:
        ticks = self._clock_ticks + ticks_after(frame.ticks, self._clock_ticks)
        if self._last_ticks.get(frame.track, 0) - ticks > _JUMP_TICKS:
            self._start({}, frame.ticks)
            ticks = self._clock_ticks
        packet, self._clock_ticks = frame.packet, ticks
        packet.stream, packet.time_base = self._streams[frame.track], _TICK
        packet.dts = decoded = max(ticks, self._last_ticks.get(frame.track, 0) + 1)
        packet.pts, packet.duration = max(decoded, ticks + frame.lead_ticks), 0
        self._last_ticks[frame.track] = decoded
        assert self._muxer
        self._muxer.mux_one(packet)


def _copy_stream(stream: Any, container: OutputContainer) -> Any:
    copy = container.add_stream_from_template(stream, opaque=True)
    if language := stream.metadata.get("language"):
        copy.metadata["language"] = language
    return copy


class _Written:
    """A file that cannot seek, and gives up what was written to it."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
