import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.errors import UsageError
from stbfilter.net.address import parse_address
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
mms://user:secret@example.org/1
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
        Entry("Only an attribute", "http://example.org/3", "Žurnal"),
        Entry("239.0.0.4:5000", "udp://239.0.0.4:5000", "Žurnal"),
    ]
    assert [(one.line, one.name) for one in skipped] == [
        (10, "Camera"),
        (11, "Lost"),
        (15, "File"),
        (17, ""),
    ]
    assert "mms://" in skipped[0].reason and "secret" not in skipped[0].reason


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
    refused = [line for line, *_ in skipped if not lines[line - 1].startswith("#")]
    addresses = [line for line in lines if line.strip() and not line.startswith("#")]
    assert len({entry.name for entry in entries}) + len(refused) == len(addresses)


def test_groups_run_on_and_are_separated_as_in_kodi():
    lines = ["#EXTGRP:News; HD", "", "", '#EXTINF:0 group-title="Film;HD",c', "", "#EXTGRP:Kids"]
    lines += ["", "#EXTGRP:"]
    text = "\n".join(line or f"udp://239.0.0.{n}:1" for n, line in enumerate([*lines, ""]))
    groups = [entry.groups for entry in parse_playlist(text.encode()).entries]
    assert groups == [["News", "HD"], ["News", "HD"], ["Film", "HD"], ["Kids"], []]


@pytest.mark.parametrize(
    "lines",
    [
        "#EXTVLCOPT:http-user-agent=Box 1\n#EXTVLCOPT:http-referrer=http://a/?b&c\nURL",
        "URL|User-Agent=Box%201&Referer=http%3A%2F%2Fa%2F%3Fb%26c&seekable=0",
        '#EXTINF:-1 http-user-agent="Box 1" http-referrer="http://a/?b&c",One\nURL',
        '#EXTHTTP:{"User-Agent": "Box 1", "Referer": "http://a/?b&c"}\nURL',
        "#KODIPROP:inputstream.adaptive.stream_headers=User-Agent=Old&Referer=http://a/?b%26c\n"
        "URL|User-Agent=Box 1",
    ],
)
def test_headers_are_read_in_every_form_and_belong_to_one_entry(lines):
    url = "http://example.org/1.ts?acl=a|b=%2f"
    text = lines.replace("URL", url) + "\nhttp://example.org/2.ts"
    first, second = (parse_address(one.url) for one in parse_playlist(text.encode()).entries)
    assert dict(first.headers) == {"User-Agent": "Box 1", "Referer": "http://a/?b&c"}
    assert (first.url, second.headers) == (url, ())


@pytest.mark.parametrize(
    "line", ["file:///etc/passwd", "pipe://cat", "cat a.ts", "http://a/1|User-Agent=a%0D%0AHost:b"]
)
def test_an_entry_names_no_file_program_or_second_header(line):
    entries, skipped = parse_playlist(f"#EXTINF:0,One\n{line}".encode())
    assert (entries, [one.name for one in skipped]) == ([], ["One"])
