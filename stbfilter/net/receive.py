"""A socket that receives one UDP or RTP stream and nothing else."""

import errno
import socket
import struct

from stbfilter.errors import StbfilterError
from stbfilter.net.address import IpAddress, UdpAddress
from stbfilter.net.interfaces import family_of, interface_index, routed_index

WANTED_BUFFER_BYTES = 8 << 20
LONGEST_PERIOD_S = 0.25

# Linux's numbers, which the socket module lacks.
_IP_MULTICAST_ALL, _IPV6_MULTICAST_ALL = 49, 29
_MCAST_JOIN_GROUP, _MCAST_JOIN_SOURCE_GROUP = 42, 46
_SO_MEMINFO = 55
_MEMINFO = struct.Struct("=9I")

# The kernel charges about 2,304 bytes for a datagram of 1,316. This is a full multiplex's rate.
_FASTEST_CHARGE_BYTES_PER_S = 100e6 / 8 * 2304 / 1316

_REMEDIES = {
    errno.EADDRINUSE: "another channel or program listens there; use another port",
    errno.EADDRNOTAVAIL: "it is not an address of this machine; use udp://@:PORT for unicast",
    errno.EACCES: "ports under 1024 need privileges; use a higher port",
    errno.EMFILE: "too many files are open; raise the limit (LimitNOFILE)",
}


class UdpReceiver:
    """An open socket, joined if the address is a group. Read it with `BatchBuffer.drain`.

    Raises StbfilterError if it cannot be opened. To join again, close it and make another.
    """

    def __init__(
        self,
        address: UdpAddress,
        interface: str | None = None,
        wanted_buffer_bytes: int = WANTED_BUFFER_BYTES,
    ) -> None:
        try:
            index = _choose_interface(address, interface or address.interface)
            self.interface = socket.if_indextoname(index) if index else None
            self._socket = _open(address, index, wanted_buffer_bytes)
        except OSError as error:
            remedy = _REMEDIES.get(error.errno or 0, error.strerror)
            raise StbfilterError(f"cannot receive {address}: {remedy}") from error
        self.buffer_bytes = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)

    @property
    def period_s(self) -> float:
        """How long the socket may be left unread. Fewer, larger batches cost less."""
        return min(LONGEST_PERIOD_S, self.buffer_bytes / _FASTEST_CHARGE_BYTES_PER_S)

    @property
    def local_drops(self) -> int:
        """Datagrams that reached this machine but found the socket's buffer full."""
        counters = self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
        return _MEMINFO.unpack(counters)[8]

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()


def _choose_interface(address: UdpAddress, interface: str | None) -> int:
    if interface:
        return interface_index(interface)
    return routed_index(address.host) if address.multicast else 0


def _open(address: UdpAddress, index: int, buffer_bytes: int) -> socket.socket:
    opened = socket.socket(family_of(address.host), socket.SOCK_DGRAM)
    try:
        opened.setblocking(False)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
        _bind(opened, address, index)
        if address.multicast:
            _join(opened, address, index)
        elif address.source:
            opened.connect((str(address.source), 0))  # Port 0 accepts any port of that sender.
    except OSError:
        opened.close()
        raise
    return opened


def _bind(opened: socket.socket, address: UdpAddress, index: int) -> None:
    if address.host.version == 6:
        opened.setsockopt(socket.IPPROTO_IPV6, _IPV6_MULTICAST_ALL, 0)
    else:
        opened.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
    if address.multicast:
        # Not for unicast, where a second socket would silently take the stream from the first.
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # Only an IPv4 membership shuts out the other interfaces by itself.
    if index and not (address.multicast and address.host.version == 4):
        name = socket.if_indextoname(index)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, name.encode())
    opened.bind((str(address.host), address.port))


def _join(opened: socket.socket, address: UdpAddress, index: int) -> None:
    """Join with a group_req or group_source_req (RFC 3678, 5.1)."""
    level = socket.IPPROTO_IPV6 if address.host.version == 6 else socket.IPPROTO_IP
    request = struct.pack("@I0P", index) + _sockaddr_storage(address.host)
    if address.source:
        request += _sockaddr_storage(address.source)
    option = _MCAST_JOIN_SOURCE_GROUP if address.source else _MCAST_JOIN_GROUP
    opened.setsockopt(level, option, request)


def _sockaddr_storage(host: IpAddress) -> bytes:
    port_and_flow = bytes(6 if host.version == 6 else 2)
    return (struct.pack("=H", family_of(host)) + port_and_flow + host.packed).ljust(128, b"\0")
