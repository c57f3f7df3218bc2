from hypothesis import given
from hypothesis import strategies as st

from stbfilter.ts.packet import Packetizer, as_packets
from stbfilter.ts.pes import MAX_PES_BYTES, PesReader, build_cell, build_pes, klv_item

stamps = st.integers(0, 2**33 - 1)
units = st.tuples(st.binary(max_size=700), stamps, stamps)


def test_the_header_is_as_specified():
    assert build_pes(0xFC, bytes(292), 90126000)[:14].hex() == "000001fc012c84800521157d6d61"


@given(st.lists(units, min_size=1, max_size=6), st.sampled_from([0xE0, 0xFC]), st.integers(1, 9))
def test_units_survive_packets_fed_in_any_batches(units, stream_id, batch):
    packetizer, reader = Packetizer(0x100), PesReader(0x100)
    packets = as_packets(b"".join(packetizer.pes(build_pes(stream_id, *unit)) for unit in units))
    found = [u for at in range(0, len(packets), batch) for u in reader.feed(packets[at:][:batch])]
    held = reader.flush()
    assert [unit[:3] for unit in found + held] == units
    assert len(held) == (stream_id == 0xE0)
    assert not any(unit.damaged for unit in found + held)


def test_a_duplicate_packet_is_skipped_and_a_lost_one_is_marked():
    payload = bytes(range(250)) * 2
    packets = as_packets(Packetizer(0x100).pes(build_pes(0xE0, payload, 5)))
    for rows, damaged in (([0, 1, 1, 2], False), ([0, 2], True)):
        reader = PesReader(0x100)
        (unit,) = reader.feed(packets[rows]) + reader.flush()
        assert (unit.damaged, unit.payload != payload) == (damaged, damaged)


def test_an_endless_unit_is_given_up():
    packets = as_packets(Packetizer(0x100).pes(build_pes(0xE0, bytes(184 * 1700), 5)))
    reader = PesReader(0x100)
    reader.feed(packets[:1])
    for _ in range(MAX_PES_BYTES // (184 * 1600) + 2):
        assert reader.feed(packets[1:1601]) == []
    assert (reader.malformed, reader.flush()) == (1, [])


def test_klv_is_found_bare_or_in_a_cell():
    assert klv_item(b"KEY1", b"KEY") == klv_item(build_cell(b"KEY1", 3), b"KEY") == b"KEY1"
    assert klv_item(b"another key", b"KEY") is None
