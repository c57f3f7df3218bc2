from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.ts.framing import Framer
from stbfilter.ts.packet import build_packet

PACKETS = [build_packet(0x100, n, bytes([n]) * 184) for n in range(40)]


def wrapped(size, prefix=b"\1\2\3\4"):
    return b"".join({188: p, 192: prefix + p, 204: p + b"T" * 16}[size] for p in PACKETS)


def framed(data, cuts=(), method="feed"):
    framer, edges = Framer(), [0, *sorted(cuts), len(data)]
    feed = getattr(framer, method)
    parts = [feed(data[a:b]) for a, b in pairwise(edges)]
    return b"".join(part.tobytes() for part in [*parts, feed(b"", final=True)]), framer


@given(st.sampled_from([188, 192, 204]), st.lists(st.integers(0, 7520), max_size=30))
def test_packets_are_the_same_wherever_the_stream_is_cut(size, cuts):
    data, framer = framed(wrapped(size), cuts)
    assert (data, framer.size) == (b"".join(PACKETS), size)
    assert not any(framer.counts.values())
    assert framed(wrapped(size), cuts, "feed_whole")[0] == wrapped(size)


@pytest.mark.parametrize("prefix", [b"G\0\0\0", b"\0G\0\0", b"\0\0\0G"])
def test_a_sync_byte_in_the_time_stamp_does_not_mislead(prefix):
    assert framed(wrapped(192, prefix)[150:])[0] == b"".join(PACKETS[1:])


def test_rubbish_is_skipped_and_counted():
    data, framer = framed(b"junk" + b"".join([*PACKETS[:20], b"\0" * 333, *PACKETS[20:], b"G\0"]))
    assert data == b"".join(PACKETS)
    assert framer.counts == {"sync_losses": 1, "skipped_bytes": 339}


def test_a_packet_cut_short_costs_only_itself():
    data, _ = framed(b"".join([*PACKETS[:20], PACKETS[20][:100], *PACKETS[21:]]))
    assert data == b"".join(PACKETS[:20] + PACKETS[21:])


def test_the_packet_size_may_change():
    assert framed(wrapped(204) + wrapped(188), [3000, 12000])[0] == b"".join(PACKETS) * 2


def test_a_lone_packet_is_found_at_the_end():
    assert framed(PACKETS[0])[0] == PACKETS[0]


def test_noise_gives_no_packets():
    data, framer = framed(np.random.default_rng(1).bytes(500_000), [1000, 2000])
    assert (data, framer.counts["skipped_bytes"]) == (b"", 500_000)
