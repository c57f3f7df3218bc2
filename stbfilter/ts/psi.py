"""The programme association and programme map tables (ISO/IEC 13818-1, 2.4.4)."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from stbfilter.ts.sections import PAT_TABLE, PMT_TABLE, MalformedError, Section, build_section

PAT_PID = 0
MPEG1_VIDEO, MPEG2_VIDEO, MPEG4_VIDEO, H264, HEVC = 0x01, 0x02, 0x10, 0x1B, 0x24
VIDEO_CODECS = {
    MPEG1_VIDEO: "mpeg2video",
    MPEG2_VIDEO: "mpeg2video",
    MPEG4_VIDEO: "mpeg4",
    H264: "h264",
    HEVC: "hevc",
    0x33: "vvc",
    0xEA: "vc1",
}
"""FFmpeg's name for each video stream_type."""
PRIVATE_PES, METADATA_PES = 0x06, 0x15
KLV_REGISTRATION = b"\x05\x04KLVA"


@dataclass(frozen=True, slots=True)
class Stream:
    stream_type: int
    pid: int
    descriptors: bytes = b""

    @property
    def may_be_klv(self) -> bool:
        """Only the payload can tell for sure: a remultiplexer may have dropped the descriptor."""
        if self.stream_type == PRIVATE_PES and not self.descriptors:
            return True
        return self.stream_type in (PRIVATE_PES, METADATA_PES) and b"KLVA" in self.descriptors


@dataclass(frozen=True, slots=True)
class Pmt:
    program: int
    pcr_pid: int
    streams: tuple[Stream, ...]
    descriptors: bytes = b""
    version: int = 0

    @property
    def video(self) -> Stream | None:
        return next((s for s in self.streams if s.stream_type in VIDEO_CODECS), None)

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
