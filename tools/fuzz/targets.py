"""What each fuzzer does with its bytes, and where it starts from.

Coverage guides the Python code only, so the targets repair the checksums and sync bytes that
would otherwise keep a mutation from reaching the kernels.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.matcher import Matcher
from stbfilter.errors import StbfilterError
from stbfilter.metadata import wire
from stbfilter.metadata.annotator import Annotator
from stbfilter.net.address import HttpAddress
from stbfilter.net.hls.cursor import SegmentCursor
from stbfilter.net.hls.playlists import choose_renditions, parse_media_playlist
from stbfilter.net.playlist import parse_playlist
from stbfilter.ts.clock import build_pcr, read_pcrs
from stbfilter.ts.framing import Framer
from stbfilter.ts.guess import guess_pmt
from stbfilter.ts.packet import NULL_PACKET, Packetizer, as_packets, build_packet
from stbfilter.ts.pes import PesReader, build_pes
from stbfilter.ts.pictures import PictureFinder
from stbfilter.ts.psi import H264, HEVC, MPEG2_VIDEO, Pmt, Stream, build_pat, build_pmt
from stbfilter.ts.rtp import Unwrapper, build_rtp_header
from stbfilter.ts.sections import SectionReader, crc32
from stbfilter.ts.si import build_present_title, build_sdt
from tests.support.broadcast import KEY_PICTURE, Broadcast, Receiver, description, filters_for

CUT = b"|~|"
"""Divides an input into chunks, datagrams, sections or items."""
_POLICY = CutPolicy(default=Padding(1, 1), max_length_s=1)
_PICTURES = Broadcast().pictures((1, 1.2))
_FILTERS = filters_for(1)


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: list[bytes]


def _receive(chunks: list[bytes]) -> None:
    receiver = Receiver(policy=_POLICY)
    receiver.channel.use(_FILTERS)
    receiver.play(chunks)
    receiver.multiplex.end_input(receiver.now_s)
    receiver.collect()
    assert len(receiver.channel.recent(1)) % 188 == 0
    receiver.stop()
    assert sorted(receiver.closed) == sorted(receiver.files)
    assert all(report.start_utc <= report.end_utc for report in receiver.reports)


def _as_packets(data: bytes) -> np.ndarray:
    packets = as_packets(data + bytes(-len(data) % 188))
    packets[:, 0] = 0x47
    return packets


def ts(data: bytes) -> None:
    chunks, framer = data.split(CUT), Framer()
    for chunk in chunks:
        assert (framer.feed_whole(chunk)[:, framer.prefix] == 0x47).all()
    _receive(chunks)


def psi(data: bytes) -> None:
    packets = _as_packets(data)
    packets[:, 1:3] &= np.array([0x40, 1], np.uint8)
    list(SectionReader([0, 1], repeats=True).feed(packets))
    chunks = []
    for part in data.split(CUT)[:8]:
        if len(part) >= 8:
            body = part[3:4000]
            section = part[:1] + (0xB000 | len(body) + 4).to_bytes(2) + body
            pid = {0x00: 0, 0x42: 0x11, 0x4E: 0x12}.get(part[0], 0x1001)
            chunks.append(Packetizer(pid).sections(section + crc32(section)))
    # Each picture starts with a PAT and a PMT, which would undo the tables above.
    pictures = [picture[2 * 188 :] for picture in _PICTURES]
    _receive([*chunks[:4], *pictures[:3], *chunks[4:], *pictures[3:]])


def pes(data: bytes) -> None:
    raw = _as_packets(data)
    raw[:, 1:3] = raw[:, 1:3] & np.array([0x40, 0], np.uint8) | np.array([1, 0], np.uint8)
    whole = as_packets(b"".join(map(Packetizer(0x100).pes, data.split(CUT))))
    for packets in (raw, whole):
        reader = PesReader(0x100)
        reader.feed(packets[:2]), reader.feed(packets[2:]), reader.flush()
        read_pcrs(packets), guess_pmt(packets)
        for stream_type in (MPEG2_VIDEO, H264, HEVC):
            finder = PictureFinder(Pmt(1, 0x100, (Stream(stream_type, 0x100),)), 0x100)
            finder.feed(packets, 0, 0.0)
            finder.take()


def rtp(data: bytes) -> None:
    datagrams, unwrapper = data.split(CUT), Unwrapper()
    lengths = np.array([len(datagram) for datagram in datagrams], np.int32)
    # The slots are as narrow as can be, so that any overrun meets a bounds check.
    width = max(lengths.max() - len(data) % 2, 1)
    slots = np.frombuffer(bytearray(b"".join(d[:width].ljust(width) for d in datagrams)), np.uint8)
    slots, size = slots.reshape(-1, width), 0
    for at in range(0, len(slots), 5):
        size += len(unwrapper.feed(slots[at : at + 5], lengths[at : at + 5], at / 100))
    assert size + len(unwrapper.release(1e9)) <= lengths.sum()


def metadata(data: bytes) -> None:
    parts = [wire.KEY + part for part in data.split(CUT)]
    items = [part + zlib.crc32(part).to_bytes(4, "little") for part in parts] + [data]
    decoded = wire.decode(items, np.arange(len(items)) / 5)
    assert len(decoded.frames) + sum(decoded[1:]) == len(items)
    Matcher(_FILTERS).feed(decoded.frames)


def m3u(data: bytes) -> None:
    with suppress(StbfilterError):
        parse_playlist(data)


def hls(data: bytes) -> None:
    cursor = SegmentCursor(3, takes_ended=True)
    for part in data.split(CUT):
        with suppress(StbfilterError):
            if not choose_renditions("http://127.0.0.1/a", part, HttpAddress("")):
                cursor.see(parse_media_playlist(part), 0.0)
        while cursor.due:
            cursor.advance(0.0, taken=True)


def _stream_seeds() -> list[bytes]:
    plain, bare = Broadcast(annotated=False), Broadcast(pts=2**33 - 20000)
    bare.has_tables, bare.in_cells = False, True
    packets = as_packets(b"".join(_PICTURES[:3]))
    return [
        CUT.join(_PICTURES),
        CUT.join(plain.pictures((1, 1.4))),
        CUT.join(bare.pictures((1, 1.2))),
        np.pad(packets, ((0, 0), (4, 0))).tobytes(),
        np.pad(packets, ((0, 0), (0, 16))).tobytes(),
    ]


def _table_seeds() -> list[bytes]:
    tables = [build_pat({1: 0x1001, 2: 0x1001}), build_pmt(Broadcast().pmt)]
    tables += [build_sdt({1: "Één", 2: "News"}), build_present_title(1, "Title")]
    moved = build_pmt(Broadcast(pid=0x200).pmt)
    return [
        CUT.join(table[:-4] for table in [*tables, moved]),
        Packetizer(0).sections(b"".join(tables * 3)),
    ]


def _unit_seeds() -> list[bytes]:
    heads = [KEY_PICTURE, b"\0\0\1\x67\x4d\0\0\1\6\5\2ab\6\1\xc4\x80\0\0\1\x41\x9a\0"]
    heads += [b"\0\0\1\x42\1\0\0\1\x2a\1\xff\xff", b"\0\0\1\xb3\xff\0\0\1\0\0\x0f\xff"]
    units = [build_pes(0xE0, head + bytes(200), 9000, 5400) for head in heads]
    units.append(build_pes(0xFC, wire.KEY, 0))
    return [CUT.join(units), build_packet(0x100, 0, units[0][:100], True, build_pcr(12345))]


def _datagram_seeds() -> list[bytes]:
    order = [65534, 65535, 1, 0, 0, 5, 300, 40000, 40001]
    extended = b"\xb1" + build_rtp_header(2, 0, 7)[1:] + b"CSRC\0\0\0\1MORE" + NULL_PACKET + b"\0\2"
    datagrams = [build_rtp_header(number, 0, 7) + b"G" * 9 for number in order]
    return [CUT.join([*datagrams[:5], extended, *datagrams[5:], NULL_PACKET])]


def _item_seeds() -> list[bytes]:
    annotator = Annotator()
    items = [annotator.annotate(description(scene)) for scene in (0, 1, 1)]
    return [CUT.join(item[len(wire.KEY) : -4] for item in [*items, annotator.heartbeat()])]


_PLAYLIST = (
    '#EXTM3U\r\n#EXTINF:-1 tvg-name="A, B" group-title="x",Één, 1\r\n#EXTVLCOPT:program=12\n'
    "udp://@239.1.1.1:5000\n#EXTINF:0,B\nrtp://192.0.2.7@[ff3e::1]:5000?ttl=2\n"
    "#EXTINF:0,B\nhttp://user:word@tuner.example:5004/a\nigmp://232.1.1.1:1\n"
)

_MASTER = b"""#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",LANGUAGE="en",URI="en.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1,RESOLUTION=640x360,CODECS="avc1,mp4a",AUDIO="a"
//127.0.0.1/360.m3u8
"""
_SEGMENTS = b"""#EXTM3U
#EXT-X-TARGETDURATION:6
#EXT-X-MEDIA-SEQUENCE:7
#EXT-X-MAP:URI="i.mp4",BYTERANGE="9@0"
#EXT-X-KEY:METHOD=AES-128,URI="k",IV=0x01
#EXT-X-PROGRAM-DATE-TIME:2027-01-01T00:00:00Z
#EXT-X-DISCONTINUITY
#EXTINF:6,
#EXT-X-BYTERANGE:9@9
7.m4s
"""

TARGETS = {
    "ts": Target(ts, _stream_seeds()),
    "psi": Target(psi, _table_seeds()),
    "pes": Target(pes, _unit_seeds()),
    "rtp": Target(rtp, _datagram_seeds()),
    "metadata": Target(metadata, _item_seeds()),
    "m3u": Target(m3u, [_PLAYLIST.encode(code) for code in ("utf-8-sig", "utf-16", "cp1252")]),
    "hls": Target(hls, [_MASTER, _SEGMENTS + CUT + _SEGMENTS]),
}
