"""Opening the input for any address."""

from functools import partial

from stbfilter.net.address import Address, CommandAddress, HttpAddress, RelayAddress, UdpAddress
from stbfilter.net.connection import Connection
from stbfilter.net.input import Consumer, Input
from stbfilter.net.program import read_command, read_relay
from stbfilter.net.udp import Poller, UdpInput
lazy from stbfilter.net.http import HttpConnection


def open_input(address: Address, consumer: Consumer, poller: Poller) -> Input:
    """UDP is delivered from `poller.poll()`, and all else from the running event loop."""
    if isinstance(address, UdpAddress):
        return UdpInput(address, consumer, poller)
    return connect(address, consumer)


def connect(address: HttpAddress | RelayAddress | CommandAddress, consumer: Consumer) -> Connection:
    if isinstance(address, CommandAddress):
        return Connection(partial(read_command, address), consumer)
    if isinstance(address, RelayAddress):
        return Connection(partial(read_relay, address), consumer)
    return HttpConnection(address, consumer)
