"""Listing the metadata stream in every repetition of a PMT, in the packets that it came in."""

import struct
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stbfilter.headend.batch import Edit
from stbfilter.ts.packet import PAYLOAD_BYTES, build_packet
from stbfilter.ts.psi import KLV_REGISTRATION, PRIVATE_PES, with_length
from stbfilter.ts.sections import Section, build_section

_MAX_UNSENT_SECTIONS = 32


class Carried(NamedTuple):
    """A section of the input, and the positions of its first and last packets."""

    first: int
    last: int
    data: bytes


class Versions:
    """Rewrites PMTs so that the version changes whenever the content does (2.4.4.9)."""

    def __init__(self) -> None:
        self._sent: dict[int, tuple[bytes, int, int]] = {}  # body, version, lead over the input's

    def rewrite(self, section: Section, metadata_pid: int | None) -> bytes | None:
        """None leaves it as it is. Raises MalformedError if there is no room for the entry."""
        body = section.body
        if metadata_pid is not None:
            body += struct.pack("!BH", PRIVATE_PES, 0xE000 | metadata_pid)
            body += with_length(KLV_REGISTRATION)
        sent_body, sent_version, lead = self._sent.get(section.extension, (body, -1, 0))
        if metadata_pid is not None:
            lead = max(lead, 1)
        if lead and body != sent_body and (section.version + lead) % 32 == sent_version:
            lead += 1
        version = (section.version + lead) % 32
        data = build_section(section._replace(body=body, version=version)) if lead else None
        self._sent[section.extension] = body, version, lead
        return data


class PmtWriter:
    """Pours one PID's sections back into its packets. What no longer fits takes extra ones."""

    def __init__(self, pid: int, position: int) -> None:
        self.pid = pid
        self.start_position = position
        self.end_position: int | None = None
        self.sections: deque[Carried] = deque()
        self.unit_position = position
        """Of the input's latest packet that starts a section."""
        self._rewriting = False
        self._unsent: deque[bytes] = deque()
        self._rest = b""  # of the section that is partly sent
        self._last = 0  # position at which the input ends the sections that we have taken
        self._counter = self._shift = 0

    def write(
        self,
        edit: Edit,
        pids: np.ndarray,
        rewrite: Callable[[Carried], bytes],
        wait_for_nulls: bool,
    ) -> None:
        slots = np.flatnonzero(pids == self.pid) + edit.position
        slots = slots[(slots >= self.start_position) & (slots < (self.end_position or np.inf))]
        row = 0
        for position in slots.tolist():
            self._spill(edit, row, position - edit.position, wait_for_nulls)
            self._take(position, rewrite)
            row = position - edit.position
            self._fill(edit, row)
            row += 1
        self._spill(edit, row, len(edit.batch), wait_for_nulls)

    def _take(self, position: int, rewrite: Callable[[Carried], bytes]) -> None:
        taken = []
        while self.sections and self.sections[0].first <= position:
            section = self.sections.popleft()
            taken.append(rewrite(section))
            self._rewriting |= taken[-1] != section.data
            self._last = section.last
        if self._rewriting:
            # Short of room, a repetition is left out rather than a packet added.
            self._unsent += [data for data in taken if data not in self._unsent]

    def _fill(self, edit: Edit, row: int) -> None:
        if not self._rewriting:
            return
        packet = edit.batch.packets[row]
        self._counter = (int(packet[3]) + self._shift) % 16
        field = packet[5 : 5 + int(packet[4])].tobytes() if packet[3] & 0x20 else b""
        field = field if field[:1] != b"\0" else b""  # one without flags is only stuffing
        room = PAYLOAD_BYTES - len(field) - bool(field)
        if (self._rest or self._unsent) and packet[3] & 0x10 and packet[1] < 0x80 and room > 1:
            edit.write(row, self._next_packet(room, field))
        else:
            packet[3] = packet[3] & 0xF0 | self._counter

    def _spill(self, edit: Edit, row: int, end_row: int, wait_for_nulls: bool) -> None:
        """Put what is left between two of the PID's packets, unless the second is meant for it."""
        while (self._rest or self._unsent) and edit.position + row > self._last:
            has_null = any(row <= free < end_row for free in edit.free_rows)
            if wait_for_nulls and not has_null and len(self._unsent) <= _MAX_UNSENT_SECTIONS:
                return
            self._shift += 1
            self._counter = (self._counter + 1) % 16
            packet = self._next_packet(PAYLOAD_BYTES, b"")
            if (taken := edit.replace_null(row, end_row, packet)) is None:
                edit.add(row, packet)
            else:
                row = taken + 1

    def _next_packet(self, room: int, field: bytes) -> bytes:
        payload = self._rest
        starts = bool(self._unsent) and len(payload) + 1 < room
        if starts:
            payload = bytes([len(payload)]) + payload  # pointer_field
            while self._unsent and len(payload) < room:
                payload += self._unsent.popleft()
        payload, self._rest = payload[:room].ljust(room, b"\xff"), payload[room:]
        return build_packet(self.pid, self._counter, payload, starts, field)
