"""The programme association and programme map tables (ISO/IEC 13818-1, 2.4.4)."""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from stbfilter.ts.sections import PAT_TABLE, PMT_TABLE, MalformedError, Section, build_section

PAT_PID = 0
MPEG1_VIDEO, MPEG2_VIDEO, MPEG4_VIDEO, H264, HEVC = 0x01, 0x02, 0x10, 0x1B, 0x24
DIGICIPHER_VIDEO = 0x80
"""MPEG-2 video on American cable (SCTE 57). On a Blu-ray disc the same number is PCM sound."""
VIDEO_CODECS = {
    MPEG1_VIDEO: "mpeg2video",
    MPEG2_VIDEO: "mpeg2video",
    MPEG4_VIDEO: "mpeg4",
    H264: "h264",
    HEVC: "hevc",
    0x33: "vvc",
    DIGICIPHER_VIDEO: "mpeg2video",
    0xEA: "vc1",
}
"""FFmpeg's name for each video stream_type."""
PRIVATE_PES, METADATA_PES = 0x06, 0x15
KLV_REGISTRATION = b"\x05\x04KLVA"
REGISTRATION_TAG, LANGUAGE_TAG = 0x05, 0x0A

MPEG_AUDIO, ADTS, LATM, AC3, EAC3 = 0x03, 0x0F, 0x11, 0x81, 0x87
# FFmpeg's "mp3" decoder takes all three layers of MPEG audio.
_SOUND_BY_TYPE = {
    MPEG_AUDIO: "mp3",
    0x04: "mp3",
    ADTS: "aac",
    LATM: "aac_latm",
    AC3: "ac3",
    EAC3: "eac3",
    0x84: "eac3",  # on a Blu-ray disc
}
_SOUND_BY_TAG = {0x7A: "eac3", 0xCC: "eac3", 0x6A: "ac3", 0x81: "ac3"}  # DVB's, then ATSC's
_SOUND_BY_REGISTRATION = {b"AC-3": "ac3", b"EAC3": "eac3"}
_EXTENSION_TAG, _SUPPLEMENTARY_AUDIO = 0x7F, b"\x06"  # EN 300 468, 6.4.11
_IMPAIRED_AUDIO_TYPES = (b"\x02", b"\x03")  # for the hard of hearing; commentary for the blind
_DESCRIPTION_LANGUAGES = ("qad", "nar")


@dataclass(frozen=True, slots=True)
class Stream:
    """One entry of a programme's map."""

    stream_type: int
    pid: int
    descriptors: bytes = b""

    @property
    def may_be_klv(self) -> bool:
        """Only the payload can tell for sure: a remultiplexer may have dropped the descriptor."""
        if self.stream_type == PRIVATE_PES and not self.descriptors:
            return True
        return self.stream_type in (PRIVATE_PES, METADATA_PES) and b"KLVA" in self.descriptors

    @property
    def sound_codec(self) -> str | None:
        """FFmpeg's decoder, if this is sound of a kind that is analysed."""
        if self.stream_type != PRIVATE_PES:
            return _SOUND_BY_TYPE.get(self.stream_type)
        for tag, codec in _SOUND_BY_TAG.items():
            if find_descriptor(self.descriptors, tag) is not None:
                return codec
        return _SOUND_BY_REGISTRATION.get(registration(self.descriptors))

    @property
    def language(self) -> str:
        """The ISO 639-2 code, in lower case; empty if none is given."""
        content = find_descriptor(self.descriptors, LANGUAGE_TAG) or b""
        return content[:3].decode("latin-1").lower()

    @property
    def is_supplementary(self) -> bool:
        """Whether it is audio description, or another track for a part of the audience."""
        extension = find_descriptor(self.descriptors, _EXTENSION_TAG) or b""
        if extension.startswith(_SUPPLEMENTARY_AUDIO) and len(extension) > 1:
            return extension[1] >> 2 & 0x1F != 0  # editorial_classification
        audio_type = (find_descriptor(self.descriptors, LANGUAGE_TAG) or b"")[3:4]
        return audio_type in _IMPAIRED_AUDIO_TYPES or self.language in _DESCRIPTION_LANGUAGES


