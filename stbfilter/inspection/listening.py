"""Hearing a few seconds of a live input."""

import dataclasses
import time
from contextlib import closing

from stbfilter.errors import StbfilterError
from stbfilter.net.address import Address, HttpAddress, UdpAddress
from stbfilter.net.connection import STALL_S
from stbfilter.net.tap import Tap
from stbfilter.scan.reading import Advance

MAX_BYTES = 500_000_000
"""A server may send a recording as fast as it can."""
_TROUBLES = ("rtp_lost", "local_drops", "duplicate_datagrams", "other_senders_datagrams")


def listen(
    address: Address, seconds: float, advance: Advance
) -> tuple[list[bytes], dict[str, int]]:
    """The stream, and the counts of its trouble. It ends early if a connection does."""
    if isinstance(address, HttpAddress):
        address = dataclasses.replace(address, backlog=True)
    chunks: list[bytes] = []
    with closing(Tap(address)) as tap:
        # For a connection, the time counts from the first byte.
        is_timed = isinstance(address, UdpAddress)
        end_s = time.monotonic() + (seconds if is_timed else STALL_S)
        has_ended = False
        while not has_ended and time.monotonic() < end_s and tap.input.received_bytes < MAX_BYTES:
            time.sleep(tap.period_s)
            has_ended = bool(tap.counts.get("broken_connections"))
            chunks += filter(None, [tap.read()])
            if chunks and not is_timed:
                is_timed, end_s = True, time.monotonic() + seconds
            advance(is_timed * tap.period_s / seconds)
        if not chunks:
            raise StbfilterError(f"no stream came from {address}: {tap.input.silence}")
        counts = tap.counts
    return chunks, {name: counts.get(name, 0) for name in (*_TROUBLES, "missed_segments")}
