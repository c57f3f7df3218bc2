"""Sending a transport stream as UDP or RTP, each datagram at its own time."""

import logging
import math
import secrets
import socket
import struct
from collections import deque

import numpy as np

from stbfilter.errors import StbfilterError
from stbfilter.net.address import UdpAddress
from stbfilter.net.interfaces import family_of, interface_index, routed_index
from stbfilter.ts.clock import PTS_HZ
from stbfilter.ts.packet import PACKET_BYTES
from stbfilter.ts.rtp import build_rtp_header

log = logging.getLogger(__name__)

DATAGRAM_BYTES = 7 * PACKET_BYTES
_FILL_WAIT_S = 0.1  # after which a datagram leaves with fewer than seven packets
_WARNING_PERIOD_S = 60


class PacedSender:
    """A datagram leaves when its last packet is due. A refusal by the network is only counted."""

    def __init__(
        self, address: UdpAddress, interface: str | None = None, ttl: int | None = None
    ) -> None:
        self.errors = 0
        self._address = address
        self._destination = str(address.host), address.port
        self._socket = socket.socket(family_of(address.host), socket.SOCK_DGRAM)
        try:
            _configure(self._socket, address, interface or address.interface, ttl or address.ttl)
        except (OSError, StbfilterError) as error:
            self._socket.close()
            raise StbfilterError(f"cannot send to {address}: {error}") from error
        self._datagrams: deque[tuple[float, bytes]] = deque()
        self._rest, self._rest_due_s = b"", math.inf
        self._warned_s = -math.inf
        # Random, as RFC 3550, 5.1 asks.
        self._sequence, self._ticks, self._ssrc = (secrets.randbits(32) for _ in range(3))

    def put(self, packets: np.ndarray, due_s: np.ndarray) -> None:
        data = self._rest + packets.tobytes()
        first = (DATAGRAM_BYTES - len(self._rest)) // PACKET_BYTES - 1
        times_s = due_s[first :: DATAGRAM_BYTES // PACKET_BYTES].tolist()
        for index, time_s in enumerate(times_s):
            at = index * DATAGRAM_BYTES
            self._datagrams.append((time_s, data[at : at + DATAGRAM_BYTES]))
        self._rest = data[len(times_s) * DATAGRAM_BYTES :]
        self._rest_due_s = float(due_s[-1]) + _FILL_WAIT_S if self._rest else math.inf

    def send_due(self, now_s: float) -> float:
        """Send what is due, and say when more will be: infinity if nothing waits."""
        while self._datagrams and self._datagrams[0][0] <= now_s:
            self._send(*self._datagrams.popleft())
        if self._datagrams:
            return self._datagrams[0][0]
        if self._rest_due_s <= now_s:
            self._send(self._rest_due_s - _FILL_WAIT_S, self._rest)
            self._rest, self._rest_due_s = b"", math.inf
        return self._rest_due_s

    def close(self) -> None:
        self._socket.close()

    def _send(self, due_s: float, payload: bytes) -> None:
        if self._address.rtp:
            self._sequence += 1
            ticks = self._ticks + round(due_s * PTS_HZ)  # RFC 2250, 2: when it is meant to leave
            payload = build_rtp_header(self._sequence, ticks, self._ssrc) + payload
        try:
            self._socket.sendto(payload, self._destination)
        except OSError as error:
            self.errors += 1
            if due_s - self._warned_s > _WARNING_PERIOD_S:
                self._warned_s = due_s
                log.warning("cannot send to %s: %s", self._address, error.strerror)


def _configure(
    opened: socket.socket, address: UdpAddress, interface: str | None, ttl: int | None
) -> None:
    is_v6 = address.host.version == 6
    level = socket.IPPROTO_IPV6 if is_v6 else socket.IPPROTO_IP
    if ttl:
        group_ttl = socket.IPV6_MULTICAST_HOPS if is_v6 else socket.IP_MULTICAST_TTL
        host_ttl = socket.IPV6_UNICAST_HOPS if is_v6 else socket.IP_TTL
        opened.setsockopt(level, group_ttl if address.multicast else host_ttl, ttl)
    if address.source:  # so that receivers can join the very address that we were given
        opened.bind((str(address.source), 0))
    if not interface:
        routed_index(address.host)  # refuses at once what could never be sent
        return
    index = interface_index(interface)
    if not address.multicast:
        name = socket.if_indextoname(index).encode()
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, name)
    elif is_v6:
        opened.setsockopt(level, socket.IPV6_MULTICAST_IF, index)
    else:
        opened.setsockopt(level, socket.IP_MULTICAST_IF, struct.pack("@8xi", index))  # ip_mreqn
