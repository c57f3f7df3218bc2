"""Many datagrams in one system call: recvmmsg(2), which Python does not wrap."""

import ctypes
import errno
import mmap
import os
import socket
from collections.abc import Iterator

import numpy as np

SLOTS = 256
# Room for the largest datagram. The odd size keeps the slots out of each other's cache sets.
SLOT_BYTES = 65536 + 1344

_IOVEC = np.dtype([("base", np.uintp), ("size", np.uintp)])
_MSGHDR = np.dtype(
    [
        ("name", np.uintp),
        ("name_size", np.uint32),
        ("vectors", np.uintp),
        ("vector_count", np.uintp),
        ("control", np.uintp),
        ("control_size", np.uintp),
        ("flags", np.int32),
    ],
    align=True,
)
MMSGHDR = np.dtype([("header", _MSGHDR), ("length", np.int32)], align=True)

# PyDLL keeps the GIL: the call never waits, and getting the GIL back might.
_recvmmsg = ctypes.PyDLL(None, use_errno=True).recvmmsg
_recvmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int, ctypes.c_void_p]

# A flooded socket must not keep the others waiting. This is more than any socket buffer holds.
_MOST_BATCHES = 64
_SOCKADDR_BYTES = 28  # a sockaddr_in6
_DONT_WAIT = int(socket.MSG_DONTWAIT)


def message_headers(addresses: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Headers of one buffer each, and the vectors to which they point. Keep both alive."""
    vectors = np.zeros(len(addresses), _IOVEC)
    vectors["base"], vectors["size"] = addresses, size
    headers = np.zeros(len(addresses), MMSGHDR)
    headers["header"]["vectors"] = vectors.ctypes.data + _IOVEC.itemsize * np.arange(len(vectors))
    headers["header"]["vector_count"] = 1
    return headers, vectors


class BatchBuffer:
    """The slots into which datagrams are read. One serves all the sockets of a thread."""

    def __init__(self) -> None:
        # Not np.empty, which asks for huge pages: only what datagrams reach should be resident.
        memory = mmap.mmap(-1, SLOTS * SLOT_BYTES, flags=mmap.MAP_PRIVATE)
        self._slots = np.frombuffer(memory, np.uint8).reshape(SLOTS, SLOT_BYTES)
        addresses = self._slots.ctypes.data + SLOT_BYTES * np.arange(SLOTS)
        self._headers, self._vectors = message_headers(addresses, SLOT_BYTES)
        self._pointer = self._headers.ctypes.data
        self._lengths = self._headers["length"]
        self._senders = np.zeros((SLOTS, _SOCKADDR_BYTES), np.uint8)
        header = self._headers["header"]
        header["name"] = self._senders.ctypes.data + _SOCKADDR_BYTES * np.arange(SLOTS)
        self._sender_sizes = header["name_size"]

    def senders(self, count: int) -> np.ndarray:
        """The socket address of each datagram of the last batch, as a row of bytes."""
        return self._senders[:count, : self._sender_sizes[0]]

    def drain(self, descriptor: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield what a socket holds, as rows of uint8 and their int32 lengths. Never waits.

        The next batch overwrites the rows.
        """
        for _ in range(_MOST_BATCHES):
            self._sender_sizes.fill(_SOCKADDR_BYTES)  # The call writes the true sizes here.
            count = _recvmmsg(descriptor, self._pointer, SLOTS, _DONT_WAIT, None)
            if count < 0:
                code = ctypes.get_errno()
                if code in (errno.EAGAIN, errno.EINTR):
                    return
                raise OSError(code, os.strerror(code))
            yield self._slots[:count], self._lengths[:count].copy()
            if count < SLOTS:
                return
