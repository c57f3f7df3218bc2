from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.ts.framing import Framer
from stbfilter.ts.packet import Packetizer, as_packets, build_packet
from stbfilter.ts.psi import H264, KLV_REGISTRATION, Pmt, Stream, build_pat, build_pmt, parse_pmt
from stbfilter.ts.sections import Section, SectionReader, build_section, crc32, parse_section
from stbfilter.ts.si import build_present_title, build_sdt
from stbfilter.ts.tables import Tables
from stbfilter.ts.text import decode_text, encode_text

PMT = Pmt(1, 0x100, (Stream(H264, 0x100), Stream(3, 0x101), Stream(6, 0x1F0, KLV_REGISTRATION)))
streams = st.builds(Stream, st.integers(0, 255), st.integers(0, 0x1FFF), st.binary(max_size=40))


def send(tables, pid, sections):
    return list(tables.feed(as_packets(Packetizer(pid).sections(sections))))


def test_the_crc_is_that_of_the_standard():
    assert crc32(b"123456789").hex() == "0376e6e7"
    assert build_pmt(PMT).hex() == (
        "02b0220001c10000e100f0001be100f00003e101f00006e1f0f00605044b4c56411613eb43"
    )


@given(st.lists(streams, max_size=20), st.binary(max_size=50), st.integers(0, 31))
def test_a_pmt_survives_building_and_parsing(streams, descriptors, version):
    pmt = Pmt(9, 0x1FFF, tuple(streams), descriptors, version)
    assert parse_pmt(parse_section(build_pmt(pmt))) == pmt


@given(st.lists(st.binary(max_size=600), min_size=1, max_size=8), st.integers(1, 9))
def test_sections_packed_end_to_end_come_apart(bodies, batch):
    sections = [build_section(Section(2, n, body)) for n, body in enumerate(bodies)]
    data, starts = b"".join(sections), [len(b"".join(sections[:n])) for n in range(len(sections))]
    packets, at = [], 0
    while at < len(data):
        pointer = next((bytes([s - at]) for s in starts if at <= s < at + 183), b"")
        payload = pointer + data[at : at + 183]
        packets.append(build_packet(0x50, len(packets), payload, bool(pointer)))
        at += 183
    reader = SectionReader([0x50], repeats=True)
    batches = (as_packets(b"".join(packets[n : n + batch])) for n in range(0, len(packets), batch))
    assert [section for each in batches for _, _, section in reader.feed(each)] == sections


def test_a_repeated_table_is_not_reported():
    first, second = (Packetizer(0).sections(build_pat({n: 0x50})) for n in (1, 2))
    found = SectionReader([0]).feed(as_packets(first * 50 + second * 50 + first))
    assert [row for row, _, _ in found] == [0, 50, 100]


def test_programmes_may_share_a_pmt_pid_and_change_without_a_new_version():
    tables, long = Tables(), replace(PMT, program=2, descriptors=b"\x80\xfa" + bytes(250))
    send(tables, 0, build_pat({1: 0x50, 2: 0x50}))
    assert send(tables, 0x50, build_pmt(PMT) + build_pmt(long)) == [0, 1]
    assert tables.pmts == {1: PMT, 2: long}
    assert send(tables, 0x50, build_pmt(moved := replace(PMT, pcr_pid=0x101))) == [0]
    send(tables, 0, build_pat({1: 0x60}))
    assert tables.pmts == {1: moved}


def test_a_pat_may_have_several_sections():
    tables = Tables()
    for number in (0, 1):
        send(
            tables,
            0,
            build_section(Section(0, 1, bytes([0, number + 1, 0xE0, 0x50]), 0, number, 1)),
        )
    assert tables.pmt_pids == {1: 0x50, 2: 0x50}


def test_damaged_and_future_tables_change_nothing():
    tables = Tables()
    send(tables, 0, build_pat({1: 0x50}))
    send(tables, 0, build_pat({2: 0x50})[:-1] + b"\0")
    send(tables, 0, build_section(Section(0, 1, b"\0\3\xe0\x50", current=False)))
    send(tables, 0x50, build_section(Section(2, 1, b"\xe1\0\xf0\x09")))
    assert (tables.pmt_pids, tables.pmts) == ({1: 0x50}, {})
    assert tables.counts == {"crc_errors": 1, "malformed_tables": 1}


def test_names_and_titles_follow_their_tables():
    tables = Tables()
    send(tables, 0x11, build_sdt({1: "Первый", 2: "News"}))
    send(tables, 0x12, build_present_title(1, "Old") + build_present_title(1, "天気"))
    assert (tables.names, tables.titles) == ({1: "Первый", 2: "News"}, {1: "天気"})


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"Z\xc2azraky p\xcfr\xc2irody \xe8\xc2od\xc2z \xa4 \xfb", "Zázraky přírody Łódź € ß"),
        (b"\x86BBC\x87 One\x8aHD\x1b", "BBC One HD"),
        (b"\x01" + "Мир".encode("iso8859_5"), "Мир"),
        (b"\x05" + "Çağ".encode("iso8859_9"), "Çağ"),
        (b"\x10\0\2" + "Čas".encode("iso8859_2"), "Čas"),
        (b"\x11" + "天気\ue08a!".encode("utf_16_be"), "天気 !"),
        (b"\x13" + "新闻".encode("gb2312"), "新闻"),
        (encode_text("Ελλάδα"), "Ελλάδα"),
        (b"\x1f\x01\x99", ""),
        (b"\x10\0\x0c", ""),
    ],
)
def test_text_is_read_in_its_own_character_set(data, text):
    assert decode_text(data) == text


@pytest.mark.parametrize(
    ("name", "table", "text"),
    [
        ("eit_czech_charset.ts", "titles", "Zázraky přírody"),
        ("eit_schedule.ts", "titles", "Scènes de ménages"),
        ("eit_with_errors.ts", "titles", "LA NEWSROOM"),
        ("spts_576i_mpeg2_subs.ts", "names", "BBC NEWS"),
    ],
)
def test_real_broadcasts_give_their_texts(shared_data, name, table, text):
    tables = Tables()
    list(tables.feed(Framer().feed((shared_data / "captures" / name).read_bytes())))
    assert text in getattr(tables, table).values()
