"""Names for the streams of a programme (ISO/IEC 13818-1, table 2-34; EN 300 468, table 12)."""

from typing import NamedTuple

from stbfilter.ts.psi import (
    DIGICIPHER_VIDEO,
    LANGUAGE_TAG,
    VIDEO_CODECS,
    Stream,
    find_descriptor,
    registration,
)

_TELETEXT, _SUBTITLING = 0x56, 0x59
_BY_TYPE = {
    0x03: ("sound", "mpeg audio"),
    0x04: ("sound", "mpeg audio"),
    0x05: ("data", "private sections"),
    0x0B: ("data", "dsm-cc"),
    0x0C: ("data", "dsm-cc"),
    0x0D: ("data", "dsm-cc"),
    0x0F: ("sound", "aac"),
    0x11: ("sound", "aac latm"),
    0x15: ("data", "metadata"),
    0x81: ("sound", "ac3"),
    0x86: ("data", "scte 35"),
    0x87: ("sound", "eac3"),
}
_BY_TAG = {
    _TELETEXT: ("subtitles", "teletext"),
    _SUBTITLING: ("subtitles", "dvb subtitles"),
    0x6A: ("sound", "ac3"),
    0x7A: ("sound", "eac3"),
    0x7B: ("sound", "dts"),
}
_BY_REGISTRATION = {b"KLVA": ("data", "klv"), b"Opus": ("sound", "opus"), b"AC-3": ("sound", "ac3")}
_ON_DISC = {DIGICIPHER_VIDEO: ("sound", "pcm"), 0x86: ("sound", "dts")}


class StreamName(NamedTuple):
    """What a stream is, in words for people."""

    kind: str
    codec: str | None
    language: str | None


def name_stream(stream: Stream, programme_descriptors: bytes) -> StreamName:
    found = (find_descriptor(stream.descriptors, t) for t in (LANGUAGE_TAG, _SUBTITLING, _TELETEXT))
    language = next((content[:3].decode("latin-1") for content in found if content), None)
    return StreamName(*_kind_and_codec(stream, programme_descriptors), language)


def _kind_and_codec(stream: Stream, programme_descriptors: bytes) -> tuple[str, str | None]:
    if stream.stream_type in _ON_DISC and registration(programme_descriptors) == b"HDMV":
        return _ON_DISC[stream.stream_type]
    if stream.stream_type in VIDEO_CODECS:
        return "video", VIDEO_CODECS[stream.stream_type]
    for tag, name in _BY_TAG.items():
        if find_descriptor(stream.descriptors, tag) is not None:
            return name
    registered = _BY_REGISTRATION.get(registration(stream.descriptors))
    return registered or _BY_TYPE.get(stream.stream_type, ("other", None))
