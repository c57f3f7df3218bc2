import socket
import struct

import numpy as np
import pytest

from stbfilter.errors import StbfilterError
from stbfilter.net.address import parse_address
from stbfilter.net.receive import UdpReceiver
from stbfilter.net.send import PacedSender
from stbfilter.ts.packet import NULL_PACKET, as_packets
from tests.support.listener import Listener
from tests.support.namespace import add_link, in_namespace, ip

IP_RECVTTL = 12


def send_one(sender):
    sender.put(as_packets(NULL_PACKET * 7), np.zeros(7))
    sender.send_due(0)


def test_a_datagram_leaves_when_its_last_packet_is_due():
    with Listener() as listener:
        sender = PacedSender(parse_address(f"udp://{listener.place}"))
        for first, end in [(0, 3), (3, 16)]:
            sender.put(as_packets(NULL_PACKET * (end - first)), np.arange(first, end))
        assert [sender.send_due(now_s) for now_s in (5, 6, 13, 16)] == [6, 13, 15.1, np.inf]
        sender.close()
    assert [len(datagram) // 188 for datagram in listener.datagrams] == [7, 7, 2]


@pytest.mark.parametrize("group", ["239.1.1.1", "[ff15::1]"])
@in_namespace
def test_a_group_is_sent_on_the_named_interface_with_the_ttl(group):
    add_link("tv", "10.0.0.1/24", "fd00::1/64")
    address = parse_address(f"udp://{group}:5000")
    receiver = UdpReceiver(address, "tv")
    family = socket.AF_INET6 if ":" in group else socket.AF_INET
    with socket.fromfd(receiver.fileno(), family, socket.SOCK_DGRAM) as reader:
        option = (
            (socket.IPPROTO_IPV6, socket.IPV6_RECVHOPLIMIT) if ":" in group else (0, IP_RECVTTL)
        )
        reader.setsockopt(*option, 1)
        reader.settimeout(20)
        send_one(PacedSender(address, "tv", ttl=9))
        data, ((_, _, ttl),), *_ = reader.recvmsg(2048, 64)
    assert (data, struct.unpack("i", ttl)) == (NULL_PACKET * 7, (9,))


@in_namespace
def test_a_link_that_goes_down_costs_only_its_datagrams():
    add_link("tv", "10.0.0.1/24")
    sender = PacedSender(parse_address("udp://239.1.1.1:5000"), "tv")
    for state in ("down", "up"):
        ip(f"link set tv {state}")
        send_one(sender)
    assert sender.errors == 1


@in_namespace
def test_what_could_never_be_sent_is_refused():
    with pytest.raises(StbfilterError, match="no interface 'tv'"):
        PacedSender(parse_address("udp://239.1.1.1:5000"), "tv")
    ip("route del 224.0.0.0/4")
    with pytest.raises(StbfilterError, match="no route"):
        PacedSender(parse_address("udp://239.1.1.1:5000"))
