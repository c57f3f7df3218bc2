import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.ts.packet import NULL_PACKET, Packetizer, build_packet
from stbfilter.ts.pes import build_pes
from stbfilter.ts.rtp import Unwrapper, build_rtp_header
from tests.support.broadcast import Broadcast
from tests.support.sending import chunks

PAYLOADS = [build_packet(0x100, n, n.to_bytes(2) * 92) * (1 + n % 7) for n in range(300)]
TALLIES = "datagrams", "rtp_datagrams", "truncated_datagrams"


def rtp(payloads, first=65500, ssrc=7):
    return [build_rtp_header(first + n, 0, ssrc) + each for n, each in enumerate(payloads)]


def unwrapped(datagrams, batch=16):
    unwrapper, data = Unwrapper(), b""
    for at in range(0, len(datagrams), batch):
        slots, some = np.zeros((batch, 2048), np.uint8), datagrams[at : at + batch]
        for slot, datagram in zip(slots, some, strict=False):
            slot[: len(datagram)] = np.frombuffer(datagram, np.uint8)
        lengths = np.array([len(datagram) for datagram in some], np.int32)
        data += unwrapper.feed(slots, lengths, at / 1000).tobytes()
    data += unwrapper.release(100.0).tobytes()
    return data, {name: n for name, n in unwrapper.counts.items() if n and name not in TALLIES}


@pytest.mark.parametrize("wrap", [list, rtp])
def test_rtp_and_raw_datagrams_of_any_length_give_the_same_bytes(wrap):
    assert unwrapped(wrap(PAYLOADS)) == (b"".join(PAYLOADS), {})


@pytest.mark.parametrize("wrap", [list, rtp])
def test_datagrams_may_split_packets(wrap):
    data = np.random.default_rng(0).bytes(3_000_000)  # now and then, a raw one looks like RTP
    assert unwrapped(wrap([data[at : at + 1000] for at in range(0, len(data), 1000)])) == (data, {})


@given(st.integers(0, 15), st.none() | st.integers(0, 20), st.integers(0, 255))
def test_csrcs_extensions_and_padding_are_removed(csrcs, words, padding):
    first = 0x80 | csrcs | (words is not None) << 4 | bool(padding) << 5
    extension = b"" if words is None else b"\xbe\xde" + words.to_bytes(2) + b"GGGG" * words
    head = b"GGGG" * csrcs + extension
    datagrams = [
        bytes([first]) + each[1:12] + head + each[12:] + bytes([padding]) * padding
        for each in rtp(PAYLOADS[:9])
    ]
    assert unwrapped(datagrams) == (b"".join(PAYLOADS[:9]), {})


@given(st.integers(0, 1000), st.integers(1, 40))
def test_reordering_and_duplicates_are_undone(seed, batch):
    rng, datagrams = np.random.default_rng(seed), rtp(PAYLOADS)
    sent = np.concatenate([np.arange(1, 300), rng.integers(1, 300, 20)])
    order = sent[np.argsort(sent + rng.uniform(0, 12, len(sent)))]
    data, counts = unwrapped([datagrams[n] for n in [0, *order]], batch)
    assert data == b"".join(PAYLOADS)
    assert counts["rtp_duplicates"] == 20 and "rtp_lost" not in counts


@pytest.mark.parametrize("gap", [1, 5, 200])
def test_loss_is_counted_and_holds_nothing_up_for_good(gap):
    datagrams = rtp(PAYLOADS)
    data, counts = unwrapped(datagrams[:50] + datagrams[50 + gap :])
    assert (data, counts) == (b"".join(PAYLOADS[:50] + PAYLOADS[50 + gap :]), {"rtp_lost": gap})


def test_a_new_sender_is_followed_at_once():
    data, counts = unwrapped(rtp(PAYLOADS[:50]) + rtp(PAYLOADS[50:99], 9, 8) + PAYLOADS[99:])
    assert (data, counts) == (b"".join(PAYLOADS), {"rtp_restarts": 1})


def test_a_restart_of_the_numbers_is_followed_once_confirmed():
    data, counts = unwrapped(rtp(PAYLOADS[:50]) + rtp(PAYLOADS[50:], 30000))
    assert data == b"".join(PAYLOADS[:50] + PAYLOADS[51:])
    assert counts["rtp_restarts"] == 1


def test_a_sender_that_never_counts_still_gets_through():
    data, _ = unwrapped([build_rtp_header(0, 0, 0) + each for each in PAYLOADS])
    assert data.endswith(b"".join(PAYLOADS[150:]))


def test_lengths_that_do_not_fit_are_counted():
    datagrams = rtp(PAYLOADS[:3])
    bad = [
        b"\x90" + datagrams[1][1:12] + b"\0\0\xff\xff",
        b"\xa0" + datagrams[1][1:12] + b"\xff",
        b"",
    ]
    assert unwrapped([datagrams[0], *bad, *datagrams[1:]]) == (
        b"".join(PAYLOADS[:3]),
        {"rtp_malformed": 3},
    )


def test_a_stated_length_cannot_reach_past_its_slot():
    unwrapper, slots = Unwrapper(), np.full((2, 188), 0x47, np.uint8)
    assert len(unwrapper.feed(slots, np.array([9999, -5, 188], np.int32), 0.0)) == 188
    assert unwrapper.counts["truncated_datagrams"] == 1


def doubled(datagrams, lag):
    """As a second path would bring them, `lag` datagrams late."""
    times = [(at + delay, one) for delay in (0, lag + 0.5) for at, one in enumerate(datagrams)]
    return [one for _, one in sorted(times, key=lambda pair: pair[0])]


@pytest.mark.parametrize("size", [188, 1316, 1472])
@pytest.mark.parametrize("lag", [0, 1, 15, 16, 200])
def test_raw_datagrams_that_arrive_twice_are_dropped_and_counted(size, lag):
    noise, video = np.random.default_rng(0), Packetizer(0x100)
    data = b"".join(video.pes(build_pes(0xE0, noise.bytes(9000), 3600 * n)) for n in range(90))
    datagrams = chunks(data, size)[:-1]
    expected = b"".join(datagrams), {"duplicate_datagrams": len(datagrams)}
    assert unwrapped(doubled(datagrams, lag)) == expected


@pytest.mark.parametrize("size", [188, 1316, 1472])
def test_nulls_stuffing_and_tables_may_repeat_themselves(size):
    stuffing = b"".join(build_packet(0x200, n, b"\xff" * 184) for n in range(700))
    data = b"".join([NULL_PACKET * 700, stuffing, *Broadcast().pictures((1, 30))])
    assert unwrapped(chunks(data, size)) == (data, {})


def test_stuffing_survives_a_network_that_doubles_everything():
    data = Packetizer(0x100).pes(build_pes(0xE0, b"\xff" * 60_000, 0))
    assert unwrapped(doubled(chunks(data), 0))[0] == data
