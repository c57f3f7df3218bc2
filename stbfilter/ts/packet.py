"""Transport packets (ISO/IEC 13818-1, 2.4.3).

A batch of packets is a writable, C-contiguous uint8 array of shape (n, 188).
"""

import numpy as np

from stbfilter.jit import inlined

PACKET_BYTES = 188
PAYLOAD_BYTES = 184
SYNC_BYTE = 0x47
PID_COUNT = 0x2000
NULL_PID = 0x1FFF
NULL_PACKET = b"\x47\x1f\xff\x10" + b"\xff" * PAYLOAD_BYTES

DISCONTINUITY_FLAG, RANDOM_ACCESS_FLAG, PCR_FLAG = 0x80, 0x40, 0x10


def as_packets(data: bytes) -> np.ndarray:
    """A batch holding a copy of whole, aligned packets."""
    return np.frombuffer(bytearray(data), np.uint8).reshape(-1, PACKET_BYTES)


def pids(packets: np.ndarray) -> np.ndarray:
    return (packets[:, 1].astype(np.intp) & 0x1F) << 8 | packets[:, 2]


def unit_starts(packets: np.ndarray) -> np.ndarray:
    return packets[:, 1] & 0x40 != 0


@inlined
def pid_at(packets: np.ndarray, row: int) -> int:
    """The PID of one row of (n, 188) packets. Like those below, it changes nothing."""
    return (packets[row, 1] & 0x1F) << 8 | packets[row, 2] & 0xFF


@inlined
def starts_unit(packets: np.ndarray, row: int) -> bool:
    """The payload_unit_start_indicator."""
    return packets[row, 1] & 0x40 != 0


@inlined
def has_error(packets: np.ndarray, row: int) -> bool:
    """The transport_error_indicator."""
    return packets[row, 1] & 0x80 != 0


@inlined
def is_scrambled(packets: np.ndarray, row: int) -> bool:
    """Whether transport_scrambling_control names a key."""
    return packets[row, 3] & 0x80 != 0


@inlined
def counter_at(packets: np.ndarray, row: int) -> int:
    """The continuity_counter."""
    return packets[row, 3] & 0x0F


@inlined
def adaptation_flags(packets: np.ndarray, row: int) -> int:
    """The flags byte of the adaptation field, or 0 where there is none."""
    return packets[row, 5] & 0xFF if packets[row, 3] & 0x20 and packets[row, 4] else 0


@inlined
def payload_start(packets: np.ndarray, row: int) -> int:
    """Where the payload begins: 188 if there is none, or none that can be read."""
    if not packets[row, 3] & 0x10 or has_error(packets, row) or is_scrambled(packets, row):
        return PACKET_BYTES
    return min(5 + packets[row, 4], PACKET_BYTES) if packets[row, 3] & 0x20 else 4


@inlined
def copy_bytes(source: np.ndarray, target: np.ndarray) -> None:
    """Copy as much as both hold. This loop is vectorised, which slice assignment is not."""
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


def build_packet(
    pid: int, counter: int, payload: bytes, unit_start: bool = False, adaptation: bytes = b""
) -> bytes:
    """One packet, filled out with stuffing. `adaptation` is that field from its flags on."""
    spare = PAYLOAD_BYTES - len(payload)
    if spare < len(adaptation) + bool(adaptation):
        raise ValueError("the payload does not fit in one packet")
    control = (0x20 if spare else 0) | (0x10 if payload else 0) | counter & 0x0F
    header = bytes([SYNC_BYTE, unit_start << 6 | pid >> 8, pid & 0xFF, control])
    field = bytes([spare - 1]) + (adaptation or b"\0").ljust(spare, b"\xff") if spare else b""
    return header + field[:spare] + payload


class Packetizer:
    """Cuts the units of one PID into packets, and keeps its continuity counter."""

    def __init__(self, pid: int, counter: int = 0) -> None:
        self.pid = pid
        self.counter = counter
        """Of the next packet."""

    def pes(self, unit: bytes) -> bytes:
        packets = []
        for at in range(0, len(unit), PAYLOAD_BYTES):
            packets.append(
                build_packet(self.pid, self.counter, unit[at : at + PAYLOAD_BYTES], not at)
            )
            self.counter = (self.counter + 1) % 16
        return b"".join(packets)

    def sections(self, sections: bytes) -> bytes:
        """Packets for a section, or for several that all start in the first packet."""
        unit = b"\0" + sections
        return self.pes(unit + b"\xff" * (-len(unit) % PAYLOAD_BYTES))
