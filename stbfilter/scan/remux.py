"""Stream copies of stretches of a file that is not a transport stream."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from stbfilter.engine.cuts import SOUND_LAG_S
from stbfilter.errors import StbfilterError
from stbfilter.media.containers import MediaFile, open_media
from stbfilter.scan.recordings import Staging
from stbfilter.ts.clock import PTS_HZ, Timeline

# Codecs are at home in their own container. Matroska takes those of nearly all the others.
_OWN_FORMATS = {
    "mov": ["mp4", "mov"],
    **{name: [name] for name in ("asf", "avi", "flv", "yuv4mpegpipe", "mp3", "wav", "flac", "ogg")},
}
_OTHER_FORMATS = ["matroska", "nut", "mov"]
_SUFFIXES = {"matroska": ".mkv", "asf": ".wmv", "yuv4mpegpipe": ".y4m"}
_MAX_REORDER = 4


def copy_stretches(
    path: Path, stretches: list[tuple[float, float]], staging: Staging
) -> list[Path]:
    """A file for each (start_s, end_s), from the key frame before it. They must be in order."""
    with open_media(path) as media:
        lead = media.video or media.audio
        assert lead is not None
        layout = _layout(path, media.container, lead)
        copies = [_Copy(layout, *stretch, staging) for stretch in stretches]
        due, running = list(copies), []
        group: list[tuple[av.Packet, float]] = []  # since the last key frame
        for packet, time_s, shift_s in _timed_packets(media, lead):
            is_lead = packet.stream is lead
            while due and is_lead and time_s > due[0].start_s and group:
                running.append(due.pop(0))
                running[-1].open(group)
            if is_lead and packet.is_keyframe:
                group = []
            if due and (group or is_lead):
                group.append((packet, shift_s))
            for copy in list(running):
                if is_lead and time_s > copy.end_s + SOUND_LAG_S:
                    running.remove(copy)
                    copy.close()
                else:
                    copy.write(packet, shift_s)
            if not (due or running):
                break
        for copy in due:
            copy.open(group)
        for copy in chain(running, due):
            copy.close()
    return [copy.path for copy in copies]


class _Copy:
    """The file of one stretch."""

    def __init__(
        self, layout: tuple[str, list[Stream]], start_s: float, end_s: float, staging: Staging
    ) -> None:
        self.start_s, self.end_s = start_s, end_s
        self._format, self._sources = layout
        self.path = staging.new_path(_SUFFIXES.get(self._format, f".{self._format}"))
        self._streams: dict[int, Stream] = {}
        self._last_dts: dict[int, int] = {}
        self._origin_s = 0.0

    def open(self, group: list[tuple[av.Packet, float]]) -> None:
        self._output = av.open(str(self.path), "w", self._format)
        for stream in self._sources:
            self._streams[stream.index] = _add_stream(self._output, stream)
        self._output.start_encoding()
        if group:
            first, shift_s = group[0]
            self._origin_s = float((first.pts or 0) * first.time_base) + shift_s
        for packet, shift_s in group:
            self.write(packet, shift_s)

    def write(self, packet: av.Packet, shift_s: float) -> None:
        index = packet.stream_index
        if index not in self._streams or packet.pts is None or packet.dts is None:
            return
        shift = round((shift_s - self._origin_s) / packet.time_base)
        # A muxer refuses stamps that do not rise, or a picture shown before it is decoded.
        dts = max(packet.dts + shift, self._last_dts.get(index, packet.dts + shift - 1) + 1)
        copy = av.Packet(bytes(packet))
        copy.stream, copy.time_base = self._streams[index], packet.time_base
        copy.pts, copy.dts = max(packet.pts + shift, dts), dts
        copy.duration, copy.is_keyframe = packet.duration, packet.is_keyframe
        self._last_dts[index] = dts
        self._output.mux(copy)

    def close(self) -> None:
        self._output.close()


def _layout(path: Path, source: InputContainer, lead: Stream) -> tuple[str, list[Stream]]:
    """The first format that takes the lead stream and the most other streams, and those streams."""
    others = [
        s
        for s in chain(source.streams.audio, source.streams.subtitles)
        if s.codec_context and s is not lead
    ]
    names = _OWN_FORMATS.get(source.format.name.split(",")[0], []) + _OTHER_FORMATS
    layouts = [
        (name, [lead, *(stream for stream in others if _fits(name, [lead, stream]))])
        for name in names
        if _fits(name, [lead])
    ]
    if not layouts:
        raise StbfilterError(f"{path} cannot be copied; convert it, or omit --record")
    return max(layouts, key=lambda layout: len(layout[1]))


def _add_stream(output: OutputContainer, source: Stream) -> Stream:
    stream = output.add_stream_from_template(source, opaque=True)
    old, new = source.codec_context, stream.codec_context
    if old and new and old.name == "rawvideo":  # only its tag tells the pixel format
        new.codec_tag = old.codec_tag
    return stream


def _fits(format_name: str, streams: list[Stream]) -> bool:
    try:
        with av.open(BytesIO(), "w", format_name) as output:
            for stream in streams:
                _add_stream(output, stream)
            output.start_encoding()
    except ValueError, av.FFmpegError:
        return False
    return True


def _timed_packets(media: MediaFile, lead: Stream) -> Iterator[tuple[av.Packet, float, float]]:
    """Each packet, the lead stream's time, and what to add to a stamp to get its time."""
    timeline = Timeline() if media.clock_may_jump else None
    shift_s, time_s = -float((lead.start_time or 0) * (lead.time_base or 0)), 0.0
    following: dict[int, int] = {}
    with suppress(av.FFmpegError, IndexError):  # a damaged file is copied as far as it reads
        for packet in media.container.demux():
            if not packet.size:
                continue
            _complete_stamps(packet, following)
            if packet.stream is lead:
                pts_s, dts_s = (
                    float((t or 0) * packet.time_base) for t in (packet.pts, packet.dts)
                )
                if timeline:
                    shift_s = timeline.advance(round(pts_s * PTS_HZ), round(dts_s * PTS_HZ)) - pts_s
                time_s = pts_s + shift_s
            yield packet, time_s, shift_s


def _complete_stamps(packet: av.Packet, following: dict[int, int]) -> None:
    """AVI has no PTS, Matroska no DTS for its first pictures, and a raw stream has neither."""
    index = packet.stream_index
    if packet.dts is None:
        lead = _MAX_REORDER * (packet.duration or 1)
        packet.dts = following.get(index, 0 if packet.pts is None else packet.pts - lead)
    if packet.pts is None:
        packet.pts = packet.dts
    following[index] = packet.dts + (packet.duration or 1)
