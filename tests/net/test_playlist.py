import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.errors import UsageError
from stbfilter.net.playlist import MAX_LINES, Entry, parse_playlist

MESSY = """\
#EXTM3U
#EXTINF:-1 tvg-name="One, the first" group-title="News, local",One, HD
udp://@239.0.0.1:5000

#EXTINF:0,One, HD
#EXTGRP:Žurnal
#EXTVLCOPT:program=12
  rtp://239.0.0.2:5000\t
#EXTINF:0,Camera
rtsp://user:secret@example.org/1
#EXTINF:0,Lost
#EXTINF:-1 tvg-name="Only an attribute",
http://example.org/3
#EXTINF:0,File
/etc/passwd
udp://239.0.0.4:5000
udp://239.0.0.4:5000
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_messy_playlists_are_read_and_skipped_lines_are_listed(ending, encoding):
    entries, skipped = parse_playlist(MESSY.replace("\n", ending).encode(encoding))
    assert entries == [
        Entry("One, HD", "udp://@239.0.0.1:5000", "News, local"),
        Entry("One, HD (2)", "rtp://239.0.0.2:5000", "Žurnal", 12),
        Entry("Only an attribute", "http://example.org/3"),
        Entry("239.0.0.4:5000", "udp://239.0.0.4:5000"),
    ]
    assert [line for line, _ in skipped] == [10, 11, 15, 17]
    assert "rtsp://" in skipped[0].reason and "secret" not in skipped[0].reason


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_as_the_cause(encoding):
    with pytest.raises(UsageError, match="set its encoding"):
        parse_playlist(MESSY.encode(encoding))
    assert parse_playlist(MESSY.encode(encoding), encoding) == parse_playlist(MESSY.encode())


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [("siol_udp.m3u", 166, "SLO1"), ("beijing_unicom_rtp.m3u", 134, "BRTV北京卫视[超清HDR]")],
)
def test_operators_playlists_parse_whole(shared_data, name, count, first):
    entries, skipped = parse_playlist((shared_data / "playlists" / name).read_bytes())
    assert (len({e.name for e in entries}), entries[0].name, skipped) == (count, first, [])


def test_what_is_no_channel_list_is_refused():
    with pytest.raises(UsageError, match="HLS"):
        parse_playlist(b"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n1.ts")
    with pytest.raises(UsageError, match="limit"):
        parse_playlist(b"\n" * MAX_LINES)


PIECES = ["#EXTINF:", "\n", ",", '="', '"', "a", "a (2)", "\nudp://239.0.0.1:1", "0", "#EXTGRP:"]


@given(st.lists(st.sampled_from(PIECES), max_size=60))
def test_every_address_line_is_taken_or_listed(pieces):
    lines = "".join(pieces).split("\n")
    entries, skipped = parse_playlist("\n".join(lines).encode())
    refused = [line for line, _ in skipped if not lines[line - 1].startswith("#")]
    addresses = [line for line in lines if line.strip() and not line.startswith("#")]
    assert len({entry.name for entry in entries}) + len(refused) == len(addresses)
