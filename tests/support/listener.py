"""Collects what is sent to a loopback port."""

import socket
import threading
import time


def wait_for(condition, timeout_s=60):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.02)
    return value


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Listener:
    def __init__(self):
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._socket.bind(("127.0.0.1", 0))
        self._address = self._socket.getsockname()
        self.place = "{}:{}".format(*self._address)
        self.datagrams, self.times_s = [], []
        self._thread = threading.Thread(target=self._collect, daemon=True)

    @property
    def data(self):
        return b"".join(self.datagrams)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        """Everything that was sent before this has been collected after it."""
        self._socket.sendto(b"", self._address)
        self._thread.join()
        self._socket.close()

    def _collect(self):
        while datagram := self._socket.recv(2048):
            self.times_s.append(time.monotonic())
            self.datagrams.append(datagram)
