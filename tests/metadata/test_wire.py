import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.descriptors.scalable_color import LIMIT
from stbfilter.metadata import wire
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT
from tests.support.pivoted import drifting, pivoted

HEADER = bytes([1, 0, 0, 0, 0, 7])
LAYOUT = b"\x01\x81\x80" + bytes(range(128))


def sealed(value):
    checked = wire.KEY + b"\x82" + (len(value) + 4).to_bytes(2) + value
    return checked + zlib.crc32(checked).to_bytes(4, "little")


def outcome(item):
    decoded = wire.decode([item], [0.0])
    return (len(decoded.frames), *decoded[1:])


@given(st.integers(0, 999))
def test_the_wire_delivers_what_local_analysis_does(seed):
    descriptions = drifting(seed, 30)
    descriptions["scalable_color"][:2] = LIMIT, -LIMIT
    annotator = Annotator()
    items = [annotator.annotate(description) for description in descriptions]
    decoded = wire.decode(items, np.arange(30) / 5)
    assert (decoded.frames == pivoted(descriptions)).all()
    assert max(map(len, items)) <= wire.MAX_ITEM_BYTES


def test_version_1_is_still_read_and_written():
    item = bytes.fromhex((Path(__file__).parent / "version-1.hex").read_text())
    frame = wire.decode([item], [0.0]).frames[0]
    description = frame["description"]
    assert (frame["sequence"], frame["present"], description["flat"]) == (70001, ALL_PRESENT, False)
    assert description["layout"].tolist() == list(range(64, 192))
    assert description["scalable_color"].tolist() == (LIMIT * ([1, -1, 0, -1] * 16)).tolist()
    assert description["color_structure"].tolist() == list(range(0, 256, 4))
    assert description["edge_histogram"].tolist() == [i % 7 for i in range(80)]
    assert description["markov"].tolist() == [i % 64 for i in range(288)]
    assert frame["pivot_count"].tolist() == [2, 2, 2, 2]
    assert (frame["pivot_name"][:, :2] >> 32).tolist() == [[4465, 4464]] * 4
    assert frame["pivot_distance"][0, :2].tolist() == [0, sum(range(64, 192))]
    assert wire.encode(frame) == item


@pytest.mark.parametrize("picture", [0, PRESENT["layout"], ALL_PRESENT])
def test_sound_is_one_more_field_and_fits_the_same_four_packets(picture):
    descriptions = drifting(1, 60)
    descriptions["sound"], descriptions["flat"] = [0, 1, 0x80000000, 0xFFFFFFFF, 0x01020304], False
    annotator, present = Annotator(), picture | PRESENT["sound"]
    items = [annotator.annotate(description, present) for description in descriptions]
    field = bytes.fromhex("0614 00000000 00000001 80000000 ffffffff 01020304")
    assert all(field in item and len(item) <= wire.MAX_ITEM_BYTES for item in items)
    frames = wire.decode(items, np.zeros(60)).frames
    assert frames["present"].tolist() == [present] * 60
    assert (frames["description"]["sound"] == descriptions["sound"]).all()
    assert frames["pivot_count"][-1].astype(bool).tolist() == [picture >> i & 1 for i in range(4)]


def test_each_kind_of_item_is_counted_and_frames_keep_their_times():
    annotator = Annotator()
    first, second = (annotator.annotate(description) for description in drifting(0, 2))
    items = [annotator.heartbeat(), first, first[:-1], sealed(b"\x02new"), b"", second]
    decoded = wire.decode(items, [0, 1, 2, 3, 4, 5])
    assert decoded.frames["time_s"].tolist() == [1, 5]
    assert decoded[1:] == (1, 2, 1)
    assert len(annotator.heartbeat()) <= 184 - 14


def test_no_items_are_no_frames():
    assert len(wire.decode([], []).frames) == 0


def test_any_flipped_bit_or_cut_is_corrupt():
    item = Annotator().annotate(drifting(0, 1)[0])
    number = int.from_bytes(item)
    damaged = [(number ^ 1 << bit).to_bytes(len(item)) for bit in range(8 * len(item))]
    damaged += [item[:size] for size in range(len(item))]
    assert wire.decode(damaged, np.zeros(len(damaged))).corrupt == len(damaged)


def test_unknown_tags_and_extra_pivots_are_skipped():
    pivots = b"".join(k.to_bytes(6) + (9).to_bytes(4) for k in range(9))
    item = sealed(HEADER + b"\x7f\x03abc" + LAYOUT + b"\x11\x5a" + pivots + b"\x00\x00")
    frame = wire.decode([item], [0.0]).frames[0]
    assert frame["present"] == PRESENT["layout"]
    assert frame["description"]["layout"].tolist() == list(range(128))
    assert frame["pivot_name"][0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "value",
    [
        b"",
        HEADER[:3],
        HEADER + b"\x01",
        HEADER + LAYOUT[:-1],
        HEADER + b"\x01\x02ab",
        HEADER + b"\x06\x04abcd",
        HEADER + b"\x7f\x80",
        HEADER + b"\x7f\x84\xff\xff\xff\xff",
        HEADER + LAYOUT + b"\x11\x03abc",
        HEADER + LAYOUT + b"\x12\x0a" + bytes(10),
    ],
)
def test_a_malformed_item_with_a_good_checksum_is_corrupt(value):
    assert outcome(sealed(value)) == (0, 0, 1, 0)


@given(st.lists(st.sampled_from([LAYOUT, b"\x11\x0a", b"\x82", b"\x7f"]) | st.binary(max_size=12)))
def test_any_fields_have_one_outcome_and_spoil_no_neighbour(pieces):
    good = sealed(HEADER + LAYOUT)
    decoded = wire.decode([good, sealed(HEADER + b"".join(pieces)), good], [0, 1, 0])
    assert len(decoded.frames) + sum(decoded[1:]) == 3
    assert decoded.frames[0] == decoded.frames[-1] == wire.decode([good], [0]).frames[0]
