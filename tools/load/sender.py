"""Sends one file to many multicast groups, each from its own place in it and evenly paced.

One system call sends a datagram to every group, so the load costs little more than the kernel's
share. Use it only inside a network namespace.
"""

import ctypes
import multiprocessing
import os
import socket
import struct
import time
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

import numpy as np

from stbfilter.net.batch import message_headers
from tools.load.material import RATE_BPS

DATAGRAM_BYTES = 7 * 188
PORT = 5000

_sendmmsg = ctypes.CDLL(None, use_errno=True).sendmmsg
_sendmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int]


def group(channel: int) -> str:
    return f"239.255.{channel // 250}.{channel % 250 + 1}"


def channel_configs(channels: int) -> list[dict[str, str]]:
    return [{"name": f"ch{i}", "url": f"udp://{group(i)}:{PORT}"} for i in range(channels)]


class Sender:
    """Starts at once, in a process of its own, and stops by itself after `seconds`."""

    def __init__(self, path: Path, channels: int, seconds: float, rate_bps: int = RATE_BPS) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SystemExit("the load is sent only inside a namespace with nothing but loopback")
        datagrams, rate_hz = path.stat().st_size // DATAGRAM_BYTES, rate_bps / 8 / DATAGRAM_BYTES
        self.length_s = datagrams / rate_hz
        self.rounds = int(seconds * rate_hz)
        """The datagrams that each channel gets."""
        firsts = np.arange(channels) * datagrams // channels
        self.offsets_s = firsts / rate_hz
        """Where in the file each channel starts. It goes round at the end."""
        self.seconds = seconds
        self.started_at = time.time()
        context = multiprocessing.get_context("fork")
        self._took_s = context.Value("d", 0.0)
        arguments = path, firsts, self.rounds, rate_hz, self._took_s
        self._process = context.Process(target=_send, args=arguments)
        self._process.start()

    @property
    def running(self) -> bool:
        return self._process.is_alive()

    def wait(self) -> float:
        """Wait for the end. Returns the share of the rate that it managed to keep."""
        self._process.join()
        if self._process.exitcode:
            raise SystemExit("the sender failed")
        return min(1.0, self.seconds / self._took_s.value)


def _send(
    path: Path, firsts: np.ndarray, rounds: int, rate_hz: float, took_s: Synchronized
) -> None:
    stream = np.memmap(path, np.uint8, "r")
    datagrams, channels = len(stream) // DATAGRAM_BYTES, len(firsts)
    headers, vectors = message_headers(np.zeros(channels, np.uintp), DATAGRAM_BYTES)
    family, port = struct.pack("=H", socket.AF_INET), struct.pack("!H", PORT)
    names = np.array([family + port + socket.inet_aton(group(i)) for i in range(channels)], "S16")
    headers["header"]["name"] = names.ctypes.data + names.itemsize * np.arange(channels)
    headers["header"]["name_size"] = names.itemsize
    base, pointer = stream.ctypes.data, headers.ctypes.data
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as out:
        started_s = time.monotonic()
        for turn in range(rounds):
            if (early_s := started_s + turn / rate_hz - time.monotonic()) > 0:
                time.sleep(early_s)
            vectors["base"] = base + (firsts + turn) % datagrams * DATAGRAM_BYTES
            if _sendmmsg(out.fileno(), pointer, channels, 0) != channels:
                raise OSError(os.strerror(ctypes.get_errno()))
    took_s.value = time.monotonic() - started_s
