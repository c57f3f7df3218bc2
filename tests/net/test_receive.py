import contextlib
import select
from pathlib import Path

import pytest

from stbfilter.errors import StbfilterError
from stbfilter.net.address import parse_address
from stbfilter.net.batch import SLOTS, BatchBuffer
from stbfilter.net.receive import UdpReceiver
from tests.support.namespace import add_link, in_namespace, ip
from tests.support.sending import play, sender


def receiver(text, interface=None, **options):
    return UdpReceiver(parse_address(text), interface, **options)


def send(payloads, host, **options):
    play([(sender(host, **options), payloads)], seconds=0)


def received(source):
    select.select([source], [], [], 10)
    batches = BatchBuffer().drain(source.fileno())
    return [bytes(row[:n]) for rows, sizes in batches for row, n in zip(rows, sizes, strict=True)]


@in_namespace
def test_datagrams_of_every_size_arrive_whole_and_in_order():
    source = receiver("udp://239.1.1.1:5000")
    payloads = [b"", b"x" * 65507, *(i.to_bytes(2) for i in range(SLOTS + 5))]
    send(payloads, "239.1.1.1")
    assert received(source) == payloads


@in_namespace
def test_sixty_groups_on_one_port_do_not_mix():
    groups = [f"239.1.1.{i}" for i in range(60)]
    unicast = receiver("udp://127.0.0.1:5000")
    sources = [receiver(f"udp://@{group}:5000") for group in groups]
    for host in [*groups, "127.0.0.1"]:
        send([host.encode()], host)
    assert [received(source) for source in sources] == [[group.encode()] for group in groups]
    assert received(unicast) == [b"127.0.0.1"]


@pytest.mark.parametrize("host", ["232.1.1.1", "127.0.0.1"])
@in_namespace
def test_a_named_source_shuts_out_other_senders(host):
    source = receiver(f"udp://127.0.0.7@{host}:5000")
    send([b"other"], host, source="127.0.0.8")
    send([b"wanted"], host, source="127.0.0.7")
    assert received(source) == [b"wanted"]


@in_namespace
def test_a_named_ipv6_source_shuts_out_other_senders():
    add_link("tv0", "fd00::7/64", "fd00::8/64")
    source = receiver("udp://[fd00::7]@[ff35::1]:5000", "tv0")
    send([b"other"], "ff35::1", source="fd00::8", interface="tv0")
    send([b"wanted"], "ff35::1", source="fd00::7", interface="tv0")
    assert received(source) == [b"wanted"]


@pytest.mark.parametrize("group", ["239.1.1.1", "[ff15::1]", "[ff02::77]"])
@in_namespace
def test_a_group_on_two_interfaces_is_taken_from_the_chosen_one(group):
    add_link("tv0", "192.0.2.1/24", "fd00::1/64")
    add_link("tv1", "198.51.100.1/24", "fd01::1/64")
    by_name = receiver(f"udp://{group}:5000", "tv0")
    by_address = receiver(f"udp://{group}:5000", "198.51.100.1")
    for name in ("tv0", "tv1"):
        send([name.encode()], group.strip("[]"), interface=name)
    assert (by_name.interface, received(by_name)) == ("tv0", [b"tv0"])
    assert (by_address.interface, received(by_address)) == ("tv1", [b"tv1"])


@in_namespace
def test_the_interface_that_the_routes_chose_is_shown():
    assert receiver("udp://239.1.1.1:5000").interface == "lo"


@in_namespace
def test_a_full_buffer_counts_as_local_drops():
    source = receiver("udp://239.1.1.1:5000", wanted_buffer_bytes=212_992)
    send([bytes(1316)] * 1000, "239.1.1.1")
    kept = len(received(source))
    assert source.local_drops == 1000 - kept > 0
    assert kept * 1316 * 8 / source.period_s > 80e6


@in_namespace
def test_a_socket_that_cannot_open_says_why_and_is_not_left_open():
    ip("route del 224.0.0.0/4")
    with contextlib.closing(receiver("udp://127.0.0.1:5000")):
        descriptors = len(list(Path("/proc/self/fd").iterdir()))
        for address, interface, cause in [
            ("udp://239.1.1.1:5000", None, "no route to 239.1.1.1; name the interface"),
            ("udp://239.1.1.1:5000", "eth9", "no interface 'eth9'; choose one of lo"),
            ("udp://239.1.1.1:5000", "192.0.2.9", "no interface '192.0.2.9'"),
            ("udp://192.0.2.9:5000", None, "not an address of this machine"),
            ("udp://127.0.0.1:5000", None, "another channel or program listens there"),
        ]:
            with pytest.raises(StbfilterError, match=cause):
                receiver(address, interface)
        assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors
