"""SRT, through the system's libsrt, which PyAV's FFmpeg lacks. This runs only in a relay."""

import contextlib
import ctypes
import operator
import os
import socket
import struct
import time
from collections.abc import Iterator
from functools import partial
from itertools import repeat, takewhile
from typing import Any

from stbfilter.errors import StbfilterError
from stbfilter.net.address import RelayAddress

LIBRARIES = tuple(
    f"lib{name}.so.{version}" for version in ("1.5", "1.4") for name in ("srt", "srt-gnutls")
)
_PERIOD_S, _SILENCE_S = 0.05, 10
_SLOTS, _SLOT_BYTES = 1024, 1500

# From srt.h.
_RCVSYN, _LATENCY, _PASSPHRASE, _STREAMID = 2, 23, 26, 46
_CONNECTED = 5
_BAD_SECRET, _UNSECURE, _TIMEOUT = 10, 11, 16
_LOG_CRITICAL = 2
_WRONG_PASSPHRASE = "the server refuses the passphrase; give the right one, as in ?passphrase=..."
_REFUSALS = {
    _BAD_SECRET: _WRONG_PASSPHRASE,
    _UNSECURE: _WRONG_PASSPHRASE,
    _TIMEOUT: "the SRT server does not answer; check the host, the UDP port and the firewall",
}


def receive_srt(address: RelayAddress) -> Iterator[bytes]:
    srt = _load()
    srt.srt_setloglevel(_LOG_CRITICAL)
    srt.srt_startup()
    try:
        yield from _read(srt, _connect(srt, address))
    finally:
        srt.srt_cleanup()


def _load() -> ctypes.CDLL:
    for name in LIBRARIES:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(name)
    raise StbfilterError(
        "SRT needs libsrt, which this machine lacks; install it, as in: apt install srt-tools"
    )


def _connect(srt: ctypes.CDLL, address: RelayAddress) -> int:
    def set_option(handle: int, option: int, value: bytes) -> None:
        srt.srt_setsockflag(handle, option, value, len(value))

    handle, options, no = srt.srt_create_socket(), address.options, struct.pack("i", 0)
    for name, option in (("passphrase", _PASSPHRASE), ("streamid", _STREAMID)):
        if name in options:
            set_option(handle, option, options[name].encode())
    if address.latency_ms:
        set_option(handle, _LATENCY, struct.pack("i", address.latency_ms))
    place = _sockaddr(*address.endpoint)
    if address.listens:
        set_option(handle, _RCVSYN, no)
        if srt.srt_bind(handle, place, len(place)) < 0 or srt.srt_listen(handle, 1) < 0:
            raise StbfilterError("cannot listen on that address; use a free port of this machine")
        listener, parent = handle, os.getppid()
        while (handle := srt.srt_accept(listener, None, None)) < 0 and os.getppid() == parent:
            time.sleep(_PERIOD_S)
    elif srt.srt_connect(handle, place, len(place)) < 0:
        refused = "the SRT server refuses us; check the streamid, and that the stream is on air"
        raise StbfilterError(_REFUSALS.get(srt.srt_getrejectreason(handle), refused))
    set_option(handle, _RCVSYN, no)
    return handle


def _sockaddr(host: str, port: int) -> bytes:
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_DGRAM)
    except OSError, UnicodeError:
        raise StbfilterError("the host was not found; check its name, and the DNS") from None
    family, *_, place = min(found, key=lambda one: one[0])  # IPv4 first, as most servers are
    start, packed = struct.pack("=H", family), socket.inet_pton(family, str(place[0]))
    rest = packed + bytes(8) if family == socket.AF_INET else bytes(4) + packed + bytes(4)
    return start + port.to_bytes(2) + rest


def _read(srt: ctypes.CDLL, handle: int) -> Iterator[bytes]:
    slots: list[Any] = [ctypes.create_string_buffer(_SLOT_BYTES) for _ in range(_SLOTS)]
    receive, heard_s = partial(srt.srt_recvmsg, handle), time.monotonic()
    while True:
        # Built-in iterators, so that no Python runs for a single datagram.
        lengths = list(takewhile(partial(operator.lt, 0), map(receive, slots, repeat(_SLOT_BYTES))))
        if lengths:
            heard_s = time.monotonic()
            yield b"".join(map(operator.getitem, slots, map(slice, lengths), strict=False))
        elif srt.srt_getsockstate(handle) != _CONNECTED:
            return
        elif time.monotonic() - heard_s > _SILENCE_S:
            raise StbfilterError("the SRT sender sends nothing; check that it has the channel")
        if len(lengths) < _SLOTS:
            time.sleep(_PERIOD_S)
