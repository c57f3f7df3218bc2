"""Service names and the titles of present events (EN 300 468, 5.2.3 and 5.2.4)."""

import struct

from stbfilter.ts.psi import entries, find_descriptor, with_length
from stbfilter.ts.sections import EIT_TABLE, SDT_TABLE, Section, build_section
from stbfilter.ts.text import decode_text, encode_text

SDT_PID, EIT_PID = 0x11, 0x12
_SERVICE_TAG, _SHORT_EVENT_TAG = 0x48, 0x4D
_RUNNING = 0x8
_MAX_TEXT_BYTES = 250


def parse_sdt(section: Section) -> dict[int, str]:
    """The name of each service that has one."""
    names = {}
    for head, descriptors in entries(section.body[3:], 5):
        service = find_descriptor(descriptors, _SERVICE_TAG)
        if service and len(service) > 1 and (name := _text_at(service, 2 + service[1])):
            names[int.from_bytes(head[:2])] = name
    return names


def build_sdt(names: dict[int, str], stream_id: int = 1, version: int = 0) -> bytes:
    body = b"\xff\x01\xff"  # a network identifier for private use
    for service, name in names.items():
        descriptor = _descriptor(_SERVICE_TAG, b"\x01\x00" + _counted(name))
        body += struct.pack("!HB", service, 0xFC) + with_length(descriptor, _RUNNING)
    return build_section(Section(SDT_TABLE, stream_id, body, version))


def parse_present_title(section: Section) -> str | None:
    """From section 0 of the present/following EIT, whose extension is the service."""
    for _, descriptors in entries(section.body[6:], 12):
        if event := find_descriptor(descriptors, _SHORT_EVENT_TAG):
            return _text_at(event, 3) or None
    return None


def build_present_title(service: int, title: str, stream_id: int = 1, version: int = 0) -> bytes:
    descriptor = _descriptor(_SHORT_EVENT_TAG, b"und" + _counted(title) + b"\0")
    event = struct.pack("!H", version) + b"\xff" * 5 + bytes(3) + with_length(descriptor, _RUNNING)
    body = struct.pack("!HHBB", stream_id, 0xFF01, 0, EIT_TABLE) + event
    return build_section(Section(EIT_TABLE, service, body, version))


def _text_at(data: bytes, at: int) -> str:
    return decode_text(data[at + 1 : at + 1 + data[at]]) if at < len(data) else ""


def _counted(text: str) -> bytes:
    data = encode_text(text)[:_MAX_TEXT_BYTES]
    return bytes([len(data)]) + data


def _descriptor(tag: int, content: bytes) -> bytes:
    return bytes([tag, len(content)]) + content
