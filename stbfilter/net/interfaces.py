"""Which network interface a name, a local address or the routing table means."""

import os
import socket
import struct
from ipaddress import ip_address

from stbfilter.errors import StbfilterError
from stbfilter.net.address import IpAddress

# rtnetlink(7)
_RTM_NEWROUTE, _RTM_GETROUTE = 24, 26
_NLM_F_REQUEST = 1
_RTM_F_FIB_MATCH = 0x2000
_RTA_DST, _RTA_OIF = 1, 4
_RTN_LOCAL = 2
_HEADER = struct.Struct("=IHHII")
_ROUTE = struct.Struct("=8BI")
_ATTRIBUTE = struct.Struct("=HH")


def family_of(host: IpAddress) -> socket.AddressFamily:
    return socket.AF_INET6 if host.version == 6 else socket.AF_INET


def interface_index(interface: str) -> int:
    """The index of an interface, given by its name or by one of its addresses."""
    try:
        local = ip_address(interface)
    except ValueError:
        try:
            return socket.if_nametoindex(interface)
        except OSError, ValueError:
            pass
    else:
        kind, index = _route(local)
        if kind == _RTN_LOCAL:
            return index
    names = ", ".join(name for _, name in socket.if_nameindex())
    raise StbfilterError(f"there is no interface {interface!r}; choose one of {names}")


def routed_index(host: IpAddress) -> int:
    """The index of the interface that the routing table gives for a host or group."""
    _, index = _route(host)
    if not index:
        raise StbfilterError(f"there is no route to {host}; name the interface to use")
    return index


def _route(host: IpAddress) -> tuple[int, int]:
    """The type and interface of the route to a host: zeros if there is none."""
    size = len(host.packed)
    flags = 0 if host.is_multicast else _RTM_F_FIB_MATCH
    body = _ROUTE.pack(family_of(host), 8 * size, 0, 0, 0, 0, 0, 0, flags)
    body += _ATTRIBUTE.pack(_ATTRIBUTE.size + size, _RTA_DST) + host.packed
    request = _HEADER.pack(_HEADER.size + len(body), _RTM_GETROUTE, _NLM_F_REQUEST, 1, os.getpid())
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as link:
        link.send(request + body)
        reply = link.recv(4096)
    if _HEADER.unpack_from(reply)[1] != _RTM_NEWROUTE:
        return 0, 0
    offset = _HEADER.size + _ROUTE.size
    while offset < len(reply):
        length, tag = _ATTRIBUTE.unpack_from(reply, offset)
        if tag == _RTA_OIF:
            (index,) = struct.unpack_from("=I", reply, offset + _ATTRIBUTE.size)
            return _ROUTE.unpack_from(reply, _HEADER.size)[7], index
        offset += (length + 3) & ~3
    return 0, 0