class SoundTrack(NamedTuple):
    """A sound stream that can be analysed."""

    pid: int
    codec: str
    """The name of FFmpeg's decoder."""


@dataclass(frozen=True, slots=True)
class Pmt:
    """A programme's map: which streams make it up."""

    program: int
    pcr_pid: int
    streams: tuple[Stream, ...]
    descriptors: bytes = b""
    version: int = 0

    @property
    def video(self) -> Stream | None:
        return next((stream for stream in self.streams if self.is_video(stream)), None)

    @property
    def is_disc(self) -> bool:
        """Blu-ray gives some stream types a meaning of its own."""
        return registration(self.descriptors) == b"HDMV"

    def is_video(self, stream: Stream) -> bool:
        is_pcm = stream.stream_type == DIGICIPHER_VIDEO and self.is_disc
        return stream.stream_type in VIDEO_CODECS and not is_pcm

    def sound(self, languages: Collection[str] | None = None) -> SoundTrack | None:
        """The main sound: in one of `languages` if there is such, and not audio description."""
        ranked = sorted(
            self.streams, key=lambda s: (s.language not in (languages or ()), s.is_supplementary)
        )
        return next((SoundTrack(s.pid, codec) for s in ranked if (codec := s.sound_codec)), None)

    @property
    def pids(self) -> set[int]:
        return {self.pcr_pid, *(stream.pid for stream in self.streams)}


def parse_pat(section: Section) -> dict[int, int]:
    """The PMT's PID for each programme."""
    if len(section.body) % 4:
        raise MalformedError("a PAT ends inside an entry")
    entries = struct.iter_unpack("!HH", section.body)
    return {program: pid & 0x1FFF for program, pid in entries if program}  # 0 names the NIT


def build_pat(pmt_pids: dict[int, int], stream_id: int = 1, version: int = 0) -> bytes:
    body = b"".join(struct.pack("!HH", number, 0xE000 | pid) for number, pid in pmt_pids.items())
    return build_section(Section(PAT_TABLE, stream_id, body, version))


def parse_pmt(section: Section) -> Pmt:
    head, descriptors, rest = take_entry(section.body, 4)
    streams = tuple(
        Stream(entry[0], int.from_bytes(entry[1:3]) & 0x1FFF, info)
        for entry, info in entries(rest, 5)
    )
    pcr_pid = int.from_bytes(head[:2]) & 0x1FFF
    return Pmt(section.extension, pcr_pid, streams, descriptors, section.version)


def build_pmt(pmt: Pmt) -> bytes:
    """Raises MalformedError if it does not fit in a section."""
    body = struct.pack("!H", 0xE000 | pmt.pcr_pid) + with_length(pmt.descriptors)
    for stream in pmt.streams:
        body += struct.pack("!BH", stream.stream_type, 0xE000 | stream.pid)
        body += with_length(stream.descriptors)
    return build_section(Section(PMT_TABLE, pmt.program, body, pmt.version))


def take_entry(data: bytes, head_bytes: int) -> tuple[bytes, bytes, bytes]:
    """Split off a head that ends in a 12-bit length, and the descriptors of that length."""
    end = head_bytes + (int.from_bytes(data[head_bytes - 2 : head_bytes]) & 0xFFF)
    if end > len(data):
        raise MalformedError("an entry runs past the end of its section")
    return data[:head_bytes], data[head_bytes:end], data[end:]


def entries(data: bytes, head_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    while data:
        head, descriptors, data = take_entry(data, head_bytes)
        yield head, descriptors


def with_length(descriptors: bytes, flags: int = 0xF) -> bytes:
    return struct.pack("!H", flags << 12 | len(descriptors)) + descriptors


def find_descriptor(descriptors: bytes, tag: int) -> bytes | None:
    """The content of the first whole descriptor with this tag."""
    while len(descriptors) >= 2 and (end := 2 + descriptors[1]) <= len(descriptors):
        if descriptors[0] == tag:
            return descriptors[2:end]
        descriptors = descriptors[end:]
    return None


def registration(descriptors: bytes) -> bytes:
    """The format_identifier of the registration descriptor, or nothing."""
    return (find_descriptor(descriptors, REGISTRATION_TAG) or b"")[:4]
