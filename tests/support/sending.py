"""Sending streams to a receiver under test. Groups are only ever used inside a namespace."""

import socket
import time

DATAGRAM_BYTES = 7 * 188


def chunks(data, size=DATAGRAM_BYTES):
    return [data[at : at + size] for at in range(0, len(data), size)]


def sender(host, port=5000, source=None, interface=None):
    opened = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    if interface:
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
    if source:
        opened.bind((source, 0))
    return Sender(opened, (host, port))


class Sender:
    def __init__(self, opened, destination):
        self._socket, self._destination = opened, destination

    def send(self, datagram):
        self._socket.sendto(datagram, self._destination)

    def __del__(self):
        self._socket.close()


def play(streams, seconds):
    """Spread the datagrams of each (sender, datagrams) evenly over the same time."""
    plan = [
        (seconds * index / len(datagrams), number, index)
        for number, (_, datagrams) in enumerate(streams)
        for index in range(len(datagrams))
    ]
    started_s = time.monotonic()
    for due_s, number, index in sorted(plan):
        if (early_s := started_s + due_s - time.monotonic()) > 0.001:
            time.sleep(early_s)
        target, datagrams = streams[number]
        target.send(datagrams[index])
